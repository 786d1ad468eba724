import gzip
import pickle

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk, molecule
from ase.calculators.fd import calculate_numerical_forces, calculate_numerical_stress
from samples import arrays, diamond, disguised, graphite, perovskite, random_model, rattled, shared

from lonsdale import Calculator, LonsdaleError
from lonsdale.engines.nep.engine import CARBON_POTENTIAL
from lonsdale.engines.nep.model import format_model
from lonsdale.units import GPA


def results(atoms, calculator):
    atoms = atoms.copy()
    atoms.calc = calculator
    return atoms.get_potential_energy() / len(atoms), atoms.get_forces(), atoms.get_stress() / GPA


def assert_agree(atoms, ours, theirs):
    for got, expected, tolerance in zip(
        results(atoms, ours), results(atoms, theirs), (1e-5, 2e-4, 0.01), strict=True
    ):
        assert got == pytest.approx(expected, abs=tolerance)


def written(tmp_path, model):
    (tmp_path / "nep.txt").write_text(
        format_model(model, [arrays(diamond().repeat(2)).strained(-0.1 * np.eye(3))])
    )
    return tmp_path / "nep.txt"


def substituted(atoms, symbols):
    atoms.symbols = np.random.default_rng(0).choice(symbols.split(), len(atoms))
    return atoms


PUBLISHED = [
    ("C_2022_NEP4.txt", graphite().repeat((2, 2, 1))),
    ("C_2024_NEP4.txt", diamond(cubic=False)),
    ("C_2024_NEP4.txt", diamond().repeat(4)),
    ("PbTe_NEP4.txt", bulk("PbTe", "rocksalt", 6.5).repeat(2)),
    ("BaTiO3_NEP4_ZBL.txt", substituted(perovskite().repeat(2), "Ba Ti O O O")),
    ("nep89.txt.gz", substituted(bulk("Cu", cubic=True).repeat(3), "H Li C O Al Si Ti Fe Cu Mo La W Pt U")),
]


@pytest.mark.parametrize(("name", "atoms"), PUBLISHED)
def test_published_potentials_agree_with_nep_adapters(name, atoms, tmp_path):
    peer = pytest.importorskip("nep_adapters.ase")
    path = plain = shared(f"data/carbon/potentials/{name}")
    if path.suffix == ".gz":
        (plain := tmp_path / "nep.txt").write_bytes(gzip.decompress(path.read_bytes()))
    assert_agree(rattled(atoms, 0.15), Calculator(path), peer.NepAseCalculator(str(plain)))


def test_the_built_in_potential_loads_in_nep_adapters():
    peer = pytest.importorskip("nep_adapters.ase")
    assert_agree(
        rattled(diamond().repeat(2), 0.2), Calculator(), peer.NepAseCalculator(str(CARBON_POTENTIAL))
    )


@pytest.mark.parametrize(("degree", "channels"), [(2, 1), (3, 4), (3, 17), (5, 3), (8, 5)])
def test_any_shape_of_model_agrees_with_calorine(degree, channels, tmp_path):
    peer = pytest.importorskip("calorine.calculators")
    path = written(tmp_path, random_model(degree=degree, channels=channels))
    assert_agree(rattled(perovskite().repeat(2), 0.15), Calculator(path), peer.CPUNEP(str(path)))


def test_cutoffs_by_element_and_a_zbl_table_agree_with_calorine(tmp_path):
    peer = pytest.importorskip("calorine.calculators")
    path = written(tmp_path, random_model())
    text = (
        path.read_text().replace("zbl 1.1 2.2", "zbl 0 0").replace("cutoff 5.5 4", "cutoff 4 3.5 5.5 4 6 4.5")
    )
    table = [[0.8 + pair / 10, 2.0 + pair / 10, 0.2, 3.1, 0.5, 0.9, 0.2, 0.5, 0.1, 0.3] for pair in range(6)]
    path.write_text(text + "".join(f"{value:15.7e}\n" for value in np.ravel(table)))
    assert_agree(rattled(perovskite().repeat(2), 0.15), Calculator(path), peer.CPUNEP(str(path)))


def test_forces_and_stress_are_derivatives_of_the_energy(tmp_path):
    atoms = rattled(perovskite(), 0.15)
    atoms.calc = Calculator(written(tmp_path, random_model()))
    assert atoms.get_forces() == pytest.approx(calculate_numerical_forces(atoms, 0.003), abs=5e-3)
    assert atoms.get_stress() == pytest.approx(calculate_numerical_stress(atoms, 0.001), abs=2e-4)


@pytest.mark.parametrize("seed", range(6))
def test_the_energy_does_not_depend_on_the_cell(seed):
    atoms = rattled(diamond(cubic=False), 0.1)
    (energy, forces, stress), other = (
        results(atoms, Calculator()),
        results(disguised(atoms, seed), Calculator()),
    )
    assert other[0] == pytest.approx(energy, abs=1e-5)
    assert np.linalg.norm(other[1], axis=1) == pytest.approx(np.linalg.norm(forces[0]), abs=2e-4)
    assert other[2][:3].sum() == pytest.approx(stress[:3].sum(), abs=0.01)


def test_a_molecule_needs_no_cell():
    free, boxed = molecule("C60"), molecule("C60", vacuum=6.0, pbc=True)
    free.calc = Calculator()
    assert free.get_potential_energy() / 60 == pytest.approx(results(boxed, Calculator())[0], abs=1e-6)


def test_the_calculator_notices_changes():
    atoms = diamond()
    atoms.calc = Calculator()
    before = atoms.get_potential_energy()
    atoms.positions[0, 0] += 0.1
    moved = atoms.get_potential_energy()
    atoms.cell *= 1.05
    assert before < moved != atoms.get_potential_energy()


@pytest.mark.parametrize(
    ("atoms", "words"),
    [
        (bulk("Si"), "carbon only, not Si"),
        (Atoms("C2", cell=[3] * 3, pbc=True), "one spot"),
        (Atoms("C", pbc=True), "volume"),
    ],
)
def test_structures_that_cannot_be_evaluated(atoms, words):
    with pytest.raises(LonsdaleError, match=words):
        results(atoms, Calculator())


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "", "not a NEP4"),
        (lambda text: "data_x\n_cell_length_a 3\n", "not a NEP4"),
        (lambda text: text.replace("nep4_zbl", "nep4_dipole"), "nep4_dipole"),
        (lambda text: text[:40], "truncated"),
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text[:-6], "truncated"),
        (lambda text: text + "1.0\n", "damaged"),
        (lambda text: text.replace("1 C", "1 Xx"), "unknown element Xx"),
        (lambda text: text.replace(" 2 1\nANN", " 2 1 1\nANN"), "does not support"),
        (lambda text: text[:-16] + "nan\n", "not finite"),
    ],
)
def test_bad_potential_files_are_named_with_the_cause(damage, words, tmp_path):
    (tmp_path / "bad.txt").write_text(damage(CARBON_POTENTIAL.read_text()))
    with pytest.raises(LonsdaleError, match=rf"bad\.txt.*{words}"):
        Calculator(tmp_path / "bad.txt")


def test_a_potential_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "nep.txt").write_text(
        "\n" + CARBON_POTENTIAL.read_text() + "\n\n", "utf-8-sig", newline="\r\n"
    )
    assert results(diamond(), Calculator(tmp_path / "nep.txt"))[0] == results(diamond(), Calculator())[0]


def test_a_calculator_survives_pickling():
    calculator = Calculator()
    expected = results(diamond(), calculator)[0]
    assert results(diamond(), pickle.loads(pickle.dumps(calculator)))[0] == expected
