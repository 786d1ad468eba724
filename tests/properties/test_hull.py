import numpy as np
import pytest
from scipy.optimize import linprog

from lonsdale.exploration.objectives import pareto_front
from lonsdale.properties.hull import Hull


@pytest.mark.parametrize("n_blocks", [1, 2, 3, 4])
def test_the_hull_is_the_lowest_mixture(n_blocks):
    rng = np.random.default_rng(n_blocks)
    counts = np.vstack(
        [rng.integers(1, 5, (40, n_blocks)), rng.integers(0, 2, (9, n_blocks)), np.eye(n_blocks)]
    )
    shares = (counts := counts[counts.any(axis=1)]) / counts.sum(axis=1, keepdims=True)
    enthalpies, hull = rng.normal(-300, 0.5, len(shares)), Hull(n_blocks)
    for count, (point, enthalpy) in enumerate(zip(shares, enthalpies, strict=True), 1):
        hull.lower(point, enthalpy)
        if count in (1, 2, 40, len(shares)):
            lowest = [linprog(enthalpies[:count], A_eq=shares[:count].T, b_eq=x).fun for x in shares[:count]]
            assert hull.at(shares[:count]) == pytest.approx(lowest, abs=1e-6)


def test_the_pareto_front_is_what_nothing_dominates():
    costs = np.random.default_rng(0).integers(0, 9, (300, 3)).astype(float)
    dominated = ((costs[:, None] >= costs).all(axis=2) & (costs[:, None] > costs).any(axis=2)).any(axis=1)
    assert (pareto_front(costs) == ~dominated).all()
