import gemmi
import numpy as np
import pytest

import lonsdale
from lonsdale.io.cif import kelvin
from lonsdale.io.space_groups import from_symbol, parse_operation

SITES = "loop_\n_atom_site_label\n_atom_site_fract_x\n_atom_site_fract_y\n_atom_site_fract_z\n"
OPERATIONS = "loop_\n_symmetry_equiv_pos_as_xyz\n"


def block(items, sites="C1 0.11 0.23 0.37", cell=(9, 10, 11, 90, 90, 90), columns=""):
    tags = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"]
    lines = "".join(f"_cell_{tag} {value}\n" for tag, value in zip(tags, cell, strict=True))
    return f"data_test\n{lines}{items}\n{SITES}{columns}{sites}\n"


def symbol(text):
    return f"_symmetry_space_group_name_H-M '{text}'\n"


def contents(formula, z):
    return f"_chemical_formula_sum '{formula}'\n_cell_formula_units_Z {z}\n"


@pytest.fixture
def info(tmp_path):
    def of_text(text, **options):
        (tmp_path / "test.cif").write_text(text)
        return lonsdale.info(tmp_path / "test.cif", **options)[0]

    return of_text


def test_every_setting_of_every_group_by_symbol_hall_and_operations(tmp_path):
    for group in gemmi.spacegroup_table_itb():
        operations = list(group.operations())
        rotations = np.array([operation.rot for operation in operations]) / 24
        metric = (
            rotations.swapaxes(1, 2) @ [[900, 60, 90], [60, 1100, 120], [90, 120, 1300]] @ rotations
        ).mean(axis=0)
        lengths = np.sqrt(metric.diagonal())
        cell = [*lengths, *np.degrees(np.arccos((metric / np.outer(lengths, lengths))[[1, 0, 0], [2, 2, 1]]))]
        listed = OPERATIONS + "\n".join(operation.triplet() for operation in operations)
        ways = (
            symbol(group.xhm()),
            symbol(group.xhm().replace(" ", "")),
            f"_space_group_name_Hall\n;{group.hall}\n;",
            listed,
        )
        (tmp_path / "test.cif").write_text("".join(block(way, "C1 0.043 0.171 0.302", cell) for way in ways))
        expected = np.array([operation.apply_to_xyz([0.043, 0.171, 0.302]) for operation in operations])
        for atoms in lonsdale.read(tmp_path / "test.cif"):
            apart = atoms.get_scaled_positions()[:, None] - expected
            assert len(atoms) == len(expected), group.xhm()
            assert abs(apart - apart.round()).max(axis=2).min(axis=0).max() < 1e-6, group.xhm()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("P2(1)/c", "P 1 21/c 1"),
        ("p 2_1/n", "P 1 21/n 1"),
        ("P 21/b", "P 1 1 21/b"),
        ("P 21/n 21/m 21/a", "P n m a"),
        ("F 4/m -3 2/m", "F m -3 m"),
        ("P 63/m 2/m 2/c", "P 63/m m c"),
        ("P -3 2/m 1", "P -3 m 1"),
        ("F d -3 m Z", "F d -3 m:2"),
        ("Fd3m S", "F d -3 m:1"),
        ("R -3 m R", "R -3 m:R"),
        ("Cmce", "C m c a"),
        ("P_21_21_21", "P 21 21 21"),
        ("Pnma (No. 62)", "P n m a"),
        ("P21/c (14)", "P 1 21/c 1"),
        ("Fd-3m O2", "F d -3 m:2"),
    ],
)
def test_symbols_as_people_write_them(text, expected):
    assert from_symbol(text)[0].name == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1/2-X, +y ,-z+599/903", [[-1, 0, 0, 0.5], [0, 1, 0, 0], [0, 0, -1, 599 / 903]]),
        ("x-y,x+.3333,0.25+z", [[1, -1, 0, 0], [1, 0, 0, 0.3333], [0, 0, 1, 0.25]]),
    ],
)
def test_operations(text, expected):
    assert parse_operation(text) == pytest.approx(np.array(expected))


def test_an_inversion_centre_off_the_origin(info):
    assert (
        info(
            block(
                OPERATIONS + "x,y,z\n-x+17/301,-y+1/7,-z+599/903", "C1 0.1 0.2 0.3\nN1 .3 .4 .1\nO1 .7 .2 .1"
            )
        )["space_group"]
        == 2
    )


def test_a_short_monoclinic_symbol_takes_its_axis_from_the_cell(info):
    row = info(block(symbol("P 21/m"), "C1 .1 .2 .35\nN1 .3 .4 .1", (9, 10, 11, 90, 90, 105)))
    assert (row["space_group"], row["n_atoms"]) == (11, 8)


@pytest.mark.parametrize("site", ["C1 0 0 0", "C1 .125 .125 .125"])
def test_the_formula_settles_an_origin_choice_or_nothing_does(site, info):
    cubic = (3.567, 3.567, 3.567, 90, 90, 90)
    assert info(block(symbol("F d -3 m") + contents("C", 8), site, cubic))["n_atoms"] == 8
    with pytest.raises(lonsdale.LonsdaleError, match="ambiguous"):
        info(block(symbol("F d -3 m"), site, cubic))


def test_a_bare_number_takes_the_standard_setting_and_says_so(info, caplog):
    assert info(block("_space_group_IT_number 62", "C1 .1 .2 .35\nN1 .3 .4 .1"))["space_group"] == 62
    assert "P n m a" in caplog.text


@pytest.mark.parametrize(
    ("formula", "sites", "expected"),
    [
        ("C N", "CA1 .1 .1 .1\nNB2 .3 .3 .3", "CN"),
        ("Ca Cl", "CA1 .1 .1 .1\nCL1 .3 .3 .3", "CaCl"),
        ("C Ca", "Ca1 .1 .1 .1\nCA1 .3 .3 .3", "CCa"),
        ("H2 O", "Ow .1 .1 .1\nHo1 .2 .1 .1\nHW2 .1 .2 .1", "H2O"),
        ("Ca (O H)2", "Ca .1 .1 .1\nO(1) .4 .4 .4\nO(2) .7 .7 .7\nD1 .5 .4 .4\nH2 .8 .7 .7", "CaH2O2"),
    ],
)
def test_elements_from_labels(formula, sites, expected, info):
    assert info(block(symbol("P 1") + contents(formula, 1), sites))["formula"] == expected


P1, OCCUPANCY = symbol("P 1"), "_atom_site_occupancy\n"
MULTIPLICITY = "_atom_site_symmetry_multiplicity\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (block(P1, "CA1 0 0 0"), "Ca or C"),
        (block(P1, "Xq1 0 0 0"), "unknown element Xq1"),
        (block(P1, "C1 0 0 0\nC2 ? ? ?"), "C2 has no coordinates"),
        (block(P1, "C1 0,5 0 0"), "decimal point"),
        (block(P1, "C1 0 0 0 0.5", columns=OCCUPANCY), "occupancy 0.5"),
        (block(P1, "C1 0 0 0\nN1 0 0 0"), "C1 and N1 overlap"),
        (block(P1 + contents("C H4", 1)), "hydrogen atoms are missing"),
        (block(P1 + contents("C", 4)), "Z or the symmetry"),
        (block(P1 + "_cell_volume 500"), "volume"),
        (block(P1 + "_cell_length_a 12"), "twice"),
        (block(P1, cell=(9, 9, 9, 120, 120, 120)), "no volume"),
        (block(P1, cell=(9, 9, "?", 90, 90, 90)), "_cell_length_c"),
        (block(symbol("P 4/m m m")), "do not have the symmetry"),
        (block(symbol("P m m m") + "_space_group_IT_number 19"), "disagree"),
        (block(symbol("P -1"), "C1 .1 .2 .3 4", columns=MULTIPLICITY), "multiplicity of 4"),
        (block(symbol("Q 17")), "unknown space group"),
        (block(OPERATIONS + "x,y,z\n-x,-y,z\n-x,-y,-z"), "do not form a group"),
        (block(symbol("P -1") + OPERATIONS + "x,y,z"), "ambiguous"),
        (block(P1, "C1 0.1000 0.1000 0.1000\nC2 0.3000 0.3000 0.3")[:-1], "truncated"),
        (block(P1, ""), "coordinates"),
        ("", "no data_ block"),
    ],
)
def test_faults_are_named(text, words, info):
    with pytest.raises(lonsdale.LonsdaleError, match=rf"test\.cif: .*{words}"):
        info(text)


def test_the_check_against_the_formula_can_be_waived(info):
    assert info(block(P1 + contents("C H4", 1)), check=False)["formula"] == "C"


def test_shelxs_occupancies_are_believed_only_with_a_formula(info):
    assert (
        info(block(symbol("P -1") + contents("Ni", 1), "Ni1 0 0 0 0.5", columns=OCCUPANCY))["formula"] == "Ni"
    )
    with pytest.raises(lonsdale.LonsdaleError, match="disorder"):
        info(block(symbol("P -1"), "Ni1 0 0 0 0.5", columns=OCCUPANCY))


def test_the_dotted_dialect_and_cartesian_sites(info):
    text = (
        block(P1, "C1 0 0 0\nO1 1.13 0 0")
        .replace("_cell_", "_cell.")
        .replace("_site_", "_site.")
        .replace("fract", "Cartn")
    )
    assert info(text)["components"][0]["formula"] == "CO"


def test_a_bad_block_costs_no_other(tmp_path):
    (tmp_path / "test.cif").write_text(block(P1) + block(P1, "C1 0 0").replace("test", "cut") + block(P1))
    with pytest.raises(lonsdale.BatchError, match=r"test\.cif:cut") as caught:
        lonsdale.read(tmp_path / "test.cif")
    assert [atoms.info["id"] for atoms in caught.value.result] == ["test.cif:test", "test.cif:test#3"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("100(2)", 100),
        ("100.0K", 100),
        ("-150 C", 123.15),
        ("100-102K", 102),
        ("RT", 293),
        ("-150", None),
        ("cold", None),
    ],
)
def test_temperatures(text, expected):
    assert kelvin(text) == expected


@pytest.mark.parametrize("site", ["C1 0 0 0 8", "C1 .125 .125 .125 8"])
def test_a_multiplicity_settles_an_origin_choice(site, info):
    text = block(symbol("F d -3 m"), site, (3.567, 3.567, 3.567, 90, 90, 90), MULTIPLICITY)
    assert info(text)["n_atoms"] == 8


@pytest.mark.parametrize("symprec", [None, 0.01])
def test_what_pymatgen_writes(symprec, info):
    core, writers = pytest.importorskip("pymatgen.core"), pytest.importorskip("pymatgen.io.cif")
    rutile = core.Structure.from_spacegroup(
        136, core.Lattice.tetragonal(4.59, 2.96), ["Ti", "O"], [[0, 0, 0], [0.305, 0.305, 0]]
    )
    row = info(str(writers.CifWriter(rutile, symprec=symprec)))
    assert (row["formula"], row["space_group"]) == ("O4Ti2", 136)


def test_cartesian_sites_in_the_files_own_axes(tmp_path):
    matrix = np.array([[0, 10, 0], [0, 0, 11], [9, 0, 0]])
    items = "".join(
        f"_atom_sites_Cartn_tran_matrix_{i + 1}{j + 1} {matrix[i, j]}\n" for i in range(3) for j in range(3)
    )
    (tmp_path / "a.cif").write_text(block(P1 + items, "C1 2 3.3 0.9").replace("fract", "Cartn"))
    assert lonsdale.read(tmp_path / "a.cif")[0].get_scaled_positions()[0] == pytest.approx([0.1, 0.2, 0.3])
