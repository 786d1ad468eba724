"""Structure files in, ASE's `Atoms` out."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from ase import Atoms

from lonsdale.errors import LonsdaleError

Source: TypeAlias = str | PathLike[str] | Atoms
Sources: TypeAlias = Source | Iterable[Source]


def read(path: str | PathLike[str]) -> list[Atoms]:
    """Every structure of a file or folder, each with ``info["id"]``."""
    return read_all(path)


def read_all(sources: Sources) -> list[Atoms]:
    """Raises the first fault."""
    structures = []
    for item in read_each(sources):
        if isinstance(item, LonsdaleError):
            raise item
        structures.append(item)
    return structures


def read_each(sources: Sources) -> Iterator[Atoms | LonsdaleError]:
    """Each structure, or in its place the reason why it cannot be read."""
    listed = [sources] if isinstance(sources, str | PathLike | Atoms) else sources
    for number, source in enumerate(listed, 1):
        if isinstance(source, Atoms):
            atoms = source.copy()
            atoms.calc = source.calc
            yield _checked(atoms, str(number))
        elif Path(source).is_dir():
            yield from read_each(sorted(p for p in Path(source).iterdir() if not p.name.startswith(".")))
        else:
            yield from _read_file(Path(source))


def _read_file(path: Path) -> Iterator[Atoms | LonsdaleError]:
    import ase.io

    try:
        frames = list(ase.io.iread(path, do_not_split_by_at_sign=True))
    except Exception as error:
        yield LonsdaleError(f"{path}: cannot be read: {error or type(error).__name__}")
        return
    for number, atoms in enumerate(frames, 1):
        yield _checked(atoms, path.name if len(frames) == 1 else f"{path.name}:{number}")


def _checked(atoms: Atoms, name: str) -> Atoms | LonsdaleError:
    atoms.info["id"] = str(atoms.info.get("id", name))
    if not (
        len(atoms) and np.isfinite(atoms.positions).all() and abs(np.linalg.det(atoms.cell.array)) > 1e-3
    ):
        return LonsdaleError(f"{name}: no atoms, or no cell with a volume")
    return atoms
