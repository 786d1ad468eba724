"""Molecules' densities, computed once for each conformation and kept."""

import hashlib
import threading
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lonsdale.crystal.cell import hill_formula
from lonsdale.io.files import replacing
from lonsdale.molecular.densities import Density, density_of, require
from lonsdale.molecular.multipoles import turned
from lonsdale.molecular.rigid import Molecule, superposed

_SAME = 1e-3  # Å: symmetry copies differ by a file's rounding, which is less


class Library:
    """Safe to use from several threads. A conformation's mirror image counts as the same."""

    def __init__(self, level: str, folder: Path) -> None:
        self.level, self._folder = level, folder
        self._shelves: dict[str, list[tuple[float, Molecule, Path]]] = {}
        self._locks: dict[tuple[str, int], threading.Lock] = defaultdict(threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return Library, (self.level, self._folder.resolve())

    def density(self, molecule: Molecule) -> Density:
        """Where the molecule lies, in the order of its atoms."""
        name, centre = f"{self.level}-{hill_formula(molecule.numbers)}", molecule.positions.mean(axis=0)
        with self._locks[
            name, round(_size(molecule) * 20)
        ]:  # so that two threads seldom compute one molecule
            for size, known, path in list(self._shelf(name)):
                if abs(size - _size(molecule)) < _SAME and (fit := superposed(known, molecule, _SAME)):
                    with np.load(path) as arrays:
                        (order, rotation), found = fit, Density(*(arrays[key] for key in Density._fields))
                    break
            else:
                # In its principal axes, so that the grids of the integrals do not depend on how it lay.
                rotation = np.linalg.svd(molecule.positions - centre)[2]
                known = molecule._replace(positions=(molecule.positions - centre) @ rotation.T)
                order, found = np.arange(len(known.numbers)), self._computed(name, known)
        return Density(
            turned(found.multipoles[order], rotation), found.points @ rotation + centre, found.electrons
        )

    def _computed(self, name: str, molecule: Molecule) -> Density:
        require(self.level)
        with threadpool_limits(1, "openmp"):
            found = density_of(molecule, self.level)
        path = self._folder / f"{name}-{hashlib.sha256(molecule.positions.tobytes()).hexdigest()[:12]}.npz"
        with replacing(path) as temporary:
            np.savez(temporary, **molecule._asdict(), **found._asdict())
        self._shelf(name).append((_size(molecule), molecule, path))
        return found

    def _shelf(self, name: str) -> list[tuple[float, Molecule, Path]]:
        if name not in self._shelves:
            shelf = []
            for path in sorted(self._folder.glob(f"{name}-*.npz")):
                try:
                    arrays = dict(np.load(path))
                    known = Molecule(arrays["numbers"], arrays["positions"], int(arrays["charge"]))
                except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
                    continue  # a damaged one is computed again
                shelf.append((_size(known), known, path))
            self._shelves.setdefault(name, shelf)
        return self._shelves[name]


def _size(molecule: Molecule) -> float:
    """Å, the radius of gyration."""
    return float(np.sqrt(molecule.positions.var(axis=0).sum()))
