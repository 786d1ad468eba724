"""Bonds first: join each atom to four others, and let springs pull that net into shape.

A step with springs costs a thirtieth of one with a potential, and cannot lose a bond. So thousands of
nets a second can be tried, and only those with little strain are relaxed.
"""

import math

import numpy as np

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.compiled.kernels import helper, inner, kernel
from lonsdale.compiled.lanes import LANES
from lonsdale.compiled.matrices import applied, dot, matrix, plus, reciprocal, row, scaled, set_row, times
from lonsdale.crystal.elements import valence_electrons
from lonsdale.crystal.neighbours import ATOM, build_grid, gather, is_searchable, neighbour_vector
from lonsdale.crystal.orbits import Orbits
from lonsdale.exploration.space import Space
from lonsdale.optimizer.stepper import CONVERGED, ENTHALPY, RUNNING, Goal, State, advance, begin

MOST_STRAIN = 0.5  # eV/atom, with carbon's springs
_STRETCHING, _BENDING = 60.0, 1.7  # eV: for a bond's relative stretch, and for an angle's cosine
_REACH, _CLEARANCE = 1.9, 1.3  # bonds: how far a partner may start, and how near any other atom may end
_SHARPEST = 0.65  # the cosine of the smallest angle that a net may start with
_ROOM = 64  # neighbours within reach
_TIE = 1e-5  # Å between the lengths of bonds that symmetry makes equal


def is_tetrahedral(space: Space) -> bool:
    """Whether its one composition has four s and p electrons an atom, as in C, SiC, BN or GaAs."""
    electrons = np.array([valence_electrons(number) for number in space.numbers.tolist()])
    is_main = np.isin(space.numbers, [4, 5, 6, 7, 8, *range(13, 17), *range(30, 35), *range(48, 53)])
    return bool(len(space.blocks) == 1 and is_main.all() and (electrons - 4) @ space.blocks[0] == 0)


def tighten(batch: Orbits, space: Space) -> Floats:
    """Move each crystal, in place, to its net's least strain; in eV/atom, infinite where that is too much."""
    strains = np.full(len(batch.sizes), np.inf)
    alternates = len(space.numbers) == 2 and space.blocks[0, 0] == space.blocks[0, 1]
    _tighten(batch, 1.015 * space.bond, bool(alternates), strains)
    return strains


@kernel
def _tighten(batch: Orbits, bond: float, alternates: bool, strains: Floats) -> None:
    width = batch.numbers.shape[1]
    gradient, virial, units = np.empty((width, 3)), np.empty((3, 3)), np.empty((4, 4))
    partners, steps = np.empty((width, 4), np.int64), np.empty((width, 4, 3))
    table, goal = np.empty((4, 8 * _ROOM + LANES), np.float32), Goal(0.0, 0.08, 0.006, 60, 1e-4)
    for index in range(len(strains)):
        if batch.sizes[index] == 0:
            continue
        state, status = begin(batch, index, False), RUNNING
        if not _join(state, batch.numbers[index], bond, alternates, table, partners, steps):
            continue
        while status == RUNNING:
            energy = _springs(state, bond, partners, steps, units, gradient, virial)
            status = advance(state, goal, energy, gradient, virial, MOST_STRAIN - 0.1)
        if status == CONVERGED and state.scalars[ENTHALPY] < MOST_STRAIN and _is_clear(state, bond, table):
            strains[index] = state.scalars[ENTHALPY]


@helper
def _join(
    state: State, numbers: Ints, bond: float, alternates: bool, table: Singles, partners: Ints, steps: Floats
) -> bool:
    """Take the shortest bonds that leave no atom with five. False if some atom ends with fewer than four.

    A bond is its partner, and the ``steps`` of the lattice to that partner's image. Only each orbit's leader
    gets any: bonds that symmetry makes equal have one length, and are taken or left together.
    """
    lattice, n_atoms = matrix(state.lattice), len(state.slots)
    if not is_searchable(lattice, n_atoms, _REACH * bond):
        return False
    grid = build_grid(lattice, state.fractional, _REACH * bond)
    ends, vectors = (
        np.empty((_ROOM * len(state.scales), 2), np.int64),
        np.empty((_ROOM * len(state.scales), 3)),
    )
    lengths, order, count = np.empty(len(ends)), np.empty(len(ends), np.int64), 0
    for atom in range(n_atoms):
        if state.weights[atom] == 0.0:
            continue
        found = gather(grid, atom, table)
        if not 4 <= found <= _ROOM:
            return False
        for near in range(found):
            other, vector = int(table[ATOM, near]), neighbour_vector(table, near)
            if alternates and numbers[other] == numbers[atom]:
                continue
            ends[count, 0], ends[count, 1], lengths[count] = atom, other, math.sqrt(dot(vector, vector))
            set_row(vectors, count, scaled(vector, 1.0 / lengths[count]))
            place = count
            while place and lengths[order[place - 1]] > lengths[count]:
                order[place], place = order[place - 1], place - 1
            order[place], count = count, count + 1

    degrees, first, missing = np.zeros(n_atoms, np.int64), 0, 4 * len(state.scales)
    while first < count and missing:
        last = first + 1
        while last < count and lengths[order[last]] - lengths[order[last - 1]] < _TIE:
            last += 1
        taken = first
        while taken < last and _has_room(ends[order[taken], 0], order[taken], degrees, partners, vectors):
            atom = ends[order[taken], 0]
            partners[atom, degrees[atom]], degrees[atom], taken = order[taken], degrees[atom] + 1, taken + 1
        if taken == last:
            missing -= last - first
        else:
            for place in range(first, taken):
                degrees[ends[order[place], 0]] -= 1
        first = last
    for atom in range(0 if missing else n_atoms):
        for side in range(degrees[atom]):
            pair = partners[atom, side]
            partners[atom, side] = ends[pair, 1]
            apart = plus(row(state.fractional, atom), -1.0, row(state.fractional, ends[pair, 1]))
            u, v, w = plus(apart, lengths[pair], applied(reciprocal(lattice), row(vectors, pair)))
            set_row(steps[atom], side, (np.rint(u), np.rint(v), np.rint(w)))
    return missing == 0


@inner
def _has_room(atom: int, pair: int, degrees: Ints, partners: Ints, directions: Floats) -> bool:
    for side in range(degrees[atom]):
        if dot(row(directions, pair), row(directions, partners[atom, side])) > _SHARPEST:
            return False
    return degrees[atom] < 4


@inner
def _springs(
    state: State, bond: float, partners: Ints, steps: Floats, units: Floats, gradient: Floats, virial: Floats
) -> float:
    """eV; its derivatives go to the last two. ``units`` is scratch, for the bonds' directions and lengths."""
    lattice, energy = matrix(state.lattice), 0.0
    for atom in range(len(state.slots)):
        set_row(gradient, atom, (0.0, 0.0, 0.0))
    for axis in range(3):
        set_row(virial, axis, (0.0, 0.0, 0.0))
    for atom in range(len(state.slots)):
        weight = state.weights[atom]
        if weight == 0.0:
            continue
        for side in range(4):
            image = plus(row(state.fractional, partners[atom, side]), 1.0, row(steps[atom], side))
            vector = times(plus(image, -1.0, row(state.fractional, atom)), lattice)
            units[side, 3] = math.sqrt(dot(vector, vector))
            set_row(units, side, scaled(vector, 1.0 / units[side, 3]))
        for side in range(4):
            unit, length = row(units, side), units[side, 3]
            stretch = length / bond - 1.0
            energy += weight * _STRETCHING / 4 * stretch**2  # half of it is the partner's
            pull = scaled(unit, weight * _STRETCHING / 2 * stretch / bond)
            for other in range(4):
                if other != side:
                    cosine = dot(unit, row(units, other))
                    energy += weight * _BENDING / 2 * (cosine + 1 / 3) ** 2
                    across = plus(row(units, other), -cosine, unit)
                    pull = plus(pull, weight * 2 * _BENDING * (cosine + 1 / 3) / length, across)
            set_row(gradient, partners[atom, side], plus(row(gradient, partners[atom, side]), 1.0, pull))
            set_row(gradient, atom, plus(row(gradient, atom), -1.0, pull))
            for axis in range(3):
                set_row(virial, axis, plus(row(virial, axis), length * units[side, axis], pull))
    return energy


@helper
def _is_clear(state: State, bond: float, table: Singles) -> bool:
    """Springs let atoms that are not bonded pass through each other."""
    if not is_searchable(matrix(state.lattice), len(state.slots), _CLEARANCE * bond):
        return False
    grid = build_grid(matrix(state.lattice), state.fractional, _CLEARANCE * bond)
    for atom in range(len(state.slots)):
        if state.weights[atom] > 0.0 and gather(grid, atom, table) != 4:
            return False
    return True
