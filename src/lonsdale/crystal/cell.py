"""The crystal as arrays, and its cell."""

from typing import NamedTuple

import numpy as np
from ase import Atoms
from ase.data import atomic_masses, chemical_symbols
from ase.geometry import minkowski_reduce

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import inner
from lonsdale.compiled.matrices import Matrix, dot, plus
from lonsdale.errors import LonsdaleError

GRAMS_PER_CM3 = 1.66053906660  # of one dalton in one Å³


class Crystal(NamedTuple):
    """A periodic structure; Cartesian positions are ``fractional @ lattice``."""

    lattice: Floats  # (3, 3) Å, one cell vector per row
    fractional: Floats  # (n_atoms, 3), not necessarily inside the cell
    numbers: Ints  # (n_atoms,) atomic numbers

    @classmethod
    def of(cls, lattice: object, fractional: object, numbers: object) -> "Crystal":
        """Copy into the one memory layout that kernels are compiled for."""
        return cls(
            np.array(lattice, np.float64, order="C"),
            np.array(fractional, np.float64, order="C").reshape(-1, 3),
            np.array(numbers, np.int64),
        )

    @classmethod
    def from_atoms(cls, atoms: Atoms) -> "Crystal":
        lattice = atoms.cell.array
        return cls.of(lattice, atoms.positions @ np.linalg.inv(lattice), atoms.numbers)

    @classmethod
    def in_vacuum(cls, atoms: Atoms, gap: float = 12.0) -> "Crystal":
        """Open directions become periodic, with ``gap`` Å between the copies."""
        lattice = atoms.cell.array
        if not atoms.pbc.all():
            lattice = lattice.copy()
            normals = np.linalg.svd(lattice * atoms.pbc[:, None])[2][atoms.pbc.sum() :]
            lattice[~atoms.pbc] = normals * (np.ptp(atoms.positions @ normals.T, axis=0) + gap)[:, None]
        if not abs(np.linalg.det(lattice)) > 1e-6:
            raise LonsdaleError("the cell is periodic but has no volume")
        return cls.of(lattice, atoms.positions @ np.linalg.inv(lattice), atoms.numbers)

    def to_atoms(self) -> Atoms:
        return Atoms(numbers=self.numbers, positions=self.positions, cell=self.lattice, pbc=True)

    @property
    def positions(self) -> Floats:
        return self.fractional @ self.lattice

    @property
    def volume(self) -> float:
        return abs(float(np.linalg.det(self.lattice)))

    @property
    def density(self) -> float:
        """g/cm³"""
        return float(atomic_masses[self.numbers].sum()) * GRAMS_PER_CM3 / self.volume

    @property
    def formula(self) -> str:
        """Of the whole cell, in Hill order."""
        return hill_formula(self.numbers)

    def displaced(self, displacements: Floats) -> "Crystal":
        """With Cartesian displacements (n_atoms, 3) added."""
        return self._replace(fractional=self.fractional + displacements @ np.linalg.inv(self.lattice))

    def strained(self, strain: Floats) -> "Crystal":
        """With a (3, 3) strain applied to the cell and the atoms."""
        return self._replace(lattice=self.lattice + self.lattice @ strain)

    def rattled(self, rng: np.random.Generator, amount: float) -> "Crystal":
        """Each coordinate with noise of ``amount`` Å, and the cell strained to match."""
        strain = rng.normal(0, amount / 5, (3, 3))
        return self.strained((strain + strain.T) / 2).displaced(rng.normal(0, amount, self.fractional.shape))


def hill_formula(numbers: Ints) -> str:
    """Carbon, hydrogen, then the alphabet; without carbon, the alphabet alone."""
    counts = np.bincount(numbers)
    symbols = {chemical_symbols[z]: int(counts[z]) for z in np.flatnonzero(counts)}
    first = ["C", "H"] if "C" in symbols else []
    order = sorted(symbols, key=lambda symbol: (symbol not in first, symbol))
    return "".join(f"{s}{symbols[s]}" if symbols[s] > 1 else s for s in order)


@inner
def reduced(lattice: Matrix) -> Matrix:
    """The same lattice on short, nearly orthogonal vectors, the longest first."""
    a, b, c = lattice
    for _ in range(200):
        if dot(a, a) < dot(b, b):
            a, b = b, a
        if dot(b, b) < dot(c, c):
            b, c = c, b
            continue
        # Subtract from each vector its nearest lattice point in the span of the shorter ones.
        steps = np.rint(dot(b, c) / dot(c, c) * 0.999999)
        if steps != 0.0:
            b = plus(b, -steps, c)
            continue
        normal = plus(b, -dot(b, c) / dot(c, c), c)
        shorter = plus(a, -np.rint(dot(a, normal) / dot(normal, normal)), b)
        shorter = plus(shorter, -np.rint(dot(shorter, c) / dot(c, c)), c)
        if not dot(shorter, shorter) < 0.999999 * dot(a, a):
            break
        a = shorter
    return a, b, c


def with_reduced_cell(crystal: Crystal) -> Crystal:
    """The same atoms in the same places, in the cell of the shortest vectors."""
    lattice = np.array(minkowski_reduce(crystal.lattice)[0])
    return Crystal.of(lattice, crystal.positions @ np.linalg.inv(lattice), crystal.numbers)
