"""Neighbours of an atom, periodic images included, in time linear in the number of atoms.

The reduced cell is cut into columns along its shortest vector. A column holds its atoms in
slices, and repeats them far enough both ways that any sphere meets it in one unbroken run of
memory. So a cell of two atoms fills the vector lanes as well as a cell of thousands.
"""

import math
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.compiled.kernels import helper, inner, kernel
from lonsdale.compiled.lanes import LANES, TILE, count, fma, load, load_minus, store_kept
from lonsdale.compiled.matrices import (
    Matrix,
    Vector,
    applied,
    determinant,
    dot,
    matrix,
    plus,
    reciprocal,
    row,
    scaled,
    set_row,
    times,
)
from lonsdale.crystal.cell import Crystal, reduced
from lonsdale.errors import LonsdaleError

X, Y, Z, ATOM = range(4)  # the rows of a table of neighbours
FULL = -1  # returned in place of a count, where the table is too short
MAX_NEIGHBOURS = 8192  # a sphere of 22 Å in diamond
_ATOMS_IN_A_RUN = 40.0  # columns are as wide as gives this many


class Grid(NamedTuple):
    lattice: Matrix  # reduced; columns run along the last vector
    cutoff: float
    columns: tuple[int, int]  # along the first two vectors
    slices: int  # in one period of a column
    margin: int  # periods added at each end of a column
    starts: Ints  # (n_columns · slices · periods + 1,) where each slice begins in `coordinates`
    coordinates: Floats  # (3, n_copies + LANES) Å
    atoms: Singles  # (n_copies + LANES,) whose copy each is
    homes: Floats  # (n_atoms, 3) Å, each atom's position in its own column


@inner
def is_searchable(lattice: Matrix, n_atoms: int, cutoff: float) -> bool:
    """False for a cell so flat, dense or broken that its neighbours could not be held."""
    shortest = reduced(lattice)[2]
    expected = 4.2 * cutoff**3 * n_atoms / abs(determinant(lattice))
    return expected < MAX_NEIGHBOURS and 0.04 < dot(shortest, shortest) < np.inf


@helper
def build_grid(given: Matrix, fractional: Floats, cutoff: float) -> Grid:
    """The cell must be `is_searchable` and the coordinates finite."""
    n_atoms = len(fractional)
    lattice = reduced(given)
    normals = reciprocal(lattice)
    period = math.sqrt(dot(lattice[2], lattice[2]))
    along = scaled(lattice[2], 1.0 / period**2)
    volume = abs(determinant(lattice))
    side = min(cutoff + 4.0, math.sqrt(_ATOMS_IN_A_RUN * volume / (2.0 * cutoff * n_atoms)))
    # A cell that is mostly vacuum gets coarser bins, so that memory follows the atoms.
    coarse = max(1.0, (volume / (side * side * (64.0 * n_atoms + 512.0))) ** (1 / 3))
    first = max(1, int(0.5 + 1.0 / (math.sqrt(dot(normals[0], normals[0])) * side * coarse)))
    second = max(1, int(0.5 + 1.0 / (math.sqrt(dot(normals[1], normals[1])) * side * coarse)))
    first, second = min(first, 4 * n_atoms), min(second, 4 * n_atoms)
    slices = 1 + int(period / coarse)
    margin = 1 + int(cutoff / period)
    periods = 2 * margin + 1

    homes = np.empty((n_atoms, 3))
    bins = np.empty(n_atoms, np.int64)
    starts = np.zeros(first * second * slices * periods + 2, np.int64)
    for atom in range(n_atoms):
        position = times(row(fractional, atom), given)
        u, v, _ = applied(normals, position)
        position = plus(plus(position, -np.floor(u), lattice[0]), -np.floor(v), lattice[1])
        w = dot(position, along)
        set_row(homes, atom, plus(position, -np.floor(w), lattice[2]))
        column = _bin(u, first) * second + _bin(v, second)
        bins[atom] = column * slices * periods + _bin(w, slices)
        for copy in range(periods):
            starts[bins[atom] + copy * slices + 2] += 1
    for index in range(2, len(starts)):
        starts[index] += starts[index - 1]
    coordinates = np.empty((3, n_atoms * periods + LANES))
    atoms = np.empty(n_atoms * periods + LANES, np.float32)
    for atom in range(n_atoms):
        for copy in range(periods):
            slot = starts[bins[atom] + copy * slices + 1]
            starts[bins[atom] + copy * slices + 1] = slot + 1
            position = plus(row(homes, atom), float(copy - margin), lattice[2])
            coordinates[0, slot], coordinates[1, slot], coordinates[2, slot] = position
            atoms[slot] = atom
    return Grid(lattice, cutoff, (first, second), slices, margin, starts, coordinates, atoms, homes)


@inner
def _bin(coordinate: float, bins: int) -> int:
    return min(bins - 1, int((coordinate - np.floor(coordinate)) * bins))


@inner
def gather(grid: Grid, centre: int, table: Singles) -> int:
    """Write the vector to each neighbour and its index into ``table``, and count them.

    `TILE` places at the end of each row are left free, for the caller to pad.
    """
    a, b, c = grid.lattice
    normals = reciprocal(grid.lattice)
    first, second = grid.columns
    home = row(grid.homes, centre)
    along = scaled(c, 1.0 / dot(c, c))
    per_length = grid.slices / math.sqrt(dot(c, c))
    column_length = grid.slices * (2 * grid.margin + 1)
    # The sides of a column, seen along it, and the circle that holds it.
    side_a = scaled(plus(a, -dot(a, along), c), 1.0 / first)
    side_b = scaled(plus(b, -dot(b, along), c), 1.0 / second)
    radius = 0.5 * math.sqrt(dot(side_a, side_a) + dot(side_b, side_b) + 2 * abs(dot(side_a, side_b)))
    u, v = dot(home, normals[0]) * first, dot(home, normals[1]) * second
    reach_u = grid.cutoff * math.sqrt(dot(normals[0], normals[0])) * first
    reach_v = grid.cutoff * math.sqrt(dot(normals[1], normals[1])) * second
    found = 0
    for i in range(math.floor(u - reach_u), math.floor(u + reach_u) + 1):
        image_a = np.floor(i / first)
        for j in range(math.floor(v - reach_v), math.floor(v + reach_v) + 1):
            axis = plus(scaled(side_a, i + 0.5 - u), j + 0.5 - v, side_b)
            gap = max(0.0, math.sqrt(dot(axis, axis)) - radius)
            if gap >= grid.cutoff:
                continue
            image_b = np.floor(j / second)
            origin = plus(plus(home, -image_a, a), -image_b, b)
            w = dot(origin, along)
            origin = plus(origin, -np.floor(w), c)
            middle = (w - np.floor(w) + grid.margin) * grid.slices
            half = math.sqrt(grid.cutoff**2 - gap**2) * per_length
            column = (i - int(image_a) * first) * second + j - int(image_b) * second
            begin = grid.starts[column * column_length + int(middle - half)]
            end = grid.starts[column * column_length + int(middle + half) + 1]
            if found + end - begin + TILE > table.shape[1]:
                return FULL
            for start in range(begin, end, LANES):
                x = load_minus(grid.coordinates, (0, start), origin[0])
                y = load_minus(grid.coordinates, (1, start), origin[1])
                z = load_minus(grid.coordinates, (2, start), origin[2])
                squared = fma(x, x, fma(y, y, z * z))
                inside = (squared < grid.cutoff**2) & ((1 << min(end - start, LANES)) - 1)
                atoms = load(grid.atoms, start)
                inside &= ~((squared < 1e-8) & (atoms == centre))
                store_kept(table, (X, found), x, inside)
                store_kept(table, (Y, found), y, inside)
                store_kept(table, (Z, found), z, inside)
                store_kept(table, (ATOM, found), atoms, inside)
                found += count(inside)
    return found


class Pairs(NamedTuple):
    """Neighbours of some atoms: those of the i-th are rows ``starts[i]`` to ``starts[i + 1]``."""

    starts: Ints  # (n_centres + 1,)
    others: Ints  # (n_pairs,)
    vectors: Floats  # (n_pairs, 3) Å, from the atom to its neighbour, to single precision
    distances: Floats  # (n_pairs,) Å

    @property
    def centres(self) -> Ints:
        """(n_pairs,) which of the centres each pair belongs to."""
        return np.repeat(np.arange(len(self.starts) - 1), self.starts[1:] - self.starts[:-1])


def pairs_within(crystal: Crystal, cutoff: float, centres: Ints | None = None) -> Pairs:
    """The neighbours within ``cutoff`` Å of the atoms ``centres``, by default of all."""
    if centres is None:
        centres = np.arange(len(crystal.numbers))
    pairs = Pairs(*_find_pairs(crystal.lattice, crystal.fractional, float(cutoff), centres))
    if pairs.starts[-1] < 0:
        raise LonsdaleError("the cell is flat or impossibly dense")
    return pairs


@kernel
def _find_pairs(
    cell: Floats, fractional: Floats, cutoff: float, centres: Ints
) -> tuple[Ints, Ints, Floats, Floats]:
    """On failure the last start is negative."""
    starts = np.zeros(len(centres) + 1, np.int64)
    others, vectors, distances = np.empty(0, np.int64), np.empty((0, 3)), np.empty(0)
    if not is_searchable(matrix(cell), len(fractional), cutoff):
        starts[-1] = FULL
        return starts, others, vectors, distances
    grid = build_grid(matrix(cell), fractional, cutoff)
    table = np.empty((4, MAX_NEIGHBOURS + LANES), np.float32)
    for counting in (True, False):
        for place in range(len(centres)):
            found = gather(grid, centres[place], table)
            if found < 0:
                starts[-1] = found
                return starts, others, vectors, distances
            starts[place + 1] = starts[place] + found
            for index in range(0 if counting else found):
                pair, vector = starts[place] + index, neighbour_vector(table, index)
                set_row(vectors, pair, vector)
                others[pair] = int(table[ATOM, index])
                distances[pair] = math.sqrt(dot(vector, vector))
        if counting:
            others = np.empty(starts[-1], np.int64)
            vectors, distances = np.empty((starts[-1], 3)), np.empty(starts[-1])
    return starts, others, vectors, distances


@inner
def neighbour_vector(table: Singles, index: int) -> Vector:
    return np.float64(table[X, index]), np.float64(table[Y, index]), np.float64(table[Z, index])
