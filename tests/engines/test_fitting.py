from pathlib import Path

import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from samples import arrays, diamond, disguised, graphite, lonsdaleite, perovskite, rattled, stacked

import lonsdale
from lonsdale.engines.frames import Frame, labelled
from lonsdale.engines.nep.engine import NepEngine

torch = pytest.importorskip("torch")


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


@pytest.mark.parametrize("amount", [0.2, 0.0], ids=["rattled", "polar"])
def test_the_network_and_the_kernel_compute_the_same(amount):
    from lonsdale.engines.nep.fitting.batches import make_batches
    from lonsdale.engines.nep.fitting.network import Network, Shape

    atoms, references = perovskite(), {8: -3.0, 22: -1.0, 38: 2.0}
    atoms.positions[atoms.numbers == 22] += 0.15
    crystal = arrays(rattled(atoms.repeat((2, 1, 1)), amount))
    (batch,) = make_batches([Frame(crystal, 0.0, np.zeros((10, 3)), None)], list(references), (5.0, 4.0))
    assert len(batch.atoms) == (10 if amount else 4)
    network = Network(3, Shape(channels=13, degree=6 if amount else 3, neurons=10), seed=0)
    network.standardize([batch])
    energies, forces, virials = (tensor.detach() for tensor in network(batch, network.geometry(batch)))
    frame = labelled(NepEngine(network.to_model(references, None)), crystal)
    assert frame.energy == pytest.approx(
        energies.item() + sum(references[z] for z in crystal.numbers), abs=1e-4
    )
    assert frame.forces[batch.atoms] == pytest.approx(batch.on_sites(forces).numpy(), abs=1e-4)
    assert frame.virial.ravel() == pytest.approx(batch.symmetrized(virials)[0].numpy(), abs=1e-3)


def test_a_step_of_training_keeps_to_the_device_of_its_tensors():
    """PyTorch's meta device, like a GPU, refuses to mix with tensors on the CPU."""
    from lonsdale.engines.nep.fitting.batches import make_batches
    from lonsdale.engines.nep.fitting.network import Network, Shape
    from lonsdale.engines.nep.fitting.soap import Soap
    from lonsdale.engines.nep.fitting.training import loss_of

    (batch,) = make_batches([Frame.from_atoms(alloy(0))], [29, 79], (5.0, 4.0))
    network = Network(2, Shape(), 0).to("meta")
    parameters, batch = list(network.parameters()), batch.to(torch.device("meta"))
    optimizer = Soap(parameters)
    optimizer.step(torch.autograd.grad(loss_of(network, batch, network.geometry(batch)), parameters), 0.1)
    assert {tensor.device.type for tensor in optimizer.tensors()} == {"meta"}


def test_a_fit_learns_an_alloy(tmp_path):
    frames = [alloy(seed) for seed in range(200)]
    fit = lonsdale.fit_potential(frames, tmp_path / "nep.txt", steps=500, neurons=16)
    assert fit.by_structure and "Parity" in (tmp_path / "nep.txt.html").read_text()
    assert (np.array(fit.errors) < 0.15 * np.array(fit.baseline)).all()
    unseen = alloy(1000)
    expected = unseen.get_potential_energy()
    unseen.calc = lonsdale.Calculator(tmp_path / "nep.txt")
    assert unseen.get_potential_energy() == pytest.approx(expected, abs=0.02 * len(unseen))
    theirs = pytest.importorskip("calorine.calculators").CPUNEP(str(tmp_path / "nep.txt"))
    assert theirs.get_forces(unseen) == pytest.approx(unseen.get_forces(), abs=2e-4)


def relabelled(atoms, stress=1.0, energy=0.0):
    atoms.calc.results["stress"] *= stress
    atoms.calc.results["energy"] += energy * len(atoms)
    return atoms


@pytest.mark.parametrize(
    ("every", "change", "words"),
    [
        (1, {"stress": -1}, "wrong sign"),
        (3, {"stress": -1}, "wrong sign"),
        (1, {"stress": 160.2}, "as if in GPa"),
        (4, {"energy": -0.5}, "below what the other frames imply"),
    ],
)
def test_labels_that_contradict_the_rest_are_named(every, change, words, tmp_path):
    frames = [alloy(seed) for seed in range(80)]
    for serial, atoms in enumerate(frames):
        atoms.info["id"] = "good" * bool(serial % every) + f"frame{serial}"
        relabelled(atoms, **{} if serial % every else change)
    with pytest.raises(lonsdale.LonsdaleError, match=words) as raised:
        lonsdale.fit_potential(frames, tmp_path / "nep.txt", neurons=8, steps=250)
    assert "good" not in str(raised.value) and not list(tmp_path.iterdir())


def test_frames_that_state_two_functionals_are_refused(tmp_path):
    frames = [alloy(seed) for seed in range(12)]
    frames[0].info["XC"], frames[5].info["xc"] = "PBE", "r2SCAN"
    with pytest.raises(lonsdale.LonsdaleError, match="the xc is r2scan"):
        lonsdale.fit_potential(frames, tmp_path / "nep.txt")


def test_a_fit_that_diverges_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("lonsdale.engines.nep.fitting.training._PEAK_RATE", 300.0)
    with pytest.raises(lonsdale.LonsdaleError, match="diverged"):
        lonsdale.fit_potential(
            [alloy(seed) for seed in range(20)], tmp_path / "nep.txt", steps=60, check=False
        )
    assert not list(tmp_path.iterdir())


def test_an_interrupted_fit_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr("lonsdale.engines.nep.fitting.training._CHECKPOINT_SECONDS", 0.0)
    frames, options, steps = (
        [alloy(seed) for seed in range(50)],
        {"steps": 30, "neurons": 4, "check": False},
        [],
    )

    def interrupt(step):
        steps.append(step)
        if len(steps) == 14:
            raise KeyboardInterrupt

    lonsdale.fit_potential(frames, tmp_path / "whole.txt", **options)
    with pytest.raises(KeyboardInterrupt):
        lonsdale.fit_potential(frames, tmp_path / "parts.txt", progress=interrupt, **options)
    lonsdale.fit_potential(frames, tmp_path / "parts.txt", progress=interrupt, **options)
    assert steps == list(range(1, 31)) and not list(tmp_path.glob("*.npz"))
    assert (tmp_path / "parts.txt").read_text() == (tmp_path / "whole.txt").read_text()


def test_copies_of_one_structure_stay_on_one_side():
    from lonsdale.engines.nep.fitting.splitting import hold_out, structures_of

    kinds = [stacked("AB" * n + "ABC") for n in range(1, 7)] + [
        bulk("Cu").repeat((n, 1, 1)) for n in range(2, 8)
    ]
    crystals = [arrays(rattled(atoms, 0.03, seed)) for seed in range(5) for atoms in kinds]
    crystals[-12] = arrays(disguised(kinds[0], 1))
    frames = [Frame(crystal, 0.0, 0 * crystal.fractional, None) for crystal in crystals]
    for seed in range(8):
        held, by_structure = hold_out(frames, structures_of(crystals), seed)
        assert by_structure and held.sum() == 10 and (held.reshape(5, 12) == held[:12]).all()


def test_the_least_known_are_unlike_the_seen_and_unlike_each_other(carbon):
    from lonsdale.engines.nep.fitting.novelty import least_known

    seen = [arrays(rattled(diamond(), 0.05, seed)) for seed in range(40)]
    offered = [diamond(), graphite(), lonsdaleite(), graphite(), bulk("C", "sc", 1.8)]
    assert set(least_known(carbon.model, seen, list(map(arrays, offered)), 2, np.ones(5))) == {1, 4}


def test_copper_is_learnt_from_nothing_and_the_learning_resumes(tmp_path):
    options = {"atoms": "1-4", "calculator": "ase.calculators.emt:EMT", "steps": 300, "frames": 16}
    first = lonsdale.learn_potential("Cu", tmp_path, rounds=1, **options)
    kept = (tmp_path / "rounds/00-nep.txt").stat().st_mtime_ns
    (first.run.folder / "notes.txt").write_text("mine")
    learnt = lonsdale.learn_potential("Cu", tmp_path, rounds=15, **options)
    assert (first.run.folder / "notes.txt").exists() and (first.run.folder / "results.csv").exists()
    assert (
        not first.converged
        and learnt.converged
        and (tmp_path / "rounds/00-nep.txt").stat().st_mtime_ns == kept
    )
    best = learnt.run.structures[0]
    truth = lonsdale.relax(bulk("Cu"), calculator=EMT())[0].info["enthalpy_eV_atom"]
    assert EMT().get_potential_energy(best) / len(best) == pytest.approx(truth, abs=0.01)
    with pytest.raises(lonsdale.LonsdaleError, match="another --pressure"):
        lonsdale.learn_potential("Cu", tmp_path, pressure=5, **options)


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
        frames, tmp_path / "next.txt", steps=1, neurons=9, start=tmp_path / "first.txt", seed=5
    )
    first, second = (lonsdale.Calculator(tmp_path / name) for name in ("first.txt", "next.txt"))
    assert second.get_forces(frames[0]) == pytest.approx(first.get_forces(frames[0]), abs=0.003)
    assert second.get_potential_energy(frames[0]) == pytest.approx(
        first.get_potential_energy(frames[0]), abs=0.01
    )
    with pytest.raises(lonsdale.LonsdaleError, match="no more neurons"):
        lonsdale.fit_potential(
            frames, tmp_path / "other.txt", steps=1, neurons=5, start=tmp_path / "first.txt"
        )


def test_a_stray_energy_and_a_useless_fit_are_pointed_out(tmp_path, caplog):
    frames, options = [alloy(seed) for seed in range(40)], {"neurons": 8, "check": False}
    stray = relabelled(alloy(40), energy=8)
    stray.info["id"] = "stray"
    lonsdale.fit_potential([*frames, stray], tmp_path / "first.txt", steps=200, **options)
    assert "stray: the fit misses" in caplog.text and "worse than a constant" not in caplog.text
    tested = [reversed_forces(alloy(seed)) for seed in range(50, 55)]
    lonsdale.fit_potential(frames, tmp_path / "second.txt", test=tested, steps=200, **options)
    assert "worse than a constant" in caplog.text


def reversed_forces(atoms):
    atoms.calc.results["forces"] *= -1
    del atoms.calc.results["stress"]
    return atoms


@pytest.mark.parametrize("every", [1, 4])
def test_gradients_given_as_forces_are_named(every, tmp_path):
    frames = [alloy(seed) if seed % every else reversed_forces(alloy(seed)) for seed in range(40)]
    for serial, atoms in enumerate(frames):
        atoms.info["id"] = "good" * bool(serial % every) + f"frame{serial}"
    with pytest.raises(lonsdale.LonsdaleError, match="minus the gradient") as raised:
        lonsdale.fit_potential(frames, tmp_path / "nep.txt")
    assert "good" not in str(raised.value) and not list(tmp_path.iterdir())


def test_right_labels_of_symmetric_and_of_stretched_cells_pass(tmp_path):
    stretched = [rattled(bulk("Cu", a=4 + seed / 100, cubic=True), 0.12, seed) for seed in range(30)]
    for atoms in stretched:
        atoms.calc = EMT()
        atoms.get_stress()
    for serial, frames in enumerate([stretched, Path(__file__).parents[2] / "training/pbe/501.extxyz"]):
        assert lonsdale.fit_potential(frames, tmp_path / f"{serial}.txt", steps=1).n_trained > 20


def test_learning_keeps_what_the_user_did_and_checks_the_given_frames(tmp_path):
    options = {"atoms": "1-2", "calculator": "ase.calculators.emt:EMT", "steps": 50, "frames": 8, "rounds": 1}
    with pytest.raises(lonsdale.LonsdaleError, match="another functional"):
        lonsdale.learn_potential("Cu-Au", tmp_path / "shifted", data=[alloy(0)], **options)
    learnt = lonsdale.learn_potential("Cu", tmp_path, **options)
    weights = learnt.potential.read_text()
    lonsdale.search(
        "Cu", learnt.run.folder, atoms="1-2", window=0.5, potential=learnt.potential, generations=31
    )
    learnt.potential.unlink()
    again = lonsdale.learn_potential("Cu", tmp_path, **options)
    assert again.run.summary["generations"] == 31 and again.potential.read_text() == weights
    (tmp_path / "frames.extxyz").write_text(mine := 2 * (tmp_path / "frames.extxyz").read_text())
    with pytest.raises(lonsdale.LonsdaleError, match="has been edited"):
        lonsdale.learn_potential("Cu", tmp_path, **options | {"rounds": 2})
    assert (tmp_path / "frames.extxyz").read_text() == mine
