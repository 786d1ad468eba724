"""Smooth interpolation over the Brillouin zone, by star functions.

Of all the symmetric Fourier series through the data, it is the least rough by the measure of
Pickett, Krakauer and Allen, Phys. Rev. B 38, 2721 (1988).
"""

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.zone import laue_group, vectors_within

_NUGGET = 1e-9  # lets points that nearly coincide disagree by their noise


class StarFit:
    """``values`` is (n_points, n_functions). The series has about ``n_terms`` lattice vectors."""

    def __init__(
        self, lattice: Floats, rotations: Floats, points: Floats, values: Floats, n_terms: int
    ) -> None:
        self._rotations = laue_group(rotations)
        radius = (3 * n_terms * abs(np.linalg.det(lattice)) / (4 * np.pi)) ** (1 / 3)
        radius = max(radius, 1.01 * np.linalg.norm(lattice, axis=1).max())
        vectors = vectors_within(lattice, radius)
        vectors = vectors[vectors.any(axis=1)]
        digits = np.array([1e8, 1e4, 1.0])
        self._vectors = vectors[(vectors @ self._rotations.mT @ digits).max(axis=0) == vectors @ digits]
        lengths = np.linalg.norm(self._vectors @ lattice, axis=1)
        squares = (lengths / lengths.min()) ** 2
        ease = 1 / ((1 - 0.75 * squares) ** 2 + 0.75 * squares**3)
        stars, self._mean = self._stars(points), values.mean(axis=0)
        covariance = (stars * ease) @ stars.T + 100.0 + _NUGGET * np.eye(len(points))  # 100: a free constant
        weights = np.linalg.solve(covariance, values - self._mean)
        self._coefficients = (stars * ease).T @ weights
        self._mean += 100.0 * weights.sum(axis=0)

    def _stars(self, points: Floats) -> Floats:
        proper = self._rotations[np.linalg.det(self._rotations) > 0]  # the cosine supplies the others
        return np.asarray(
            sum(np.cos(2 * np.pi * points @ rotation @ self._vectors.T) for rotation in proper) / len(proper)
        )

    def __call__(self, points: Floats) -> Floats:
        chunks = np.array_split(points, len(points) // 1000 + 1)
        return np.concatenate([self._stars(chunk) @ self._coefficients for chunk in chunks]) + self._mean
