import csv
import json
from collections import Counter

import pytest
import spglib
from ase import Atoms
from ase.formula import Formula
from ase.neighborlist import neighbor_list
from samples import SHARED, shared

import lonsdale
from lonsdale.io.reading import read_each

EXPECTED = SHARED / "inputs/expected.json"
CASES = json.loads(EXPECTED.read_text()) if EXPECTED.exists() else {}


@pytest.mark.parametrize("name", CASES)
def test_awkward_files(name):
    case, path = CASES[name], shared(f"inputs/{name}")
    if case["action"] == "refuse":
        with pytest.raises(lonsdale.BatchError, match=name) as caught:
            lonsdale.read(path)
        assert any(word in caught.value.faults[0].cause.lower() for word in case["cause_words"])
        return
    for atoms, row, expected in zip(
        lonsdale.read(path), lonsdale.info(path), case["structures"], strict=True
    ):
        assert [row[key] for key in ("formula", "n_atoms", "space_group")] == [
            expected[key] for key in ("formula", "n_atoms", "space_group")
        ]
        assert row["volume_A3"] == pytest.approx(expected["volume"], rel=1e-3)
        assert neighbor_list("d", atoms, 3.0).min() == pytest.approx(expected["min_distance"], abs=0.01)
        assert (
            spglib.get_symmetry_dataset(
                (atoms.cell[:], atoms.get_scaled_positions(), atoms.numbers), 0.01
            ).number
            == row["space_group"]
        )


@pytest.fixture(scope="module")
def manifest():
    return {
        row["file"]: row
        for row in csv.DictReader(shared("data/molecular/cif/manifest.csv").read_text().splitlines())
    }


def test_real_cifs_read_to_their_formula_or_say_why_not(manifest):
    items = list(read_each(shared("data/molecular/cif")))
    assert len(items) == 120
    for item in items:
        row = manifest[item.info["id"]]
        if row["has_disorder"] == "True":
            assert item.kind == "disorder"
        elif isinstance(item, Atoms):
            expected = Counter()
            for part in row["formula"].replace(",", " ").replace("D", "H").split():
                symbol = part.rstrip("0123456789.")
                expected[symbol] += round(float(part[len(symbol) :] or 1) * int(row["Z"]))
            assert Formula(item.get_chemical_formula()).count() == +expected
        else:
            assert (row["sites_match_formula"], item.kind) == ("False", "errors")


@pytest.mark.parametrize(
    ("options", "name", "passes"),
    [
        ({"elements": "CHNO"}, "elements", lambda row: row["chno_only"] == "True"),
        ({"exclude": "disorder"}, "disorder", lambda row: row["has_disorder"] == "False"),
        ({"max_r_factor": "5%"}, "R factor", lambda row: float(row["R_factor"] or 1) <= 0.05),
        (
            {"max_temperature": 100},
            "temperature",
            lambda row: (
                row["temperature_K"].startswith(("90", "97", "100")) and "-" not in row["temperature_K"]
            ),
        ),
    ],
)
def test_select_agrees_with_the_manifest(options, name, passes, manifest):
    with pytest.raises(lonsdale.BatchError) as caught:  # flawed files that this filter lets by
        lonsdale.select(shared("data/molecular/cif"), **options)
    selection = caught.value.result
    assert {file for file, _ in selection.rejected} == {
        file for file, row in manifest.items() if not passes(row)
    }
    assert selection.removed == {name: len(selection.rejected)}


def test_the_papers_filters():
    selection = lonsdale.select(shared("data/molecular/cif"), preset="sfc-m")
    assert [atoms.info["stated_formula"] for atoms in selection.structures] == [
        "C12 H22 O11",
        "C13 H12 O5",
        "C21 H30 O4",
    ]
    assert sum(selection.removed.values()) == 117


def test_molecules_are_counted_as_published():
    for name in ("cersonsky.extxyz.gz", "landscapes/genarris.extxyz.gz"):
        rows = [row for row in lonsdale.info(shared(f"data/molecular/{name}")) if not row["is_polymer"]]
        assert len(rows) > 160
        assert [sum(part["count"] for part in row["components"]) for row in rows] == [
            row["n_molecules"] for row in rows
        ]
