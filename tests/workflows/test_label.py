import numpy as np
import pytest
from ase import Atoms
from ase.build import molecule
from ase.spacegroup import crystal as from_wyckoff
from samples import diamond, disguised, espresso, shared

import lonsdale
from lonsdale import BatchError, LonsdaleError
from lonsdale.molecular import densities, library

pytest.importorskip("tblite")
pytest.importorskip("pyscf")
KEYS = ["lattice_energy_kJ_mol", "ewald_energy_kJ_mol"]


def ammonia(scale=1.0):
    """Its crystal at 2 K, with the bonds to hydrogen scaled."""
    nitrogen, hydrogen = np.full(3, 0.2107), np.array([0.3689, 0.2671, 0.1159])
    return from_wyckoff(
        "NH", [nitrogen, nitrogen + scale * (hydrogen - nitrogen)], spacegroup=198, cellpar=5.048
    )


def boxed(name, cell=(5.5, 5.2, 5.8)):
    atoms = molecule(name, cell=cell, pbc=True)
    atoms.info["id"] = name
    return atoms


def test_ammonia_is_bound_as_measured_and_its_molecule_is_computed_once(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(
        library, "density_of", lambda *args: calls.append(args) or densities.density_of(*args)
    )
    crystals = [ammonia(), disguised(ammonia(), 0), disguised(ammonia(), 1), ammonia(0.87)]
    found = lonsdale.label(crystals, tmp_path / "out.extxyz", energy="lattice,Ewald,mbd", workers=1)
    first = found[0].info
    assert first["lattice_energy_kJ_mol"] == pytest.approx(-38.7, abs=15)  # X23b; W99 has no polarisation
    assert (first["multipoles"], first["force_field"], first["n_molecules"]) == ("B3LYP/6-31G**", "W99", 4)
    for atoms in found[1:]:
        assert [atoms.info[key] for key in KEYS] == pytest.approx([first[key] for key in KEYS], abs=0.002)
    for atoms in found[1:3]:
        assert atoms.info["mbd_energy_eV"] / len(atoms) == pytest.approx(
            first["mbd_energy_eV"] / 16, rel=2e-3
        )
    assert found[3].positions == pytest.approx(crystals[3].positions)
    lonsdale.label(crystals[1], tmp_path / "out.extxyz", energy="lattice", overwrite=True)
    assert len(calls) == 1

    (gas,) = lonsdale.label(molecule("NH3"), energy="mbd")
    assert 96.485 * (first["mbd_energy_eV"] / 4 - gas.info["mbd_energy_eV"]) == pytest.approx(-16.0, abs=2.5)


def test_the_x23_mbd_lattice_energies_are_the_published():
    crystals = lonsdale.read(shared("data/molecular/x23/crystals.extxyz.gz"))[1:7:2]
    found = lonsdale.label([*crystals, shared("data/molecular/x23/molecules.extxyz.gz")], energy="mbd")
    gas = {atoms.info["id"]: atoms.info["mbd_energy_eV"] for atoms in found[3:]}
    for info in (atoms.info for atoms in found[:3]):
        energy = 96.485 * (info["mbd_energy_eV"] / info["n_molecules"] - gas[info["id"]])
        assert (
            energy == pytest.approx(info["mbd_lattice_energy_kJ_mol"], abs=1)
            and info["hirshfeld_ratios"] == "given"
        )


def test_a_salt_s_ions_get_their_charges():
    ammonium = Atoms("NH4", 0.59 * np.array([(0, 0, 0), (1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]))
    salt = Atoms(ammonium + Atoms("Cl", [[1.935] * 3]), cell=[3.87] * 3, pbc=True)
    (found,) = lonsdale.label(salt, energy="lattice", multipoles="gfn2", force_field="fit")
    assert 2 * found.info["lattice_energy_kJ_mol"] == pytest.approx(
        -1389.35 * 1.7627 / 3.352, rel=0.1
    )  # Madelung


def test_what_has_no_energy_is_named_and_the_rest_go_on(tmp_path):
    bare = boxed("CH3OH")[:2]
    bare.info["id"] = "bare"
    crystals = [boxed("H2O"), boxed("CH3Cl"), bare, diamond(), molecule("CH4"), boxed("CH3OH")]
    causes = r"H2O: W99 has no parameters for H of water; --force-field fit.*CH3Cl.*Cl.*bare.*hydrogens missing.*polymer.*no cell"
    with pytest.raises(BatchError, match=f"(?s){causes}"):
        lonsdale.label(crystals, tmp_path / "out.extxyz", energy="lattice", multipoles="gfn2")
    (kept,) = lonsdale.read(tmp_path / "out.extxyz")
    assert (kept.info["id"], kept.info["multipoles"]) == ("CH3OH", "GFN2-xTB")
    with pytest.raises(LonsdaleError, match="--energy free: choose among"):
        lonsdale.label(crystals, energy="free,mbd")


def test_relabelling_keeps_earlier_values_apart_and_never_replaces_the_input(tmp_path, caplog):
    crystal = boxed("CH3OH")
    crystal.info["lattice_energy_kJ_mol"] = -1.0
    (first,) = lonsdale.label(crystal, tmp_path / "a.xyz", energy="lattice", multipoles="gfn2")
    (second,) = lonsdale.label(first, energy="ewald", multipoles="gfn2", force_field="fit")
    assert first.info["earlier_lattice_energy_kJ_mol"] == -1 and "lattice_energy_kJ_mol" not in second.info
    with pytest.raises(LonsdaleError, match="one of the inputs"):
        lonsdale.label(tmp_path / "a.xyz", tmp_path / "a.xyz", energy="mbd", overwrite=True)
    lonsdale.label(boxed("CH4", (2.9, 2.9, 2.9)), energy="lattice", multipoles="gfn2")
    assert "CH4 is not bound" in caplog.text


def test_an_unconverged_cycle_gives_no_energy(monkeypatch):
    from pyscf.dft.rks import RKS

    monkeypatch.setattr(RKS, "check_convergence", staticmethod(lambda _: False))
    with pytest.raises(BatchError, match="did not converge"):
        lonsdale.label(boxed("H2"), energy="ewald")


def test_pw_s_mbd_is_near_our_own(tmp_path):
    espresso()
    (found,) = lonsdale.label(
        boxed("N2", (3.6, 3.7, 4.4)), tmp_path / "a.xyz", energy="mbd,dft+mbd", cutoff=45, k_spacing=0.6
    )
    assert found.info["dft_mbd_energy_eV"] < -500
    assert found.info["dft_mbd_term_eV"] == pytest.approx(found.info["mbd_energy_eV"], rel=0.3)


def test_the_funnel_keeps_the_lowest_and_counts_what_it_loses(tmp_path):
    rng, packings = np.random.default_rng(0), []
    for serial in range(80):
        atoms = boxed("CH3CN", rng.uniform(4.6, 6, 3))
        atoms.rotate(rng.uniform(0, 360), rng.normal(size=3))
        atoms.info["id"] = str(serial)
        packings.append(atoms)
    packings = lonsdale.label(packings, energy="lattice", multipoles="gfn2")
    for atoms in packings:
        atoms.info["known"] = atoms.info.pop("lattice_energy_kJ_mol")
    model, new = lonsdale.train(packings[:40], target="known").model, packings[40:]
    options = {"model": model, "top": "30%", "last": "lattice", "multipoles": "gfn2"}
    result = lonsdale.funnel(new, tmp_path / "best.extxyz", truth="known", **options)
    assert [stage[:3] for stage in result.stages] == [("model", 40, 12), ("lattice", 12, 12)]
    truly, passed = (
        sorted(new, key=lambda atoms: atoms.info["known"])[:6],
        [a.info["id"] for a in result.structures],
    )
    assert result.stages[0].recall == np.mean([atoms.info["id"] in passed for atoms in truly]) > 0.6
    assert (
        result.stages[1].recall == 1
        and lonsdale.read(tmp_path / "best.extxyz")[0].info["id"] == truly[0].info["id"]
    )
    assert np.isnan(lonsdale.funnel(new, **options).stages[1].recall)
    with pytest.raises(LonsdaleError, match="differ in composition"):
        lonsdale.funnel([*new, boxed("CH4")], **options)
