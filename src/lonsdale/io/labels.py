"""Joining a table of labels to structures, on their ids."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from unicodedata import normalize

from ase import Atoms

from lonsdale.errors import LonsdaleError
from lonsdale.io.faults import Flaw
from lonsdale.io.tables import read_table
from lonsdale.io.text import results_of

_SHOWN = 20  # ids named in one message
_EXTENSION = re.compile(r"(?i)\.(?:cif|res|ins|vasp|poscar|extxyz|xyz|pwi|in|cell|pdb)(?:\.gz)?(?=:|$)")


class Labels:
    def __init__(self, path: Path) -> None:
        self._path, self._table = path, read_table(path)
        self._rows: dict[str, int] = {}
        repeats = []
        for row, name in enumerate(self._table.ids):
            if (first := self._rows.setdefault(name, row)) != row:
                repeats.append(f"{name} (lines {self._table.lines[first]} and {self._table.lines[row]})")
        if repeats:
            raise LonsdaleError(f"{path}: repeated ids: {_listed(repeats)}")
        self._loose_rows: dict[str, list[int]] = {}
        for name, row in self._rows.items():
            self._loose_rows.setdefault(_loosely(name), []).append(row)

    def join(self, items: Iterable[Atoms | Flaw]) -> Iterator[Atoms | Flaw]:
        """Add each structure's row to its ``info``, and at the end name what found no partner."""
        owners: dict[int, str] = {}
        unlabelled: list[str] = []
        n_unlabelled = 0
        for item in items:
            name = item.info["id"]
            rows = [self._rows[name]] if name in self._rows else self._loose_rows.get(_loosely(name), [])
            if len(rows) > 1:
                raise LonsdaleError(
                    f"{self._path}: {name} may be {' or '.join(self._table.ids[row] for row in rows)}"
                )
            if rows and rows[0] in owners:
                raise LonsdaleError(
                    f"{self._path}: the structures {owners[rows[0]]} and {name} "
                    f"both match the id {self._table.ids[rows[0]]}"
                )
            if rows:
                owners[rows[0]] = name
                self._add(item, rows[0])
            elif isinstance(item, Atoms):
                n_unlabelled += 1
                unlabelled += [name] * (n_unlabelled <= _SHOWN)
            yield item
        unused = [name for name, row in self._rows.items() if row not in owners]
        if unlabelled and not owners:
            raise LonsdaleError(
                f"{self._path}: no id matches. It has {_listed(unused[:3]) or 'no rows'}; "
                f"the structures are {_listed(unlabelled[:3])}"
            )
        if unlabelled:
            logging.getLogger("lonsdale").warning(
                "%s has no row for: %s", self._path, _listed(unlabelled, n_unlabelled)
            )
        if unused:
            logging.getLogger("lonsdale").warning(
                "%s has rows for no structure: %s", self._path, _listed(unused)
            )

    def _add(self, item: Atoms | Flaw, row: int) -> None:
        """A label replaces the structure's own key of that name, in whatever letter case."""
        results = results_of(item) if isinstance(item, Atoms) else {}
        spellings = {key.lower(): key for key in (*item.info, *results)}
        for column, values in self._table.columns.items():
            if values[row] is not None:
                key = spellings.get(column.lower(), column)
                (results if key in results else item.info)[key] = values[row]


def _loosely(name: str) -> str:
    """People leave out a file's extension, and spreadsheets change letter case."""
    return _EXTENSION.sub("", normalize("NFC", name)).casefold()


def _listed(names: list[str], count: int = 0) -> str:
    more = max(count, len(names)) - _SHOWN
    return ", ".join(names[:_SHOWN]) + f" and {more} more" * (more > 0)
