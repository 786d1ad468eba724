"""What a search may propose: its compositions, space groups, volumes and closest approaches."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lonsdale.arrays import Flags, Floats, Ints
from lonsdale.crystal.cell import hill_formula
from lonsdale.crystal.elements import IS_METAL, RADII, parse_formula
from lonsdale.crystal.wyckoff import wyckoff_table
from lonsdale.errors import LonsdaleError

MAX_ATOMS, MAX_COMPOSITIONS = 500, 200_000
# The last group of the triclinic, monoclinic, orthorhombic, tetragonal, trigonal, hexagonal and
# cubic systems.
SYSTEM_ENDS = np.array([2, 15, 74, 142, 167, 194, 230])
Blocks: TypeAlias = Sequence[Mapping[int, int]]  # formulas, of which a crystal holds any whole numbers


class Limits(NamedTuple):
    """What an input file may add."""

    amounts: Sequence[Sequence[int]] | None = None  # (blocks, 2) the fewest and the most of each
    groups: Sequence[int] = (1, 230)
    volume: float | None = None  # Å³ per atom
    distances: Sequence[Sequence[float]] | None = None  # (e, e) Å, by rising atomic number


class Space(NamedTuple):
    """Axis e counts the elements, b the blocks, and c the compositions of the conventional cell."""

    numbers: Ints  # (e,)
    blocks: Ints  # (b, e)
    compositions: Ints  # (c, e) atoms
    composition_odds: Floats  # (c,) cumulative
    max_atoms: int
    group_odds: Floats  # (231,) cumulative, by space-group number
    sums: Flags  # (231, max_atoms + 1) whether a group's multiplicities add up to that many atoms
    sizes: Ints  # (231, 2) the fewest and the most atoms to draw in each group
    closest: Floats  # (119, 119) Å, by atomic number
    volumes: Floats  # (119,) Å³ per atom, a first guess for a dense phase
    bond: float  # Å, a typical bond

    @property
    def formula(self) -> str:
        return "-".join(hill_formula(np.repeat(self.numbers, block)) for block in self.blocks)

    def shares_of(self, numbers: Ints) -> Floats:
        """(…, b): each block's share of the atoms of (…, n) crystals, in which zeros are padding."""
        if len(self.blocks) == 1:
            return np.ones((*numbers.shape[:-1], 1))
        counts = (numbers[..., None] == self.numbers).sum(axis=-2)
        shares = counts @ np.linalg.pinv(self.blocks) * self.blocks.sum(axis=1)
        return (shares / np.maximum(counts.sum(axis=-1, keepdims=True), 1)).round(12)

    def holds(self, numbers: Ints) -> bool:
        """Whether a cell of just these atoms may be proposed."""
        return bool((self.compositions == (numbers[:, None] == self.numbers).sum(axis=0)).all(axis=1).any())

    def with_sites(self, fewest: float, most: float) -> "Space | None":
        """With only the cells that more than ``fewest`` general positions fill, up to ``most``."""
        table = wyckoff_table()
        sizes = np.diff(table.first_image)
        orders = np.append(0, np.maximum.reduceat(sizes, table.first_position[1:231])) * table.centrings
        bounds = np.column_stack([np.floor(fewest * orders) + 1, most * orders]).astype(np.int64)
        return _with_odds(self._replace(sizes=bounds), np.diff(self.group_odds, prepend=0) > 0)


def read_blocks(formula: str) -> Blocks:
    """``SiC`` is one block, and ``B-N`` or ``MgO-SiO2`` two that may mix in any proportion."""
    parts = re.split("[-–−]", formula)
    return list(map(parse_formula, parts if all(map(str.strip, parts)) else [formula]))


def make_space(
    formulas: Blocks, atoms: tuple[int, int], pressure: float, limits: Limits | None = None
) -> Space:
    """``atoms`` is the range for the conventional cell; ``pressure`` is in GPa."""
    limits, numbers = limits or Limits(), np.array(sorted({z for formula in formulas for z in formula}))
    blocks = np.array([[formula.get(z, 0) for z in numbers] for formula in formulas])
    if not 1 <= atoms[0] <= atoms[1] <= MAX_ATOMS:
        raise LonsdaleError("--atoms {}-{}: give a rising range within 1-{}".format(*atoms, MAX_ATOMS))
    if np.linalg.matrix_rank(blocks) < len(blocks):
        raise LonsdaleError("one part of the formula is a mixture of the others; leave it out")
    amounts = _amounts(blocks.sum(axis=1), atoms, limits.amounts or [(0, MAX_ATOMS)] * len(blocks))
    compositions = amounts @ blocks
    # Simple proportions, the pure blocks among them, are few but matter most.
    odds = (amounts.sum(axis=1) // np.gcd.reduce(amounts, axis=1)) ** -(0.5 + 0.5 * len(blocks))
    shares = odds @ (compositions / compositions.sum(axis=1, keepdims=True)) / odds.sum()

    # Spheres of covalent radius fill 31 % of diamond or silicon and about 74 % of a metal.
    volumes = np.maximum(3.0, 4 / 3 * np.pi * RADII**3 / np.where(IS_METAL, 0.74, 0.31))
    volume = float(volumes[numbers] @ shares)
    # Murnaghan's equation, with a bulk modulus that falls with the volume as in hard solids.
    squeeze = (1 + 4 * max(pressure, 0.0) * volume / 2400) ** -0.25
    closest = np.where(np.logical_or.outer(IS_METAL, IS_METAL), 0.72, 0.85) * np.add.outer(RADII, RADII)
    closest *= squeeze ** (1 / 3)
    if limits.distances is not None:
        closest[np.ix_(numbers, numbers)] = limits.distances
    space = Space(
        numbers,
        blocks,
        compositions,
        np.cumsum(odds) / odds.sum(),
        atoms[1],
        np.zeros(231),
        _sums(atoms[1]),
        np.tile(atoms, (231, 1)),
        closest,
        volumes * (squeeze if limits.volume is None else limits.volume / volume),
        2 * float(RADII[numbers] @ shares) * squeeze ** (1 / 3),
    )
    first, last = limits.groups
    if (usable := _with_odds(space, (np.arange(231) >= first) & (np.arange(231) <= last))) is None:
        raise LonsdaleError(
            f"no space group from {first} to {last} can hold {space.formula} in {atoms[0]}-{atoms[1]} atoms"
        )
    return usable


def _amounts(sizes: Ints, atoms: tuple[int, int], ranges: Sequence[Sequence[int]]) -> Ints:
    """(c, b) how many of each block, in every way that gives so many atoms."""
    amounts = np.zeros((1, 0), np.int64)
    for block, (fewest, most) in enumerate(ranges):
        room = (atoms[1] - amounts @ sizes[:block]) // sizes[block]
        counts = (np.minimum(room, most) - fewest + 1).clip(0)
        if counts.sum() > MAX_COMPOSITIONS:
            raise LonsdaleError(f"that makes more than {MAX_COMPOSITIONS:,} compositions; give fewer --atoms")
        added = fewest + np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        amounts = np.column_stack([np.repeat(amounts, counts, axis=0), added])
    if not len(amounts := amounts[amounts @ sizes >= atoms[0]]):
        if (least := np.array(ranges)[:, 0] @ sizes) > atoms[1] or (
            most := np.array(ranges)[:, 1] @ sizes
        ) < atoms[0]:
            bound = f"at least {least}" if least > atoms[1] else f"at most {most}"
            raise LonsdaleError(f"--atoms {atoms[0]}-{atoms[1]}: @CtrlRange allows {bound}")
        units = " and ".join(map(str, sizes))
        raise LonsdaleError(
            f"--atoms {atoms[0]}-{atoms[1]} holds no whole number of formula units of {units} atoms"
        )
    return amounts


def _with_odds(space: Space, allowed: Flags) -> Space | None:
    totals = space.compositions.sum(axis=1)
    holds = [
        is_allowed and sums[space.compositions[(fewest <= totals) & (totals <= most)]].all(axis=1).any()
        for is_allowed, sums, (fewest, most) in zip(allowed, space.sums, space.sizes, strict=True)
    ]
    # Uniform odds would give the 15 triclinic and monoclinic groups one draw in 15. The root of
    # each system's size gives them one in 7.
    system_sizes = np.diff(SYSTEM_ENDS, prepend=0)
    odds = np.append(0.0, np.repeat(system_sizes**-0.5, system_sizes)) * holds
    return space._replace(group_odds=np.cumsum(odds) / np.cumsum(odds)[-1]) if odds.any() else None


def _sums(limit: int) -> Flags:
    table = wyckoff_table()
    sizes, freedoms = np.diff(table.first_image).tolist(), table.freedoms.tolist()
    reached = np.zeros((231, limit + 1), bool)
    for group in range(1, 231):
        sums = 1  # bit n is set where n atoms can be placed in the conventional cell
        for position in range(table.first_position[group], table.first_position[group + 1]):
            size = sizes[position] * int(table.centrings[group])
            for doubling in range(limit.bit_length() if freedoms[position] else 1):
                if size << doubling <= limit:
                    sums |= sums << (size << doubling)
        reached[group] = [sums >> count & 1 for count in range(limit + 1)]
    return reached
