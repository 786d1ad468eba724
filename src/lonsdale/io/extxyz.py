"""Extended XYZ, a frame at a time."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, TextIO

import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator
from ase.data import chemical_symbols
from ase.stress import full_3x3_to_voigt_6_stress

from lonsdale.io.constraints import fix
from lonsdale.io.extxyz_writing import PER_ATOM_RESULTS
from lonsdale.io.faults import Flaw
from lonsdale.io.text import check_count, check_ending, check_size, element, numbers

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PAIR = re.compile(
    rf"({_QUOTED}|[^\s=]+)(?:\s*=\s*({_QUOTED}|'[^']*'|\{{[^}}]*\}}|\[(?:[^][]|\[[^][]*\])*\]|(?![^\s=]+=)\S*))?"
)
_INTEGER = re.compile(r"[-+]?(?:0|[1-9]\d{0,17})")
_REAL = re.compile(r"[-+]?(?:(?:\d+\.\d*|\.\d+|\d+(?=[ed]))(?:[ed][-+]?\d+)?|nan|inf)", re.IGNORECASE)
_TRUTHS = {"t": True, "true": True, "f": False, "false": False}
# Keys with a meaning of their own, which files spell in any letter case.
_SPECIAL = {
    key.lower(): key
    for key in ("Lattice", "Properties", "pbc", "id", "energy", "free_energy", "stress", "virial")
}
_COLUMN_NAMES = {
    "positions": "pos",
    "force": "forces",
    "symbols": "species",
    "element": "species",
    "numbers": "z",
}


def split(stream: TextIO) -> Iterator[tuple[str, list[str]]]:
    """Each frame's comment line and atom lines."""
    frames = 0
    for line in stream:
        if not (count := line.strip()):
            continue
        if not count.isdecimal():
            if frames == 0 and not re.search(r"\d\.\d+\s+\S*\d\.\d", count):
                continue  # a title
            after = f"after frame {frames}" if frames else "at the start"
            raise Flaw(f"{after}, {count[:40]!r} stands where a number of atoms should: a count is wrong")
        check_count(n_atoms := int(count[:18]))
        frames += 1
        lines = list(islice(stream, 1))
        while (missing := n_atoms + 1 - len(lines)) and (batch := list(islice(stream, min(missing, 1000)))):
            lines += filter(str.strip, batch)
            check_size(len(lines) * len(batch[0]))
        if missing:
            raise Flaw(f"truncated: frame {frames} ends after {max(len(lines) - 1, 0)} of {n_atoms} atoms")
        yield "", lines
    if not frames:
        raise Flaw("it is empty, or has no line with a number of atoms")


def parse(lines: list[str], where: str, check: bool) -> Atoms:
    info = _comment(lines[0])
    try:
        return _frame(info, lines[1:])
    except Flaw as flaw:
        flaw.info = info
        raise


def _frame(info: dict[str, Any], lines: list[str]) -> Atoms:
    lattice = info.pop("Lattice", np.zeros(9))  # a molecule, which most commands then refuse
    if np.size(lattice) != 9 or np.asarray(lattice).dtype.kind not in "fi":
        raise Flaw("the cell is incomplete: Lattice must hold nine numbers, with decimal points")
    if not lines:
        raise Flaw("it has no atoms")
    check_ending("".join(lines[-2:]))
    fields, declared = " ".join(lines).split(), info.pop("Properties", None)
    layout, width = _layout(str(declared or "species:S:1:pos:R:3"))
    if not declared:
        width = max(width, len(lines[0].split()))
    if len(fields) != width * len(lines):
        row, line = next((row, line) for row, line in enumerate(lines, 1) if len(line.split()) != width)
        raise Flaw(f"truncated or malformed: atom {row} has {len(line.split())} fields, not {width}")
    columns = {
        name: _column(fields, width, *place) for name, place in layout.items() if name not in ("species", "z")
    }
    if "species" in layout:
        names = fields[layout["species"][0] :: width]
    else:
        names = [_symbol(field) for field in fields[layout["z"][0] :: width]]
    pbc = np.ravel(info.pop("pbc", True))
    if pbc.dtype.kind not in "bi" or len(pbc) not in (1, 3):
        raise Flaw("pbc must be three of T and F")
    atoms = Atoms(
        numbers=np.array(list(map(element, names))),
        positions=columns.pop("pos"),
        cell=np.reshape(lattice, (3, 3)),
        pbc=pbc.repeat(3 // len(pbc)),
    )
    if "move_mask" in columns:
        fix(atoms, np.broadcast_to(columns.pop("move_mask").reshape(len(atoms), -1), (len(atoms), 3)) != 0)
    results = {key: columns.pop(key) for key in PER_ATOM_RESULTS if key in columns}
    results |= {
        key: info.pop(key) for key in ("energy", "free_energy") if isinstance(info.get(key), int | float)
    }
    for key in ("stress", "virial"):
        if np.size(info.get(key, 0)) == 9:
            info[key] = np.reshape(info[key], (3, 3)).T
    if np.shape(stress := info.get("stress", 0)) in ((3, 3), (6,)) and np.asarray(stress).dtype.kind in "fi":
        results["stress"] = stress if np.ndim(info.pop("stress")) == 1 else full_3x3_to_voigt_6_stress(stress)
    atoms.arrays.update(columns)
    atoms.info = info
    if results:
        atoms.calc = SinglePointCalculator(atoms, **results)
    return atoms


def _symbol(number: str) -> str:
    return (
        chemical_symbols[int(number)]
        if number.isdecimal() and len(number) < 4 and int(number) < 119
        else number
    )


@lru_cache(64)
def _layout(properties: str) -> tuple[dict[str, tuple[int, str, int]], int]:
    """Each column's first field, type and width; and the fields on a line."""
    if not re.fullmatch(r"(?:[^:]+:[SRIL]:[1-9]\d{0,3}(?::|$))+", properties, re.IGNORECASE):
        raise Flaw(f"cannot read Properties={properties[:80]}")
    parts, layout, start = properties.rstrip(":").split(":"), {}, 0
    for name, kind, width in zip(parts[::3], parts[1::3], map(int, parts[2::3]), strict=True):
        plain = _COLUMN_NAMES.get(name.lower(), name.lower())
        layout[plain if plain in ("species", "z", "pos", *PER_ATOM_RESULTS) else name] = (
            start,
            kind.upper(),
            width,
        )
        start += width
    if layout.get("pos", ())[1:] != ("R", 3) or not layout.keys() & {"species", "z"}:
        raise Flaw("Properties must include species:S:1 and pos:R:3")
    return layout, start


def _column(fields: list[str], stride: int, start: int, kind: str, width: int) -> Any:
    picked = [field for offset in range(width) for field in fields[start + offset :: stride]]
    values: Any
    if kind == "S":
        values = np.array(picked)
    elif kind == "L":
        values = np.array([field.lower() in ("t", "true", "1") for field in picked])
    else:
        values = numbers(picked) if kind == "R" else numbers(picked).astype(int)
    return values if width == 1 else values.reshape(width, -1).T.copy()


def _comment(line: str) -> dict[str, Any]:
    info = {}
    for match in _PAIR.finditer(line):
        key, text = _unquoted(match[1]), _unquoted("T" if match[2] is None else match[2])
        key = _SPECIAL.get(key.lower(), key)
        if text.startswith("_JSON "):
            try:
                value = json.loads(text[6:])
                is_array = isinstance(value, list) and np.array(value).dtype.kind in "fib"
            except (ValueError, RecursionError):
                value, is_array = text, False
            info[key] = np.array(value) if is_array else value
        else:
            info[key] = text if key == "id" else _typed(text)
    return info


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    return text


def _typed(text: str) -> Any:
    """A number, a truth value, an array of either, or else the text. 007 stays text."""
    items = re.sub(r"[][{},]", " ", text).split() if text[:1] in "[{" or ", " in text else text.split()
    values: list[Any]
    if not items:
        return text
    if all(map(_INTEGER.fullmatch, items)):
        values = list(map(int, items))
    elif all(_REAL.fullmatch(item) or _INTEGER.fullmatch(item) for item in items):
        values = [float(item.lower().replace("d", "e")) for item in items]
    elif all(item.lower() in _TRUTHS for item in items):
        values = [_TRUTHS[item.lower()] for item in items]
    else:
        return text
    return values[0] if len(values) == 1 else np.array(values)
