"""VASP's POSCAR and CONTCAR."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, takewhile
from typing import TextIO

import numpy as np
from ase import Atoms

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.io.checks import check_cell
from lonsdale.io.constraints import fix, free_axes
from lonsdale.io.faults import Flaw
from lonsdale.io.text import (
    atomic_number,
    check_count,
    check_ending,
    element,
    format_vector,
    numbers,
    rows_of_numbers,
    whole_text,
)

_VECTOR = r"[ \t]*(?:[-+]?[.\d]\S*[ \t]+){2}[-+]?[.\d].*\n"
# From the comment to the kind of coordinates.
HEADER = rf"^.*\n[ \t]*[-.\d].*\n(?:{_VECTOR}){{3}}(?![ \t]*[-+]?\d*\.)(?:.*\n){{1,3}}?[ \t]*(?:dir|car)"


def split(stream: TextIO) -> Iterator[tuple[str, str]]:
    """USPEX, and `cat`, join files end to end."""
    ((_, text),) = whole_text(stream)
    if re.search(r"(?im)^[ \t]*direct[ \t]+configuration[ \t]*=[ \t]*2\b", text):
        raise Flaw("it holds the frames of an XDATCAR; put XDATCAR in its name, with no extension")
    starts = [match.start() for match in re.finditer(HEADER, text, re.IGNORECASE | re.MULTILINE)]
    for start, end in pairwise([0, *starts[1:], len(text)]):
        yield "", text[start:end]


def parse(text: str, where: str, check: bool) -> Atoms:
    check_ending(text)
    rows = [re.split("[#!]", line)[0].split() for line in text.splitlines()]
    # VASP wants one line of comment, but people leave it blank or add another.
    filled = [(index, fields) for index, fields in enumerate(rows) if fields]
    start = next((i for i, (_, fields) in enumerate(filled[:20]) if _is_scale(filled[i : i + 5])), None)
    if start is None:
        raise Flaw("truncated, or not a POSCAR: it needs a scale, three lattice vectors and the species")
    comment = " ".join(text.splitlines()[: filled[start][0]])
    lines = [fields for _, fields in filled[start:]]
    lattice = rows_of_numbers(lines[1:4], "the lattice")
    check_cell(lattice)
    scale = _scale(lines[0], lattice)

    place, names, counts = 4, list[str](), list[int]()
    while place < len(lines) and not lines[place][0].isdecimal() and place < 12:  # long lists wrap
        names, place = names + lines[place], place + 1
    while place < len(lines) and lines[place][0].isdecimal() and (not counts or len(counts) < len(names)):
        counts, place = (
            counts + [int(field[:12]) for field in takewhile(str.isdecimal, lines[place])],
            place + 1,
        )
    is_selective = place < len(lines) and lines[place][0][0] in "sS"
    mode, body = lines[place + is_selective :][:1], lines[place + is_selective + 1 :]
    if not counts or not mode or mode[0][0][0] not in "dDfFcCkK":
        raise Flaw(
            "truncated or incomplete: the counts of atoms, then Direct or Cartesian, must follow the species"
        )
    if names and len(names) != len(counts):
        raise Flaw(f"it names {len(names)} species but gives {len(counts)} counts")
    check_count(n_atoms := sum(counts))
    if len(body) < n_atoms:
        raise Flaw(f"truncated: it ends after {len(body)} of {n_atoms} atoms")
    last_line = filled[start + place + is_selective + n_atoms][0]
    if len(body) > n_atoms and len(rows[last_line + 1]) >= 3 and _is_numeric(rows[last_line + 1][0]):
        raise Flaw(f"it lists more positions than the {n_atoms} atoms that its counts add up to")
    coordinates = rows_of_numbers(body[:n_atoms], "the positions")
    # VASP 4 files name no species. By custom they follow each position, or begin the comment.
    trailing = [fields[3 + 3 * is_selective :][:1] for fields in body[:n_atoms]]
    if not names and all(field and atomic_number(field[0]) for field in trailing):
        species, counts = [atomic_number(field[0]) for field in trailing], [1] * n_atoms
    else:
        species = [element(name) for name in names] or _species_of_comment(comment, counts)
    positions = coordinates @ lattice if mode[0][0][0] in "dDfF" else coordinates
    atoms = Atoms(np.repeat(species, counts), positions=positions * scale, cell=lattice * scale, pbc=True)
    if is_selective:
        flags = [[flag.lstrip(".")[:1] in "tT" for flag in fields[3:6]] for fields in body[:n_atoms]]
        if any(len(three) < 3 for three in flags):
            raise Flaw("truncated or incomplete: selective dynamics needs three flags on each line")
        fix(atoms, np.array(flags))
    return atoms


def _is_numeric(field: str) -> bool:
    return bool(re.match(r"[-+−]?[.,]?\d", field))


def _is_scale(rows: list[tuple[int, list[str]]]) -> bool:
    """Whether these are a scale and three vectors, and not a comment that is a number."""
    widths = [len(list(takewhile(_is_numeric, fields))) for _, fields in rows]
    return (
        len(widths) >= 4
        and widths[0] in (1, 3)
        and min(widths[1:4]) >= 3
        and not (len(widths) == 5 and widths[4] >= 3 and any("." in field for field in rows[4][1]))
    )


def _scale(fields: list[str], lattice: Floats) -> Floats:
    """Factors for the x, y and z components. A single negative number is the volume."""
    scale = numbers(list(takewhile(_is_numeric, fields)))
    if len(scale) == 1 and scale[0] < 0:
        return (-scale / abs(np.linalg.det(lattice))) ** (1 / 3)
    if (scale <= 0).any():
        raise Flaw("its scale factors must be positive, or the cell has no volume")
    return scale


def _species_of_comment(comment: str, counts: list[int]) -> list[int]:
    """From a list of symbols or a formula. B1 is a kind of structure, unless there is one atom."""
    words = comment.replace(",", " ").split()
    symbols = list(takewhile(lambda word: word.istitle() and atomic_number(word), words))
    if len(symbols) == len(counts):
        return [atomic_number(symbol) for symbol in symbols]
    formula = "".join(takewhile(re.compile(r"(?:[A-Z][a-z]?\d*)+").fullmatch, words))
    parts = [
        (atomic_number(symbol), int(amount or 1))
        for symbol, amount in re.findall(r"([A-Z][a-z]?)(\d*)", formula)
    ]
    ratios = {count / (amount or np.inf) for (_, amount), count in zip(parts, counts, strict=False)}
    is_type = re.fullmatch(r"[A-Z]\d+", formula) and ratios != {1}
    if len(parts) == len(counts) and len(ratios) == 1 and not is_type and all(number for number, _ in parts):
        return [number for number, _ in parts]
    raise Flaw("it names no species: add a line of element symbols above the counts")


def format_structure(atoms: Atoms) -> str:
    """The atoms keep their order, so an element may have several blocks."""
    blocks = [(symbol, len(list(run))) for symbol, run in groupby(atoms.get_chemical_symbols())]
    free = free_axes(atoms)
    flags = [""] * len(atoms) if free is None else [" " + " ".join(row) for row in np.where(free, "T", "F")]
    lines = [
        " ".join(str(atoms.info.get("id", atoms.symbols)).split()),
        "1.0",
        *map(format_vector, atoms.cell.array.tolist()),
        " ".join(symbol for symbol, _ in blocks),
        " ".join(str(count) for _, count in blocks),
        *["Selective dynamics"] * (free is not None),
        "Direct",
        *(
            format_vector(row) + flag
            for row, flag in zip(Crystal.from_atoms(atoms).fractional.tolist(), flags, strict=True)
        ),
    ]
    return "\n".join(lines) + "\n"
