"""Multipoles to rank 4, as Stone's real spherical tensors in atomic units: Q00, Q10, Q11c, Q11s, Q20, …

A site's moments act on 1/r as a harmonic polynomial in the gradient. Polynomials are rows of
coefficients of the 35 monomials in `POWERS`.
"""

from itertools import product
from math import comb, factorial, prod, sqrt

import numpy as np

from lonsdale.arrays import Floats

RANK = 4
POWERS = np.array(sorted((p for p in product(range(RANK + 1), repeat=3) if sum(p) <= RANK), key=sum))
DEGREES = POWERS.sum(axis=1)
RANKS = np.arange(RANK + 1).repeat(2 * np.arange(RANK + 1) + 1)  # of the 25 components
_INDEX = {tuple(powers): index for index, powers in enumerate(POWERS.tolist())}
# Each pair of monomials whose product is among them: the first, the second and the product.
PRODUCTS = np.array(
    [
        (i, j, _INDEX[tuple(a + b)])
        for (i, a), (j, b) in product(enumerate(POWERS), repeat=2)
        if sum(a + b) <= RANK
    ]
)
_FACTORIALS = np.array([prod(map(factorial, powers)) for powers in POWERS.tolist()])


def index_of(powers: np.ndarray) -> int:
    return _INDEX[tuple(powers.tolist())]


def _solid_harmonics() -> Floats:
    """(25, 35) the regular solid harmonics, in Racah's normalisation."""
    table = np.zeros((len(RANKS), len(POWERS)))
    for rank in range(RANK + 1):
        for m in range(rank + 1):
            norm = sqrt((2 if m else 1) * factorial(rank + m) * factorial(rank - m)) / (
                2**m * factorial(rank)
            )
            for t, v in product(range((rank - m) // 2 + 1), range(m + 1)):  # an odd v belongs to the sine
                for u in range(t + 1):
                    size = comb(rank, t) * comb(rank - t, m + t) * comb(t, u) * comb(m, v) / 4**t
                    powers = (2 * t + m - 2 * u - v, 2 * u + v, rank - 2 * t - m)
                    table[rank**2 + max(2 * m - 1, 0) + v % 2, _INDEX[powers]] += (
                        (-1) ** (t + v // 2) * norm * size
                    )
    return table


HARMONICS = _solid_harmonics()
_OPERATORS = HARMONICS / np.array([prod(range(1, 2 * rank, 2)) for rank in RANKS])[:, None]


def monomials(vectors: Floats) -> Floats:
    """(n, 35) of (n, 3)."""
    x, y, z = np.moveaxis(np.vander(vectors.ravel(), RANK + 1, True).reshape(-1, 3, RANK + 1), 1, 0)
    return np.asarray(x[:, POWERS[:, 0]] * y[:, POWERS[:, 1]] * z[:, POWERS[:, 2]])


def operators(multipoles: Floats) -> Floats:
    """(n, 35): the polynomials P for which the energy in a potential is P(∇) of it."""
    return multipoles @ _OPERATORS


def from_moments(moments: Floats, offsets: Floats | None = None) -> Floats:
    """From the (n, 35) integrals of each monomial, about origins ``offsets`` (n, 3) bohr from the new."""
    if offsets is not None:
        series, shifts, moments = (
            moments / _FACTORIALS,
            monomials(offsets) / _FACTORIALS,
            np.zeros_like(moments),
        )
        np.add.at(moments.T, PRODUCTS[:, 2], (series[:, PRODUCTS[:, 0]] * shifts[:, PRODUCTS[:, 1]]).T)
        moments *= _FACTORIALS
    return moments @ HARMONICS.T


def moved(multipoles: Floats, steps: Floats) -> Floats:
    """The same charge distributions, expanded about sites that have moved by ``steps`` (n, 3) bohr."""
    return from_moments(operators(multipoles) * _FACTORIALS, -steps)


_SAMPLES = np.random.default_rng(0).normal(size=(80, 3))
_FROM_SAMPLES = np.linalg.pinv(monomials(_SAMPLES) @ HARMONICS.T)


def turned(multipoles: Floats, rotation: Floats) -> Floats:
    """Of a molecule whose rows of coordinates are multiplied by ``rotation``, which may be a reflection."""
    return multipoles @ (_FROM_SAMPLES @ monomials(_SAMPLES @ rotation) @ HARMONICS.T)
