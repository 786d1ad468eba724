"""Structures out, in the format that a file's name implies."""

import gzip
from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms

from lonsdale.errors import LonsdaleError
from lonsdale.io.files import replacing
from lonsdale.io.formats import FORMATS, POSCAR, Format, format_by_name, is_named_poscar, suffix_of
from lonsdale.io.reading import ase_format, read_each


def write(path: Path, structures: Iterable[Atoms]) -> int:
    """Returns how many were written. With none, no file is. Lonsdale's own formats are streamed."""
    kind = _own_format(path)
    other = None if kind else ase_format(path)
    if not (kind or other):
        raise LonsdaleError(
            f"{path}: its name implies no format; use .extxyz, .cif, .res, .vasp, .pwi or one of ASE's"
        )
    with replacing(path) as temporary:
        structures = iter(structures)
        if (first := next(structures, None)) is None:
            temporary.unlink()
            return 0
        structures = chain([first], structures)
        if kind is None:
            return _write_with_ase(path, temporary, str(other), list(structures))
        count = 0
        opener: Any = partial(gzip.open, compresslevel=1) if path.suffix.lower() == ".gz" else open
        with opener(temporary, "wt", encoding="utf-8") as stream:
            for count, atoms in enumerate(structures, 1):
                if count > 1 and not kind.holds_many:
                    raise LonsdaleError(
                        f"{path}: this format holds one structure, and there are more; use .extxyz or .cif"
                    )
                stream.write(kind.write(atoms, count))
        return count


def _own_format(path: Path) -> Format | None:
    if suffix_of(path) == ".in" and "geometry" not in path.name:
        return next(kind for kind in FORMATS if ".pwi" in kind.suffixes)
    return format_by_name(path) or (POSCAR if is_named_poscar(path) else None)


def _write_with_ase(path: Path, temporary: Path, kind: str, structures: list[Atoms]) -> int:
    """Many of ASE's formats drop the cell or all frames but one, so the file is read back."""
    import ase.io

    try:
        ase.io.write(temporary, structures, format=kind)
    except Exception as error:  # ASE's writers raise whatever they meet
        raise LonsdaleError(
            f"{path}: ASE cannot write {len(structures)} structures as {kind}: {error}"
        ) from None

    def summary(atoms: object) -> tuple[float, float]:
        return (atoms.numbers.sum(), atoms.get_volume()) if isinstance(atoms, Atoms) else (0, 0)

    given, kept = ([summary(atoms) for atoms in group] for group in (structures, read_each(temporary)))
    if len(given) != len(kept) or not np.allclose(given, kept, rtol=2e-3):
        raise LonsdaleError(
            f"{path}: ASE's {kind} format does not keep these structures and their cells; use .extxyz or .cif"
        )
    return len(structures)
