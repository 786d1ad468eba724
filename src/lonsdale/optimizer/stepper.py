"""One step of preconditioned L-BFGS with a trust radius, on the asymmetric unit and the cell.

The variables are each orbit's Cartesian displacement in the starting cell, and the strain of that
cell. Both are scaled so that a stiff solid's Hessian is near the identity. Gradients are projected
onto what the symmetry allows, so the steps never leave it.
"""

import math
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import helper, inner, kernel
from lonsdale.compiled.matrices import (
    IDENTITY,
    Matrix,
    applied,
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
from lonsdale.crystal.orbits import Orbits
from lonsdale.optimizer.springs import Springs, attach, compliance, make_springs, solve

RUNNING, CONVERGED, OUT_OF_STEPS, RAN_AWAY, FAILED, HOPELESS = range(6)

_MEMORY = 32  # past steps that shape the next
_RECENT = 3  # those of them that still hold once the atoms have moved far
_FAR = 0.4  # Å that they move before the springs are laid anew
_MOST_ORBITS = 200  # with more, factorizing the springs' Hessian costs more than it saves
_BOLDNESS = 1.2  # the usual scale of L-BFGS follows the stiffest modes, and so falls short
_BOND_STIFFNESS = 45.0  # eV/Å² for one atom
_CELL_STIFFNESS = 40.0  # eV per atom and unit strain squared
_LONGEST_STEP = 0.35  # Å
_STRAIN_LENGTH = 3.0  # Å: a strain counts as a step of this times itself
_VOLUME_RANGE = 8.0  # a cell that shrinks or swells by more has run away
_FALL_LEFT = 30.0  # eV/atom, over the steps to the power 1.5: few relaxations fall further after that many

# Rows of `State.vectors`, and entries of `State.scalars`.
_POINT, _SLOPE, _KEPT_POINT, _KEPT_SLOPE, _DIRECTION = range(5)
ENTHALPY, STEPS, _KEPT_ENTHALPY, _TRUST, _STORED, _OLDEST, _SOFTNESS, _MOVED = range(8)


class Goal(NamedTuple):
    pressure: float  # eV/Å³
    force: float  # eV/Å, on any atom
    stress: float  # eV/Å³, in any component
    max_steps: int
    noise: float  # eV/atom by which a good step may raise the enthalpy


class State(NamedTuple):
    """The relaxation of one crystal of an `Orbits`. There are 3 variables an orbit, then 9."""

    lattice: Floats  # (3, 3) the crystal's own array, kept at the point to evaluate next
    fractional: Floats  # (n, 3) likewise
    motions: Floats  # (n, 3, 3)
    symmetrizer: Floats  # (9, 9)
    start_lattice: Matrix
    start_fractional: Floats
    slots: Ints  # (n,) each atom's orbit
    weights: Floats  # (n,) the size of its orbit for a leader, zero for the others
    scales: Floats  # (n_orbits,) Å per unit of the variable
    vectors: Floats  # (5, n_variables)
    history: Floats  # (2, memory, n_variables) steps, and the changes of slope over them
    factors: Floats  # (2, memory)
    scalars: Floats
    tensors: Floats  # (2, 3, 3) scratch
    numbers: Ints  # (n,)
    springs: Springs


@kernel
def begin(batch: Orbits, index: int, preconditioned: bool) -> State:
    size = batch.sizes[index]
    slots, weights = np.empty(size, np.int64), np.zeros(size)
    start = np.empty((size, 3))
    n_orbits = 0
    for atom in range(size):
        leader = batch.leaders[index, atom]
        slots[atom] = n_orbits if leader == atom else slots[leader]
        n_orbits += leader == atom
        weights[leader] += 1.0
        set_row(start, atom, row(batch.fractional[index], atom))
    scales = np.empty(n_orbits)
    for atom in range(size):
        if weights[atom] > 0.0:
            scales[slots[atom]] = 1.0 / math.sqrt(_BOND_STIFFNESS * weights[atom])
    scalars = np.zeros(8)
    scalars[_KEPT_ENTHALPY], scalars[_TRUST], scalars[_SOFTNESS] = np.inf, _LONGEST_STEP, 1.0
    scalars[_MOVED], lattice = np.inf, matrix(batch.lattices[index])
    n_sprung = n_orbits if preconditioned and n_orbits <= _MOST_ORBITS else 0
    return State(
        batch.lattices[index],
        batch.fractional[index, :size],
        batch.motions[index],
        batch.symmetrizers[index],
        lattice,
        start,
        slots,
        weights,
        scales,
        np.zeros((5, 3 * n_orbits + 9)),
        np.empty((2, _MEMORY, 3 * n_orbits + 9)),
        np.empty((2, _MEMORY)),
        scalars,
        np.empty((2, 3, 3)),
        batch.numbers[index, :size],
        make_springs(lattice, batch.symmetrizers[index], n_sprung),
    )


@kernel
def advance(state: State, goal: Goal, energy: float, gradient: Floats, virial: Floats, ceiling: float) -> int:
    """Take the derivatives at the crystal's geometry, and move it on unless it is done.

    They may be those of all atoms or of Σ weight · site energy: the projection is the same.
    An enthalpy above ``ceiling`` eV/atom is of no use to the caller.
    """
    scalars, vectors = state.scalars, state.vectors
    n_atoms = len(state.slots)
    volume = abs(determinant(matrix(state.lattice)))
    scalars[STEPS] += 1
    enthalpy = scalars[ENTHALPY] = (energy + goal.pressure * volume) / n_atoms
    if not math.isfinite(enthalpy):
        if scalars[STEPS] == 1:
            return FAILED
        improved = False
    else:
        force = _project_forces(state, gradient)
        stress = _project_virial(state, virial, goal.pressure * volume) / volume
        improved = enthalpy < scalars[_KEPT_ENTHALPY] + goal.noise
        if improved and force < goal.force and stress < goal.stress:
            return CONVERGED
        if improved and scalars[_MOVED] > _FAR and len(state.springs.factor):
            _lay_springs(state)
            scalars[_MOVED], scalars[_OLDEST] = 0.0, max(scalars[_OLDEST], scalars[_STORED] - _RECENT)
        if scalars[STEPS] > 1:
            _remember(state)
    if scalars[STEPS] >= goal.max_steps or scalars[_TRUST] < 1e-7:
        return OUT_OF_STEPS
    if improved:
        if not 1 / _VOLUME_RANGE < volume / abs(determinant(state.start_lattice)) < _VOLUME_RANGE:
            return RAN_AWAY
        if scalars[STEPS] > 4 and enthalpy - _FALL_LEFT / scalars[STEPS] ** 1.5 > ceiling:
            return HOPELESS
        scalars[_KEPT_ENTHALPY] = enthalpy
        scalars[_TRUST] = min(_LONGEST_STEP, 2.0 * scalars[_TRUST])
        for i in range(vectors.shape[1]):
            vectors[_KEPT_POINT, i], vectors[_KEPT_SLOPE, i] = vectors[_POINT, i], vectors[_SLOPE, i]
    else:
        for i in range(vectors.shape[1]):
            vectors[_DIRECTION, i] = vectors[_POINT, i] - vectors[_KEPT_POINT, i]
        scalars[_TRUST] = 0.5 * _length(state)
    _find_direction(state)
    length = _length(state)
    shrink = min(1.0, scalars[_TRUST] / length)
    scalars[_MOVED] += shrink * length
    for i in range(vectors.shape[1]):
        vectors[_POINT, i] = vectors[_KEPT_POINT, i] - shrink * vectors[_DIRECTION, i]
    _move(state)
    return RUNNING


@helper
def _lay_springs(state: State) -> None:
    lattice, moves = matrix(state.lattice), np.empty((len(state.slots), 3, 3))
    to_fractional = transposed(reciprocal(state.start_lattice))
    for atom in range(len(moves)):
        move = product(product(to_fractional, transposed(matrix(state.motions[atom]))), lattice)
        for axis in range(3):
            set_row(moves[atom], axis, scaled(move[axis], state.scales[state.slots[atom]]))
    attach(
        state.springs,
        lattice,
        state.fractional,
        state.numbers,
        state.slots,
        state.weights,
        moves,
        _strain_scale(state),
    )


@inner
def _strain_scale(state: State) -> float:
    return 1.0 / math.sqrt(_CELL_STIFFNESS * len(state.slots))


@inner
def _triple(vector: Floats, slot: int) -> tuple[float, float, float]:
    return vector[3 * slot], vector[3 * slot + 1], vector[3 * slot + 2]


@inner
def _stretch(state: State) -> Matrix:
    """One plus the strain."""
    point, first, scale = state.vectors[_POINT], len(state.scales), _strain_scale(state)
    return (
        plus(IDENTITY[0], scale, _triple(point, first)),
        plus(IDENTITY[1], scale, _triple(point, first + 1)),
        plus(IDENTITY[2], scale, _triple(point, first + 2)),
    )


@inner
def _move(state: State) -> None:
    set_matrix(state.lattice, product(state.start_lattice, _stretch(state)))
    to_fractional = reciprocal(state.start_lattice)
    for atom in range(len(state.slots)):
        slot = state.slots[atom]
        asked = applied(to_fractional, _triple(state.vectors[_POINT], slot))
        shift = applied(matrix(state.motions[atom]), asked)
        set_row(state.fractional, atom, plus(row(state.start_fractional, atom), state.scales[slot], shift))


@inner
def _project_forces(state: State, gradient: Floats) -> float:
    """Fill the orbits' slopes, and return the largest force on an atom."""
    slope, lattice = state.vectors[_SLOPE], matrix(state.lattice)
    for i in range(len(slope)):
        slope[i] = 0.0
    for atom in range(len(state.slots)):
        pulled = times(applied(lattice, row(gradient, atom)), matrix(state.motions[atom]))
        for axis in range(3):
            slope[3 * state.slots[atom] + axis] += pulled[axis]
    now, then = reciprocal(lattice), reciprocal(state.start_lattice)
    largest = 0.0
    for slot in range(len(state.scales)):
        summed, scale = _triple(slope, slot), state.scales[slot]
        force = scaled(times(summed, now), _BOND_STIFFNESS * scale * scale)  # over the orbit's size
        largest = max(largest, dot(force, force))
        slope[3 * slot], slope[3 * slot + 1], slope[3 * slot + 2] = scaled(times(summed, then), scale)
    return math.sqrt(largest)


@inner
def _project_virial(state: State, virial: Floats, work: float) -> float:
    """Fill the strain's slopes, and return the largest component of the enthalpy's virial."""
    lattice, tensor, mean = matrix(state.lattice), state.tensors[0], state.tensors[1]
    normals = reciprocal(lattice)
    set_matrix(tensor, product(product(normals, matrix(virial)), transposed(normals)))
    for i in range(9):
        summed = 0.0
        for j in range(9):
            summed += state.symmetrizer[i, j] * tensor[j // 3, j % 3]
        mean[i // 3, i % 3] = summed
    set_matrix(tensor, product(product(transposed(lattice), matrix(mean)), lattice))
    for axis in range(3):
        tensor[axis, axis] += work
    set_matrix(mean, product(reciprocal(_stretch(state)), matrix(tensor)))
    largest, scale = 0.0, 0.5 * _strain_scale(state)
    for i in range(3):
        for j in range(3):
            largest = max(largest, abs(tensor[i, j]))
            state.vectors[_SLOPE, 3 * (len(state.scales) + i) + j] = scale * (mean[i, j] + mean[j, i])
    return largest


@inner
def _inner_product(a: Floats, b: Floats) -> float:
    x = y = z = 0.0
    for i in range(0, len(a), 3):
        x, y, z = x + a[i] * b[i], y + a[i + 1] * b[i + 1], z + a[i + 2] * b[i + 2]
    return x + y + z


@inner
def _remember(state: State) -> None:
    """Learn from the last step, whether or not it is kept."""
    scalars, vectors = state.scalars, state.vectors
    curvature = change_squared = 0.0
    for i in range(vectors.shape[1]):
        change = vectors[_SLOPE, i] - vectors[_KEPT_SLOPE, i]
        curvature += (vectors[_POINT, i] - vectors[_KEPT_POINT, i]) * change
        change_squared += change * change
    if curvature <= 1e-8 * change_squared:
        # The surface curves down: what was learnt no longer holds, and steps should lengthen.
        scalars[_OLDEST] = scalars[_STORED]
        scalars[_SOFTNESS] = min(1e4, 2.0 * scalars[_SOFTNESS])
        return
    entry = int(scalars[_STORED]) % _MEMORY
    for i in range(vectors.shape[1]):
        state.history[0, entry, i] = vectors[_POINT, i] - vectors[_KEPT_POINT, i]
        state.history[1, entry, i] = vectors[_SLOPE, i] - vectors[_KEPT_SLOPE, i]
    state.factors[0, entry] = 1.0 / curvature
    scalars[_STORED] += 1
    scalars[_SOFTNESS] = _BOLDNESS * curvature / compliance(state.springs, state.history[1, entry])


@inner
def _find_direction(state: State) -> None:
    """The two-loop recursion: the inverse Hessian times the kept slope."""
    direction, stored = state.vectors[_DIRECTION], int(state.scalars[_STORED])
    steps, changes, factors = state.history[0], state.history[1], state.factors
    for i in range(len(direction)):
        direction[i] = state.vectors[_KEPT_SLOPE, i]
    oldest = max(int(state.scalars[_OLDEST]), stored - _MEMORY)
    for age in range(stored - 1, oldest - 1, -1):
        entry = age % _MEMORY
        amount = factors[1, entry] = factors[0, entry] * _inner_product(steps[entry], direction)
        for i in range(len(direction)):
            direction[i] -= amount * changes[entry, i]
    solve(state.springs, direction)
    for i in range(len(direction)):
        direction[i] *= state.scalars[_SOFTNESS]
    for age in range(oldest, stored):
        entry = age % _MEMORY
        amount = factors[1, entry] - factors[0, entry] * _inner_product(changes[entry], direction)
        for i in range(len(direction)):
            direction[i] += amount * steps[entry, i]


@inner
def _length(state: State) -> float:
    """How far the direction moves the atom, or cell vector, that it moves most, in Å."""
    longest, n_orbits = 1e-300, len(state.scales)
    for slot in range(n_orbits + 3):
        part = _triple(state.vectors[_DIRECTION], slot)
        scale = state.scales[slot] if slot < n_orbits else _STRAIN_LENGTH * _strain_scale(state)
        longest = max(longest, dot(part, part) * scale * scale)
    return math.sqrt(longest)
