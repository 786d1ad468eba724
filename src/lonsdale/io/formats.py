"""The formats that Lonsdale reads and writes itself, and how a file is known to be one."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from ase import Atoms

from lonsdale.io import cif, cif_writing, espresso, extxyz, extxyz_writing, poscar, shelx
from lonsdale.io.text import open_text, whole_text


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    signature: str  # a pattern found near the start of such a file
    split: Callable[[TextIO], Iterator[tuple[str, Any]]]  # into pieces of one structure, perhaps named
    parse: Callable[[Any, str, bool], Atoms]  # a piece, its name for messages, and whether to check it
    write: Callable[[Atoms, int], str]  # a structure and its place in the file, from 1
    checks_overlaps: bool = False  # itself, so that it can name the sites
    holds_many: bool = True  # when written


def _alone(write: Callable[[Atoms], str]) -> Callable[[Atoms, int], str]:
    return lambda atoms, serial: write(atoms)


POSCAR = Format(
    (".vasp", ".poscar", ".contcar"),
    poscar.HEADER,
    poscar.split,
    poscar.parse,
    _alone(poscar.format_structure),
    holds_many=False,
)
FORMATS = (
    Format((".cif",), r"^[ \t]*data_", cif.split, cif.parse, cif_writing.format_structure, True),
    Format(
        (".extxyz", ".xyz", ".exyz"),
        r"\A\s*\d+[ \t]*\n.*lattice\s*=",
        extxyz.split,
        extxyz.parse,
        _alone(extxyz_writing.format_frame),
    ),
    Format(
        (".res", ".ins"),
        r"^CELL [\s\S]*^SFAC ",
        shelx.split,
        shelx.parse,
        _alone(shelx.format_structure),
        True,
    ),
    Format(
        (".pwi",),
        r"^[ \t]*&system\b",
        whole_text,
        espresso.parse,
        _alone(espresso.format_structure),
        holds_many=False,
    ),
    POSCAR,
)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def format_by_name(path: Path) -> Format | None:
    suffix = suffix_of(path)
    return next((kind for kind in FORMATS if suffix in kind.suffixes), None)


def format_by_content(path: Path) -> Format | None:
    with open_text(path) as stream:
        head = stream.read(16_384)
    found = next(
        (kind for kind in FORMATS if re.search(kind.signature, head, re.IGNORECASE | re.MULTILINE)), None
    )
    if (
        "XDATCAR" in path.name
        or "OUTCAR" in path.name
        or re.match("CHG|LOCPOT|ELFCAR|PARCHG|AECCAR", path.name)
    ):
        return None  # they hold a POSCAR's header, but are ASE's to read, if anyone's
    return found or (POSCAR if is_named_poscar(path) else None)


def is_named_poscar(path: Path) -> bool:
    return bool(re.search("poscar|contcar", path.name, re.IGNORECASE))
