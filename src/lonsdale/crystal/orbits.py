"""Crystals together with the motions that their symmetry allows. P1 is the trivial case."""

from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Flags, Floats, Ints
from lonsdale.crystal.cell import Crystal


class Orbits(NamedTuple):
    """A batch of m crystals, padded to n atoms, that a relaxation changes in place.

    Matrices act on columns of fractional coordinates.
    """

    sizes: Ints  # (m,) atoms in each
    lattices: Floats  # (m, 3, 3) Å
    fractional: Floats  # (m, n, 3)
    numbers: Ints  # (m, n)
    leaders: Ints  # (m, n) the first atom of each atom's orbit
    motions: Floats  # (m, n, 3, 3) an atom's move when its leader is asked to move
    symmetrizers: Floats  # (m, 9, 9) averages a fractional tensor over the point group

    @classmethod
    def without_symmetry(cls, crystal: Crystal) -> "Orbits":
        n_atoms = len(crystal.numbers)
        return cls.of(crystal, np.arange(n_atoms), np.tile(np.eye(3), (n_atoms, 1, 1)), np.eye(9))

    @classmethod
    def of(cls, crystal: Crystal, leaders: Ints, motions: Floats, symmetrizer: Floats) -> "Orbits":
        """A batch of one."""
        arrays = (np.int64(len(leaders)), *crystal, leaders, motions, symmetrizer)
        return cls._make(np.array(array, order="C")[None] for array in arrays)

    def put(self, index: int, single: "Orbits") -> None:
        """Copy a batch of one, which may have another padding."""
        size = self.sizes[index] = single.sizes[0]
        self.lattices[index], self.symmetrizers[index] = single.lattices[0], single.symmetrizers[0]
        self.numbers[index] = 0
        for own, given in zip(self[2:6], single[2:6], strict=True):
            own[index, :size] = given[0, :size]

    @property
    def is_leader(self) -> Flags:
        """(m, n)"""
        places = np.arange(self.leaders.shape[1])
        return np.asarray((self.leaders == places) & (places < self.sizes[:, None]))

    def crystal(self, index: int) -> Crystal:
        size = self.sizes[index]
        return Crystal(self.lattices[index], self.fractional[index, :size], self.numbers[index, :size])


def tensor_symmetrizer(rotations: Floats) -> Floats:
    """(9, 9): the mean of R ⊗ R over (n, 3, 3) rotations."""
    return np.einsum("rik,rjl->ijkl", rotations, rotations).reshape(9, 9) / len(rotations)
