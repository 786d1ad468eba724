"""A centre and axes that belong to a structure, and not to the way it was written down.

Where the principal axes leave a choice (of centre, of signs, or of directions with equal moments), every
choice is tried, and the one that scores highest on a lopsided function of the atoms is kept. Two choices
tie only if a symmetry relates them, and then either gives the same result.
"""

import math

import numpy as np
from ase.data import atomic_masses

from lonsdale.arrays import Floats
from lonsdale.compiled.kernels import helper, inner, kernel
from lonsdale.compiled.matrices import (
    Matrix,
    Vector,
    cross,
    dot,
    matrix,
    plus,
    reciprocal,
    row,
    scaled,
    set_matrix,
)
from lonsdale.crystal.cell import Crystal, reduced
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.descriptors.sphere import column, images_within, most_images

_CROWD, _CLUSTER = 4.0, 8.0  # Å: the reach of the choice of centre, and of the axes
_EQUAL = 1e-4  # relative, for scores, moments and distances
_ORIGIN = (0.0, 0.0, 0.0)
_LOPSIDED = (1.31, 0.83, 0.47)  # Å, on no symmetry element of any axes


def crystal_frame(crystal: Crystal) -> tuple[Floats, Floats]:
    """A centre (3,) and axes (3, 3), as rows. The centre is the most crowded atom of the heaviest element."""
    heaviest = np.flatnonzero(crystal.numbers == crystal.numbers.max())
    pairs, positions = pairs_within(crystal, _CROWD, heaviest), crystal.positions
    weights = crystal.numbers[pairs.others] * (1 - (pairs.distances / _CROWD) ** 2) ** 2
    crowding = np.bincount(pairs.centres, weights, len(heaviest))
    centres = positions[heaviest[crowding >= (1 - _EQUAL) * crowding.max()]]
    best, axes = _best_frame(
        crystal.lattice, positions, atomic_masses[crystal.numbers], centres, _CLUSTER, 1.0
    )
    return centres[best], axes


def molecule_frame(boxed: Crystal, radius: float) -> tuple[Floats, Floats]:
    """The centre of mass, and the principal axes of the atoms within ``radius`` of it."""
    masses, positions = atomic_masses[boxed.numbers], boxed.positions
    centre = masses @ positions / masses.sum()
    return centre, _best_frame(boxed.lattice, positions, masses, centre[None], radius, 0.0)[1]


@kernel
def _best_frame(
    cell: Floats, positions: Floats, masses: Floats, centres: Floats, radius: float, fading: float
) -> tuple[int, Floats]:
    lattice = reduced(matrix(cell))
    normals, room = reciprocal(lattice), len(positions) * most_images(lattice, radius)
    points, weights = np.empty((3, room)), np.empty(room)
    best, record, axes, trial = 0, -1.0, np.eye(3), np.eye(3)
    for centre in range(len(centres)):
        found = 0
        for atom in range(len(positions)):
            first, offset = found, plus(row(positions, atom), -1.0, row(centres, centre))
            found = images_within(lattice, normals, offset, radius, points, found)
            for index in range(first, found):
                point = column(points, index)
                weights[index] = masses[atom] * (1.0 - fading * dot(point, point) / radius**2) ** 2
        score = _best_axes(points, weights[:found], trial)
        if score > record:
            best, record = centre, score
            set_matrix(axes, matrix(trial))
    return best, axes


@helper
def _best_axes(points: Floats, weights: Floats, axes: Floats) -> float:
    """Write them into ``axes``, and return their score."""
    spread, sums = np.empty((3, 3)), (_ORIGIN, _ORIGIN, _ORIGIN)
    for index in range(len(weights)):
        point = column(points, index)
        a, b, c = scaled(point, weights[index])
        sums = plus(sums[0], a, point), plus(sums[1], b, point), plus(sums[2], c, point)
    set_matrix(spread, sums)
    moments, vectors = np.linalg.eigh(spread)
    low_tie = moments[1] - moments[0] <= _EQUAL * moments[2]
    high_tie = moments[2] - moments[1] <= _EQUAL * moments[2]
    # The z axis is the one of greatest inertia, or else the one that stands alone.
    pole, meridian = column(vectors, 2 if low_tie else 0), column(vectors, 0 if low_tie else 2)
    poles, record = _nearest(points, len(weights) * (low_tie and high_tie), _ORIGIN, pole), -1.0
    for z in poles:
        if abs(dot(z, meridian)) > 0.9:
            meridian = cross(pole, meridian)
        for x in _nearest(points, len(weights) * (low_tie or high_tie), z, meridian):
            y = cross(z, x)
            for signs in range(8):
                frame = (
                    scaled(x, 1.0 - 2 * (signs & 1)),
                    scaled(y, 1.0 - (signs & 2)),
                    scaled(z, 1.0 - (signs & 4) / 2),
                )
                score = _score(points, weights, frame)
                if score > record:
                    record = score
                    set_matrix(axes, frame)
    return record


@helper
def _nearest(points: Floats, size: int, pole: Vector, otherwise: Vector) -> list[Vector]:
    """Unit vectors, across ``pole``, toward the nearest of ``size`` points that lie off it, if any do."""
    least = np.inf
    for index in range(size):
        point = column(points, index)
        if dot(point, point) - dot(point, pole) ** 2 > 0.01:
            least = min(least, dot(point, point))
    found = [_unit_across(otherwise, pole)]
    for index in range(size):
        point = column(points, index)
        if dot(point, point) - dot(point, pole) ** 2 > 0.01 and dot(point, point) < least * (1 + _EQUAL):
            found.append(_unit_across(point, pole))
    if len(found) > 1:
        found.pop(0)
    return found


@inner
def _unit_across(vector: Vector, pole: Vector) -> Vector:
    across = plus(vector, -dot(vector, pole), pole)
    return scaled(across, 1.0 / math.sqrt(dot(across, across)))


@inner
def _score(points: Floats, weights: Floats, frame: Matrix) -> float:
    spot = plus(plus(scaled(frame[0], _LOPSIDED[0]), _LOPSIDED[1], frame[1]), _LOPSIDED[2], frame[2])
    score = 0.0
    for index in range(len(weights)):
        apart = plus(column(points, index), -1.0, spot)
        score += weights[index] / (2.0 + dot(apart, apart))
    return score
