"""Making a stated uncertainty true."""

import math

import numpy as np

from lonsdale.arrays import Floats

COVERAGE, HALF_WIDTH = 0.9, 1.6449  # the share of a normal distribution within that many standard deviations


def spread_factor(errors: Floats, spreads: Floats) -> float:
    """What to multiply the spreads by, so that 90 % of new errors lie within `HALF_WIDTH` of them."""
    ratios = np.sort(abs(errors) / np.maximum(spreads, 1e-300))
    return float(ratios[min(math.ceil(COVERAGE * (len(ratios) + 1)), len(ratios)) - 1] / HALF_WIDTH)
