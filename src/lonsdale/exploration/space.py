"""What a search may propose: its compositions, space groups, volumes and closest approaches."""

import math
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Flags, Floats, Ints
from lonsdale.crystal.elements import IS_METAL, RADII
from lonsdale.crystal.wyckoff import wyckoff_table
from lonsdale.errors import LonsdaleError

MAX_ATOMS = 500
# The last group of the triclinic, monoclinic, orthorhombic, tetragonal, trigonal, hexagonal and
# cubic systems.
SYSTEM_ENDS = np.array([2, 15, 74, 142, 167, 194, 230])


class Space(NamedTuple):
    """Axis e counts the elements, and u formula units in the conventional cell."""

    numbers: Ints  # (e,)
    unit: Ints  # (e,) atoms in one formula unit
    max_atoms: int
    group_odds: Floats  # (231,) cumulative, by space-group number
    fits: Flags  # (231, u) whether a group can hold that many formula units
    closest: Floats  # (119, 119) Å, by atomic number
    volume: float  # Å³ per atom, a first guess for a dense phase
    bond: float  # Å, a typical bond


def make_space(formula: dict[int, int], atoms: tuple[int, int], pressure: float) -> Space:
    """``atoms`` is the range for the conventional cell; ``pressure`` is in GPa."""
    numbers, unit = np.array(list(formula)), np.array(list(formula.values()))
    fewest, most = atoms
    if not 1 <= fewest <= most <= MAX_ATOMS:
        raise LonsdaleError(f"--atoms {fewest}-{most}: give a rising range within 1-{MAX_ATOMS}")
    per_unit = int(unit.sum())
    if most // per_unit * per_unit < fewest:
        raise LonsdaleError(
            f"--atoms {fewest}-{most} holds no whole number of formula units of {per_unit} atoms"
        )
    fits = _fits(unit, math.ceil(fewest / per_unit), most // per_unit)
    # Uniform odds would give the 15 triclinic and monoclinic groups one draw in 15. The root of
    # each system's size gives them one in 7.
    system_sizes = np.diff(SYSTEM_ENDS, prepend=0)
    odds = np.append(0.0, np.repeat(system_sizes**-0.5, system_sizes)) * fits.any(axis=1)

    # Spheres of covalent radius fill 31 % of diamond or silicon and about 74 % of a metal.
    volumes = np.maximum(3.0, 4 / 3 * np.pi * RADII**3 / np.where(IS_METAL, 0.74, 0.31))
    volume = float(volumes[numbers] @ unit) / per_unit
    # Murnaghan's equation, with a bulk modulus that falls with the volume as in hard solids.
    squeeze = (1 + 4 * max(pressure, 0.0) * volume / 2400) ** -0.25
    shares = np.where(np.logical_or.outer(IS_METAL, IS_METAL), 0.72, 0.85)
    closest = shares * np.add.outer(RADII, RADII) * squeeze ** (1 / 3)
    bond = 2 * float(RADII[numbers] @ unit) / per_unit * squeeze ** (1 / 3)
    return Space(numbers, unit, most, np.cumsum(odds) / odds.sum(), fits, closest, volume * squeeze, bond)


def _fits(unit: Ints, fewest: int, most: int) -> Flags:
    """Whether each element's atoms, taken alone, add up from the group's multiplicities."""
    table = wyckoff_table()
    sizes, freedoms = np.diff(table.first_image).tolist(), table.freedoms.tolist()
    amounts = unit.tolist()
    limit = most * max(amounts)
    fits = np.zeros((231, most + 1), bool)
    for group in range(1, 231):
        sums = 1  # bit n is set where n atoms can be placed in the conventional cell
        for position in range(table.first_position[group], table.first_position[group + 1]):
            size = sizes[position] * int(table.centrings[group])
            for doubling in range(limit.bit_length() if freedoms[position] else 1):
                if size << doubling <= limit:
                    sums |= sums << (size << doubling)
        for units in range(fewest, most + 1):
            fits[group, units] = all(sums >> units * amount & 1 for amount in amounts)
    return fits
