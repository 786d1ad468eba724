"""The moduli of a polycrystal."""

from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats


class Moduli(NamedTuple):
    """GPa"""

    bulk: float
    shear: float
    youngs: float


def hill_moduli(elastic: Floats) -> Moduli:
    """The mean of Voigt's and Reuss's bounds, for a positive definite (6, 6) tensor in GPa."""
    (c_axial, c_cross, c_shear), (s_axial, s_cross, s_shear) = (
        (np.trace(m[:3, :3]), m[0, 1] + m[0, 2] + m[1, 2], np.trace(m[3:, 3:]))
        for m in (elastic, np.linalg.inv(elastic))
    )
    bulk = ((c_axial + 2 * c_cross) / 9 + 1 / (s_axial + 2 * s_cross)) / 2
    shear = ((c_axial - c_cross + 3 * c_shear) / 15 + 15 / (4 * (s_axial - s_cross) + 3 * s_shear)) / 2
    return Moduli(float(bulk), float(shear), float(9 * bulk * shear / (3 * bulk + shear)))
