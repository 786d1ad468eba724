"""The energy of a crystal's quadrupoles and higher multipoles, summed over whole molecules as in DMACRYS."""

import numpy as np
from ase.data import atomic_masses

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.lanes import LANES, fma, full, load, sqrt, store, total
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.molecular.multipoles import DEGREES, POWERS, PRODUCTS, RANK, index_of, operators
from lonsdale.units import BOHR, HARTREE

_FADE_FROM, _CUTOFF = 13.0, 17.0  # Å between centres of mass


def _recurrence() -> np.ndarray:
    """McMurchie and Davidson's, for the derivatives of 1/r. A step is out = axis · lower + factor · lowest.

    Line ``order · 35 + monomial`` of the table is that derivative of (1/r d/dr)^order (1/r).
    """
    steps, needed = [], {(0, index) for index in range(1, len(POWERS))}
    while needed:
        order, index = min(needed)
        axis = int(np.where(POWERS[index] > 0, POWERS[index], RANK + 1).argmin())
        step = np.eye(3, dtype=int)[axis]
        lower, lowest = index_of(POWERS[index] - step), index_of(np.maximum(POWERS[index] - 2 * step, 0))
        lines = np.array([order, order + 1, order + 1]) * len(POWERS) + [index, lower, lowest]
        steps.append((*lines, axis, POWERS[index, axis] - 1))
        needed = (needed - {(order, index)}) | {(order + 1, i) for i in (lower, lowest) if i}
    return np.array(steps[::-1], np.uint32)


_STEPS, _N_MONOMIALS = _recurrence(), len(POWERS)
_RANKS = np.sort(DEGREES[PRODUCTS[:, :2]], axis=1)


def higher_energies(sites: Crystal, molecules: Ints, multipoles: Floats) -> Floats:
    """(5, 5) eV per cell, by the lower rank and the higher, which is 2 or more. The two sum to at most 4.

    A pair of molecules fades out as a whole. Each must be in one piece.
    """
    order, masses = molecules.argsort(kind="stable"), atomic_masses[sites.numbers]
    moments = np.column_stack([np.bincount(molecules, masses * axis) for axis in sites.fractional.T])
    centres = moments / np.bincount(molecules, masses)[:, None]
    pairs = pairs_within(Crystal.of(sites.lattice, centres, np.ones(len(centres))), _CUTOFF)
    keys = pairs.centres * len(centres) + pairs.others
    chosen = np.flatnonzero(pairs.others >= pairs.centres)
    chosen = chosen[keys[chosen].argsort(kind="stable")]
    left = np.clip((_CUTOFF - pairs.distances[chosen]) / (_CUTOFF - _FADE_FROM), 0, 1)
    weights = left**2 * (3 - 2 * left) * np.where(pairs.others == pairs.centres, 0.5, 1.0)[chosen]
    # Rows: x, y and z between the centres in bohr, and the weight. The padding is far away.
    images = np.full((4, len(chosen) + LANES), 1e3, np.float32)
    images[:, : len(chosen)] = np.vstack([pairs.vectors[chosen].T / BOHR, weights])
    offsets = ((sites.fractional - centres[molecules]) @ sites.lattice / BOHR)[order]
    starts = molecules[order].searchsorted(np.arange(len(centres) + 1))
    terms = _sums(keys[chosen], images, starts, offsets, operators(multipoles)[order])
    energies = np.bincount(_RANKS @ [RANK + 1, 1], terms * (_RANKS[:, 1] >= 2), (RANK + 1) ** 2)
    return np.asarray(energies.reshape(RANK + 1, -1) * HARTREE)


@kernel
def _sums(keys: Ints, images: Singles, starts: Ints, offsets: Floats, polynomials: Floats) -> Floats:
    """By `PRODUCTS`. For two sites the derivatives are summed over the images, and then used once."""
    terms, table = np.zeros(len(PRODUCTS)), np.empty(((RANK + 1) * _N_MONOMIALS + 3, LANES), np.float32)
    summed, derivatives = np.empty((_N_MONOMIALS, LANES), np.float32), np.empty(_N_MONOMIALS)
    mask, begin = np.ones(2 * LANES, np.float32), 0
    mask[LANES:] = 0.0
    while begin < len(keys):
        end = begin
        while end < len(keys) and keys[end] == keys[begin]:
            end += 1
        first, second = divmod(keys[begin], len(starts) - 1)
        for site in range(starts[first], starts[first + 1]):
            for other in range(starts[second], starts[second + 1]):
                _sum_images(images, begin, end, mask, offsets, site, other, table, summed, derivatives)
                _contract(polynomials, site, other, derivatives, terms)
        begin = end
    for index in range(len(terms)):
        terms[index] *= 1 - 2 * (DEGREES[PRODUCTS[index, 0]] % 2)
    return terms


@inner
def _sum_images(
    images: Singles,
    begin: int,
    end: int,
    mask: Singles,
    offsets: Floats,
    site: int,
    other: int,
    table: Singles,
    summed: Singles,
    derivatives: Floats,
) -> None:
    axes = len(table) - 3
    for start in range(begin, end, LANES):
        squared = full(1e-6)
        for axis in range(3):
            along = load(images, (axis, start)) + (offsets[other, axis] - offsets[site, axis])
            store(table, axes + axis, along)
            squared = fma(along, along, squared)
        inverse = 1.0 / squared
        value = load(images, (3, start)) * load(mask, max(0, start + LANES - end)) * sqrt(inverse)
        for order in range(RANK + 1):
            store(table, order * _N_MONOMIALS, value)
            value = value * inverse * (-1.0 - 2 * order)
        for step in range(len(_STEPS)):
            lower = load(table, axes + _STEPS[step, 3]) * load(table, _STEPS[step, 1])
            store(table, _STEPS[step, 0], fma(_STEPS[step, 4], load(table, _STEPS[step, 2]), lower))
        for index in range(_N_MONOMIALS):
            store(summed, index, load(table, index) + (load(summed, index) if start > begin else full(0.0)))
    for index in range(_N_MONOMIALS):
        derivatives[index] = total(load(summed, index))


@inner
def _contract(polynomials: Floats, site: int, other: int, derivatives: Floats, terms: Floats) -> None:
    for index in range(len(PRODUCTS)):
        ours, theirs, both = (
            np.uint32(PRODUCTS[index, 0]),
            np.uint32(PRODUCTS[index, 1]),
            np.uint32(PRODUCTS[index, 2]),
        )
        terms[index] += polynomials[site, ours] * polynomials[other, theirs] * derivatives[both]
