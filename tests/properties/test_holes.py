import ase.io
import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from samples import arrays, diamond, graphite, named_allotropes, perovskite, shared

import lonsdale
from lonsdale.crystal.orbits import Orbits
from lonsdale.engines.nep.engine import CARBON_POTENTIAL, NepEngine
from lonsdale.optimizer.relaxation import goal_at, relax_one
from lonsdale.properties.holes import impossible_compression, impossible_geometry, impossible_moduli
from lonsdale.properties.moduli import Moduli

CARBYNE = Atoms("C2", [(0, 0, 0), (0, 0, 1.25)], cell=[3.7, 3.7, 2.6], pbc=True)


def verdict(engine, atoms, pressure=0):
    crystal = relax_one(engine, Orbits.without_symmetry(arrays(atoms)), goal_at(pressure)).crystal
    return impossible_geometry(crystal, pressure) or impossible_compression(engine, crystal, pressure)


@pytest.mark.parametrize(("atoms", "pressure"), [(CARBYNE, 0), (graphite(), 20), (diamond(), 100)])
def test_real_oddities_pass(carbon, atoms, pressure):
    assert verdict(carbon, atoms, pressure) is None


@pytest.mark.parametrize("name", [None, "C_2024_NEP4.txt"])
def test_named_allotropes_and_rg2_nets_pass(name):
    engine = NepEngine(shared(f"data/carbon/potentials/{name}") if name else CARBON_POTENTIAL)
    assert [verdict(engine, atoms) for atoms in named_allotropes().values()] == [None] * 10
    nets = ase.io.read(shared("data/carbon/rg2_moduli.extxyz.gz"), ":")
    assert np.mean([verdict(engine, atoms) is None for atoms in nets]) >= 0.99


@pytest.mark.parametrize(
    ("name", "atoms", "pressure"),
    [
        ("PbTe_NEP4.txt", bulk("PbTe", "rocksalt", 6.5), 0),
        ("BaTiO3_NEP4_ZBL.txt", Atoms("BaTiO3", perovskite().positions, cell=perovskite().cell, pbc=True), 0),
        ("nep89.txt.gz", perovskite(), 0),
        ("nep89.txt.gz", bulk("Os"), 0),
        ("nep89.txt.gz", bulk("Na"), 50),
        ("nep89.txt.gz", bulk("TiC", "rocksalt", 4.33), 0),
        ("nep89.txt.gz", bulk("MgO", "rocksalt", 4.2), 150),
    ],
)
def test_real_compounds_pass(name, atoms, pressure):
    assert verdict(NepEngine(shared(f"data/carbon/potentials/{name}")), atoms, pressure) is None


def test_geometries_that_no_carbon_has():
    assert "6 covalent bonds" in impossible_geometry(arrays(bulk("C", "sc", 1.7)), 0)
    assert impossible_geometry(arrays(bulk("C", "sc", 1.35)), 3000) is None
    assert "0.90 angstrom" in impossible_geometry(
        arrays(Atoms("C2", [(0, 0, 0), (0, 0, 0.9)], cell=[4] * 3)), 0
    )


def test_a_solid_stiffer_than_any_known_is_a_hole(carbon):
    squeezed = arrays(diamond()).strained(-0.08 * np.eye(3))
    assert "bulk modulus" in impossible_compression(carbon, squeezed, 0)


def test_the_published_potentials_holes_are_set_aside(tmp_path):
    potential = shared("data/carbon/potentials/C_2024_NEP4.txt")
    run = lonsdale.search("C", tmp_path, potential=potential, generations=15, seed=0)
    lowest = run.structures[0].info
    suspects = ase.io.read(tmp_path / "suspect.extxyz", ":")
    assert lowest["known_as"] == "graphite"
    assert min(atoms.info["enthalpy_eV_atom"] for atoms in suspects) < lowest["enthalpy_eV_atom"] - 0.5
    assert all(atoms.info["reason"] for atoms in suspects)


def test_a_stiff_solid_with_a_negative_poisson_ratio_is_a_hole():
    assert impossible_moduli(Moduli(131, 316, 526))
    assert impossible_moduli(Moduli(16, 39, 65)) is None  # cristobalite
    assert impossible_moduli(Moduli(443, 535, 1144)) is None  # diamond
