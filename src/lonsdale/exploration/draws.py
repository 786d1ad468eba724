"""Random crystals of any space group."""

import math

import numpy as np

from lonsdale.arrays import Flags, Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.matrices import (
    Matrix,
    Vector,
    applied,
    dot,
    matrix,
    plus,
    product,
    reciprocal,
    row,
    set_matrix,
    set_row,
    times,
    transposed,
)
from lonsdale.crystal.cell import Crystal, reduced
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.wyckoff import Sites, WyckoffTable, expand, image_of, multiplicity, wyckoff_table
from lonsdale.exploration.space import Space

_GROUPS_TRIED = 200  # before a candidate is given up
_CELLS_TRIED = 60  # in one group, so that hard groups are not passed over for easy ones
_POINTS_TRIED = 24  # on one Wyckoff position, for each of its free coordinates
_SHORT_AXIS_ODDS = 0.3


def fill_with_draws(sites: Sites, space: Space, seeds: Ints) -> None:
    """Draw a crystal, from its own seed, wherever the batch has none and the seed is not negative."""
    _fill(wyckoff_table(), space, seeds, sites)


@kernel
def _fill(table: WyckoffTable, space: Space, seeds: Ints, sites: Sites) -> None:
    points, owners = np.empty((space.max_atoms, 3)), np.empty(space.max_atoms, np.int64)
    odds = np.empty(32)
    for index in range(len(seeds)):
        if sites.groups[index] or seeds[index] < 0:
            continue
        np.random.seed(seeds[index])
        group, composition = 0, space.compositions[0]
        for attempt in range(_GROUPS_TRIED * _CELLS_TRIED):
            if attempt % _CELLS_TRIED == 0:
                group = _by_odds(space.group_odds)
            while attempt % 4 == 0:
                composition = space.compositions[_by_odds(space.composition_odds)]
                if _fits(space, group, composition):
                    break
            volume = 0.0
            for element in range(len(composition)):
                volume += composition[element] * space.volumes[space.numbers[element]]
            # Cells swell as failures mount: large ones cannot be packed at random as densely.
            swell = 1.0 + 0.3 * (attempt % _CELLS_TRIED) / _CELLS_TRIED + 0.01 * (attempt // _CELLS_TRIED)
            volume *= swell * (0.94 + 0.3 * np.random.random())
            lattice = product(matrix(table.to_primitive[group]), _draw_cell(group, volume, space.bond))
            set_matrix(sites.lattices[index], lattice)
            if _occupy(table, space, group, composition, sites, index, points, owners, odds):
                sites.groups[index] = group
                break
            sites.counts[index] = 0


@inner
def _by_odds(cumulative: Floats) -> int:
    chance, low, high = np.random.random(), 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= chance else (low, middle)
    return low


@inner
def _fits(space: Space, group: int, composition: Ints) -> bool:
    """Whether each element's atoms, taken alone, add up from the group's multiplicities."""
    total = 0
    for amount in composition:
        if not space.sums[group, amount]:
            return False
        total += amount
    return space.sizes[group, 0] <= total <= space.sizes[group, 1]


@inner
def _draw_cell(group: int, volume: float, bond: float) -> Matrix:
    """A conventional cell of the group's system. Monoclinic cells have b unique."""
    a, b, c = _length_factor(), _length_factor(), _length_factor()
    hexagonal = 143 <= group <= 194
    if group >= 75:
        b = a
    if group >= 195:
        c = a
    area_factor = math.sqrt(0.75) if hexagonal else 1.0
    scale = (volume / (a * b * c * area_factor)) ** (1 / 3)
    a, b, c = a * scale, b * scale, c * scale
    if group < 195 and np.random.random() < _SHORT_AXIS_ODDS:
        # Many solids repeat after one zigzag of two bonds, which a random shape seldom allows.
        short = bond * (1.58 + 0.2 * np.random.random())
        axis = int(3 * np.random.random())
        if 3 <= group <= 15 and np.random.random() < 0.7:
            axis = 1
        if group >= 75 and axis == 0:
            a, b, c = short, short, c * (a / short) ** 2
        elif group >= 75 or axis == 2:
            a, b, c = a * math.sqrt(c / short), b * math.sqrt(c / short), short
        elif axis == 1:
            a, b, c = a * math.sqrt(b / short), short, c * math.sqrt(b / short)
        else:
            a, b, c = short, b * math.sqrt(a / short), c * math.sqrt(a / short)
    if hexagonal:
        return (a, 0.0, 0.0), (-0.5 * a, area_factor * a, 0.0), (0.0, 0.0, c)
    # Shears of a whole period reach every cell choice of the centred and glide groups.
    shear = a * (2.0 * np.random.random() - 1.0) if group <= 15 else 0.0
    if group > 2:
        return (a, 0.0, 0.0), (0.0, b, 0.0), (shear, 0.0, c)
    return (a, 0.0, 0.0), (a * (np.random.random() - 0.5), b, 0.0), (shear, b * (np.random.random() - 0.5), c)


@inner
def _length_factor() -> float:
    return math.exp(0.8 * (np.random.random() + np.random.random() - 1.0))


@inner
def _occupy(
    table: WyckoffTable,
    space: Space,
    group: int,
    composition: Ints,
    sites: Sites,
    index: int,
    points: Floats,
    owners: Ints,
    odds: Floats,
) -> bool:
    """Add orbits until the conventional cell has that ``composition``; false if there is no room."""
    lattice = matrix(sites.lattices[index])
    short = reduced(lattice)
    to_short = product(lattice, _inverse(short))
    first = table.first_position[group]
    n_positions = table.first_position[group + 1] - first
    placed = 0
    for element in range(len(space.numbers) - 1, -1, -1):  # heavy, and so mostly large, atoms first
        number, left = space.numbers[element], composition[element] // table.centrings[group]
        if left and dot(short[2], short[2]) < space.closest[number, number] ** 2:
            return False
        for option in range(n_positions):
            odds[option] = multiplicity(table, first + option) ** 2
        while left:
            option = _choose(table, first, odds[:n_positions], left)
            if option < 0:
                return False
            position = first + option
            size = multiplicity(table, position)
            for _ in range(max(1, _POINTS_TRIED * table.freedoms[position])):
                # Twelve times a projector has whole entries, so this covers the position evenly.
                free = (12 * np.random.random(), 12 * np.random.random(), 12 * np.random.random())
                u, v, w = plus(
                    row(table.origins, position), 1.0, applied(matrix(table.projectors[position]), free)
                )
                point = (u - np.floor(u), v - np.floor(v), w - np.floor(w))
                if _add_orbit(
                    table, space.closest, position, number, point, short, to_short, points, owners, placed
                ):
                    site = sites.counts[index]
                    sites.positions[index, site], sites.numbers[index, site] = position, number
                    set_row(sites.coordinates[index], site, point)
                    sites.counts[index], placed, left = site + 1, placed + size, left - size
                    break
            else:
                odds[option] = 0.0
    return True


@inner
def _inverse(lattice: Matrix) -> Matrix:
    return transposed(reciprocal(lattice))


@inner
def _choose(table: WyckoffTable, first: int, odds: Floats, left: int) -> int:
    """A position of at most ``left`` atoms, by its odds; −1 if there is none."""
    chosen, summed = -1, 0.0
    for option in range(len(odds)):
        if odds[option] > 0.0 and multiplicity(table, first + option) <= left:
            summed += odds[option]
            if np.random.random() * summed < odds[option]:
                chosen = option
    return chosen


@inner
def _add_orbit(
    table: WyckoffTable,
    closest: Floats,
    position: int,
    number: int,
    point: Vector,
    short: Matrix,
    to_short: Matrix,
    points: Floats,
    owners: Ints,
    placed: int,
) -> bool:
    """Write an orbit after the ``placed`` atoms; false if it crowds them or itself.

    ``points`` are fractional in the reduced cell ``short``. By symmetry, only the orbit's first
    atom needs testing.
    """
    leader = times(point, to_short)
    for other in range(placed + multiplicity(table, position)):
        if other >= placed:
            set_row(points, other, times(image_of(table, position, point, other - placed), to_short))
            owners[other] = number
        limit = closest[number, owners[other]]
        if other != placed and _is_within(plus(row(points, other), -1.0, leader), short, limit):
            return False
    return True


@inner
def _is_within(apart: Vector, short: Matrix, limit: float) -> bool:
    """Whether a fractional vector of a reduced cell has an image shorter than ``limit``."""
    c = short[2]
    normals = reciprocal(short)
    reach_u = limit * math.sqrt(dot(normals[0], normals[0]))
    reach_v = limit * math.sqrt(dot(normals[1], normals[1]))
    for i in range(math.ceil(-reach_u - apart[0]), math.floor(reach_u - apart[0]) + 1):
        for j in range(math.ceil(-reach_v - apart[1]), math.floor(reach_v - apart[1]) + 1):
            vector = times((apart[0] + i, apart[1] + j, apart[2]), short)
            vector = plus(vector, -np.rint(dot(vector, c) / dot(c, c)), c)
            if dot(vector, vector) < limit * limit:
                return True
    return False


def has_room(sites: Sites, closest: Floats) -> Flags:
    """(m,) whether each crystal keeps the closest approaches."""
    roomy = np.ones(len(sites.groups), bool)
    _check_room(wyckoff_table(), closest, sites, roomy)
    return roomy


@kernel
def _check_room(table: WyckoffTable, closest: Floats, sites: Sites, roomy: Flags) -> None:
    width = sites.numbers.shape[1]
    points, owners = np.empty((width, 3)), np.empty(width, np.int64)
    for index in range(len(roomy)):
        lattice = matrix(sites.lattices[index])
        short = reduced(lattice)
        to_short = product(lattice, _inverse(short))
        placed = 0
        for site in range(sites.counts[index]):
            position, number = sites.positions[index, site], sites.numbers[index, site]
            point = row(sites.coordinates[index], site)
            if not _add_orbit(
                table, closest, position, number, point, short, to_short, points, owners, placed
            ):
                roomy[index] = False
                break
            placed += multiplicity(table, position)


def drawn(space: Space, count: int, rng: np.random.Generator) -> Orbits:
    sites = Sites.empty(count, space.max_atoms)
    fill_with_draws(sites, space, rng.integers(2**32, size=count))
    return expand(sites)


def keeps_apart(crystal: Crystal, closest: Floats) -> bool:
    """``closest`` is in Å, for each pair of atomic numbers."""
    numbers = crystal.numbers
    pairs = pairs_within(crystal, float(closest[numbers][:, numbers].max()))
    return bool((pairs.distances > closest[numbers[pairs.centres], numbers[pairs.others]]).all())
