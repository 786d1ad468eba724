import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, make_supercell, molecule
from ase.spacegroup import crystal as from_wyckoff
from hypothesis import given
from hypothesis import strategies as st
from samples import arrays, cmcm_c24, diamond, graphite, lonsdaleite, perovskite, rattled, shared, stacked

import lonsdale
from lonsdale.descriptors import SFCM, morton_decode, morton_encode
from lonsdale.descriptors.orientation import crystal_frame
from lonsdale.descriptors.sfcm import _NUDGE


def organic(group):
    sites = [(0.1, 0.2, 0.3), (0.25, 0.23, 0.33), (0.07, 0.33, 0.41), (0.06, 0.08, 0.27)]
    return from_wyckoff("COHN", sites, spacegroup=group, cellpar=[8, 9, 7, 90, 100 if group < 16 else 90, 90])


def rewritten(atoms, seed):
    """The same cell on other vectors, turned, shifted, wrapped and shuffled."""
    rng, result = np.random.default_rng(seed), atoms.copy()
    result.rotate(rng.uniform(0, 360), rng.normal(size=3), rotate_cell=True)
    result.positions += rng.normal(0, 5, 3)
    if atoms.pbc.all():
        result.set_cell(
            (np.eye(3) + np.triu(rng.integers(-2, 3, (3, 3)), 1))[rng.permutation(3)] @ result.cell.array
        )
        result.wrap()
    return result[rng.permutation(len(result))]


CRYSTALS = [
    diamond(),
    lonsdaleite(),
    graphite(),
    perovskite(),
    cmcm_c24(),
    bulk("Cu"),
    bulk("Mg"),
    stacked("ABABCBCAC"),
]
MOLECULES = [molecule(name) for name in ("CH4", "C6H6", "CO2", "H2O", "NH3", "CH3CH2OH", "C60")] + [
    Atoms("O")
]


@pytest.mark.parametrize(
    "atoms",
    [*CRYSTALS, organic(2), organic(14), organic(19), rattled(diamond()), *MOLECULES],
    ids=lambda a: a.get_chemical_formula(),
)
def test_rotation_origin_and_order_change_nothing(atoms):
    for variant in "m1", "m2", "m3":
        rows = SFCM(variant).fit_transform([atoms, *(rewritten(atoms, seed) for seed in range(4))]).toarray()
        assert rows.shape == (5, 2**16) and (rows == rows[0]).all()
        expected = len(atoms) * (4 / 3 * np.pi * 60**3 / atoms.get_volume() if atoms.pbc.all() else 1)
        assert rows[0].sum() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("bits", "radius"), [(4, 30.0), (2, 12.0), (6, 9.0)])
def test_the_counts_are_those_of_plain_trigonometry(bits, radius):
    atoms = rewritten(organic(14), 0)
    centre, axes = crystal_frame(arrays(atoms))
    reduced = atoms.copy()
    reduced.set_cell(atoms.cell.minkowski_reduce()[0])
    reduced.positions -= centre
    reduced.wrap()
    shifts = (np.indices((15, 15, 15)).reshape(3, -1).T - 7) @ reduced.cell.array
    points = ((reduced.positions + shifts[:, None]) @ axes.T - _NUDGE).reshape(-1, 3)
    r = np.linalg.norm(points, axis=1)
    turn = np.arctan2(points[:, 1], points[:, 0]) / (2 * np.pi) % 1
    shares = np.column_stack(
        [np.tile(atoms.numbers, len(shifts)) / 9, r / radius, np.arccos(points[:, 2] / r) / np.pi, turn]
    )
    codes, counts = np.unique(
        morton_encode((shares[r < radius] * 2**bits).astype(int), bits), return_counts=True
    )
    row = SFCM("m1", radius, bits, (0, 9)).fit_transform([atoms]).sorted_indices()
    assert row.indices.tolist() == codes.tolist() and row.data.tolist() == counts.tolist()


def test_m1_does_not_depend_on_the_size_of_the_cell_and_tells_crystals_apart():
    rows = (
        SFCM("m1")
        .transform([organic(14), make_supercell(organic(14), np.diag([2, 1, 3])), organic(19)])
        .toarray()
    )
    assert (rows[0] == rows[1]).all() and (rows[0] != rows[2]).any()


def test_a_molecule_lies_along_its_principal_axes():
    cells = morton_decode(SFCM("m1", radius=4).transform([rewritten(molecule("C6H6"), 0)]).indices, 4, 4)
    assert (
        set(cells[:, 0]) == {1, 6} and set(cells[:, 2]) == {8} and set(cells[:, 1]) == {5, 9}
    )  # 1.40 and 2.48 Å


def test_the_atomic_descriptors_are_the_paper_s():
    def m2(name):
        return SFCM("m2").atomic_values(molecule(name)).tolist()

    assert (
        m2("H2O") == [12, 2, 2] and m2("NH3")[0] == 11 and m2("H2CO")[:2] == [11, 9] and m2("CH3NO2")[1] == 10
    )
    atoms = rewritten(organic(14), 1)
    inverse = 1 / (atoms.get_all_distances(mic=True) + np.diag(np.full(len(atoms), np.inf)))
    assert SFCM().atomic_values(atoms) == pytest.approx(atoms.numbers * (inverse @ atoms.numbers))


def test_a_user_s_descriptor_has_its_range_learnt():
    descriptor = SFCM(lambda atoms: atoms.get_masses(), radius=10)
    with pytest.raises(lonsdale.LonsdaleError, match="fit this descriptor"):
        descriptor.transform([organic(2)])
    assert set(morton_decode(descriptor.fit_transform([organic(2)]).indices, 4, 4)[:, 0]) == {0, 11, 13, 15}


def test_real_crystals_are_invariant():
    crystals = lonsdale.read(shared("data/molecular/x23/crystals.extxyz.gz"))
    assert (
        SFCM().transform(crystals) != SFCM().transform([rewritten(atoms, 3) for atoms in crystals])
    ).nnz == 0


def test_the_curve_is_a_z():
    assert morton_encode([[0, 0], [1, 0], [0, 1], [1, 1], [2, 0], [7, 7], [3, 5]], 3).tolist() == [
        0,
        1,
        2,
        3,
        4,
        63,
        39,
    ]
    with pytest.raises(lonsdale.LonsdaleError, match="from 0 to 7"):
        morton_encode([8, 0], 3)


@given(st.integers(1, 9), st.integers(1, 20), st.integers(0, 99))
def test_the_curve_can_be_inverted(dimensions, bits, seed):
    cells = np.random.default_rng(seed).integers(2**bits, size=(5, dimensions))
    assert (morton_decode(morton_encode(cells, bits), dimensions, bits) == cells).all()
