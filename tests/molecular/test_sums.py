import json

import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.data import atomic_numbers
from samples import arrays, disguised, shared

from lonsdale import LonsdaleError
from lonsdale.crystal.cell import Crystal
from lonsdale.molecular.ewald import ewald_energies
from lonsdale.molecular.force_fields import parameters_of
from lonsdale.molecular.lattice import lattice_terms
from lonsdale.molecular.mbd import mbd_energy
from lonsdale.molecular.multipoles import from_moments, monomials, moved, turned
from lonsdale.molecular.rigid import packing_of
from lonsdale.units import BOHR, HARTREE


@pytest.mark.parametrize(
    ("atoms", "constant"),
    [
        (bulk("NaCl", "rocksalt", 5.6), 1.7475645946),
        (bulk("NaCl", "rocksalt", 5.6, cubic=True).repeat(2), 1.7475645946),
        (bulk("CsCl", "cesiumchloride", 4.1), 1.7626747731),
        (disguised(bulk("ZnS", "zincblende", 5.4), 1), 1.6380550534),
    ],
)
def test_madelung_constants(atoms, constant):
    multipoles = np.zeros((len(atoms), 25))
    multipoles[:, 0] = np.where(atoms.numbers == atoms.numbers.max(), 1, -1)
    energy = ewald_energies(arrays(atoms), np.arange(len(atoms)), multipoles)[0].sum()
    nearest = np.sort(atoms.repeat(2).get_all_distances(mic=True)[0])[1]
    assert -energy / HARTREE * nearest / BOHR / (len(atoms) / 2) == pytest.approx(constant, abs=1e-7)


def test_multipoles_act_as_the_point_charges_that_they_stand_for():
    rng = np.random.default_rng(0)
    lattice, centres = (
        60 * np.eye(3) + rng.normal(0, 1, (3, 3)),
        np.array([[0, 0, 0], [3.5, 1, 0.5], [1, 4, 3]]),
    )
    offsets, charges = rng.normal(0, 0.08, (3, 6, 3)), rng.normal(0, 1, (3, 6))
    charges -= charges.mean()
    points = np.zeros((18, 25))
    points[:, 0] = charges.ravel()

    def energy(positions, molecules, multipoles):
        sites = Crystal.of(lattice, positions @ np.linalg.inv(lattice), [1] * len(positions))
        return lattice_terms(sites, molecules, multipoles, np.zeros((len(positions), 3))).electrostatic

    exact = energy((centres[:, None] + offsets).reshape(-1, 3), np.repeat([0, 0, 1], 6), points).sum()
    multipoles = np.array(
        [from_moments(q @ monomials(d / BOHR)) for q, d in zip(charges, offsets, strict=True)]
    )
    terms, ranks = energy(centres, np.array([0, 0, 1]), multipoles), np.add.outer(range(5), range(5))
    errors = [abs(terms[ranks <= rank].sum() - exact) for rank in range(5)]
    assert errors[4] < 0.01 and errors[4] < 0.2 * errors[3] < 0.2 * errors[1]

    reflection = -np.linalg.qr(rng.normal(size=(3, 3)))[0]
    assert turned(multipoles[:1], reflection)[0] == pytest.approx(
        from_moments(charges[0] @ monomials(offsets[0] @ reflection / BOHR))
    )
    assert moved(multipoles[:1], np.array([[0.1, 0.2, -0.3]]))[0] == pytest.approx(
        from_moments(charges[0] @ monomials(offsets[0] / BOHR - [0.1, 0.2, -0.3]))
    )


@pytest.mark.parametrize("field", ["w99", "fit"])
def test_every_term_is_that_of_dmacrys(field):
    case = json.loads(shared(f"data/molecular/forcefield/acrolein_{field}.json").read_text())
    sites, lattice = case["sites"], np.array(case["cell_A"])
    molecules, numbers = (
        np.array([site["molecule"] for site in sites]),
        [atomic_numbers[site["element"]] for site in sites],
    )
    positions, nuclei = (
        np.array([site[key] for site in sites]) @ np.linalg.inv(lattice)
        for key in ("position_A", "nucleus_A")
    )
    multipoles = np.vstack(
        [
            turned(np.array([s["multipoles_au"]]), np.array(case["molecules"][s["molecule"]]["local_axes"]))
            for s in sites
        ]
    )
    parameters = parameters_of(packing_of(Crystal.of(lattice, nuclei, numbers)).types, field)
    terms = lattice_terms(Crystal.of(lattice, positions, numbers), molecules, multipoles, parameters)
    by_rank, expected = terms.electrostatic, case["expected"]
    ours = {
        "ewald_summed_charge_charge": terms.ewald,
        "intramolecular_charge_charge": terms.charges_within,
        "intermolecular_charge_charge": by_rank[0, 0],
        "charge_dipole": by_rank[0, 1],
        "dipole_dipole": by_rank[1, 1],
        "higher_multipole": by_rank[:, 2:].sum(),
        "repulsion_dispersion": terms.repulsion_dispersion,
        "lattice_energy": terms.lattice,
    }
    ranks = "charge dipole quadrupole octopole hexadecapole".split()
    higher = expected["higher_multipole_terms_kJ_mol_per_molecule"]
    ours |= {name: by_rank[*map(ranks.index, name.split("_")[::-1])] for name in higher}
    theirs = expected["kJ_mol_per_molecule"] | higher
    assert ours == pytest.approx(theirs, abs=0.02)


@pytest.mark.parametrize("index", range(4))
def test_mbd_is_that_of_libmbd(index):
    data = json.loads(shared("data/molecular/mbd/reference_cases.json").read_text())
    case, energy = data["cases"][index], 0.0
    for name, times in case["combination"].items():
        system = data["systems"][name]
        atoms = Atoms(
            system["elements"], system["positions_A"], cell=system.get("cell_A"), pbc="cell_A" in system
        )
        mesh = np.array(system["k_grid"]) if "k_grid" in system else None
        energy += times * mbd_energy(
            Crystal.in_vacuum(atoms, 5), np.array(system["hirshfeld_ratios"]), mesh is not None, mesh
        )
    assert energy / HARTREE == pytest.approx(case["energy_hartree"], rel=1e-6)


def test_two_far_atoms_attract_as_london_says():
    far = mbd_energy(Crystal.in_vacuum(Atoms("Ar2", [(0, 0, 0), (0, 0, 15)]), 5), np.ones(2), False)
    alone = 2 * mbd_energy(Crystal.in_vacuum(Atoms("Ar"), 5), np.ones(1), False)
    assert (far - alone) / HARTREE == pytest.approx(-64.3 / (15 / BOHR) ** 6, rel=1e-3)


def test_mbd_is_converged_and_refuses_a_metal():
    argon = bulk("Ar", a=5.3)
    energies = [
        mbd_energy(arrays(a), np.ones(len(a))) / len(a)
        for a in (argon, disguised(argon, 0), bulk("Ar", a=5.3, cubic=True))
    ]
    assert energies == pytest.approx(
        [mbd_energy(arrays(argon), np.ones(1), mesh=np.full(3, 14))] * 3, rel=1e-3
    )
    with pytest.raises(LonsdaleError, match="without bound"):
        mbd_energy(arrays(bulk("Li")), np.ones(1))
