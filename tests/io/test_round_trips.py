import tempfile
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.calculators.singlepoint import SinglePointCalculator
from ase.constraints import FixAtoms, FixScaled
from hypothesis import given
from hypothesis import strategies as st
from samples import diamond, disguised, lonsdaleite, perovskite, rattled

import lonsdale
from lonsdale.crystal.wyckoff import Sites, expand
from lonsdale.exploration.draws import fill_with_draws
from lonsdale.exploration.space import make_space
from lonsdale.io.constraints import free_axes

NAMES = [
    "a.extxyz",
    "a.xyz.gz",
    "a.cif",
    "A.CIF.gz",
    "POSCAR",
    "a.vasp",
    "a.res",
    "a.pwi",
    "a.in",
    "a.traj",
    "a.xsf",
]


def random_crystal(seed):
    rng = np.random.default_rng(seed)
    formula = {
        int(z): int(rng.integers(1, 4))
        for z in sorted(rng.choice(range(1, 96), rng.integers(1, 4), replace=False))
    }
    sites = Sites.empty(1, 30)
    fill_with_draws(sites, make_space([formula], (1, 30), 0), np.array([seed]))
    return disguised(expand(sites).crystal(0).to_atoms(), seed)


def assert_same_crystal(copy, original):
    """The same atoms in the same order and cell, and of the same hand, however the cell is turned."""
    assert copy.numbers.tolist() == original.numbers.tolist()
    assert copy.cell.cellpar() == pytest.approx(original.cell.cellpar(), rel=1e-6)
    hand = np.sign(np.linalg.det(copy.cell) * np.linalg.det(original.cell))
    apart = hand * copy.get_scaled_positions() - original.get_scaled_positions()
    assert abs(apart - apart.round()).max() < 1e-4


@pytest.mark.parametrize("name", NAMES)
@given(seed=st.integers(0, 10**6))
def test_random_crystals_survive_every_format(name, seed):
    original = random_crystal(seed)
    with tempfile.TemporaryDirectory() as folder:
        lonsdale.convert(original, path := Path(folder, name))
        assert_same_crystal(*lonsdale.read(path), original)


@pytest.mark.parametrize("name", ["a.extxyz", "a.cif", "POSCAR", "a.res", "a.pwi"])
def test_ase_reads_what_we_write_and_we_what_it_writes(name, tmp_path):
    original = rattled(perovskite(), 0.1)
    lonsdale.convert(original, tmp_path / name)
    assert_same_crystal(ase.io.read(tmp_path / name), original)
    extra = {"pseudopotentials": dict.fromkeys(["Sr", "Ti", "O"], "x.upf")} if name == "a.pwi" else {}
    ase.io.write(tmp_path / name, original, **extra)
    assert_same_crystal(*lonsdale.read(tmp_path / name), original)


@pytest.mark.parametrize("name", ["a.extxyz", "a.cif"])
@given(
    text=st.text(max_size=30)
    | st.sampled_from(["007", "1e5", "NaN", "T", "", "a=b c", '"', "_JSON 1", ";", "1, 2", "[1]", "1d5"])
)
def test_ids_and_labels_stay_text(name, text):
    atoms = diamond()
    atoms.info = {"id": text, "note": text, "gap_eV": 0.1 + 0.2, "count": 3, "is_new": True}
    with tempfile.TemporaryDirectory() as folder:
        lonsdale.convert([atoms, atoms], path := Path(folder, name))
        assert [copy.info for copy in lonsdale.read(path)] == [atoms.info] * 2


def test_results_and_columns_survive_extended_xyz(tmp_path):
    atoms, rng = diamond(), np.random.default_rng(0)
    atoms.arrays |= {"ratio": rng.random(8), "kind": np.array(list("abcdefgh")), "layer": np.arange(8)}
    atoms.info = {"virial": rng.random((3, 3)), "tensor": rng.random((6, 6)), "row": rng.random(9)}
    results = {"energy": -1.5, "forces": rng.random((8, 3)), "stress": rng.random(6)}
    atoms.calc = SinglePointCalculator(atoms, **results)
    lonsdale.convert(atoms, tmp_path / "a.extxyz")
    for copy in lonsdale.read(tmp_path / "a.extxyz")[0], ase.io.read(tmp_path / "a.extxyz"):
        for got, expected in (copy.calc.results, results), (copy.info, atoms.info):
            for key, value in expected.items():
                assert got[key] == pytest.approx(value, abs=1e-9)
        assert copy.arrays["ratio"] == pytest.approx(atoms.arrays["ratio"], abs=1e-9)
        assert (copy.arrays["kind"][2], copy.arrays["layer"][5]) == ("c", 5)


@pytest.mark.parametrize("name", ["POSCAR", "a.extxyz", "a.pwi"])
def test_fixed_atoms_stay_fixed(name, tmp_path):
    atoms = diamond()
    atoms.set_constraint([FixAtoms([1]), FixScaled(3, (True, False, True))])
    lonsdale.convert(atoms, tmp_path / name)
    assert free_axes(lonsdale.read(tmp_path / name)[0])[:4].astype(int).tolist() == [
        [1, 1, 1],
        [0, 0, 0],
        [1, 1, 1],
        [0, 1, 0],
    ]


@pytest.mark.parametrize(
    ("name", "words"),
    [("POSCAR", "holds one structure"), ("a.foo", "implies no format"), ("a.mol", "ASE"), ("a.png", "ASE")],
)
def test_a_format_that_would_lose_something_is_refused(name, words, tmp_path):
    with pytest.raises(lonsdale.LonsdaleError, match=words):
        lonsdale.convert([diamond(), lonsdaleite()], tmp_path / name)
    assert not list(tmp_path.iterdir())
