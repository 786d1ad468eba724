"""Frames of extended XYZ, as ASE reads them."""

import re
from typing import Any

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols
from ase.stress import voigt_6_to_full_3x3_stress

from lonsdale.io.constraints import free_axes
from lonsdale.io.text import as_json, results_of

PER_ATOM_RESULTS = ("forces", "energies", "stresses", "charges", "magmoms")
_BARE = re.compile(r"[^\s\"'=\\{}\[\],]+")
_NOT_TEXT = re.compile(
    r"(?:[\s,]|(?:[-+]?(?:[\d._]+(?:[ed][-+]?\d+)?|nan|inf|infinity)|t|f|true|false)(?![^\s,]))*",
    re.IGNORECASE,
)
_COLUMN_TYPES = {"f": ("R", "%16.10f"), "i": ("I", "%d"), "u": ("I", "%d"), "b": ("L", "%s")}


def format_frame(atoms: Atoms) -> str:
    """With its ``info``, its arrays and its calculator's results, as ASE reads them."""
    # A label may bear the name of one of the format's own keys.
    info = {
        f"stated_{key}" if str(key).lower() in ("lattice", "properties", "pbc") else key: value
        for key, value in atoms.info.items()
    }
    columns = {"pos": atoms.positions} | {
        k: v for k, v in atoms.arrays.items() if k not in ("numbers", "positions")
    }
    for key, value in results_of(atoms).items():
        if key in PER_ATOM_RESULTS:
            columns[key] = value
        else:
            info[key] = (
                voigt_6_to_full_3x3_stress(value) if key == "stress" and np.shape(value) == (6,) else value
            )
    if (free := free_axes(atoms)) is not None:
        columns["move_mask"] = free[:, 0] if (free == free[:, :1]).all() else free
    properties, template = "species:S:1", "%-2s"
    cells: list[Any] = [[chemical_symbols[number] for number in atoms.numbers.tolist()]]
    for name, array in columns.items():
        table = array.reshape(len(atoms), -1).T
        letter, pattern = _COLUMN_TYPES.get(table.dtype.kind, ("S", "%s"))
        properties += f":{name}:{letter}:{len(table)}"
        template += f" {pattern}" * len(table)
        cells += (np.where(table, "T", "F") if letter == "L" else table).tolist()
    info = {"Lattice": atoms.cell.array.ravel(), "Properties": properties, **info, "pbc": atoms.pbc}
    comment = " ".join(f"{_quoted(str(key))}={_value(value)}" for key, value in info.items())
    rows = "\n".join([template % row for row in zip(*cells, strict=True)])
    return f"{len(atoms)}\n{comment}\n{rows}\n"


def _value(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "T" if value else "F"
    if isinstance(value, int | float | np.number) or (isinstance(value, str) and _reads_as_text(value)):
        return _quoted(str(value))
    if (
        isinstance(value, np.ndarray)
        and value.dtype.kind in "fiub"
        and (value.ndim == 1 or value.shape == (3, 3))
    ):
        return '"' + " ".join(map(_value if value.dtype.kind == "b" else str, value.T.ravel().tolist())) + '"'
    return _quoted("_JSON " + as_json(value))


def _reads_as_text(text: str) -> bool:
    """Else ASE would take it for a number, a truth value or the start of the next key."""
    return not (_NOT_TEXT.fullmatch(text) or text.startswith(("_JSON ", "[", "{")) or not text.isprintable())


def _quoted(text: str) -> str:
    if _BARE.fullmatch(text):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
