"""The moduli of a polycrystal."""

from typing import NamedTuple

import numpy as np
from ase.units import _hbar, _k

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal


class Moduli(NamedTuple):
    """GPa"""

    bulk: float
    shear: float
    youngs: float

    @classmethod
    def of(cls, bulk: float, shear: float) -> "Moduli":
        return cls(float(bulk), float(shear), float(9 * bulk * shear / (3 * bulk + shear)))

    def mean_with(self, other: "Moduli") -> "Moduli":
        return Moduli.of((self.bulk + other.bulk) / 2, (self.shear + other.shear) / 2)

    @property
    def poisson_ratio(self) -> float:
        return self.youngs / (2 * self.shear) - 1

    @property
    def chen_hardness(self) -> float:
        """Vickers, in GPa. Chen et al., Intermetallics 19, 1275 (2011)."""
        return max(0.0, 2 * (self.shear**3 / self.bulk**2) ** 0.585 - 3)

    @property
    def teter_hardness(self) -> float:
        """Vickers, in GPa. Teter, MRS Bull. 23, 22 (1998)."""
        return 0.151 * self.shear


def voigt_and_reuss(elastic: Floats) -> tuple[Moduli, Moduli]:
    """The upper and the lower bounds, for a positive definite (6, 6) tensor in GPa."""
    (c_axial, c_cross, c_shear), (s_axial, s_cross, s_shear) = (
        (m[0][0] + m[1][1] + m[2][2], m[0][1] + m[0][2] + m[1][2], m[3][3] + m[4][4] + m[5][5])
        for m in (elastic.tolist(), np.linalg.inv(elastic).tolist())
    )
    return (
        Moduli.of((c_axial + 2 * c_cross) / 9, (c_axial - c_cross + 3 * c_shear) / 15),
        Moduli.of(1 / (s_axial + 2 * s_cross), 15 / (4 * (s_axial - s_cross) + 3 * s_shear)),
    )


def hill_moduli(elastic: Floats) -> Moduli:
    return Moduli.mean_with(*voigt_and_reuss(elastic))


def universal_anisotropy(elastic: Floats) -> float:
    """Zero for an isotropic solid. Ranganathan and Ostoja-Starzewski, Phys. Rev. Lett. 101, 055504 (2008)."""
    voigt, reuss = voigt_and_reuss(elastic)
    return 5 * voigt.shear / reuss.shear + voigt.bulk / reuss.bulk - 6


def debye_temperature(moduli: Moduli, crystal: Crystal) -> float:
    """K, from the mean speed of sound. Anderson, J. Phys. Chem. Solids 24, 909 (1963)."""
    transverse, longitudinal = (
        np.sqrt(1e6 * modulus / crystal.density)
        for modulus in (moduli.shear, moduli.bulk + 4 * moduli.shear / 3)
    )  # m/s
    speed = ((2 / transverse**3 + 1 / longitudinal**3) / 3) ** (-1 / 3)
    wave_number = 1e10 * (6 * np.pi**2 * len(crystal.numbers) / crystal.volume) ** (1 / 3)  # 1/m
    return float(_hbar / _k * speed * wave_number)
