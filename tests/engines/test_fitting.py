import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from samples import arrays, perovskite, rattled

import lonsdale
from lonsdale.engines.frames import Frame, labelled
from lonsdale.engines.nep.engine import NepEngine

pytest.importorskip("torch")


def alloy(seed):
    rng = np.random.default_rng(seed)
    atoms = rattled(bulk("Cu", a=rng.uniform(3.75, 3.95), cubic=True).repeat((2, 1, 1)), 0.08, seed)
    atoms.numbers[: rng.integers(1, 8)] = 79
    atoms.calc = EMT()
    # Elements' energies that differ widely, as those of DFT do.
    energy = atoms.get_potential_energy() - 0.8 * atoms.numbers.sum()
    atoms.calc = SinglePointCalculator(
        atoms, energy=energy, forces=atoms.get_forces(), stress=atoms.get_stress()
    )
    return atoms


def test_the_network_and_the_kernel_compute_the_same():
    from lonsdale.engines.nep.fitting.batches import make_batches
    from lonsdale.engines.nep.fitting.network import Network

    crystal, references = arrays(rattled(perovskite().repeat((2, 1, 1)), 0.2)), {8: -3.0, 22: -1.0, 38: 2.0}
    (batch,) = make_batches([Frame(crystal, 0.0, np.zeros((10, 3)), None)], references, (5.0, 4.0))
    network = Network(3, (5.0, 4.0), 10, seed=0)
    network.standardize([batch])
    energies, forces, virials = (tensor.detach().numpy() for tensor in network(batch))
    frame = labelled(NepEngine(network.to_model(references, None)), crystal)
    assert frame.energy == pytest.approx(energies[0] + sum(references[z] for z in crystal.numbers), abs=1e-4)
    assert frame.forces == pytest.approx(forces, abs=1e-4)
    assert frame.virial == pytest.approx(virials[0], abs=1e-3)


def test_a_fit_learns_an_alloy(tmp_path):
    fit = lonsdale.fit_potential(
        [alloy(seed) for seed in range(200)], tmp_path / "nep.txt", steps=500, neurons=16
    )
    assert (np.array(fit.errors) < 0.15 * np.array(fit.baseline)).all()
    unseen = alloy(1000)
    expected = unseen.get_potential_energy()
    unseen.calc = lonsdale.Calculator(tmp_path / "nep.txt")
    assert unseen.get_potential_energy() == pytest.approx(expected, abs=0.02 * len(unseen))


def test_frames_without_labels_write_nothing(tmp_path):
    with pytest.raises(lonsdale.LonsdaleError, match="no energy"):
        lonsdale.fit_potential([bulk("Cu")] * 20, tmp_path / "nep.txt")
    assert list(tmp_path.iterdir()) == []


def test_a_fit_goes_on_from_an_earlier_one(tmp_path):
    frames = [rattled(bulk("CuAu", "rocksalt", 5.0).repeat((2, 1, 1)), 0.1, seed) for seed in range(20)]
    for atoms in frames:
        atoms.calc = EMT()
        atoms.get_stress()
    lonsdale.fit_potential(frames, tmp_path / "first.txt", steps=30, neurons=6)
    lonsdale.fit_potential(
        frames, tmp_path / "next.txt", steps=1, neurons=6, start=tmp_path / "first.txt", seed=5
    )
    first, second = (lonsdale.Calculator(tmp_path / name) for name in ("first.txt", "next.txt"))
    assert second.get_forces(frames[0]) == pytest.approx(first.get_forces(frames[0]), abs=0.003)
    assert second.get_potential_energy(frames[0]) == pytest.approx(
        first.get_potential_energy(frames[0]), abs=0.01
    )
    with pytest.raises(lonsdale.LonsdaleError, match="same elements, cutoffs and neurons"):
        lonsdale.fit_potential(frames, tmp_path / "other.txt", steps=1, start=tmp_path / "first.txt")
