"""The Wyckoff positions of the 230 space groups, and crystals described by them.

Everything is in each group's primitive cell. `training/wyckoff_table.py` derives the table.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.matrices import Vector, applied, matrix, plus, product, row, set_matrix, set_row
from lonsdale.crystal.orbits import Orbits

TABLE_PATH = Path(__file__).with_name("wyckoff.npz")


class WyckoffTable(NamedTuple):
    """Group axes are indexed by space-group number; w counts positions and o operations."""

    first_position: Ints  # (232,) group g has positions first_position[g] to first_position[g + 1]
    centrings: Ints  # (231,) primitive cells in the conventional cell
    to_primitive: Floats  # (231, 3, 3): primitive lattice = to_primitive @ conventional lattice
    symmetrizers: Floats  # (231, 9, 9) as in `Orbits`
    origins: Floats  # (w, 3) a point of the position
    projectors: Floats  # (w, 3, 3) onto the directions in which it is free
    freedoms: Ints  # (w,) how many those are
    first_image: Ints  # (w + 1,) position w makes its orbit with images[first_image[w]] onward
    images: Ints  # indices of operations; the first of each position is the identity
    rotations: Floats  # (o, 3, 3)
    translations: Floats  # (o, 3)


class Sites(NamedTuple):
    """A batch of m crystals, each a space group, a cell and up to n occupied Wyckoff positions."""

    groups: Ints  # (m,) zero where there is no crystal
    lattices: Floats  # (m, 3, 3) Å, primitive
    counts: Ints  # (m,) occupied positions
    positions: Ints  # (m, n) indices into the table
    numbers: Ints  # (m, n)
    coordinates: Floats  # (m, n, 3) of each orbit's first atom

    @classmethod
    def empty(cls, size: int, width: int) -> "Sites":
        per_crystal, per_site = np.zeros(size, np.int64), np.zeros((size, width), np.int64)
        lattices, coordinates = np.zeros((size, 3, 3)), np.zeros((size, width, 3))
        return cls(per_crystal, lattices, per_crystal.copy(), per_site, per_site.copy(), coordinates)

    @classmethod
    def joined(cls, batches: Iterable["Sites"]) -> "Sites":
        return cls._make(map(np.concatenate, zip(*batches, strict=True)))


@cache
def wyckoff_table() -> WyckoffTable:
    with np.load(TABLE_PATH) as arrays:
        return WyckoffTable(**arrays)


@inner
def multiplicity(table: WyckoffTable, position: int) -> int:
    """In the primitive cell."""
    return table.first_image[position + 1] - table.first_image[position]


@inner
def image_of(table: WyckoffTable, position: int, point: Vector, member: int) -> Vector:
    operation = table.images[table.first_image[position] + member]
    turned = applied(matrix(table.rotations[operation]), point)
    return plus(turned, 1.0, row(table.translations, operation))


def expand(sites: Sites) -> Orbits:
    """All atoms of each primitive cell, orbit by orbit."""
    table = wyckoff_table()
    size, width = sites.numbers.shape
    orbits = Orbits(
        np.zeros(size, np.int64),
        sites.lattices.copy(),
        np.zeros((size, width, 3)),
        np.zeros((size, width), np.int64),
        np.zeros((size, width), np.int64),
        np.empty((size, width, 3, 3)),
        table.symmetrizers[sites.groups],
    )
    _expand(table, sites, orbits)
    return orbits


def sites_of(orbits: Orbits, expanded_from: Sites) -> Sites:
    """The way back from `expand`, with the cells and coordinates that ``orbits`` now have."""
    places = np.arange(orbits.leaders.shape[1])
    coordinates = np.zeros_like(orbits.fractional)
    coordinates[places < expanded_from.counts[:, None]] = orbits.fractional[orbits.is_leader]
    return expanded_from._replace(lattices=orbits.lattices, coordinates=coordinates)


@kernel
def _expand(table: WyckoffTable, sites: Sites, out: Orbits) -> None:
    for index in range(len(sites.groups)):
        leader = 0
        for site in range(sites.counts[index]):
            position, point = sites.positions[index, site], row(sites.coordinates[index], site)
            for member in range(multiplicity(table, position)):
                atom = leader + member
                rotation = matrix(table.rotations[table.images[table.first_image[position] + member]])
                set_matrix(out.motions[index, atom], product(rotation, matrix(table.projectors[position])))
                set_row(out.fractional[index], atom, image_of(table, position, point, member))
                out.numbers[index, atom], out.leaders[index, atom] = sites.numbers[index, site], leader
            leader += multiplicity(table, position)
        out.sizes[index] = leader
