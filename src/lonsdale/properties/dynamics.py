"""Phonon frequencies at any wave vector, from force constants."""

from typing import Any

import numpy as np
from ase import units
from ase.data import atomic_masses, chemical_symbols

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import kernel
from lonsdale.properties.force_constants import ForceConstants

_TERAHERTZ = np.sqrt(units._e / units._amu) * 1e10 / (2 * np.pi * 1e12)  # of 1 eV/Å² on one dalton
_ELEMENTS_AT_ONCE = 1 << 18  # of dynamical matrices, so that they stay in the processor's cache


class Dynamics:
    def __init__(self, constants: ForceConstants) -> None:
        self.crystal, cells, self._constants = constants.crystal, constants.cells, constants
        n_atoms = len(self.crystal.numbers)
        reach = int(abs(cells).max())
        places = np.ravel_multi_index((cells + reach).T, (2 * reach + 1,) * 3)
        is_used = np.bincount(places) > 0
        self._places = (is_used.cumsum() - 1)[places]
        self._cells = np.column_stack(np.unravel_index(np.flatnonzero(is_used), (2 * reach + 1,) * 3)) - reach
        # The acoustic sum rule: each atom's own constant takes up what a rigid shift would cost.
        at_rest = self._matrices(np.zeros((1, 3)), 0.0)[0].real
        excess = at_rest.reshape(n_atoms, 3, n_atoms, 3).sum(axis=2)
        self._own = np.zeros((n_atoms, 3, n_atoms, 3))
        self._own[range(n_atoms), :, range(n_atoms)] = -(excess + excess.mT) / 2

    def _matrices(self, points: Floats, own: Floats | float) -> Any:
        waves = np.exp(2j * np.pi * self._cells @ points.T).view(np.float64)
        size = 3 * len(self.crystal.numbers)
        _, firsts, seconds, _, blocks = self._constants
        sums = _bloch_sums(firsts, seconds, self._places, blocks, waves / 2, size).view(complex)
        return sums.T.conj() + sums.transpose(2, 0, 1) + own  # the mean of each pair's two listings

    def frequencies(self, points: Floats) -> Floats:
        """(n_points, 3 n_atoms) THz, ascending, at fractional wave vectors. An imaginary one is negative."""
        points = np.atleast_2d(np.asarray(points, float))
        roots = atomic_masses[self.crystal.numbers].repeat(3) ** -0.5
        own, scales = self._own.reshape(len(roots), -1), np.outer(roots, roots)
        at_once = int(np.clip(_ELEMENTS_AT_ONCE // own.size, 1, 128))
        squares = np.concatenate(
            [
                np.linalg.eigvalsh(self._matrices(points[start : start + at_once], own) * scales)
                for start in range(0, len(points), at_once)
            ]
        )
        return np.asarray(_TERAHERTZ * np.sign(squares) * np.sqrt(abs(squares)))

    def to_phonopy(self) -> Any:
        """A `phonopy.Phonopy` with these force constants, for thermal properties and eigenvectors."""
        from phonopy import Phonopy
        from phonopy.structure.atoms import PhonopyAtoms

        (lattice, fractional, numbers), firsts, seconds, cells, blocks = self._constants
        # In a supercell this wide, every pair is its own nearest image.
        longest = np.linalg.norm((cells + fractional[seconds] - fractional[firsts]) @ lattice, axis=1).max()
        size = (2 * longest * np.linalg.norm(np.linalg.inv(lattice), axis=0) + 1).astype(int)
        symbols = [chemical_symbols[number] for number in numbers]
        cell = PhonopyAtoms(symbols, masses=atomic_masses[numbers], scaled_positions=fractional, cell=lattice)
        phonopy = Phonopy(cell, np.diag(size), primitive_matrix="P")
        # Phonopy lists all the images of one atom, then those of the next.
        owners = np.arange(len(numbers)).repeat(size.prod())
        homes = (phonopy.supercell.scaled_positions * size - fractional[owners]).round().astype(int)
        index = np.empty((len(numbers), *size), int)
        index[owners, *(homes % size).T] = np.arange(len(owners))
        compact = np.zeros((len(numbers), len(owners), 3, 3))
        origins = homes[phonopy.primitive.p2s_map]
        np.add.at(compact, (firsts, index[seconds, *((origins[firsts] + cells) % size).T]), blocks)
        phonopy.force_constants = compact
        phonopy.symmetrize_force_constants()
        return phonopy


@kernel
def _bloch_sums(
    firsts: Ints, seconds: Ints, places: Ints, blocks: Floats, waves: Floats, size: int
) -> Floats:
    """(size, size, m): Σ block · wave, where ``waves`` (n_cells, m) holds each cell's cosines and sines."""
    sums = np.zeros((size, size, waves.shape[1]))
    for pair in range(len(firsts)):
        wave = waves[places[pair]]
        for a in range(3):
            for b in range(3):
                constant, total = blocks[pair, a, b], sums[3 * firsts[pair] + a, 3 * seconds[pair] + b]
                for point in range(len(wave)):
                    total[point] += constant * wave[point]
    return sums
