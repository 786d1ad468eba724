"""Measured properties of the elements, hydrogen to plutonium, and their places in the periodic table."""

import numpy as np
from ase.data import atomic_masses

from lonsdale.crystal.elements import RADII

LAST = 94
# Pauling's scale. Helium, neon and argon have none, and take Allen's.
ELECTRONEGATIVITY = np.array(
    """0
    2.20 4.16
    0.98 1.57 2.04 2.55 3.04 3.44 3.98 4.79
    0.93 1.31 1.61 1.90 2.19 2.58 3.16 3.24
    0.82 1.00 1.36 1.54 1.63 1.66 1.55 1.83 1.88 1.91 1.90 1.65 1.81 2.01 2.18 2.55 2.96 3.00
    0.82 0.95 1.22 1.33 1.60 2.16 1.90 2.20 2.28 2.20 1.93 1.69 1.78 1.96 2.05 2.10 2.66 2.60
    0.79 0.89 1.10 1.12 1.13 1.14 1.13 1.17 1.20 1.20 1.10 1.22 1.23 1.24 1.25 1.10 1.27
    1.30 1.50 2.36 1.90 2.20 2.20 2.28 2.54 2.00 1.62 2.33 2.02 2.00 2.20 2.20
    0.70 0.90 1.10 1.30 1.50 1.38 1.36 1.28""".split(),
    float,
)
MELTING_POINT = np.array(  # K
    """0
    14 1
    454 1560 2348 3823 63 55 53 25
    371 923 933 1687 317 388 172 84
    337 1115 1814 1941 2183 2180 1519 1811 1768 1728 1358 693 303 1211 1090 494 266 116
    312 1050 1799 2128 2750 2896 2430 2607 2237 1828 1235 594 430 505 904 723 387 161
    302 1000 1193 1071 1204 1294 1315 1345 1095 1586 1629 1685 1747 1802 1818 1092 1936
    2506 3290 3695 3459 3306 2739 2041 1337 234 577 601 544 527 575 202
    300 973 1323 2023 1845 1408 917 913""".split(),
    float,
)
_CLOSED = np.array([0, 2, 10, 18, 36, 54, 86])


def _outer_electrons(number: int) -> list[int]:
    """s, p, d and f, beyond the last noble gas, by Madelung's rule."""
    period = int(_CLOSED.searchsorted(number))
    left, shells = number - int(_CLOSED[period - 1]), [0, 0, 0, 0]
    for shell, first_period in (0, 1), (3, 6), (2, 4), (1, 2):
        shells[shell] = min(left, 4 * shell + 2) * (period >= first_period)
        left -= shells[shell]
    return shells


def _table() -> dict[str, np.ndarray]:
    numbers = np.arange(LAST + 1)
    shells = np.array([[0, 0, 0, 0], *map(_outer_electrons, range(1, LAST + 1))])
    holes = -shells % [2, 6, 10, 14]
    s, p, d, f = shells.T
    group = np.where(p > 0, 12 + p, s + d + (f > 0) * (d == 0))
    group[2] = 18
    return {
        "atomic_number": numbers,
        "mass": atomic_masses[numbers],
        "period": _CLOSED.searchsorted(numbers),
        "group": group,
        "covalent_radius": RADII[numbers],
        "electronegativity": ELECTRONEGATIVITY,
        "melting_point": MELTING_POINT,
        **{f"{letter}_electrons": column for letter, column in zip("spdf", shells.T, strict=True)},
        "outer_electrons": shells.sum(axis=1),
        **{f"{letter}_holes": column for letter, column in zip("spdf", holes.T, strict=True)},
        "holes": holes.sum(axis=1),
    }


PROPERTY_NAMES = tuple(_table())
PROPERTIES = np.column_stack(list(_table().values())).astype(float)  # (LAST + 1, n_properties)
