import numpy as np
import pytest
from ase import Atoms
from ase.build import bulk
from ase.calculators.calculator import Calculator as AseCalculator
from ase.calculators.emt import EMT
from ase.neighborlist import neighbor_list
from ase.stress import full_3x3_to_voigt_6_stress
from samples import cmcm_c24, diamond, lonsdaleite, stacked

import lonsdale

POINTS = np.vstack([np.zeros(3), np.random.default_rng(0).uniform(-0.5, 0.5, (6, 3))])


class Springs(AseCalculator):
    """Simple cubic at 2 Å, with unstretched springs to the neighbours at each distance."""

    implemented_properties = ("energy", "forces", "stress")

    def __init__(self, springs):
        super().__init__()
        self.springs = springs

    def calculate(self, atoms, properties, system_changes):
        super().calculate(atoms)
        first, lengths, vectors = neighbor_list("idD", atoms, 4.2)
        rests = np.array([2, 8**0.5, 12**0.5, 4])
        shells = abs(lengths[:, None] - rests).argmin(axis=1)
        stretches = lengths - rests[shells]
        tensions = np.array(self.springs)[shells] * stretches
        pulls, forces = vectors * (tensions / lengths)[:, None], np.zeros((len(atoms), 3))
        np.add.at(forces, first, pulls)
        stress = full_3x3_to_voigt_6_stress(vectors.T @ pulls) / 2 / atoms.get_volume()
        self.results = {"energy": tensions @ stretches / 4, "forces": forces, "stress": stress}


def verified(atoms, **options):
    return lonsdale.verify(atoms, phonons=True, **options)[0]


def by_phonopy(crystal, calculator, repeats):
    phonopy = pytest.importorskip("phonopy")
    atoms = crystal.to_atoms()
    cell = phonopy.structure.atoms.PhonopyAtoms(
        atoms.get_chemical_symbols(),
        masses=atoms.get_masses(),
        scaled_positions=crystal.fractional,
        cell=crystal.lattice,
    )
    peer = phonopy.Phonopy(cell, np.diag(repeats), primitive_matrix="P", is_symmetry=False)
    peer.generate_displacements(distance=0.01, is_plusminus=True)
    peer.forces = [
        calculator.get_forces(Atoms(c.symbols, c.positions, cell=c.cell, pbc=True))
        for c in peer.supercells_with_displacements
    ]
    peer.produce_force_constants(calculate_full_force_constants=False)
    peer.symmetrize_force_constants()
    return peer


def frequencies_of(peer):
    peer.run_qpoints(POINTS)
    return peer.qpoints.frequencies


@pytest.mark.parametrize(("atoms", "repeats"), [(diamond(), [7, 7, 7]), (cmcm_c24(), [4, 4, 4])])
def test_exact_constants_give_phonopy_s_frequencies_in_a_large_supercell(atoms, repeats):
    dynamics = verified(atoms).phonons.dynamics
    peer = by_phonopy(dynamics.crystal, lonsdale.Calculator(), repeats)
    assert dynamics.frequencies(POINTS) == pytest.approx(frequencies_of(peer), abs=0.03)


def test_a_small_supercell_shares_constants_among_images_as_phonopy_does():
    dynamics = verified(lonsdaleite(), supercell="2,2,1").phonons.dynamics
    peer = by_phonopy(dynamics.crystal, lonsdale.Calculator(), [2, 2, 1])
    assert dynamics.frequencies(POINTS) == pytest.approx(frequencies_of(peer), abs=0.03)


def test_the_export_to_phonopy_keeps_the_frequencies():
    pytest.importorskip("phonopy")
    dynamics = verified(lonsdaleite()).phonons.dynamics
    assert frequencies_of(dynamics.to_phonopy()) == pytest.approx(dynamics.frequencies(POINTS), abs=0.01)


def test_a_calculator_s_supercell_grows_to_the_exact_answer():
    exact, grown = (verified(stacked("ABCB"), calculator=c) for c in (None, lonsdale.Calculator()))
    assert grown.phonons.is_converged and grown.row["supercell_atoms"] > 100 and "note" not in grown.row
    assert grown.phonons.dispersion == pytest.approx(exact.phonons.dispersion, abs=0.1)


def test_the_density_of_states_counts_every_mode():
    phonons = verified(cmcm_c24()).phonons
    frequencies, states = phonons.density.T
    assert np.trapezoid(states, frequencies) == pytest.approx(36, rel=1e-3)
    # The mean square frequency is the trace of the dynamical matrix, averaged over the zone.
    sampled = phonons.dynamics.frequencies(np.random.default_rng(0).random((300, 3)))
    assert np.average(frequencies**2, weights=states) == pytest.approx((sampled**2).mean(), rel=0.01)


@pytest.mark.parametrize("atoms", [diamond(), lonsdaleite(), cmcm_c24()])
def test_real_allotropes_are_stable_and_their_acoustic_modes_vanish(atoms):
    row = verified(atoms).row
    assert row["dynamically_stable"] and abs(row["lowest_frequency_THz"]) < 0.01


def test_simple_cubic_carbon_is_flagged():
    row = verified(bulk("C", "sc", 1.77)).row
    assert row["dynamically_stable"] is False and row["lowest_frequency_THz"] < -3
    assert row["highest_frequency_THz"] != -row["lowest_frequency_THz"]


def test_an_instability_only_at_the_edge_of_the_zone_is_flagged():
    # Every strain costs energy and one atom has no optical mode, but pairing the atoms gains.
    near, diagonal, far = -3.0, 1.0, 2.0
    result = verified(bulk("C", "sc", 2.0), calculator=Springs([near, diagonal, 0, far]))
    assert result.row["mechanically_stable"] and result.row["dynamically_stable"] is False
    at_corner = 4 * near / 12.011  # at R the diagonal and the far springs do not stretch
    assert result.row["lowest_frequency_THz"] == pytest.approx(-15.6333 * (-at_corner) ** 0.5, abs=0.01)
    assert abs(result.phonons.lowest_at) == pytest.approx([0.5, 0.5, 0.5])
    assert verified(bulk("C", "sc", 2.0), calculator=Springs([3.0, diagonal, 0, far])).row[
        "dynamically_stable"
    ]


def test_noise_in_the_forces_is_not_taken_for_an_instability():
    class Noisy(EMT):
        def calculate(self, *args):
            super().calculate(*args)
            self.results["forces"] += self.rng.normal(0, 2e-5, self.results["forces"].shape)

    calculator = Noisy()
    calculator.rng = np.random.default_rng(0)
    row = verified(bulk("Cu", "hcp", 2.54, c=4.14), calculator=calculator, supercell=(4, 4, 3)).row
    assert row["dynamically_stable"] and row["lowest_frequency_THz"] > -0.05
