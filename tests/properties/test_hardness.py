import numpy as np
import pytest
from ase.build import bulk
from samples import arrays, diamond, disguised, graphite, lonsdaleite, named_allotropes, perovskite

from lonsdale.properties.hardness import hardness


def test_published_values():
    assert hardness(arrays(diamond())) == pytest.approx(89.7, abs=0.1)
    assert hardness(arrays(lonsdaleite())) == pytest.approx(89.1, abs=2)
    assert hardness(arrays(graphite())) < 1


def test_the_carbon_papers_value():
    assert hardness(arrays(named_allotropes()["Cmcm-C24"])) == pytest.approx(82, abs=2)


def test_polar_bonds_and_long_bonds_are_softer():
    solids = [
        diamond(),
        bulk("BN", "zincblende", 3.615),
        bulk("SiC", "zincblende", 4.36),
        bulk("Si"),
        bulk("NaCl", "rocksalt", 5.64),
    ]
    values = [hardness(arrays(atoms)) for atoms in solids]
    assert values == sorted(set(values), reverse=True)


def test_it_is_continuous_all_the_way_from_diamond_to_graphite():
    start = arrays(lonsdaleite())
    values = []
    for share in np.linspace(0, 1, 801):
        fractional = start.fractional.copy()
        heights = fractional[:, 2]
        heights += share * (np.round(2 * heights) / 2 - heights)
        values.append(hardness(start._replace(fractional=fractional).strained(np.diag([0, 0, 0.6 * share]))))
    assert values[0] > 85
    assert values[-1] < 1
    assert abs(np.diff(values)).max() < 1.5


@pytest.mark.parametrize("atoms", [lonsdaleite(), perovskite(), graphite(4.4)])
def test_it_does_not_depend_on_the_cell(atoms):
    assert hardness(arrays(atoms)) > 0
    assert hardness(arrays(disguised(atoms, 5))) == pytest.approx(hardness(arrays(atoms)), abs=1e-3)


def test_hydrogen_squeezed_against_a_large_atom_has_a_hardness():
    assert hardness(arrays(bulk("LaH", "rocksalt", 3.4))) > 0
