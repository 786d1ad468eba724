"""A guess at the Hessian from springs between close atoms, which preconditions the relaxation.

Bonds are stiff along their length and soft across it, and most of a relaxation's steps would go to
learning that. The variables are the stepper's: three for each orbit, then nine of strain.
"""

import math
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import helper, inner
from lonsdale.compiled.lanes import TILE
from lonsdale.compiled.matrices import (
    Matrix,
    Vector,
    determinant,
    dot,
    matrix,
    plus,
    product,
    reciprocal,
    row,
    scaled,
    set_matrix,
    set_row,
    times,
    transposed,
)
from lonsdale.crystal.elements import RADII
from lonsdale.crystal.neighbours import ATOM, build_grid, gather, is_searchable, neighbour_vector

_MOST_NEIGHBOURS = 200  # an atom with more gets no springs
_REACH = 1.8  # in bonds, each the sum of two covalent radii; it takes in the second neighbours
_MOST_SPACINGS = 1.6  # cube roots of the volume per atom: some 17 springs an atom, however dense the crystal
_STIFFNESS, _DECAY = 24.0, 3.0  # eV/Å² along a bond, and its fall in e-folds for each further bond length
_SHORTEST = 0.8  # bonds: no spring is stiffer than at this length
_ACROSS = 0.2  # of the stiffness along a bond; it falls as fast again with distance
_FLOOR = 0.05  # on the diagonal, where a stiff solid has one: it holds what no spring does


class Springs(NamedTuple):
    """d variables: three for each orbit, then one for each allowed strain. With none, H is the identity."""

    strains: Floats  # (k, 3, 3) an orthonormal basis of the strains that the symmetry allows
    factor: Floats  # (d, d) the upper triangle U of the Hessian UᵀU, with the diagonal inverted
    scratch: Floats  # (d,)


@helper
def make_springs(lattice: Matrix, symmetrizer: Floats, n_orbits: int) -> Springs:
    if n_orbits == 0:
        return Springs(np.empty((0, 3, 3)), np.empty((0, 0)), np.empty(0))
    strains, trial, found = np.zeros((7, 3, 3)), np.empty((3, 3)), 0
    normals = reciprocal(lattice)
    for i in range(3):
        for j in range(i + 1):
            for p in range(3):
                for q in range(3):
                    trial[p, q] = normals[p][i] * normals[q][j] + normals[p][j] * normals[q][i]
            strain = strains[found]
            for p in range(9):
                strain[p // 3, p % 3] = 0.0
                for q in range(9):
                    strain[p // 3, p % 3] += symmetrizer[p, q] * trial[q // 3, q % 3]
            set_matrix(strain, product(product(transposed(lattice), matrix(strain)), lattice))
            for earlier in range(found):
                _add(strain, -_overlap(strain, strains[earlier]), strains[earlier])
            squared = _overlap(strain, strain)
            if squared > 1e-4:
                _add(strain, 1 / math.sqrt(squared) - 1, strain)
                found += 1
    size = 3 * n_orbits + found
    return Springs(strains[:found], np.empty((size, size)), np.empty(size))


@inner
def _overlap(a: Floats, b: Floats) -> float:
    return dot(row(a, 0), row(b, 0)) + dot(row(a, 1), row(b, 1)) + dot(row(a, 2), row(b, 2))


@inner
def _add(to: Floats, amount: float, other: Floats) -> None:
    for index in range(3):
        set_row(to, index, plus(row(to, index), amount, row(other, index)))


@helper
def attach(
    springs: Springs,
    lattice: Matrix,
    fractional: Floats,
    numbers: Ints,
    slots: Ints,
    weights: Floats,
    moves: Floats,
    strain_scale: float,
) -> None:
    """Lay springs anew. ``moves`` is (n, 3, 3) Å: each atom's, for a unit of each variable of its orbit."""
    hessian, n_strains = springs.factor, len(springs.strains)
    size = len(hessian)
    for i in range(size):
        for j in range(size):
            hessian[i, j] = _FLOOR / 2 * (i == j)
    widest = 0.0
    for number in numbers:
        widest = max(widest, RADII[number])
    spacing = (abs(determinant(lattice)) / len(numbers)) ** (1 / 3)
    reach = min(2 * _REACH * widest, _MOST_SPACINGS * spacing)
    if is_searchable(lattice, len(numbers), reach):
        grid = build_grid(lattice, fractional, reach)
        table = np.empty((4, _MOST_NEIGHBOURS + TILE), np.float32)
        changes, places = np.empty((12, 3)), np.empty(12, np.int64)
        for k in range(n_strains):
            places[6 + k] = size - n_strains + k
        for atom in range(len(numbers)):
            for index in range(gather(grid, atom, table) if weights[atom] else 0):
                other, vector = int(table[ATOM, index]), neighbour_vector(table, index)
                length = math.sqrt(dot(vector, vector)) + 1e-9
                ratio = length / (RADII[numbers[atom]] + RADII[numbers[other]])
                if ratio > _REACH:
                    continue
                for axis in range(3):
                    places[axis], places[3 + axis] = 3 * slots[atom] + axis, 3 * slots[other] + axis
                    set_row(changes, axis, scaled(row(moves[atom], axis), -1.0))
                    set_row(changes, 3 + axis, row(moves[other], axis))
                for k in range(n_strains):
                    set_row(changes, 6 + k, scaled(times(vector, matrix(springs.strains[k])), strain_scale))
                strength = math.exp(_DECAY * (1 - max(ratio, _SHORTEST)))
                stiffness = _STIFFNESS / 2 * weights[atom] * strength  # half of it is the other atom's
                across = _ACROSS * min(1.0, strength)
                _add_spring(
                    hessian, places[: 6 + n_strains], changes, scaled(vector, 1 / length), stiffness, across
                )
    for i in range(size):
        for j in range(i, size):
            hessian[i, j] += hessian[j, i]
    _factorize(hessian)


@inner
def _add_spring(
    hessian: Floats, places: Ints, changes: Floats, unit: Vector, stiffness: float, across: float
) -> None:
    """Half of it: the Hessian is this plus its transpose."""
    for i in range(len(places)):
        change = row(changes, i)
        pull = scaled(plus(scaled(change, across), dot(change, unit), unit), stiffness)
        line = hessian[np.uint64(places[i])]
        line[np.uint64(places[i])] += dot(pull, change) / 2
        for j in range(np.uint64(i)):
            line[np.uint64(places[j])] += dot(pull, row(changes, j))


@inner
def _subtract(to: Floats, amount: float, other: Floats) -> None:
    for index in range(len(to)):
        to[index] -= amount * other[index]


@inner
def _factorize(a: Floats) -> None:
    """Cholesky's method, row by row so that the loops vectorize."""
    for i in range(len(a)):
        for k in range(i):
            if a[k, i]:
                _subtract(a[i, i:], a[k, i], a[k, i:])
        a[i, i] = 1 / math.sqrt(a[i, i])
        for j in range(i + 1, len(a)):
            a[i, j] *= a[i, i]


@inner
def compliance(springs: Springs, slope: Floats) -> float:
    """slope · H⁻¹ slope. It leaves U⁻ᵀ slope in the scratch."""
    a, x, first = springs.factor, springs.scratch, len(slope) - 9
    summed = 0.0
    if len(x) == 0:
        for value in slope:
            summed += value * value
        return summed
    for i in range(first):
        x[i] = slope[i]
    for k in range(len(springs.strains)):
        x[first + k] = 0.0
        for p in range(9):
            x[first + k] += springs.strains[k, p // 3, p % 3] * slope[first + p]
    for i in range(len(x)):
        x[i] *= a[i, i]
        summed += x[i] * x[i]
        _subtract(x[i + 1 :], x[i], a[i, i + 1 :])
    return summed


@inner
def solve(springs: Springs, slope: Floats) -> None:
    """Replace it by H⁻¹ slope."""
    a, x, first = springs.factor, springs.scratch, len(slope) - 9
    if len(x) == 0:
        return
    compliance(springs, slope)
    for i in range(len(x) - 1, -1, -1):
        summed = x[i]
        for j in range(len(x) - 1, i, -1):
            summed -= a[i, j] * x[j]
        x[i] = summed * a[i, i]
    for i in range(first):
        slope[i] = x[i]
    for p in range(9):
        slope[first + p] = 0.0
        for k in range(len(springs.strains)):
            slope[first + p] += springs.strains[k, p // 3, p % 3] * x[first + k]
