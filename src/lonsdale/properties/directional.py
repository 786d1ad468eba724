"""The elastic tensor in other axes, and Young's modulus along a direction."""

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.properties.harmonic import UNIT_STRAINS, VOIGT

_N_DIRECTIONS = 1000


def rotated(elastic: Floats, rotation: Floats) -> Floats:
    """The (6, 6) tensor in the axes in which a row vector v becomes ``v @ rotation``."""
    # Each unit strain of the new axes, as a Voigt strain of the old.
    strains = (rotation @ UNIT_STRAINS @ rotation.T)[:, *VOIGT] * [1, 1, 1, 2, 2, 2]
    return np.asarray(strains @ elastic @ strains.T)


def youngs_along(elastic: Floats, directions: Floats) -> Floats:
    """GPa, for unit vectors (…, 3)."""
    return _youngs(np.linalg.inv(elastic), directions)


def _youngs(compliance: np.ndarray, directions: Floats) -> Floats:
    stresses = directions[..., VOIGT[0]] * directions[..., VOIGT[1]]
    return np.asarray(1 / np.vecdot(stresses @ compliance, stresses))


def youngs_range(elastic: Floats) -> tuple[float, float]:
    """The least and the greatest over all directions, in GPa."""
    heights = (np.arange(_N_DIRECTIONS) + 0.5) / _N_DIRECTIONS
    angles, radii = np.pi * (3 - np.sqrt(5)) * np.arange(_N_DIRECTIONS), np.sqrt(1 - heights**2)
    spiral = np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])
    # Climb from several starts at once: a layered crystal's ridge is far narrower than the spiral's steps.
    compliance = np.linalg.inv(elastic)
    order = _youngs(compliance, spiral).argsort()
    best, signs = spiral[np.r_[order[:4], order[-4:]]], np.repeat([[-1], [1]], 4, axis=0)
    steps = np.indices((3, 3, 3)).reshape(3, -1).T - 1.0
    for size in 0.06 / 1.6 ** np.arange(12):
        trials = best[:, None] + size * steps
        trials /= np.linalg.norm(trials, axis=2, keepdims=True)
        best = trials[range(len(best)), (signs * _youngs(compliance, trials)).argmax(axis=1)]
    values = _youngs(compliance, best)
    return float(values.min()), float(values.max())
