"""Tables of labels with an `id` column, as people save them: CSV, TSV and spreadsheets."""

import csv
import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from lonsdale.errors import LonsdaleError
from lonsdale.io.table_writing import without_guard

_LOG = logging.getLogger("lonsdale")
MAX_TABLE_BYTES = 500 * 10**6
_HEADER_WITHIN = 200  # rows of titles and notes that may come first
_MISSING = frozenset(["", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "n.a.", "n.d."])
_GROUPING = re.compile(r"(?<=\d)[ '’\xa0\u202f](?=\d{3}(?!\d))")
# A number whose decimal mark is the key. The other mark may group its thousands.
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:\{other}\d{{3}})+|\d+)(?:\{mark}\d*)?|\{mark}\d+)(?:[ed][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_Rows = list[tuple[int, list[Any]]]  # each with its line


class Table(NamedTuple):
    ids: list[str]
    lines: list[int]
    columns: dict[str, list[Any]]  # floats or text; None where a value is missing


def read_table(path: Path) -> Table:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            content = stream.read(MAX_TABLE_BYTES + 1)
        if len(content) > MAX_TABLE_BYTES:
            raise LonsdaleError(f"it is larger than the limit of {MAX_TABLE_BYTES // 10**6} MB")
        is_workbook = content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
        return _table(_sheet_rows(content) if is_workbook else _text_rows(content))
    except OSError as error:
        raise LonsdaleError(f"{path}: {error.strerror or error}") from None
    except (LonsdaleError, csv.Error, EOFError, zlib.error) as error:
        raise LonsdaleError(f"{path}: {error}") from None


def _text(cell: Any) -> str:
    """A spreadsheet holds the id 7 as 7.0."""
    return (
        str(int(cell))
        if isinstance(cell, float) and cell.is_integer()
        else normalize("NFC", str(cell).strip())
    )


def _from_header(rows: Iterable[tuple[int, list[Any]]]) -> _Rows:
    """The header and all below it; nothing if no row near the top names an id and another column."""
    rows = iter(rows)
    for line, cells in islice(rows, _HEADER_WITHIN):
        names = [_text(cell) for cell in cells]
        if "id" in (name.lstrip("# ").lower() for name in names) and sum(map(bool, names)) > 1:
            return [(line, cells), *rows]
    return []


def _text_rows(content: bytes) -> _Rows:
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""

    def split(separator: str) -> Iterator[tuple[int, list[Any]]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        return ((reader.line_num, cells) for cells in reader)

    for separator in "\t;,| ":
        if rows := _from_header(split(separator)):
            return rows
    return []


def _sheet_rows(content: bytes) -> _Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            name: _from_header(
                enumerate(book.get_sheet_by_name(name, load_merged_cells=False).iter_rows(), 1)
            )
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise LonsdaleError(f"the workbook is truncated or damaged: {error}") from None
    found = [name for name, rows in sheets.items() if rows]
    if len(found) > 1:
        raise LonsdaleError(f"the sheets {' and '.join(found[:2])} both have an id column; keep one")
    return sheets[found[0]] if found else []


def _table(rows: _Rows) -> Table:
    if not rows:
        raise LonsdaleError("no header row has a column named id beside another column")
    header = [_text(cell) for cell in rows[0][1]]
    key = [name.lstrip("# ").lower() for name in header].index("id")
    named = [name.lower() for name in header if name]
    if len(set(named)) < len(named):
        raise LonsdaleError(f"two columns are named {next(name for name in named if named.count(name) > 1)}")
    width = max(place for place, name in enumerate(header) if name) + 1
    body: _Rows = []
    for line, cells in rows[1:]:
        texts = [_text(cell) for cell in cells]
        # Empty rows, a header repeated on each page, and notes of one cell hold no labels.
        if sum(map(bool, texts)) < 2 or texts == header:
            continue
        if any(texts[width:]):
            raise LonsdaleError(
                f"line {line} has more cells than the header; is a decimal comma taken for a separator?"
            )
        if len(texts) <= key or not texts[key]:
            if not body and not any(_NUMBER["."].fullmatch(text.replace(",", ".")) for text in texts):
                continue  # units, under the names
            raise LonsdaleError(f"line {line} has labels but no id")
        body.append((line, cells + [""] * (width - len(cells))))
    lines = [line for line, _ in body]
    columns = {
        name: [cells[place] for _, cells in body]
        for place, name in enumerate(header)
        if name and place != key
    }
    ids = [without_guard(_text(cells[key])) for _, cells in body]
    return Table(ids, lines, _typed(columns, lines))


def _typed(columns: dict[str, list[Any]], lines: list[int]) -> dict[str, list[Any]]:
    """A column takes the decimal mark that all its numbers allow, or else that of the other columns."""
    tidy = {name: [_tidied(cell) for cell in cells] for name, cells in columns.items()}
    marks = {name: _marks(name, cells, lines) for name, cells in tidy.items()}
    certain = {options[0] for options in marks.values() if len(options) == 1}
    typed: dict[str, list[Any]] = {}
    for name, cells in tidy.items():
        if not marks[name]:
            typed[name] = [without_guard(_text(raw)) or None for raw in columns[name]]
            continue
        mark = next(iter(certain)) if len(marks[name]) == 2 and len(certain) == 1 else marks[name][0]
        if len(marks[name]) == 2 and len(certain) != 1:
            for line, cell in zip(lines, cells, strict=True):
                if isinstance(cell, str) and "," in cell:
                    raise LonsdaleError(
                        f"line {line}: is the comma in {cell} ({name}) a decimal mark? "
                        "Write numbers with a decimal point and no thousands separator"
                    )
        plain = str.maketrans({mark: ".", ".,".replace(mark, ""): "", "d": "e"})
        typed[name] = [float(cell.translate(plain)) if isinstance(cell, str) else cell for cell in cells]
    return typed


def _tidied(cell: Any) -> str | float | None:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return float(cell)
    text = _GROUPING.sub("", normalize("NFKC", _text(cell)).lower())
    # 1.5(2) is a value with its uncertainty, and a spreadsheet saves 0.032 as 3.2%.
    text = re.sub(r"(?<=\d) ?%$", "e-2", re.sub(r"(?<=\d)\(\d+\)", "", text))
    return None if text in _MISSING else text.replace("−", "-").replace("–", "-")


def _marks(name: str, cells: list[str | float | None], lines: list[int]) -> list[str]:
    """The decimal marks with which every cell is a number. None does for a column of text."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    if marks := [mark for mark, pattern in _NUMBER.items() if all(map(pattern.fullmatch, texts))]:
        return marks
    present = [(line, cell) for line, cell in zip(lines, cells, strict=True) if cell is not None]
    odd = min(
        (
            [(line, cell) for line, cell in present if isinstance(cell, str) and not pattern.fullmatch(cell)]
            for pattern in _NUMBER.values()
        ),
        key=len,
    )
    has_decimals = any(re.fullmatch(r"[-+]?\d*[.,]\d+", str(cell)) for _, cell in present)
    if has_decimals and 2 * len(odd) <= len(present):
        raise LonsdaleError(
            f"line {odd[0][0]}: {odd[0][1]!r} is not a number like the others in the column {name}"
        )
    if 2 * len(odd) <= len(present):
        _LOG.warning("the column %s is kept as text: line %d has %r", name, *odd[0])
    return []
