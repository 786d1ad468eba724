"""A crystal's space group, its standard cell, and how the group permutes its atoms."""

import os
from functools import cache
from typing import Any, NamedTuple

import gemmi
import numpy as np
import spglib

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import kernel
from lonsdale.compiled.matrices import applied, dot, matrix, plus, row, times
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.orbits import Orbits, tensor_symmetrizer
from lonsdale.errors import LonsdaleError

TOLERANCE = 0.01  # Å

# Else its C code remarks on standard error whenever it retries with a tighter tolerance.
os.environ.setdefault("SPGLIB_WARNING", "OFF")


# The primitive vectors, in the conventional ones, of the P, C, A, I, R and F lattices.
_PRIMITIVE_BASES = (
    np.eye(3),
    np.array([[1, -1, 0], [1, 1, 0], [0, 0, 2]]) / 2,
    np.array([[2, 0, 0], [0, 1, -1], [0, 1, 1]]) / 2,
    0.5 - np.eye(3),
    np.array([[2, 1, 1], [-1, 1, 1], [-1, -2, 1]]) / 3,
    (1 - np.eye(3)) / 2,
)


class Symmetry(NamedTuple):
    """The operations of a space group in one cell, centring included."""

    rotations: Floats  # (n_operations, 3, 3), acting on columns of fractional coordinates
    translations: Floats  # (n_operations, 3)
    images: Ints  # (n_operations, n_atoms) where each operation takes each atom

    @classmethod
    def of(cls, crystal: Crystal, rotations: Floats, translations: Floats) -> "Symmetry":
        rotations, translations = np.ascontiguousarray(rotations), np.ascontiguousarray(translations)
        return cls(
            rotations, translations, _images(crystal.lattice, crystal.fractional, rotations, translations)
        )

    @property
    def leaders(self) -> Ints:
        """(n_atoms,) the first atom of each atom's orbit."""
        return np.asarray(self.images.min(axis=0))

    @property
    def from_leader(self) -> Ints:
        """(n_atoms,) an operation that takes each atom's leader to it."""
        return np.asarray((self.images[:, self.leaders] == np.arange(self.images.shape[1])).argmax(axis=0))

    def turns(self, lattice: Floats) -> Floats:
        """(n_operations, 3, 3) the rotations as they act on columns of Cartesian coordinates."""
        return np.asarray(lattice.T @ self.rotations @ np.linalg.inv(lattice).T)

    def orbits(self, crystal: Crystal) -> Orbits:
        fixed = (self.images == np.arange(self.images.shape[1])).T
        projectors = (fixed / fixed.sum(axis=1, keepdims=True)) @ self.rotations.reshape(-1, 9)
        leaders = self.leaders
        motions = self.rotations[self.from_leader] @ projectors.reshape(-1, 3, 3)[leaders]
        return Orbits.of(crystal, leaders, motions, tensor_symmetrizer(self.rotations))


class Standard(NamedTuple):
    """A crystal in its conventional cell, made exactly symmetric."""

    crystal: Crystal
    space_group: int
    symmetry: Symmetry
    rotation: Floats  # (3, 3) a row vector times this is that vector in the axes of the cell that was given
    hall: str  # the symbol of the group in this setting

    @classmethod
    def of(cls, crystal: Crystal, space_group: int, hall: str, rotation: Floats | None = None) -> "Standard":
        """Of a crystal that is already standard."""
        symmetry = Symmetry.of(crystal, *operations_of(hall))
        return cls(crystal, space_group, symmetry, np.eye(3) if rotation is None else rotation, hall)

    @property
    def primitive_atoms(self) -> int:
        return len(self.crystal.numbers) // len(self._centrings)

    @property
    def _centrings(self) -> Ints:
        return np.flatnonzero((self.symmetry.rotations == np.eye(3)).all(axis=(1, 2)))

    @property
    def primitive_basis(self) -> Floats:
        """(3, 3) the primitive cell's vectors, as rows of fractional coordinates."""
        shifts = self.symmetry.translations[self._centrings]
        for basis in _PRIMITIVE_BASES:
            steps = shifts @ np.linalg.inv(basis)
            if abs(steps - steps.round()).max() < 1e-6 and abs(np.linalg.det(basis) * len(shifts) - 1) < 1e-6:
                return basis
        raise AssertionError("spglib's standard cells have no other centring")

    def primitive(self) -> tuple[Crystal, Symmetry]:
        """In the same Cartesian axes."""
        basis, (lattice, fractional, numbers) = self.primitive_basis, self.crystal
        inverse = np.linalg.inv(basis)
        kept = np.unique(self.symmetry.images[self._centrings].min(axis=0))
        crystal = Crystal.of(basis @ lattice, fractional[kept] @ inverse % 1.0, numbers[kept])
        n_rotations = len(self.symmetry.rotations) // len(self._centrings)  # each centring's come together
        rotations = (inverse.T @ self.symmetry.rotations[:n_rotations] @ basis.T).round()
        return crystal, Symmetry.of(crystal, rotations, self.symmetry.translations[:n_rotations] @ inverse)


def standardize(crystal: Crystal, tolerance: float = TOLERANCE) -> Standard:
    dataset = _analyse(crystal, tolerance)
    order = np.argsort(dataset.std_types, kind="stable")
    standard = Crystal.of(dataset.std_lattice, dataset.std_positions[order], dataset.std_types[order])
    return Standard.of(standard, dataset.number, dataset.hall, dataset.std_rotation_matrix)


def symmetry_of(crystal: Crystal, tolerance: float) -> Symmetry:
    """In the cell as it is."""
    dataset = _analyse(crystal, tolerance)
    return Symmetry.of(crystal, dataset.rotations.astype(float), dataset.translations)


class Group(NamedTuple):
    number: int
    symbol: str
    n_operations: int  # in the cell as given, its pure translations included


def space_group(crystal: Crystal) -> Group:
    dataset = _analyse(crystal, TOLERANCE)
    cells = np.bincount(dataset.mapping_to_primitive)[0]
    return Group(
        dataset.number, dataset.international, int(cells) * len(gemmi.symops_from_hall(dataset.hall).sym_ops)
    )


@cache
def operations_of(hall_symbol: str) -> tuple[Floats, Floats]:
    """Rotations and translations, centring included, the identity first."""
    matrices = np.array([operation.float_seitz() for operation in gemmi.symops_from_hall(hall_symbol)])
    return matrices[:, :3, :3].copy(), matrices[:, :3, 3].copy()


def _analyse(crystal: Crystal, tolerance: float) -> spglib.SpglibDataset:
    cell: Any = tuple(crystal)
    try:
        # Without `_throw`, spglib warns on every call until a process-wide switch is set.
        dataset = spglib.get_symmetry_dataset(cell, tolerance, _throw=True)
    except spglib.SpglibError as error:
        raise LonsdaleError(f"its symmetry cannot be found: {error}") from None
    assert dataset is not None
    return dataset


@kernel
def _images(cell: Floats, fractional: Floats, rotations: Floats, translations: Floats) -> Ints:
    lattice = matrix(cell)
    images = np.empty((len(rotations), len(fractional)), np.int64)
    for operation in range(len(rotations)):
        rotation, translation = matrix(rotations[operation]), row(translations, operation)
        for atom in range(len(fractional)):
            image = plus(applied(rotation, row(fractional, atom)), 1.0, translation)
            nearest = np.inf
            for other in range(len(fractional)):
                u, v, w = plus(image, -1.0, row(fractional, other))
                apart = times((u - np.rint(u), v - np.rint(v), w - np.rint(w)), lattice)
                if dot(apart, apart) < nearest:
                    nearest, images[operation, atom] = dot(apart, apart), other
                    if nearest < 1e-8:
                        break
    return images
