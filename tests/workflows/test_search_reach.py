"""Objectives, other chemistries, users' own structures, and calculators that fail."""

import numpy as np
import pytest
from ase.build import bulk
from samples import diamond, disguised, shared
from scipy.optimize import linprog

import lonsdale
from lonsdale import LonsdaleError
from lonsdale.exploration.portfolio import Portfolio

EMT = "ase.calculators.emt:EMT"


def column(run, name):
    return np.array([atoms.info[name] for atoms in run.structures])


def test_an_objective_chooses_the_parents_and_the_default_outfinds_random(tmp_path, monkeypatch):
    propose, densities, options = Portfolio.propose, {}, {"atoms": "1-24", "generations": 24, "seed": 1}

    def watched(proposer, generation):
        orders, way = propose(proposer, generation), proposer.settings.objectives[0].maximize
        densities.setdefault(way, []).extend(parent.crystal.density for parent in orders.parents if parent)
        return orders

    monkeypatch.setattr(Portfolio, "propose", watched)
    dense, _ = (
        lonsdale.search("C", tmp_path / way, **{way: "density"}, **options)
        for way in ("maximize", "minimize")
    )
    assert np.mean(densities[True]) > np.mean(densities[False]) + 0.15
    blind = lonsdale.search("C", tmp_path / "blind", method="random", **options)
    ours, theirs = ((column(run, "density_g_cm3") > 3.2).sum() for run in (dense, blind))
    assert ours > 2 * theirs


def test_several_objectives_mark_their_pareto_front(tmp_path):
    run = lonsdale.search(
        "C", tmp_path, atoms="1-16", maximize="youngs", minimize="density", generations=6, seed=0
    )
    stiffness, density = column(run, "youngs_modulus_GPa"), column(run, "density_g_cm3")
    beaten = ((stiffness[:, None] < stiffness) & (density[:, None] > density)).any(axis=1)
    assert (column(run, "on_pareto_front") == ~beaten).all() and 1 < beaten.sum() < len(beaten) - 1


@pytest.mark.parametrize("method", ["adaptive", "swarm"])
def test_a_variable_composition_is_measured_from_its_hull(method, tmp_path):
    potential = shared("data/carbon/potentials/PbTe_NEP4.txt")
    options = {
        "atoms": "1-6",
        "window": 0.1,
        "population": 30,
        "seed": 0,
        "potential": potential,
        "method": method,
    }
    run = lonsdale.search("Pb-Te", tmp_path / "whole", generations=8, workers=1, **options)
    lead = np.array([(atoms.numbers == 82).mean() for atoms in run.structures])
    enthalpies = column(run, "enthalpy_eV_atom")
    floors = [linprog(enthalpies, A_eq=[lead, 1 - lead], b_eq=[x, 1 - x]).fun for x in lead]
    assert column(run, "above_lowest_eV_atom") == pytest.approx(enthalpies - floors, abs=3e-5)
    assert len(set(lead)) > 2 and column(run, "above_lowest_eV_atom").max() <= 0.1
    for generations in 5, 8:
        lonsdale.search("Pb-Te", tmp_path / "parts", generations=generations, workers=2, **options)
    assert len({(tmp_path / name / "results.csv").read_bytes() for name in ("whole", "parts")}) == 1


@pytest.mark.parametrize("method", ["adaptive", "swarm"])
def test_ones_own_structures_are_relaxed_and_named(method, tmp_path):
    first = lonsdale.search("C", tmp_path / "first", atoms="1-20", generations=6, seed=0)
    mine = disguised(next(atoms for atoms in first.structures if not atoms.info["known_as"]), 0)
    mine.info = {"id": "mine"}
    options = {"atoms": "1-20", "generations": 3, "population": 2, "seed": 0, "method": method}
    run = lonsdale.search("C", tmp_path / "next", start=[mine, diamond()], known=mine, **options)
    assert {"mine", "diamond"} <= set(column(run, "known_as"))
    with pytest.raises(LonsdaleError, match="another --start"):
        lonsdale.search("C", tmp_path / "next", **options)
    with pytest.raises(LonsdaleError, match="needs crystals of C, not Si2"):
        lonsdale.search("C", tmp_path / "other", start=bulk("Si"))


def test_the_catalogue_knows_the_public_carbons():
    for source, name in ("rg2_moduli.extxyz.gz", "RG2"), ("sacada/sacada.extxyz.gz", "SACADA"):
        structures = [atoms for atoms in lonsdale.read(shared(f"data/carbon/{source}")) if len(atoms) < 25][
            ::10
        ]
        rows = [result.row for result in lonsdale.verify([disguised(atoms, 0) for atoms in structures])]
        names = [row["known_as"] for row in rows if not row["net_changed"]]
        assert np.mean(list(map(bool, names))) > 0.85 and any(known.startswith(name) for known in names)


@pytest.mark.parametrize("fault", ["Throwing", "Exiting", "Hanging"])
def test_a_calculator_that_fails_on_some_candidates_loses_only_those(fault, tmp_path, monkeypatch):
    monkeypatch.setattr("lonsdale.engines.ase_engine.PATIENCE", 0.5)
    options = {
        "atoms": "1-3",
        "generations": 1,
        "population": 10,
        "window": 0.02,
        "seed": 0,
        "method": "random",
    }
    run = lonsdale.search("Cu", tmp_path, calculator=f"calculators:{fault}", **options)
    assert 0 < run.summary["dropped"]["could not be evaluated"] < 10
    assert run.structures[0].info["space_group"] in (194, 225)


@pytest.mark.parametrize(
    ("formula", "words"),
    [("B-N-BN", "mixture of the others"), ("B-", "cannot read"), ("H-Li-Be-B-C-N-O", "compositions")],
)
def test_impossible_mixtures_are_refused(formula, words):
    with pytest.raises(LonsdaleError, match=words):
        lonsdale.search(formula, dry_run=True)
