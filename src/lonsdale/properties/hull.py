"""The convex hull of enthalpy against composition. For one composition, it is the lowest enthalpy."""

import numpy as np

from lonsdale.arrays import Floats

UNKNOWN = 1e5  # eV/atom, of a pure block before any crystal of it is found


class Hull:
    """Compositions are the shares of the atoms in each of b blocks. It may be read while it is lowered."""

    def __init__(self, n_blocks: int) -> None:
        self._points = np.column_stack([np.eye(n_blocks), np.full(n_blocks, UNKNOWN)])
        self.planes = np.full((1, n_blocks), UNKNOWN)  # (facets, b) the enthalpy of each block in a facet

    def at(self, shares: Floats) -> Floats:
        """eV/atom, for (…, b) compositions."""
        return height_of(self.planes, shares)

    def lower(self, shares: Floats, enthalpy: float) -> None:
        if not enthalpy < self.at(shares) - 1e-9:
            return
        if (n_blocks := len(shares)) == 1:
            self.planes = np.array([[enthalpy]])
            return
        from scipy.spatial import ConvexHull  # it takes long to import

        points = np.vstack([self._points, [*shares, enthalpy]])
        solid = ConvexHull(points[:, 1:], qhull_options="Qt Q12")
        below = solid.equations[solid.equations[:, -2] < -1e-10]
        slopes = np.column_stack([np.zeros(len(below)), below[:, :-2]]) + below[:, -1:]
        self._points = points[np.union1d(solid.vertices, range(n_blocks))]
        self.planes = -slopes / below[:, -2:-1]


def height_of(planes: Floats, shares: Floats) -> Floats:
    return np.asarray((shares[..., None, :] * planes).sum(axis=-1).max(axis=-1))
