import pytest
from ase.build import bulk
from samples import arrays, diamond, disguised, perovskite, rattled

from lonsdale.descriptors.bond_matrix import bond_matrix


@pytest.mark.parametrize(
    ("atoms", "cutoff", "expected"),
    [
        (diamond(), 2.0, (0.509, 0.629)),
        (bulk("Cu"), 3.0, (0.191, 0.575)),
        (bulk("Po", "sc", 3.3), 4.0, (0.764, 0.354)),
    ],
)
def test_steinhardts_q4_and_q6(atoms, cutoff, expected):
    assert bond_matrix(arrays(atoms), cutoff)[0, 2:4] == pytest.approx(expected, abs=1e-3)


def test_it_ignores_cell_and_orientation():
    atoms = rattled(perovskite(), 0.1)
    assert bond_matrix(arrays(disguised(atoms, 0)), 4.2) == pytest.approx(
        bond_matrix(arrays(atoms), 4.2), abs=1e-4
    )
