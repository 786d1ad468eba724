import csv
import json
import sqlite3

import ase.io
import numpy as np
import pytest
import spglib
from samples import rattled

import lonsdale
from lonsdale import LonsdaleError
from lonsdale.jobs.store import open_store
from lonsdale.units import GPA

SMALL = {"atoms": "1-16", "population": 30, "maximize": "youngs", "seed": 3}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return lonsdale.search("C", tmp_path_factory.mktemp("run"), maximize="youngs", seed=1)


def test_the_papers_job_finds_diamond_and_lonsdaleite(run):
    rows = list(csv.DictReader((run.folder / "results.csv").read_text().splitlines()))
    names = [row["known_as"] for row in rows if row["known_as"]]
    assert {"diamond", "lonsdaleite", "graphite"} <= set(names)
    assert len(names) == len(set(names))
    moduli = [float(row["youngs_modulus_GPa"]) for row in rows]
    assert moduli == sorted(moduli, reverse=True)
    assert max(float(row["above_lowest_eV_atom"]) for row in rows) <= 0.6
    assert [row["id"] for row in rows] == [
        a.info["id"] for a in ase.io.read(run.folder / "structures.extxyz", ":")
    ]


def test_ase_reads_the_rows_back_from_the_structures(run):
    frames = ase.io.read(run.folder / "structures.extxyz", ":")
    assert [atoms.info for atoms in frames] == [atoms.info for atoms in run.structures]


def test_every_candidate_is_accounted_for(run):
    summary = json.loads((run.folder / "summary.json").read_text())
    assert summary["candidates"] == 5000 == summary["distinct"] + sum(summary["dropped"].values())
    assert min(summary["dropped"].values()) >= 0


def test_results_are_minima_as_described(run):
    structures = ase.io.read(run.folder / "structures.extxyz", ":")
    again = lonsdale.relax([rattled(atoms, 0.04, seed) for seed, atoms in enumerate(structures)])
    calculator = lonsdale.Calculator()
    for atoms, relaxed in zip(structures, again, strict=True):
        atoms.calc = calculator
        assert abs(atoms.get_forces()).max() < 0.01
        assert abs(atoms.get_stress()).max() < 0.1 * GPA
        assert atoms.get_potential_energy() / len(atoms) == pytest.approx(
            atoms.info["enthalpy_eV_atom"], abs=3e-5
        )
        assert relaxed.info["enthalpy_eV_atom"] > atoms.info["enthalpy_eV_atom"] - 0.002
        dataset = spglib.get_symmetry_dataset(
            (atoms.cell[:], atoms.get_scaled_positions(), atoms.numbers), 0.01
        )
        assert (dataset.number, len(dataset.std_types)) == (atoms.info["space_group"], atoms.info["n_atoms"])


def test_the_best_cifs_read_in_ase(run):
    paths = sorted((run.folder / "best").glob("*.cif"))
    assert len(paths) == 20
    for path, expected in zip(paths, run.structures, strict=False):
        atoms = ase.io.read(path)
        atoms.calc = lonsdale.Calculator()
        assert len(atoms) == len(expected)
        assert atoms.get_potential_energy() / len(atoms) == pytest.approx(
            expected.info["enthalpy_eV_atom"], abs=3e-5
        )


def test_the_report_can_be_made_again(run):
    before = (run.folder / "report.html").read_text()
    (run.folder / "report.html").unlink()
    assert lonsdale.report(run.folder).read_text() == before
    assert run.structures[0].info["id"] in before


@pytest.mark.parametrize("method", ["adaptive", "random", "swarm", "swarm-global"])
def test_workers_and_interruptions_change_nothing(method, tmp_path):
    options = SMALL | {"method": method}
    lonsdale.search("C", tmp_path / "whole", generations=30, workers=1, **options)
    lonsdale.search("C", tmp_path / "parts", generations=3, workers=2, **options)

    def interrupt(share, candidates):
        if candidates == 12 * SMALL["population"]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lonsdale.search("C", tmp_path / "parts", generations=30, workers=3, progress=interrupt, **options)
    lonsdale.search("C", tmp_path / "parts", workers=2, **options | {"seed": None})
    for name in ("results.csv", "structures.extxyz", "suspect.extxyz"):
        assert (tmp_path / "parts" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    whole, parts = (
        sorted(p.name for p in (tmp_path / name / "best").iterdir()) for name in ("whole", "parts")
    )
    assert whole == parts


def test_a_budget_in_seconds_is_summed_over_resumes(tmp_path):
    first = lonsdale.search("C", tmp_path, seconds=0.3, **SMALL).summary
    assert first["seconds"] >= 0.3
    assert lonsdale.search("C", tmp_path, seconds=0.3, **SMALL).summary == first
    assert (
        lonsdale.search("C", tmp_path, seconds=first["seconds"] + 0.2, **SMALL).summary["candidates"]
        > first["candidates"]
    )


def test_pressure_makes_diamond_the_ground_state(tmp_path):
    best = lonsdale.search("C", tmp_path, atoms="1-12", pressure=60, generations=10, seed=0).structures[0]
    assert best.info["known_as"] == "diamond"
    best.calc = lonsdale.Calculator()
    assert best.get_stress()[:3] / GPA == pytest.approx(np.full(3, -60), abs=0.1)


def test_an_ase_calculator_finds_close_packed_copper(tmp_path):
    run = lonsdale.search(
        "Cu",
        tmp_path,
        atoms="1-4",
        generations=1,
        population=20,
        window=0.02,
        seed=0,
        calculator="ase.calculators.emt:EMT",
    )
    assert run.structures[0].info["space_group"] in (194, 225)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("Xx", {}, "unknown element Xx"),
        ("c", {}, "capitals"),
        ("SiC", {}, "carbon only, not Si"),
        ("C", {"atoms": "40-1"}, "--atoms"),
        ("C", {"atoms": "many"}, "--atoms"),
        ("C", {"atoms": "1-100000"}, "--atoms"),
        ("C3", {"atoms": "4-5"}, "no whole number"),
        ("C", {"maximize": "colour"}, "choose among"),
        ("C", {"pressure": float("nan")}, "--pressure"),
        ("C", {"pressure": 600}, "built-in potential holds"),
        ("C", {"generations": 0}, "--generations"),
        ("C", {"workers": 0}, "--workers"),
        ("C", {"potential": "missing.txt"}, "missing.txt"),
        ("C", {"calculator": "no.such:thing"}, "--calculator"),
        ("Si", {"calculator": "ase.calculators.emt:EMT"}, "Si"),
    ],
)
def test_bad_input_is_refused_before_any_work(formula, options, words, tmp_path):
    with pytest.raises(LonsdaleError, match=words):
        lonsdale.search(formula, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "change", [{"seed": 4}, {"pressure": 5}, {"maximize": "bulk"}, {"atoms": 8}, {"generations": 1}]
)
def test_a_resume_may_change_only_the_budget(change, tmp_path):
    lonsdale.search("C", tmp_path, generations=2, **SMALL)
    before = (tmp_path / "results.csv").read_bytes()
    with pytest.raises(LonsdaleError, match=r"may change|may only grow"):
        lonsdale.search("C", tmp_path, **SMALL | change)
    assert (tmp_path / "results.csv").read_bytes() == before


def test_folders_that_cannot_be_used(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(LonsdaleError, match=r"holds results\.csv"):
        lonsdale.search("C", tmp_path)
    with pytest.raises(LonsdaleError, match="cannot write"):
        lonsdale.search("C", tmp_path / "results.csv" / "run")
    with open_store(tmp_path / "search.db"), pytest.raises(LonsdaleError, match="in use"):
        lonsdale.search("C", tmp_path)
    connection = sqlite3.connect(tmp_path / "search.db")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(LonsdaleError, match="newer"):
        lonsdale.search("C", tmp_path)
    (tmp_path / "search.db").write_text("not a database" * 100)
    with pytest.raises(LonsdaleError, match="damaged"):
        lonsdale.search("C", tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"
