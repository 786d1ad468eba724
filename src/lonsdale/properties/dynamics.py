"""Phonon frequencies at any wave vector, from force constants."""

from typing import Any

import numpy as np
from ase import units
from ase.data import atomic_masses, chemical_symbols

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.crystal.zone import plane_waves
from lonsdale.properties.force_constants import ForceConstants

_TERAHERTZ = np.sqrt(units._e / units._amu) * 1e10 / (2 * np.pi * 1e12)  # of 1 eV/Å² on one dalton
_ELEMENTS_AT_ONCE = 1 << 18  # of dynamical matrices, so that they stay in the processor's cache


class Dynamics:
    def __init__(self, constants: ForceConstants) -> None:
        self.crystal, firsts, seconds, cells, blocks = self._constants = constants
        n_atoms, reach = len(self.crystal.numbers), int(abs(cells).max())
        # The lower triangle, as the mean of each pair's two listings, in order of the two atoms.
        own, lower = firsts == seconds, firsts >= seconds
        turned = ~lower | own
        shape = (n_atoms, n_atoms, *[2 * reach + 1] * 3)
        keys = np.r_[
            np.ravel_multi_index((firsts[lower], seconds[lower], *(reach + cells[lower]).T), shape),
            np.ravel_multi_index((seconds[turned], firsts[turned], *(reach - cells[turned]).T), shape),
        ]
        keys, merged = np.unique(keys, return_inverse=True)
        listed = np.concatenate([blocks[lower], blocks[turned].mT]).reshape(-1, 9)
        self._blocks = np.column_stack([np.bincount(merged, entries) for entries in listed.T]) / 2
        pairs, places = np.divmod(keys, (2 * reach + 1) ** 3)
        places, self._places = np.unique(places, return_inverse=True)
        self._cells = np.column_stack(np.unravel_index(places, shape[2:])) - reach
        self._starts = pairs.searchsorted(np.arange(n_atoms**2 + 1))
        # The acoustic sum rule: each atom's own constant takes up what a rigid shift would cost.
        at_rest = np.tril(self._matrices(np.zeros((1, 3)), np.ones(n_atoms))[0].real)
        excess = (at_rest + np.tril(at_rest, -1).T).reshape(n_atoms, 3, n_atoms, 3).sum(axis=2)
        origins = np.ravel_multi_index((range(n_atoms), range(n_atoms), reach, reach, reach), shape)
        self._blocks[keys.searchsorted(origins)] -= (excess + excess.mT).reshape(-1, 9) / 2

    def _matrices(self, points: Floats, scales: Floats) -> Any:
        """(n_points, 3 n_atoms, 3 n_atoms), of which only the lower triangles are filled."""
        waves = plane_waves(self._cells, points)
        return _bloch_sums(self._starts, self._places, self._blocks, waves.view(np.float64), scales)

    def frequencies(self, points: Floats) -> Floats:
        """(n_points, 3 n_atoms) THz, ascending, at fractional wave vectors. An imaginary one is negative."""
        points, scales = np.atleast_2d(np.asarray(points, float)), atomic_masses[self.crystal.numbers] ** -0.5
        at_once = int(np.clip(_ELEMENTS_AT_ONCE // (3 * len(scales)) ** 2, 1, 64))
        chunks = (points[start : start + at_once] for start in range(0, len(points), at_once))
        squares = np.concatenate([np.linalg.eigvalsh(self._matrices(chunk, scales), "L") for chunk in chunks])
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
def _bloch_sums(starts: Ints, places: Ints, blocks: Floats, waves: Floats, scales: Floats) -> Any:
    """Σ block · wave for each two atoms. ``waves`` (n_cells, 2 n_points) holds cosines and sines in turn."""
    n_atoms, n_points = len(scales), waves.shape[1] // 2
    matrices, sums = (
        np.zeros((n_points, 3 * n_atoms, 3 * n_atoms), np.complex128),
        np.empty((9, 2 * n_points)),
    )
    for first in range(n_atoms):
        for second in range(first + 1):
            begin, end = starts[first * n_atoms + second], starts[first * n_atoms + second + 1]
            if begin < end:
                _sum_terms(places[begin:end], blocks[begin:end], waves, sums)
                for point in range(n_points):
                    for entry in range(9):
                        value = complex(sums[entry, 2 * point], sums[entry, 2 * point + 1])
                        matrices[point, 3 * first + entry // 3, 3 * second + entry % 3] = value * (
                            scales[first] * scales[second]
                        )
    return matrices


@inner
def _sum_terms(places: Ints, blocks: Floats, waves: Floats, sums: Floats) -> None:
    """Three terms at a time, since storing a sum costs more than adding to it."""
    for entry in range(9):
        total, last = sums[entry], len(places) - 1
        for point in range(len(total)):
            total[point] = 0.0
        for term in range(0, len(places), 3):
            second, third = min(term + 1, last), min(term + 2, last)
            a, b, c = (
                blocks[term, entry],
                blocks[second, entry] * (term < last),
                blocks[third, entry] * (term + 1 < last),
            )
            x, y, z = waves[places[term]], waves[places[second]], waves[places[third]]
            for point in range(len(total)):
                total[point] += a * x[point] + b * y[point] + c * z[point]
