"""Files that release 0.1.0 wrote. Every later release must open them, so they are never made again."""

import csv
import shutil
from pathlib import Path

import pytest

import lonsdale

STORED = Path(__file__).with_name("stored") / "0.1.0"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", ["alloy", "carbon", "verified"])
def test_a_stored_folder_gives_its_report(stored, name):
    page, rows = lonsdale.report(stored / name).read_text(), rows_of(stored / name / "results.csv")
    assert len(rows) > 1 and all(f'["{row["id"]}","{row["formula"]}",' in page for row in rows)


def test_a_stored_search_gives_its_results_and_goes_on(stored):
    options = {"atoms": "1-3", "window": 0.05, "population": 8, "calculator": "ase.calculators.emt:EMT"}
    before = rows_of(stored / "alloy/results.csv")
    (stored / "alloy/results.csv").unlink()
    lonsdale.search("Cu-Au", stored / "alloy", **options)
    assert rows_of(stored / "alloy/results.csv") == before
    assert lonsdale.search("Cu-Au", stored / "alloy", generations=6, **options).summary["candidates"] == 48


@pytest.mark.parametrize("name", ["gp", "forest", "mlp"])
def test_a_stored_model_predicts_what_it_did(name):
    rows = lonsdale.predict(STORED / "verified/structures.extxyz", model=STORED / f"{name}.model")
    for now, before in zip(rows, rows_of(STORED / f"{name}.csv"), strict=True):
        assert now.pop("id") == before.pop("id")
        assert now == pytest.approx({key: float(text) for key, text in before.items()}, rel=2e-3)
