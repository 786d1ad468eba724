import csv
import json
import warnings
from xml.etree import ElementTree

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.constraints import FixAtoms, FixSymmetry
from ase.filters import UnitCellFilter
from ase.optimize import BFGS
from samples import arrays, cmcm_c24, diamond, disguised, graphite, lonsdaleite, rattled, stacked

import lonsdale
from lonsdale import BatchError, LonsdaleError
from lonsdale.properties.directional import youngs_along, youngs_range
from lonsdale.properties.harmonic import UNIT_STRAINS
from lonsdale.properties.moduli import Moduli, debye_temperature, universal_anisotropy
from lonsdale.units import GPA


def by_brute_force(atoms, calculator, pressure=0.0, ions=True):
    """ASE alone, in the cell as it is given."""
    atoms = atoms.copy()
    atoms.calc = calculator
    BFGS(UnitCellFilter(atoms, scalar_pressure=pressure * GPA), logfile=None).run(fmax=3e-4, steps=300)

    def stress(strain):
        strained = arrays(atoms).strained(strain).to_atoms()
        strained.calc = calculator
        BFGS(strained, logfile=None).run(fmax=2e-4, steps=100 * ions)
        return strained.get_stress() / GPA

    return np.array([(stress(0.003 * unit) - stress(-0.003 * unit)) / 0.006 for unit in UNIT_STRAINS])


def rows_of(folder):
    with (folder / "results.csv").open() as stream:
        return list(csv.DictReader(stream))


def named(atoms, name):
    atoms.info["id"] = name
    return atoms


def turned(atoms, seed, left_handed=False):
    rng = np.random.default_rng(seed)
    atoms = atoms.copy()
    atoms.rotate(rng.uniform(20, 160), rng.normal(size=3), rotate_cell=True)
    atoms.set_cell(atoms.cell.array[[1, 0, 2] if left_handed else [1, 2, 0]])
    return atoms


@pytest.mark.parametrize(
    ("atoms", "pressure"),
    [
        (turned(diamond(cubic=False), 0), 0),
        (turned(stacked("ABABCBCAC"), 1, left_handed=True), 0),
        (turned(cmcm_c24(), 2), 0),
        (turned(lonsdaleite(), 3, left_handed=True), 80),
        (turned(rattled(cmcm_c24(), 0.03), 4), 0),  # its symmetry shows only once it has relaxed
    ],
)
def test_the_tensor_is_in_the_axes_of_the_input(atoms, pressure):
    (result,) = lonsdale.verify(atoms, pressure=pressure)
    assert result.elastic == pytest.approx(by_brute_force(atoms, lonsdale.Calculator(), pressure), abs=3)
    assert (
        result.row["c14_GPa"] == pytest.approx(result.elastic[0, 3], abs=0.01)
        and abs(result.elastic[:3, 3:]).max() > 1
    )
    # The structure that is returned lies in those axes too.
    assert lonsdale.verify(result.structure, pressure=pressure)[0].elastic == pytest.approx(
        result.elastic, abs=1
    )
    assert result.row["space_group"] > 2 and result.row["net_changed"] is False


def test_ions_relax_whatever_constraint_was_left_on():
    atoms = lonsdale.verify(cmcm_c24())[0].structure
    relaxed, clamped = (by_brute_force(atoms, lonsdale.Calculator(), ions=ions) for ions in (True, False))
    assert abs(clamped - relaxed).max() > 15
    for constraint in FixSymmetry(atoms), FixAtoms(range(24)):
        atoms.set_constraint(constraint)
        assert lonsdale.verify(atoms)[0].elastic == pytest.approx(relaxed, abs=2)


def test_a_calculator_sees_only_distinct_probes_and_gives_the_same_tensor():
    class Counting(EMT):
        calls = 0

        def calculate(self, *args):
            Counting.calls += 1
            super().calculate(*args)

    atoms = turned(bulk("Cu", "hcp", 2.54, c=4.14), 5)
    (result,) = lonsdale.verify(atoms, calculator=Counting())
    assert result.elastic == pytest.approx(by_brute_force(atoms, EMT()), abs=1)
    Counting.calls = 0
    lonsdale.verify(result.structure, calculator=Counting())
    assert Counting.calls < 18


def test_born_s_criterion_follows_the_pressure():
    rows = [
        lonsdale.verify(bulk("Cu", structure, a), calculator=EMT())[0].row
        for structure, a in (("fcc", 3.6), ("sc", 2.4))
    ]
    assert [row["mechanically_stable"] for row in rows] == [True, False]
    assert rows[1]["c44_GPa"] < 0 and "shear_modulus_GPa" not in rows[1]
    # Under pressure the bulk modulus of the tensor must still be −V dp/dV.
    low, middle, high = (lonsdale.verify(diamond(), pressure=p)[0] for p in (98, 100, 102))
    slope = 4 / np.log(low.structure.get_volume() / high.structure.get_volume())
    assert middle.row["bulk_modulus_GPa"] == pytest.approx(slope, rel=0.005)


def test_derived_quantities_are_those_of_pymatgen():
    elasticity = pytest.importorskip("pymatgen.analysis.elasticity")
    from pymatgen.io.ase import AseAtomsAdaptor

    (result,) = lonsdale.verify(turned(cmcm_c24(), 0))
    peer, row = elasticity.ElasticTensor.from_voigt(result.elastic), result.row
    assert row["poisson_ratio"] == pytest.approx(peer.homogeneous_poisson, abs=1e-4)
    assert row["anisotropy"] == pytest.approx(peer.universal_anisotropy, abs=1e-4)
    structure = AseAtomsAdaptor.get_structure(result.structure)
    assert row["debye_temperature_K"] == pytest.approx(peer.debye_temperature(structure), rel=1e-3)
    direction = np.array([2, -3, 6]) / 7
    compliance = peer.compliance_tensor.einsum_sequence([direction] * 4)
    assert youngs_along(result.elastic, direction) == pytest.approx(1 / compliance)


def test_diamond_s_measured_constants_give_its_published_figures():
    elastic = np.diag([1079 - 124] * 3 + [578] * 3) + np.pad(np.full((3, 3), 124.0), (0, 3))
    moduli = Moduli.of(442, 535)
    assert youngs_range(elastic) == pytest.approx((1053, 1208), abs=1.5)  # along [100] and [111]
    assert universal_anisotropy(elastic) == pytest.approx(0.044, abs=0.002)
    assert debye_temperature(moduli, arrays(diamond())) == pytest.approx(2240, abs=15)
    assert (moduli.chen_hardness, moduli.teter_hardness) == pytest.approx((95.7, 80.8), abs=0.5)


def test_a_batch_keeps_its_order_and_names_its_failures(tmp_path):
    (tmp_path / "broken.cif").write_text("data_x\n_cell_length_a 3\n")
    inputs = [
        named(lonsdaleite(), "=1+1 <b>/../x"),
        tmp_path / "broken.cif",
        named(bulk("Si"), "Si"),
        named(diamond(), "d"),
    ]
    with pytest.raises(BatchError, match=r"(?s)broken\.cif.*Si: the built-in potential covers carbon only"):
        lonsdale.verify(inputs, tmp_path / "out", phonons=True, reference=disguised(diamond(), 1))
    rows = rows_of(tmp_path / "out")
    assert [row["id"] for row in rows] == ["'=1+1 <b>/../x", "broken.cif", "Si", "d"]
    assert [bool(row["error"]) for row in rows] == [False, True, True, False] and rows[2]["c11_GPa"] == ""
    assert [row["known_as"] for row in rows] == ["lonsdaleite", "", "", "diamond"]
    assert 0.01 < float(rows[0]["above_reference_eV_atom"]) < 0.05
    assert float(rows[0]["above_lowest_eV_atom"]) == pytest.approx(
        float(rows[0]["above_reference_eV_atom"]), abs=2e-5
    )
    plots = list((tmp_path / "out/plots").glob("*.svg"))
    assert len(plots) == 6 and all(ElementTree.parse(plot).getroot().tag.endswith("svg") for plot in plots)
    page = (tmp_path / "out/report.html").read_text()
    assert "<b>/.." not in page and "&lt;b&gt;" in page and page.count("sections of Young") == 2
    assert [len(atoms) for atoms in ase.io.read(tmp_path / "out/structures.extxyz", ":")] == [4, 8]
    (tmp_path / "out/report.html").unlink()
    assert lonsdale.report(tmp_path / "out").read_text() == page


def test_a_loose_atom_and_a_sheet_are_not_bound_and_a_typo_blocks_nothing(tmp_path):
    with pytest.raises(LonsdaleError, match="typo"):
        lonsdale.verify(tmp_path / "typo.cif", tmp_path / "out")
    for result in lonsdale.verify([bulk("C", "sc", 12.0), graphite(c=30)], tmp_path / "out", phonons=True):
        assert "not bound in all three dimensions" in result.row["note"] and "hardness_GPa" not in result.row
    assert rows_of(tmp_path / "out")[0]["dynamically_stable"] == "True"


def test_a_metal_that_only_shrinks_keeps_its_net():
    assert lonsdale.verify(bulk("Cu", a=4.3), calculator=EMT())[0].row["net_changed"] is False


def test_a_change_of_net_is_reported():
    stretched = diamond(cubic=False)
    along = np.ones(3) / np.sqrt(3)
    stretched.set_cell(stretched.cell.array @ (np.eye(3) + 0.7 * np.outer(along, along)), scale_atoms=True)
    squeezed = graphite(c=3.4)
    rows = [result.row for result in lonsdale.verify([stretched, squeezed, graphite()])]
    assert [row["net_changed"] for row in rows] == [False, True, False]
    assert "net changed" in rows[1]["note"]


def test_the_reference_is_the_lowest_mixture():
    alloy = bulk("Cu", a=3.7, cubic=True)
    alloy.symbols[0] = "Au"
    elements = [bulk("Cu"), bulk("Au"), bulk("Au", "bcc", 3.25)]
    copper, gold, _ = (
        result.row["enthalpy_eV_atom"] for result in lonsdale.verify(elements, calculator=EMT())
    )
    row = lonsdale.verify(alloy, reference=elements, calculator=EMT())[0].row
    assert row["above_reference_eV_atom"] == pytest.approx(
        row["enthalpy_eV_atom"] - (3 * copper + gold) / 4, abs=3e-5
    )
    with pytest.raises(BatchError, match="no mixture") as caught:
        lonsdale.verify(alloy, reference=elements[0], calculator=EMT())
    assert caught.value.result[0].row["c11_GPa"] > 100


def test_a_calculator_s_complaint_is_passed_on():
    with pytest.raises(BatchError, match="No EMT-potential for Si"):
        lonsdale.verify(bulk("Si"), calculator=EMT())


def test_results_are_added_to_but_never_lost(tmp_path):
    lonsdale.verify(diamond(), tmp_path)
    lonsdale.verify(diamond(), tmp_path, phonons=True)
    before = rows_of(tmp_path)
    for atoms, options in (
        (diamond(), {}),
        (lonsdaleite(), {"phonons": True}),
        (diamond(), {"phonons": True, "pressure": 5}),
    ):
        with pytest.raises(LonsdaleError, match="another verification"):
            lonsdale.verify(atoms, tmp_path, **options)
    assert rows_of(tmp_path) == before and before[0]["dynamically_stable"] == "True"
    (tmp_path / "plots/mine.svg").touch()
    lonsdale.verify(lonsdaleite(), tmp_path, overwrite=True)
    assert sorted(path.name[-12:] for path in (tmp_path / "plots").iterdir()) == [
        "_surface.svg",
        "mine.svg",
        "sections.svg",
    ]

    record = json.loads((tmp_path / "verify.json").read_text())
    (tmp_path / "verify.json").write_text(json.dumps(record | {"format": 2}))
    with pytest.raises(LonsdaleError, match="newer Lonsdale"):
        lonsdale.report(tmp_path)
    (tmp_path / "verify.json").unlink()
    with pytest.raises(LonsdaleError, match=r"results\.csv exists"):
        lonsdale.verify(diamond(), tmp_path)


def test_a_search_s_folder_stands_for_its_results(tmp_path):
    run = lonsdale.search("C", tmp_path / "run", atoms="2-8", generations=4, seed=1, pressure=20)
    one, two = (lonsdale.verify(tmp_path / "run", pressure=20, workers=n) for n in (1, 2))
    assert [result.row for result in one] == [result.row for result in two]
    assert len(one) == len(run.structures) > 3
    for result, atoms in zip(one, run.structures, strict=True):
        assert result.row["id"] == atoms.info["id"] and result.row["mechanically_stable"]
        assert result.row["youngs_modulus_GPa"] == pytest.approx(atoms.info["youngs_modulus_GPa"], abs=3)
    assert "its file says 20 GPa" in lonsdale.verify(tmp_path / "run")[0].row["note"]
    with pytest.raises(LonsdaleError, match="holds a search"):
        lonsdale.verify(diamond(), tmp_path / "run", overwrite=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": "b3lyp"}, "--bands b3lyp"),
        ({"supercell": "2,2,2"}, "needs --phonons"),
        ({"supercell": "2,0,2", "phonons": True}, "three repeats"),
        ({"supercell": "90 90 90", "phonons": True}, "at most 20000"),
        ({"cutoff": 60}, "--cutoff needs --dft"),
        ({"dft": True, "cutoff": 900}, "give Ry"),
        ({"dft": True, "pw": "/nowhere/pw.x"}, "micromamba create"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(LonsdaleError, match=message):
        lonsdale.verify(diamond(), **options)


def test_vasp_decks_are_valid_to_pymatgen(tmp_path):
    inputs = pytest.importorskip("pymatgen.io.vasp.inputs")
    (folder,) = lonsdale.vasp_decks(named(cmcm_c24(), "a/b"), tmp_path, pressure=5)
    for step in "relax", "elastic", "bands-pbe", "bands-hse06":
        incar = inputs.Incar.from_file(folder / step / "INCAR")
        with warnings.catch_warnings(action="error"):
            incar.check_params()  # warns of a tag or a value that VASP does not know
        assert incar["ENCUT"] == 900
        structure = inputs.Poscar.from_file(folder / step / "POSCAR").structure
        assert (len(structure), structure.get_space_group_info()[1]) == (12, 63)
        assert min(inputs.Kpoints.from_file(folder / step / "KPOINTS").kpts[0]) > 3
    relax = inputs.Incar.from_file(folder / "relax/INCAR")
    assert (relax["EDIFF"], relax["EDIFFG"], relax["PSTRESS"]) == (1e-5, -0.05, 50)
    assert inputs.Kpoints.from_file(folder / "bands-hse06/KPOINTS_OPT").labels[:2] == ["GAMMA", "Y"]
    (iron,) = lonsdale.vasp_decks(bulk("Fe"), tmp_path)
    assert "ISPIN" not in relax and inputs.Incar.from_file(iron / "elastic/INCAR")["ISPIN"] == 2
    with pytest.raises(BatchError, match="exists"):
        lonsdale.vasp_decks(named(cmcm_c24(), "a/b"), tmp_path)


def test_axes_that_are_not_standard_and_freed_atoms_are_noted():
    turned, fixed = diamond(), diamond()
    turned.rotate(25, "z", rotate_cell=True)
    fixed.set_constraint(FixAtoms([0]))
    notes = [result.row.get("note", "") for result in lonsdale.verify([diamond(), turned, fixed])]
    assert notes[0] == "" and "not the standard ones" in notes[1] and "set free" in notes[2]
