import pytest
from samples import shared

import lonsdale
from lonsdale import LonsdaleError

PLAIN = """SystemName = demo
NumberOfSpecies = 2
NameOfAtoms = Ti O   # a = b
NumberOfAtoms = 1 2
NumberOfFormula = 2 4
Volume = 30
@DistanceOfIon
2.0 1.5
1.5 1.8
@End
PopSize = 12
MaxStep = 3
PSTRESS = 150
2D = F
"""


def settings(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "input.dat").write_text(text, encoding, newline="")
    return lonsdale.search(calypso=tmp_path / "input.dat", dry_run=True, **options).summary


def test_the_keys_become_settings(tmp_path):
    found = settings(tmp_path, PLAIN)
    assert [found[key] for key in ("elements", "formula", "atoms", "population", "generations", "pressure_GPa")] == [
        ["Ti", "O"], "O2Ti", [6, 12], 12, 3, 15.0
    ]  # fmt: skip
    assert found["limits"]["distances"] == [[1.8, 1.5], [1.5, 2.0]] and found["limits"]["volume"] == 10
    assert (found["method"], found["ignored_keys"]) == ("swarm", ["SystemName"])
    changed = settings(tmp_path, PLAIN, pressure=0, population=5, generations=7, method="adaptive")
    assert [changed[key] for key in ("pressure_GPa", "population", "generations", "method")] == [
        0,
        5,
        7,
        "adaptive",
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN.replace("\n", " \r\n\r\n"), "utf-8-sig"),
        (PLAIN.replace(" = ", "=").replace("Ti O", "TI,\to").replace("PopSize", "POPSIZE"), "utf-16"),
        (PLAIN.replace("@DistanceOfIon\n2.0 1.5\n1.5 1.8\n@End", "DistanceOfIon = 2.0 1.8 1.5"), "utf-8"),
        ("PopSize = 99 # Å\n" + PLAIN.replace("= F", "= .false.").replace("@End", "@END"), "latin-1"),
    ],
)
def test_files_as_people_save_them(text, encoding, tmp_path):
    assert settings(tmp_path, text, encoding) == settings(tmp_path, PLAIN)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("PSTRESS = 150", "", "give --pressure"),
        ("2D = F", "2D = T", "2D = T asks for layers"),
        ("2D = F", "Ialgo = 3", "bee colony"),
        ("2D = F", "SpeSpaceGroup = 230 230", "no space group from 230 to 230 can hold"),
        ("2D = F", "VCS = T", "did you mean VSC"),
        ("NumberOfFormula", "NumberOfFormulas", "did you mean NumberOfFormula"),
        ("@End", "", "has no @End"),
        ("1.5 1.8", "", "DistanceOfIon must be 4 numbers"),
        ("Ti O", "Ti Qq", "NameOfAtoms"),
        ("Species = 2", "Species = 3", "contradicts"),
        ("= 1 2", "= 1", "NumberOfAtoms must be 2 whole numbers"),
        ("= 2 4", "= 4 2", "least before the most"),
        ("PopSize = 12", "PopSize 12", "line 11"),
        ("PopSize = 12", "PopSize = many", "PopSize"),
    ],
)
def test_faults_are_named(old, new, words, tmp_path):
    with pytest.raises(LonsdaleError, match=words):
        settings(tmp_path, PLAIN.replace(old, new))


def test_a_key_given_twice_is_pointed_out(tmp_path, caplog):
    assert (
        settings(tmp_path, PLAIN + "PSTRESS = 500")["pressure_GPa"] == 50 and "PSTRESS twice" in caplog.text
    )


def test_a_file_runs_and_resumes(tmp_path):
    (tmp_path / "input.dat").write_text(
        "NameOfAtoms = C\nNumberOfAtoms = 2\nPSTRESS = 500\nMaxStep = 4\nSpeSpaceGroup = 143 230"
    )
    first, again = (
        lonsdale.search(calypso=tmp_path / "input.dat", out=tmp_path / "run", seed=0) for _ in range(2)
    )
    assert first.summary == again.summary and first.summary["candidates"] == 120
    assert (first.structures[0].info["known_as"], first.structures[0].info["pressure_GPa"]) == ("diamond", 50)


@pytest.mark.parametrize(
    ("name", "formula", "atoms", "pressure"),
    [
        ("CeSc2H22_200GPa", "CeH22Sc2", [25, 100], 200),
        ("CeScH_fixed", "CeHSc", [3, 3], None),
        ("LaH_variable_180GPa", "La-H", [2, 60], 180),
        ("LuNH_variable", "Lu-N-H", [4, 26], None),
        ("MgAlCu_variable", "Mg-Al-Cu", [3, 30], 0),
        ("Sc_180GPa", "Sc", [1, 10], 180),
    ],
)
def test_the_public_files(name, formula, atoms, pressure):
    path = shared(f"data/calypso/{name}.input.dat")
    found = lonsdale.search(calypso=path, dry_run=True, pressure=7 if pressure is None else None).summary
    assert (found["formula"], found["atoms"], found["pressure_GPa"]) == (
        formula,
        atoms,
        7 if pressure is None else pressure,
    )
