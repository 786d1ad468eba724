import numpy as np
import pytest

from lonsdale.crystal.wyckoff import wyckoff_table


def test_there_are_as_many_positions_as_in_the_international_tables():
    assert len(wyckoff_table().origins) == 1731


def test_multiplicities_and_freedoms_are_those_of_pyxtal():
    symmetry = pytest.importorskip("pyxtal.symmetry")
    table = wyckoff_table()
    sizes = np.diff(table.first_image)
    for group in range(1, 231):
        rows = slice(*table.first_position[group : group + 2])
        ours = zip(sizes[rows] * table.centrings[group], table.freedoms[rows], strict=True)
        theirs = [(w.multiplicity, w.get_dof()) for w in symmetry.Group(group).Wyckoff_positions]
        assert sorted(ours) == sorted(theirs), group
