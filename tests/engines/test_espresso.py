import json
import os
import signal
import subprocess
import sys
import time

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from ase.calculators.singlepoint import SinglePointCalculator
from samples import arrays, diamond, espresso, rattled

import lonsdale
from lonsdale import BatchError, LonsdaleError
from lonsdale.crystal.symmetry import standardize
from lonsdale.crystal.zone import irreducible_mesh
from lonsdale.properties.stars import StarFit

CHEAP = {"cutoff": 25, "k_spacing": 1.0}


def stand_in(folder, script):
    """A pw.x that is a shell script, and a folder with a pseudopotential for it."""
    (folder / "pw.x").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "pw.x").chmod(0o755)
    (folder / "C.upf").write_text("<UPF/>")
    return {"pw": str(folder / "pw.x"), "pseudos": folder}


def test_labels_are_what_ase_reads_from_the_same_input(tmp_path):
    installation = espresso()
    atoms = rattled(diamond(cubic=False))
    atoms.set_cell(atoms.cell.array[[1, 0, 2]] @ (np.eye(3) + np.triu(np.full((3, 3), 0.02))))  # left-handed
    atoms.info |= {"virial": np.ones((3, 3)), "source": "mine"}
    atoms.calc = SinglePointCalculator(atoms, energy=1.0)
    lonsdale.label(atoms, tmp_path / "out.extxyz", energy="DFT", **CHEAP)
    ours = ase.io.read(tmp_path / "out.extxyz")

    (record,) = (tmp_path / "out.extxyz.kept").iterdir()
    text = json.loads(record.read_text())["input"]
    (tmp_path / "pw.in").write_text(
        text.replace("pseudo_dir = '.'", f"pseudo_dir = '{installation.pseudopotentials}'")
    )
    with (tmp_path / "pw.out").open("w") as log:
        subprocess.run(
            [*installation.command, "-in", "pw.in"],
            cwd=tmp_path,
            stdout=log,
            check=True,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
        )
    theirs = ase.io.read(tmp_path / "pw.out", format="espresso-out")
    assert (
        ours.get_potential_energy()
        == ours.info["dft_energy_eV"]
        == pytest.approx(theirs.get_potential_energy(), abs=1e-3)
    )
    assert (
        ours.get_forces() == pytest.approx(theirs.get_forces(), abs=1e-4)
        and abs(ours.get_forces()).max() > 0.3
    )
    assert ours.get_stress() == pytest.approx(theirs.get_stress(), abs=1e-5)
    assert (
        ours.positions == pytest.approx(atoms.positions)
        and ours.info["source"] == "mine"
        and "virial" not in ours.info
    )

    # What is finished is not run again.
    broken = stand_in(tmp_path, "exit 1") | {"pseudos": installation.pseudopotentials}
    (again,) = lonsdale.label(atoms, tmp_path / "out.extxyz", energy="dft", overwrite=True, **CHEAP, **broken)
    assert again.get_potential_energy() == ours.get_potential_energy()


def test_silicon_has_its_known_constants_and_gaps(tmp_path):
    espresso()
    (result,) = lonsdale.verify(bulk("Si"), tmp_path, dft=True, bands="hse06", cutoff=20, k_spacing=0.35)
    row = result.row
    # The usual published values of PBE and HSE06.
    assert [row["c11_GPa"], row["c12_GPa"], row["c44_GPa"]] == pytest.approx([153, 57, 75], abs=7)
    assert (row["gap_pbe_eV"], row["gap_hse06_eV"]) == pytest.approx((0.61, 1.19), abs=0.08)
    assert row["gap_is_direct"] is False and row["valence_edge_at"] == "(0 0 0)"
    # The conduction band's valley lies 0.85 of the way to X, between two points of the path.
    assert sorted(abs(result.bands["pbe"].edges[1])) == pytest.approx([0, 0.423, 0.423], abs=0.012)
    assert "HSE06: indirect gap" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            "s/conv_thr.*/conv_thr = 1e-30, electron_maxstep = 2/; /electron_maxstep = 250/d",
            "did not converge",
        ),
        ("s/ecutwfc.*/ecutwfc = 20/", "ignored ecutwfc"),
        ("s/ibrav = 0/ibrav = 0, input_dft = 'pz'/", "for PZ, not PBE"),
        ("s/nat = 2/nat = 3/", "pw.x stopped in"),
    ],
)
def test_a_run_that_did_not_do_as_asked_gives_no_number(tmp_path, change, message):
    installation = espresso()
    options = stand_in(
        tmp_path, f'sed "{change}" pw.in > changed.in; exec {installation.command[0]} -in changed.in'
    )
    options["pseudos"] = installation.pseudopotentials
    with pytest.raises(BatchError, match=message + r".*failed\.out"):
        lonsdale.label(diamond(cubic=False), tmp_path / "out.extxyz", energy="dft", **CHEAP, **options)
    assert not (tmp_path / "out.extxyz").exists() and not list(tmp_path.rglob("*.json"))


@pytest.mark.parametrize(
    ("script", "message"), [("exit 0", "without writing its results"), ("kill -9 $$", "crashed")]
)
def test_a_crash_is_an_error_of_that_structure(tmp_path, script, message):
    with pytest.raises(BatchError, match=message) as caught:
        lonsdale.verify(diamond(), tmp_path / "out", dft=True, **stand_in(tmp_path, script))
    assert "enthalpy_eV_atom" not in caught.value.result[0].row


def test_a_missing_or_ambiguous_pseudopotential_is_named(tmp_path):
    options = stand_in(tmp_path, "exit 1")
    for name in "Ca.upf", "si_a.UPF", "Si.b.upf":
        (tmp_path / name).touch()
    with pytest.raises(
        BatchError, match=r"(?s)no pseudopotential for Ge.*micromamba.*several pseudopotentials for Si"
    ):
        lonsdale.label([bulk("Ge"), bulk("Si")], energy="dft", **options)
    with pytest.raises(LonsdaleError, match=r"no pseudopotentials in.*micromamba"):
        lonsdale.label(diamond(), energy="dft", pw=options["pw"], pseudos=tmp_path / "nowhere")


def test_stopping_the_command_stops_pw(tmp_path):
    options = stand_in(tmp_path, f"echo $$ >> {tmp_path}/started; exec sleep 600")
    ase.io.write(tmp_path / "in.extxyz", [rattled(diamond(), seed=seed) for seed in range(6)])
    arguments = f"label in.extxyz --energy dft --out out.extxyz --workers 2 --pseudos . --pw {options['pw']}"
    process = subprocess.Popen([sys.executable, "-m", "lonsdale", *arguments.split()], cwd=tmp_path)
    started = tmp_path / "started"
    while process.poll() is None and not (started.exists() and len(started.read_text().split()) == 2):
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 130
    children = started.read_text().split()
    assert len(children) == 2
    for child in children:
        with pytest.raises(ProcessLookupError):
            os.kill(int(child), 0)


def test_star_functions_recover_a_band_between_its_points():
    crystal, symmetry = standardize(arrays(diamond())).primitive()

    def band(points):  # nearest-neighbour hopping on the face-centred lattice, made less than smooth
        x, y, z = np.cos(np.pi * points @ (1 - 2 * np.eye(3))).T
        return np.sqrt(4 + x * y + y * z + z * x)[:, None]

    mesh, anywhere = (
        irreducible_mesh(np.full(3, 8), symmetry.rotations)[0],
        np.random.default_rng(0).random((50, 3)),
    )
    fit = StarFit(crystal.lattice, symmetry.rotations, mesh, band(mesh), 2500)
    assert fit(mesh) == pytest.approx(band(mesh), abs=1e-4)
    assert fit(anywhere) == pytest.approx(band(anywhere), abs=2e-3)
