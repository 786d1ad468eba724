"""Hirshfeld volume ratios in a crystal whose density is the sum of its molecules'."""

import math

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import kernel
from lonsdale.compiled.matrices import dot, plus, row
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.errors import LonsdaleError
from lonsdale.molecular.densities import RADIAL_NODES, RADIAL_STEP, Density, free_atom
from lonsdale.units import BOHR

_NEIGHBOURHOOD = 5.5  # Å around the atom that a point is nearest to
# By atom type, or else by element: the means over the X23 crystals of the ratios of Reilly and
# Tkatchenko, J. Chem. Phys. 139, 024705 (2013).
_TYPICAL = {
    "C": 0.84,
    "C with 2 bonds": 0.83,
    "C with 4 bonds": 0.83,
    "H": 0.75,
    "H of a carboxyl": 0.81,
    "H on C": 0.74,
    "H on N": 0.77,
    "N": 0.87,
    "N in a triple bond": 0.88,
    "N with one H": 0.86,
    "N with several H": 0.84,
    "N without H": 0.88,
    "O": 0.9,
    "O with 2 bonds": 0.89,
}


def hirshfeld_ratios(crystal: Crystal, molecules: list[tuple[Ints, Density]]) -> Floats:
    """Each molecule is its atoms' indices, and its density where it lies in ``crystal``.

    An atom's share of the free atoms' summed densities is its own, so only what bonding adds is integrated.
    """
    elements, kinds = np.unique(crystal.numbers, return_inverse=True)
    tables, radii = np.array(list(map(free_atom, elements.tolist()))), RADIAL_STEP * np.arange(RADIAL_NODES)
    gains, positions = np.zeros(len(kinds)), crystal.positions
    for atoms, density in molecules:
        near = pairs_within(crystal, _NEIGHBOURHOOD, atoms)
        points = density.points.astype(float)
        _add_gains(points, density.electrons, atoms, positions, *near[:3], kinds, tables, gains)
    return np.asarray(1 + gains / (4 * np.pi * RADIAL_STEP * tables @ radii**5)[kinds])


def typical_ratios(types: list[str]) -> Floats:
    found = [_TYPICAL.get(kind) or _TYPICAL.get(kind.split()[0]) for kind in types]
    if None in found:
        raise LonsdaleError(
            f"there is no typical Hirshfeld ratio for {types[found.index(None)]}; use --multipoles b3lyp"
        )
    return np.array(found)


@kernel
def _add_gains(
    points: Floats,
    electrons: np.ndarray,
    atoms: Ints,
    positions: Floats,
    starts: Ints,
    others: Ints,
    vectors: Floats,
    kinds: Ints,
    tables: Floats,
    gains: Floats,
) -> None:
    """Adds to each atom its share of Σ electrons · r³, in bohr³."""
    parts = np.empty(1 + (starts[1:] - starts[:-1]).max())
    for index in range(len(points)):
        nearest, least = 0, np.inf
        for place in range(len(atoms)):
            apart = plus(row(points, index), -1.0, row(positions, atoms[place]))
            if dot(apart, apart) < least:
                nearest, least = place, dot(apart, apart)
        offset, first, total = (
            plus(row(points, index), -1.0, row(positions, atoms[nearest])),
            starts[nearest],
            1e-30,
        )
        for pair in range(first - 1, starts[nearest + 1]):  # the nearest atom itself comes first
            apart = offset if pair < first else plus(offset, -1.0, row(vectors, pair))
            distance, table = (
                math.sqrt(dot(apart, apart)) / BOHR,
                kinds[atoms[nearest] if pair < first else others[pair]],
            )
            node = min(int(distance / RADIAL_STEP), RADIAL_NODES - 2)
            share = min(distance / RADIAL_STEP - node, 1.0)
            density = (1 - share) * tables[table, node] + share * tables[table, node + 1]
            parts[pair - first + 1], total = density * distance**3, total + density
        for pair in range(first - 1, starts[nearest + 1]):
            gains[atoms[nearest] if pair < first else others[pair]] += (
                electrons[index] * parts[pair - first + 1] / total
            )
