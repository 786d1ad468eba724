"""Real orthonormal spherical harmonics of many directions at once.

Order m of degree l is a polynomial in z times the real or imaginary part of (x + iy)^m. Degree l
starts at row l²: first m = 0, then the cosine and the sine of each m.
"""

import math

import numpy as np

from lonsdale.arrays import Floats, Singles
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.lanes import LANES, Lanes, fma, full, load, store

MAX_DEGREE = 10


def _recurrence() -> Singles:
    """(m, l, 2): the factors a, b of P(l+1) = a z P(l) + b P(l−1). Column l = −1 starts it."""
    table = np.zeros((MAX_DEGREE + 1, MAX_DEGREE + 2, 2))
    for m in range(MAX_DEGREE + 1):
        squared = math.prod(1 + 1 / (2 * k) for k in range(1, m + 1)) / (4 * math.pi)
        table[m, -1, 0] = math.sqrt(squared * (2 if m else 1))
        previous = math.inf
        for degree in range(m, MAX_DEGREE + 1):
            factor = math.sqrt((4 * (degree + 1) ** 2 - 1) / ((degree + 1) ** 2 - m**2))
            table[m, degree] = factor, -factor / previous
            previous = factor
    return table.astype(np.float32)


_RECURRENCE = _recurrence()


def harmonics_of(units: Floats, max_degree: int) -> Floats:
    """(n, (max_degree + 1)²) for (n, 3) unit vectors."""
    n_blocks = -(-len(units) // LANES)
    padded = np.zeros((3, n_blocks * LANES), np.float32)
    padded[:, : len(units)] = units.T
    blocks = np.empty((n_blocks, (max_degree + 1) ** 2, LANES), np.float32)
    _fill_blocks(blocks, max_degree, padded)
    return blocks.swapaxes(1, 2).reshape(-1, blocks.shape[1])[: len(units)].astype(np.float64)


@kernel
def _fill_blocks(blocks: Singles, max_degree: int, units: Singles) -> None:
    for block in range(len(blocks)):
        start = block * LANES
        x, y, z = load(units, (0, start)), load(units, (1, start)), load(units, (2, start))
        fill_harmonics(blocks[block], max_degree, x, y, z)


@inner
def fill_harmonics(out: Singles, max_degree: int, x: Lanes, y: Lanes, z: Lanes) -> None:
    """Write the harmonics of unit vectors into ``out``, ((max_degree + 1)², LANES)."""
    cosine, sine = full(1.0), full(0.0)
    for m in range(max_degree + 1):
        before, value = full(0.0), full(_RECURRENCE[m, -1, 0])
        for degree in range(m, max_degree + 1):
            store(out, degree**2 + 2 * m, value * sine)  # for m = 0 the next line overwrites it
            store(out, degree**2 + max(2 * m - 1, 0), value * cosine)
            a, b = _RECURRENCE[m, degree, 0], _RECURRENCE[m, degree, 1]
            before, value = value, fma(a * z, value, b * before)
        cosine, sine = cosine * x - sine * y, fma(cosine, y, sine * x)


@inner
def harmonics_gradient(
    weights: Singles, max_degree: int, x: Lanes, y: Lanes, z: Lanes
) -> tuple[Lanes, Lanes, Lanes]:
    """The gradient of Σ weight · harmonic. Only its part across (x, y, z) has a meaning."""
    along_x = along_y = along_z = full(0.0)
    cosine, sine = full(1.0), full(0.0)
    cosine_slope = sine_slope = full(0.0)  # d/dx of each; d/dy is (−sine_slope, cosine_slope)
    for m in range(max_degree + 1):
        before, value = full(0.0), full(_RECURRENCE[m, -1, 0])
        slope_before = slope = with_cosine = with_sine = full(0.0)
        for degree in range(m, max_degree + 1):
            of_sine = load(weights, degree**2 + 2 * m)
            of_cosine = load(weights, degree**2 + max(2 * m - 1, 0))
            with_cosine, with_sine = fma(of_cosine, value, with_cosine), fma(of_sine, value, with_sine)
            along_z = fma(fma(of_cosine, cosine, of_sine * sine), slope, along_z)
            a, b = _RECURRENCE[m, degree, 0], _RECURRENCE[m, degree, 1]
            slope_before, slope = slope, fma(a, fma(z, slope, value), b * slope_before)
            before, value = value, fma(a * z, value, b * before)
        along_x += fma(with_cosine, cosine_slope, with_sine * sine_slope)
        along_y += with_sine * cosine_slope - with_cosine * sine_slope
        cosine_slope, sine_slope = (m + 1) * cosine, (m + 1) * sine
        cosine, sine = cosine * x - sine * y, fma(cosine, y, sine * x)
    return along_x, along_y, along_z
