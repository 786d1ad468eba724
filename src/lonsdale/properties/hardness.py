"""Knoop hardness from the geometry, after Lyakhov and Oganov, Phys. Rev. B 84, 092103 (2011).

The published recipe sorts bonds into groups by length, and jumps when one changes group. Here
every quantity is continuous in the geometry; docs/methods.md lists the departures.
"""

from bisect import bisect_left

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.bonds import connectivity, excess_lengths, graph_of
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import RADII, valence_electrons
from lonsdale.crystal.neighbours import Pairs, pairs_within

_DECAY = 0.37  # Å of excess length over which a bond's strength falls by e
_GOOD_BOND = _DECAY * np.log(2)  # Å of excess length up to which a pair is wholly a bond
_FADE = 0.25  # Å further, over which it stops being one
_WEAKEST_LINK = 2.5  # Å of excess length past which a crystal has no hardness at all


def hardness(crystal: Crystal) -> float:
    """GPa"""
    radii = RADII[crystal.numbers]
    pairs = pairs_within(crystal, 2 * radii.max() + _GOOD_BOND + _FADE)
    excess = excess_lengths(crystal, pairs)
    weights = _falling(excess, _GOOD_BOND, _GOOD_BOND + _FADE) * _unscreened(pairs)
    bonds = weights > 0
    if not bonds.any():
        return 0.0
    ends = np.array([pairs.centres[bonds], pairs.others[bonds]])
    excess, weights = excess[bonds], weights[bonds]
    strengths = np.exp(-excess / _DECAY)
    coordination = np.bincount(ends[0], weights * strengths, len(radii))[ends] / strengths
    electrons = np.array([valence_electrons(number) for number in crystal.numbers.tolist()])
    electronegativity = 0.481 * electrons[ends] / np.maximum(radii[ends] + excess / 2, radii[ends] / 2)
    mean = np.sqrt(electronegativity.prod(axis=0))
    holding = mean / np.sqrt(np.maximum(coordination, 1.0).prod(axis=0))
    ionicity = abs(electronegativity[0] - electronegativity[1]) / (4 * mean)
    typical = np.exp(np.average(np.log(holding) - 2.7 * ionicity, weights=weights))
    softening = np.exp((_GOOD_BOND - _weakest_link(crystal)) / _DECAY)
    return max(0.0, float(423.8 * weights.sum() / 2 / crystal.volume * typical * softening - 3.4))


def _falling(values: Floats, start: float, end: float) -> Floats:
    """Smoothly from one at ``start`` to zero at ``end``."""
    return 0.5 + 0.5 * np.cos(np.pi * np.clip((values - start) / (end - start), 0, 1))


def _unscreened(pairs: Pairs) -> Floats:
    """Zero for a pair with a third atom much nearer to both, such as two cations of an oxide."""
    ratios = np.empty(len(pairs.others))
    for begin, end in zip(pairs.starts[:-1], pairs.starts[1:], strict=True):
        vectors, distances = pairs.vectors[begin:end], pairs.distances[begin:end]
        legs = np.maximum(np.linalg.norm(vectors[:, None] - vectors, axis=2), distances)
        ratios[begin:end] = legs.min(axis=1, initial=np.inf) / distances
    return 1 - _falling(ratios, 0.82, 0.92)


def _weakest_link(crystal: Crystal) -> float:
    """The excess length that bonds must reach to join all atoms in three dimensions."""
    for slack in (_GOOD_BOND, _WEAKEST_LINK):
        pairs = pairs_within(crystal, 2 * RADII[crystal.numbers].max() + slack)
        excess = excess_lengths(crystal, pairs)

        def joins(limit: float, pairs: Pairs = pairs, excess: Floats = excess) -> bool:
            return connectivity(graph_of(crystal, pairs, excess <= limit + 1e-5)).dimensions == 3

        if joins(slack):
            limits = np.append(_GOOD_BOND, np.sort(excess[excess > _GOOD_BOND])).tolist()
            return float(limits[bisect_left(limits, True, key=joins)])
    return np.inf
