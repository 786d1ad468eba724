"""CALYPSO's bond characterization matrix: Steinhardt's Q of the bonds of each pair of elements."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.harmonics import MAX_DEGREE, harmonics_of
from lonsdale.crystal.neighbours import pairs_within

DEGREES = np.arange(0, MAX_DEGREE + 1, 2)  # even, since a bond's direction has no sign


def bond_matrix(crystal: Crystal, cutoff: float, elements: Sequence[int] = ()) -> Floats:
    """(pairs of elements, `DEGREES`). A bond's weight falls to 10⁻⁴ at ``cutoff`` Å.

    Further ``elements`` get rows of zeros, so that crystals of other compositions compare.
    """
    pairs = pairs_within(crystal, cutoff)
    harmonics = harmonics_of(pairs.vectors / pairs.distances[:, None], MAX_DEGREE)
    first, second = crystal.numbers[pairs.centres], crystal.numbers[pairs.others]
    kinds = list(combinations_with_replacement(sorted({*crystal.numbers.tolist(), *elements}), 2))
    moments = np.zeros((len(kinds), harmonics.shape[1]))
    for row, (a, b) in enumerate(kinds):
        chosen = (first == a) & (second == b)
        if len(lengths := pairs.distances[chosen]):
            weights = 1e-4 ** ((lengths - lengths.min()) / max(cutoff - lengths.min(), 1e-6))
            moments[row] = weights @ harmonics[chosen] / len(lengths)
    powers = np.add.reduceat(moments**2, np.arange(MAX_DEGREE + 1) ** 2, axis=1)[:, DEGREES]
    return np.asarray(np.sqrt(4 * np.pi / (2 * DEGREES + 1) * powers))
