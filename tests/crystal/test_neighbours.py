import numpy as np
import pytest
from ase import Atoms
from ase.neighborlist import neighbor_list
from hypothesis import given
from hypothesis import strategies as st
from samples import arrays, diamond, disguised

from lonsdale import LonsdaleError
from lonsdale.crystal.harmonics import harmonics_of
from lonsdale.crystal.neighbours import pairs_within


@given(st.integers(0, 10**6), st.integers(1, 60), st.floats(1.5, 7.0))
def test_pairs_are_those_of_ase_in_any_cell(seed, n_atoms, cutoff):
    rng = np.random.default_rng(seed)
    lattice = np.diag(np.exp(rng.normal(0, 0.6, 3))) + np.tril(rng.normal(0, 0.4, (3, 3)), -1)
    lattice *= (rng.uniform(6, 60) * n_atoms / np.linalg.det(lattice)) ** (1 / 3) * rng.choice([-1, 1])
    atoms = Atoms("C" * n_atoms, cell=lattice, scaled_positions=rng.uniform(-2, 3, (n_atoms, 3)), pbc=True)
    pairs = pairs_within(arrays(atoms), cutoff)
    i, j, distances = neighbor_list("ijd", atoms, cutoff)

    def keys(i, j, distances):
        return np.sort((i * n_atoms + j) * 10.0 + distances)

    assert keys(pairs.centres, pairs.others, pairs.distances) == pytest.approx(
        keys(i, j, distances), abs=1e-5
    )


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("cutoff", "expected"), [(1.6, 4), (2.6, 16), (3.0, 28), (3.6, 34)])
def test_the_shells_of_diamond(seed, cutoff, expected):
    pairs = pairs_within(arrays(disguised(diamond(cubic=False), seed)), cutoff)
    assert set(np.diff(pairs.starts)) == {expected}


def test_a_molecule_in_a_vast_cell():
    atoms = Atoms("C2", [(-0.6, 0, 0), (0.6, 0, 0)], cell=[9e4, 8e4, 1e5], pbc=True)
    assert pairs_within(arrays(atoms), 5.0).distances == pytest.approx([1.2, 1.2])


def test_atoms_on_one_spot_are_neighbours():
    assert pairs_within(arrays(Atoms("C2", cell=[3, 3, 3])), 1.0).others.tolist() == [1, 0]


def test_a_flat_cell_is_refused():
    with pytest.raises(LonsdaleError):
        pairs_within(arrays(Atoms("C", cell=[3, 3, 1e-3])), 5.0)


def test_harmonics_obey_the_addition_theorem():
    units = np.random.default_rng(0).normal(size=(21, 3))
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    harmonics = harmonics_of(units, 10)
    for degree in range(11):
        block = harmonics[:, degree**2 : (degree + 1) ** 2]
        legendre = np.polynomial.Legendre.basis(degree)(units @ units.T)
        assert block @ block.T == pytest.approx((2 * degree + 1) / (4 * np.pi) * legendre, abs=2e-5)
