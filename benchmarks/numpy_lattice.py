"""A lattice energy in plain, vectorised NumPy, to time and to check the compiled one against."""

from functools import cache

import numpy as np
from ase.data import atomic_masses
from scipy.special import erfc

from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.zone import vectors_within
from lonsdale.molecular.multipoles import DEGREES, POWERS, PRODUCTS, monomials, operators
from lonsdale.units import BOHR, HARTREE, KJ_MOL

_CUTOFF, _ALPHA = 17.0, 0.22 * BOHR  # Å, and 1/bohr


def _fade(distances: np.ndarray, start: float) -> np.ndarray:
    left = np.clip((_CUTOFF - distances) / (_CUTOFF - start), 0, 1)
    return left**2 * (3 - 2 * left)


def _derivatives(
    vectors: np.ndarray, radial: list[np.ndarray], monomial_indices: np.ndarray
) -> dict[int, np.ndarray]:
    """Of a radial function, from (1/r d/dr)ⁿ of it."""

    @cache
    def one(order: int, powers: tuple[int, ...]) -> np.ndarray:
        if not any(powers):
            return radial[order]
        axis = int(np.argmax(powers))
        lower, lowest = (tuple(p - k * (i == axis) for i, p in enumerate(powers)) for k in (1, 2))
        result = vectors[:, axis] * one(order + 1, lower)
        return result + (powers[axis] - 1) * one(order + 1, lowest) if powers[axis] > 1 else result

    return {index: one(0, tuple(POWERS[index])) for index in set(monomial_indices)}


def _energy(
    ours: np.ndarray, theirs: np.ndarray, vectors: np.ndarray, radial: list[np.ndarray], products: np.ndarray
) -> float:
    slopes = _derivatives(vectors, radial, products[:, 2])
    return sum((-1) ** DEGREES[a] * (ours[a] * theirs[b]) @ slopes[c] for a, b, c in products) / 2


def lattice_energy(
    sites: Crystal, molecules: np.ndarray, multipoles: np.ndarray, parameters: np.ndarray
) -> float:
    """kJ/mol per molecule, with the arguments of `lattice_terms`."""
    positions, masses, polynomials = (
        sites.positions,
        atomic_masses[sites.numbers],
        operators(multipoles).T.copy(),
    )
    centres = np.array([np.average(positions[molecules == m], 0, masses[molecules == m]) for m in molecules])
    shifts = (
        vectors_within(sites.lattice, _CUTOFF + np.linalg.norm(np.ptp(positions, axis=0))) @ sites.lattice
    )
    vectors = positions - positions[:, None] + shifts[:, None, None]
    distances = np.linalg.norm(vectors, axis=3)
    between = np.linalg.norm(centres - centres[:, None] + shifts[:, None, None], axis=3)

    _, i, j = chosen = np.nonzero((distances < _CUTOFF) & (between > 1e-6))
    r, (a, b, c) = distances[chosen], parameters.T
    exp_6 = (
        (np.sqrt(a[i] * a[j]) * np.exp(-(b[i] + b[j]) / 2 * r) - np.sqrt(c[i] * c[j]) / r**6)
        @ _fade(r, 15)
        / 2
    )

    is_low = DEGREES[PRODUCTS[:, :2]].max(axis=1) < 2
    _, i, j = chosen = np.nonzero((between < _CUTOFF) & (between > 1e-6))
    r, weights = distances[chosen] / BOHR, _fade(between[chosen], 13)
    radial = [weights * factor / r ** (2 * n + 1) for n, factor in enumerate((1, -1, 3, -15, 105))]
    energy = _energy(polynomials[:, i], polynomials[:, j], vectors[chosen] / BOHR, radial, PRODUCTS[~is_low])

    _, i, j = chosen = np.nonzero((distances < _CUTOFF) & (distances > 0))
    r, low = distances[chosen] / BOHR, polynomials[:4]
    bell = 2 * _ALPHA / np.sqrt(np.pi) * np.exp(-((_ALPHA * r) ** 2))
    radial = [(erfc(_ALPHA * r) - (between[chosen] < 1e-6)) / r]
    for n in 1, 2:
        radial.append(-((2 * n - 1) * radial[-1] + bell * (-2 * _ALPHA**2) ** (n - 1)) / r**2)
    energy += _energy(low[:, i], low[:, j], vectors[chosen] / BOHR, radial, PRODUCTS[is_low])
    energy -= _ALPHA / np.sqrt(np.pi) * (low[0] @ low[0] + 2 * _ALPHA**2 / 3 * (low[1:] ** 2).sum())
    reciprocal = 2 * np.pi * BOHR * np.linalg.inv(sites.lattice).T
    waves = vectors_within(reciprocal, 7.5 * _ALPHA) @ reciprocal
    waves = waves[waves.any(axis=1)]
    factors = (np.exp(1j * waves @ positions.T / BOHR) @ low.T * monomials(waves)[:, :4]) @ 1j ** DEGREES[:4]
    squares = (waves**2).sum(axis=1)
    energy += (
        2
        * np.pi
        * BOHR**3
        / sites.volume
        * abs(factors) ** 2
        @ (np.exp(-squares / (4 * _ALPHA**2)) / squares)
    )
    return float(exp_6 + energy * HARTREE / KJ_MOL) / (molecules.max() + 1)
