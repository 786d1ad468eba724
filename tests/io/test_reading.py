import gzip

import ase.io
import numpy as np
import pytest
from samples import diamond, lonsdaleite

import lonsdale
from lonsdale.io import text

POSCAR = "SiC\n4.36\n0 0.5 0.5\n0.5 0 0.5\n0.5 0.5 0\nSi C\n1 1\nDirect\n0 0 0\n0.25 0.25 0.25\n"
EXTXYZ = '2\nLattice="0 2.18 2.18 2.18 0 2.18 2.18 2.18 0" Properties=species:S:1:pos:R:3\nSi 0 0 0\nC 1.09 1.09 1.09\n'
ESPRESSO = (
    "&system\n ibrav=2, A=4.36, nat=2, ntyp=2\n/\nATOMIC_POSITIONS (alat)\nSi1 0 0 0\nC_h 1/4 1/4 2^(-2)\n"
)
SHELX = "TITL x\nCELL 0.7 3.083 3.083 3.083 60 60 60\nLATT -1\nSFAC Si C\nUNIT 1 1\nSi1 1 10 10 10 11\nC1 2 0.25 0.25 =\n 0.25 11 0.05\nHKLF 4\nEND\n"
SAMPLES = {"POSCAR": POSCAR, "a.extxyz": EXTXYZ, "a.in": ESPRESSO, "a.res": SHELX}
SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: f"\n{text}\n\n".encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "capitals": lambda text: text.upper().encode(),
    "small letters": lambda text: text.lower().encode(),
}


def described(path):
    (row,) = lonsdale.info(path)
    return row["formula"], row["space_group"], round(row["volume_A3"], 1)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(name, way, tmp_path):
    (tmp_path / name).write_bytes(SAVED[way](SAMPLES[name]))
    assert described(tmp_path / name) == ("CSi", 216, 20.7)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_format_is_known_by_its_content(name, tmp_path):
    (tmp_path / "structure.txt.gz").write_bytes(gzip.compress(SAMPLES[name].encode()))
    assert described(tmp_path / "structure.txt.gz") == ("CSi", 216, 20.7)


@pytest.mark.parametrize("name", ["a.extxyz", "a.cif", "POSCAR", "a.pwi", "a.res", "a.extxyz.gz"])
def test_a_cut_file_is_never_another_structure(name, tmp_path):
    lonsdale.convert(whole := lonsdaleite(), tmp_path / name)
    content = (tmp_path / name).read_bytes()
    for length in range(len(content)):
        (tmp_path / name).write_bytes(content[:length])
        try:
            (atoms,) = lonsdale.read(tmp_path / name)
        except lonsdale.BatchError:
            continue
        assert atoms.positions == pytest.approx(whole.positions, abs=1e-6), length


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("POSCAR", POSCAR.replace("1 1\n", "1\n"), "2 species but gives 1"),
        ("POSCAR", POSCAR + "0.5 0.5 0.5\n", "more positions"),
        ("POSCAR", POSCAR.replace("1 1\n", "1 2000000\n"), "limit"),
        ("POSCAR", POSCAR.replace("0.25 0.25 0.25", "nan 0 0"), "finite"),
        ("POSCAR", POSCAR.replace("SiC", "B1").replace("Si C\n1 1", "2"), "names no species"),
        ("a.extxyz", EXTXYZ.replace("Si", "1").replace("C ", "2 "), "unknown element 1"),
        ("a.extxyz", EXTXYZ.replace("R:3", r'R:3 occupancy="_JSON {\"0\": {\"Si\": 0.5}}"'), "occupancy 0.5"),
        ("a.extxyz", "99999999999\n", "limit"),
        ("a.extxyz", EXTXYZ.replace("R:3", 'R:3 pbc="F F F"'), "not periodic"),
        ("a.extxyz", EXTXYZ.replace("2.18", "0.002"), "overlap"),
        ("a.extxyz", "1" + EXTXYZ[1:], "count is wrong"),
        ("a.in", ESPRESSO.replace("nat=2", "nat=1"), "more atoms than nat"),
        ("a.in", ESPRESSO.replace("1/4", "__import__", 1), "not a number"),
        ("a.res", SHELX.replace("0.25 11", "0.25 10.6"), "occupancy 0.6"),
        ("a.res", SHELX.replace("UNIT 1 1", "UNIT 4 4"), "Z or the symmetry"),
        ("a.py", "raise SystemExit", "no structure"),
        ("notes.foo", "hello", "no structure"),
    ],
)
def test_faults_are_named(name, content, words, tmp_path):
    (tmp_path / name).write_text(content)
    with pytest.raises(lonsdale.LonsdaleError, match=f"{name}.*{words}"):
        lonsdale.read(tmp_path / name)


def test_an_endless_line_is_refused(tmp_path):
    (tmp_path / "a.cif.gz").write_bytes(gzip.compress(b"data_" + b"x" * 2 * text._MAX_LINE_BYTES, 1))
    with pytest.raises(lonsdale.LonsdaleError, match="limit"):
        lonsdale.read(tmp_path / "a.cif.gz")


@pytest.mark.parametrize(
    ("ibrav", "group", "volume"),
    [(1, 221, 1), (2, 225, 1 / 4), (3, 229, 1 / 2), (-3, 229, 1 / 2), (4, 191, 1.7 * 0.75**0.5), (5, 166, 0.896**0.5), (-5, 166, 0.896**0.5), (6, 123, 1.7), (7, 139, 0.85),
     (8, 47, 2.21), (9, 65, 1.105), (-9, 65, 1.105), (91, 65, 1.105), (10, 69, 2.21 / 4), (11, 71, 1.105), (12, 10, 2.21 * 0.96**0.5), (-12, 10, 2.21 * 0.99**0.5), (13, 12, 1.105 * 0.96**0.5), (-13, 12, 1.105 * 0.99**0.5), (14, 2, 2.21 * 0.872**0.5)],
)  # fmt: skip
def test_each_ibrav_is_its_bravais_lattice(ibrav, group, volume, tmp_path):
    system = f"ibrav={ibrav}, nat=1, celldm(1)=10, celldm(2)=1.3, celldm(3)=1.7, celldm(4)=0.2, celldm(5)=0.1, celldm(6)=0.3"
    (tmp_path / "a.pwi").write_text(f"&system {system} /\nATOMIC_POSITIONS crystal\nC 0 0 0\n")
    (row,) = lonsdale.info(tmp_path / "a.pwi")
    assert (row["space_group"], row["volume_A3"]) == (group, pytest.approx(volume * 5.29177**3, rel=1e-5))


def test_shelx_free_variables_and_centring(tmp_path):
    cards = "CELL 0.7 5 6 7 90 90 90\nLATT 2\nSFAC C 2.31 20.8 1.02 10.2 =\n 1.58 0.56\nSFAC N\nFVAR 1 0.3\nC1 1 21 -21 10.25 11\nN1 2 0 0 0 10.5\nEND\n"
    (tmp_path / "a.ins").write_text(cards)
    (atoms,) = lonsdale.read(tmp_path / "a.ins")
    assert atoms.get_chemical_formula() == "C4N2"
    assert atoms.get_scaled_positions()[0] == pytest.approx([0.3, 0.7, 0.25])


def test_ids_in_folders_and_frames(tmp_path, caplog):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "POSCAR").write_text(POSCAR)
    ase.io.write(tmp_path / "two.traj", [diamond(), lonsdaleite()])
    (tmp_path / "named.xyz").write_text(EXTXYZ.replace("R:3", "R:3 id=007"))
    (tmp_path / "labels.csv").write_text("id,x\n")
    assert [atoms.info["id"] for atoms in lonsdale.read(tmp_path)] == [
        "a/POSCAR",
        "b/POSCAR",
        "007",
        "two.traj:1",
        "two.traj:2",
    ]
    assert "labels.csv" in caplog.text
    assert (
        len({atoms.info["id"] for atoms in lonsdale.read([tmp_path / "a/POSCAR", tmp_path / "b/POSCAR"])})
        == 2
    )


def test_a_bad_frame_costs_no_other(tmp_path):
    (tmp_path / "a.xyz").write_text(EXTXYZ + EXTXYZ.replace("Si", "Xq") + EXTXYZ + EXTXYZ[:-20])
    with pytest.raises(lonsdale.BatchError, match=r"(?s)xyz:2: unknown element Xq.*truncated") as caught:
        lonsdale.read(tmp_path / "a.xyz")
    assert [atoms.info["id"] for atoms in caught.value.result] == ["a.xyz:1", "a.xyz:3"]
    assert np.array_equal(*(atoms.positions for atoms in caught.value.result))


def test_joined_poscars_and_species_after_positions(tmp_path):
    old = (
        POSCAR.replace("SiC", "EA2")
        .replace("Si C\n", "")
        .replace("0 0 0\n", "0 0 0 Ge\n")
        .replace("5 0.25\n", "5 0.25 C\n")
    )
    (tmp_path / "gatheredPOSCARS").write_text(POSCAR + old)
    assert [str(atoms.symbols) for atoms in lonsdale.read(tmp_path / "gatheredPOSCARS")] == ["SiC", "GeC"]


def test_the_pseudopotential_settles_a_label(tmp_path):
    (tmp_path / "a.in").write_text(
        ESPRESSO.replace("C_h", "Ca") + "ATOMIC_SPECIES\nSi1 1 Si.upf\nCa 1 C.pbe.UPF\n"
    )
    assert described(tmp_path / "a.in")[0] == "CSi"
