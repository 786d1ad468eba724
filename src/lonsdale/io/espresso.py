"""The structure in an input file of Quantum ESPRESSO's pw.x."""

import ast
import math
import operator
import re
from collections.abc import Callable
from itertools import takewhile
from math import sqrt
from typing import Any

import numpy as np
from ase import Atoms
from ase.data import atomic_masses, chemical_symbols

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.io.checks import check_cell, lattice_from
from lonsdale.io.constraints import fix, free_axes
from lonsdale.io.faults import Flaw
from lonsdale.io.text import atomic_number, check_count, check_ending, format_vector, number, rows_of_numbers

BOHR = 0.529177210903  # Å
_CARDS = re.compile(
    r"(?i)atomic_|k_points|cell_parameters|occupations|constraints|additional_k|solvents|hubbard|&"
)
_ARITHMETIC: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
}


def parse(text: str, where: str, check: bool) -> Atoms:
    check_ending(text)
    text = re.sub(r"'[^'\n]*'|\"[^\"\n]*\"|[!#].*", "", text)
    if not (namelist := re.search(r"(?is)&system\b(.*?)(?:/\s*$|/[ \t]*\n|&)", text)):
        raise Flaw("truncated, or not an input of pw.x: it has no whole &SYSTEM namelist")
    pairs = re.findall(
        r"([a-z_]\w*(?:\s*\(\s*\d\s*\))?)\s*=([^=]*?)(?=[a-z_]\w*(?:\s*\([^)]*\))?\s*=|$)",
        namelist[1].lower().strip(),
    )
    system = {"".join(key.split()): value.replace(",", " ").split() for key, value in pairs}
    if "space_group" in system:
        raise Flaw("space_group and crystal_sg are not supported; give ibrav and every atom")
    if not all(system.get(key) for key in ("ibrav", "nat")):
        raise Flaw("&SYSTEM lacks ibrav or nat, so the cell or its atoms are unknown")
    ibrav, n_atoms = (int(number(system[key][0])) for key in ("ibrav", "nat"))
    check_count(n_atoms)
    celldm = _celldm(system, ibrav)
    alat = celldm[0] * BOHR
    if ibrav:
        lattice = alat * _bravais(ibrav, celldm)
    else:
        unit, lines = _card(text, "CELL_PARAMETERS", 3)
        if pasted := re.search(r"(?i)CELL_PARAMETERS.*alat[ \t]*=[ \t]*([\d.]+)", text):  # as pw.x prints it
            if alat and abs(alat - number(pasted[1]) * BOHR) > 1e-4:
                raise Flaw("the cell is ambiguous: CELL_PARAMETERS and &SYSTEM give different values of alat")
            alat = alat or number(pasted[1]) * BOHR
        unit = "" if unit in ("cubic", "hexagonal") else unit
        lattice = rows_of_numbers(lines, "CELL_PARAMETERS") * _length(
            unit or ("alat" if alat else "bohr"), alat
        )
    check_cell(lattice)

    unit, lines = _card(text, "ATOMIC_POSITIONS", n_atoms)
    if any(len(fields) < 4 for fields in lines):
        raise Flaw("truncated or incomplete: a line of ATOMIC_POSITIONS has fewer than three numbers")
    coordinates = np.array([[_value(field) for field in fields[1:4]] for fields in lines]).reshape(-1, 3)
    alat = alat or float(np.linalg.norm(lattice[0]))
    positions = coordinates @ lattice if unit == "crystal" else coordinates * _length(unit or "alat", alat)
    elements = {label: _element(label, text) for label in {fields[0] for fields in lines}}
    atoms = Atoms([elements[fields[0]] for fields in lines], positions=positions, cell=lattice, pbc=True)
    if any(len(fields) >= 7 for fields in lines):
        fix(
            atoms, np.array([[flag != "0" for flag in [*fields[4:7], "1", "1", "1"][:3]] for fields in lines])
        )
    return atoms


def _card(text: str, name: str, count: int) -> tuple[str, list[list[str]]]:
    """Its unit, and its lines as fields."""
    if not (match := re.search(rf"(?im)^[ \t]*{name}[ \t({{=]*(\w*).*", text)):
        raise Flaw(f"truncated or incomplete: there is no {name} card, so the cell or its atoms are unknown")
    filled = filter(None, (line.replace(",", " ").split() for line in text[match.end() :].splitlines()))
    lines = list(takewhile(lambda fields: len(fields) > 1 and not _CARDS.match(fields[0]), filled))
    if len(lines) < count:
        raise Flaw(f"truncated or incomplete: {name} has {len(lines)} of {count} lines")
    if len(lines) > count and len(lines[count]) >= 4 and re.match(r"[-+.\d]", lines[count][1]):
        raise Flaw(f"{name} lists more atoms than nat = {count}")
    return match[1].lower(), lines[:count]


def _length(unit: str, alat: float) -> float:
    lengths = {"alat": alat, "bohr": BOHR, "angstrom": 1.0}
    if not lengths.get(unit):
        raise Flaw(
            "the cell is in units of alat, but there is no celldm(1) or A"
            if unit == "alat"
            else f"unknown unit {unit}"
        )
    return lengths[unit]


def _element(label: str, text: str) -> int:
    """A label is a symbol with anything after it, so Ca may be carbon: its pseudopotential decides."""
    readings = [number for number in map(atomic_number, (label[:2], label[0])) if number]
    if not readings:
        raise Flaw(f"unknown element {label[:40]}")
    species = re.search(rf"(?im)^[ \t]*{re.escape(label)}[ \t]+([-.\d]\S*)[ \t]+([a-z]+)\S*[ \t]*$", text)
    if species and (named := atomic_number(species[2])) in readings:
        return named
    mass = number(species[1]) if species else 0.0
    return next((z for z in readings if abs(atomic_masses[z] - mass) < 0.1 and mass > 1.0), readings[0])


def _value(field: str) -> float:
    """Positions may be sums such as 1/3 or 1/2*3^(-1/2)."""

    def evaluate(node: Any) -> float:
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            return float(node.value)
        operands = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.operand,)
        return _ARITHMETIC[type(node.op)](*map(evaluate, operands))

    try:
        return number(field)
    except Flaw as flaw:
        try:
            return evaluate(
                ast.parse(field[:100].lower().replace("d", "e").replace("^", "**"), mode="eval").body
            )
        except (SyntaxError, AttributeError, KeyError, TypeError, ValueError, ArithmeticError):
            raise flaw from None


def _celldm(system: dict[str, list[str]], ibrav: int) -> Floats:
    """From celldm itself, or from A, B, C and the cosines."""
    celldm = np.zeros(12)
    for index, key in [(0, "celldm"), *((index, f"celldm({index + 1})") for index in range(6))]:
        values = [number(field) for field in system.get(key, ())[:6]]
        celldm[index : index + len(values)] = values
    if system.get("a"):
        if celldm[0]:
            raise Flaw("the cell is given twice, by celldm and by A")
        a, b, c, ab, ac, bc = (
            number((system.get(key) or ["0"])[0]) for key in ("a", "b", "c", "cosab", "cosac", "cosbc")
        )
        celldm[:6] = a / BOHR, b / (a or 1), c / (a or 1), bc if ibrav == 14 else ab, ac, ab
    return celldm[:6]


def _bravais(ibrav: int, celldm: Floats) -> Floats:
    """The lattice vectors that pw.x's manual defines, in units of alat."""
    _, b, c, first, second, third = celldm
    if max(abs(celldm[3:])) >= 1 or (abs(ibrav) == 5 and first <= -0.5):
        raise Flaw("a cosine of the cell is impossible, and it has no volume")
    if ibrav == 14:
        return lattice_from(np.array([1, b, c, *np.degrees(np.arccos([first, second, third]))]))
    x, y, z = sqrt((1 - first) / 2), sqrt((1 - first) / 6), sqrt(max(1 + 2 * first, 0) / 3)
    u, v = (z - 2 * sqrt(2) * y) / sqrt(3), (z + sqrt(2) * y) / sqrt(3)
    slanted_b, slanted_c = (b * first, b * sqrt(1 - first**2), 0), (c * second, 0, c * sqrt(1 - second**2))
    h, k, m = 1 / 2, b / 2, c / 2
    lattices: dict[int, Any] = {
        1: np.eye(3),
        2: [(-h, 0, h), (0, h, h), (-h, h, 0)],
        3: [(h, h, h), (-h, h, h), (-h, -h, h)],
        -3: [(-h, h, h), (h, -h, h), (h, h, -h)],
        4: [(1, 0, 0), (-h, sqrt(3) / 2, 0), (0, 0, c)],
        5: [(x, -y, z), (0, 2 * y, z), (-x, -y, z)],
        -5: [(u, v, v), (v, u, v), (v, v, u)],
        6: np.diag([1, 1, c]),
        7: [(h, -h, m), (h, h, m), (-h, -h, m)],
        8: np.diag([1, b, c]),
        9: [(h, k, 0), (-h, k, 0), (0, 0, c)],
        -9: [(h, -k, 0), (h, k, 0), (0, 0, c)],
        91: [(1, 0, 0), (0, k, -m), (0, k, m)],
        10: [(h, 0, m), (h, k, 0), (0, k, m)],
        11: [(h, k, m), (-h, k, m), (-h, -k, m)],
        12: [(1, 0, 0), slanted_b, (0, 0, c)],
        -12: [(1, 0, 0), (0, b, 0), slanted_c],
        13: [(h, 0, -m), slanted_b, (h, 0, m)],
        -13: [(h, k, 0), (-h, k, 0), slanted_c],
    }
    if ibrav not in lattices:
        raise Flaw(f"ibrav = {ibrav} is no kind of cell")
    return np.array(lattices[ibrav], float)


def structure_cards(atoms: Atoms, pseudopotentials: dict[int, str]) -> str:
    """For ibrav = 0. ``pseudopotentials`` holds a file name for each atomic number."""
    free = free_axes(atoms)
    flags = [""] * len(atoms) if free is None else [" {} {} {}".format(*row) for row in free.astype(int)]
    rows = zip(
        atoms.get_chemical_symbols(), Crystal.from_atoms(atoms).fractional.tolist(), flags, strict=True
    )
    lines = [
        "ATOMIC_SPECIES",
        *(f"{chemical_symbols[z]} {atomic_masses[z]:.4f} {name}" for z, name in pseudopotentials.items()),
        "CELL_PARAMETERS angstrom",
        *map(format_vector, atoms.cell.array.tolist()),
        "ATOMIC_POSITIONS crystal",
        *(f"{symbol:2} {format_vector(row)}{flag}" for symbol, row, flag in rows),
    ]
    return "\n".join(lines) + "\n"


def format_structure(atoms: Atoms) -> str:
    """The structure alone: cutoffs, k-points and pseudopotentials are the user's to choose."""
    names = {z: f"{chemical_symbols[z]}.upf" for z in dict.fromkeys(atoms.numbers.tolist())}
    system = f"  ibrav = 0\n  nat = {len(atoms)}\n  ntyp = {len(names)}\n"
    return f"&CONTROL\n/\n&SYSTEM\n{system}/\n&ELECTRONS\n/\n{structure_cards(atoms, names)}"
