"""Tables that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_FORMULA_STARTS = tuple("=+-@\t\r")


def format_csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(map(csv_line, [columns, *([row.get(column, "") for column in columns] for row in rows)]))


def csv_line(cells: Iterable[Any]) -> str:
    # With its default line end the writer quotes both kinds of line break inside a cell.
    csv.writer(text := io.StringIO()).writerow(map(_inert, cells))
    return text.getvalue().removesuffix("\r\n") + "\n"


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula. An apostrophe keeps it text."""
    return f"'{value}" if isinstance(value, str) and _starts_formula(value) else value


def without_guard(text: str) -> str:
    """The way back, for a cell of a table that Lonsdale wrote."""
    return text.removeprefix("'") if _starts_formula(text) else text


def _starts_formula(text: str) -> bool:
    return text.lstrip("' ").startswith(_FORMULA_STARTS)
