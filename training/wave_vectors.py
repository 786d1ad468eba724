"""The fewest wave vectors that sample a zone as finely as asked.

A grid's error falls with the shortest vector of the supercell that it stands for (Wisesa, McGill and Mueller,
Phys. Rev. B 93, 155109 (2016)). Close-packed supercells and shifted grids need far fewer
points than a plain mesh.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.supercells import lattice_points, n_cells, rotations_kept
from lonsdale.crystal.symmetry import standardize

_HALF_FACES = (1 - np.eye(3)) / 2
_CENTRINGS = [np.eye(3), 0.5 - np.eye(3), _HALF_FACES, np.array([[2, 1, 1], [-1, 1, 1], [-1, -2, 1]]) / 3]
_CENTRINGS += [np.where(np.arange(3)[:, None] == row, _HALF_FACES, np.eye(3)) for row in range(3)]
_NEAR = np.array([step for step in product(range(-2, 3), repeat=3) if step > (0, 0, 0)])
_SHORTLIST = 6


def _supercells(conventional: Floats, lattice: Floats, width: float) -> Iterator[Ints]:
    counts = [
        range(max(1, int(0.9 * width / side)), int(2 * width / side) + 3) for side in _sides(conventional)
    ]
    diagonals = np.array(list(product(*counts)))[:, :, None] * conventional
    for centring in _CENTRINGS:
        cells = centring @ diagonals
        multiples = cells @ np.linalg.inv(lattice)
        is_whole = abs(multiples - multiples.round()).max(axis=(1, 2)) < 0.02
        is_wide = _sides(_NEAR @ cells).min(axis=1) >= width
        yield from multiples[is_whole & is_wide].round().astype(np.int64)


def _sides(vectors: Floats) -> Floats:
    return np.asarray(np.linalg.norm(vectors, axis=-1))


def _irreducible(multiples: Ints, shift: Floats, rotations: Floats) -> Floats | None:
    """(k, 4) points and weights; None if the shift breaks the symmetry."""
    points = (lattice_points(multiples.T) + shift) @ np.linalg.inv(multiples.T)
    steps = 2 * n_cells(multiples)
    keys = (np.rint(points @ rotations * steps).astype(np.int64) % steps) @ steps ** np.arange(3)
    if len(np.unique(keys)) > len(points):
        return None
    _, firsts, weights = np.unique(keys.min(axis=0), return_index=True, return_counts=True)
    return np.column_stack([points[firsts] - points[firsts].round(), weights])


def wave_vectors(lattice: Floats, width: float) -> Floats:
    """(k, 4) fractional points and their weights, for a supercell ``width`` Å across.

    They are reduced by the lattice's own symmetry, as pw.x expects.
    """
    bare = standardize(Crystal.of(lattice, [0, 0, 0], [1]), 1e-5)
    conventional = bare.crystal.lattice @ bare.rotation
    to_own = conventional @ np.linalg.inv(lattice)
    rotations = np.unique((to_own.T @ bare.symmetry.rotations @ np.linalg.inv(to_own).T).round(), axis=0)
    by_size = sorted(_supercells(conventional, lattice, width), key=n_cells)
    symmetric = (cell for cell in by_size if len(rotations_kept(cell, rotations)) == len(rotations))
    grids = [
        _irreducible(multiples, np.array(shift), rotations)
        for multiples, _ in zip(symmetric, range(_SHORTLIST), strict=False)
        for shift in product((0.5, 0.0), repeat=3)
    ]
    return min((grid for grid in grids if grid is not None), key=len)
