import re
import subprocess

import numpy as np
import pytest
from ase.build import molecule
from samples import program

from lonsdale.molecular.densities import density_of, distributed_multipoles, solve_b3lyp
from lonsdale.molecular.multipoles import from_moments, monomials, moved, turned
from lonsdale.molecular.rigid import Molecule, superposed
from lonsdale.units import BOHR

ROTATION = -np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]


def built(name):
    atoms = molecule(name)
    return Molecule(atoms.numbers, atoms.positions @ ROTATION, 0)


@pytest.fixture(scope="module")
def formic_acid():
    pytest.importorskip("pyscf")
    atoms = molecule("HCOOH")
    atoms.rattle(0.05)
    return solve_b3lyp(Molecule(atoms.numbers, atoms.positions, 0))


def checkpoint(mol, density):
    """As Gaussian's formatted checkpoint file has it."""
    order = np.concatenate(
        [
            start
            + np.array([0, 3, 5, 1, 2, 4] if mol.bas_angular(s) == 2 else range(2 * mol.bas_angular(s) + 1))
            for s, start in enumerate(mol.ao_loc[:-1])
        ]
    )
    norms, shells = np.sqrt(mol.intor("int1e_ovlp").diagonal()), range(mol.nbas)
    density = (density * np.outer(norms, norms))[np.ix_(order, order)]
    fields = {
        "Number of atoms": mol.natm,
        "Charge": 0,
        "Multiplicity": 1,
        "Number of basis functions": mol.nao,
        "Atomic numbers": mol.atom_charges(),
        "Nuclear charges": mol.atom_charges().astype(float),
        "Current cartesian coordinates": mol.atom_coords().ravel(),
        "Number of contracted shells": mol.nbas,
        "Number of primitive shells": sum(map(mol.bas_nprim, shells)),
        "Highest angular momentum": 2,
        "Largest degree of contraction": 6,
        "Shell types": np.array([mol.bas_angular(s) for s in shells]),
        "Number of primitives per shell": np.array([mol.bas_nprim(s) for s in shells]),
        "Shell to atom map": np.array([mol.bas_atom(s) + 1 for s in shells]),
        "Primitive exponents": np.concatenate([mol.bas_exp(s) for s in shells]),
        "Contraction coefficients": np.concatenate([mol.bas_ctr_coeff(s).ravel() for s in shells]),
        "Total SCF Density": density[np.tril_indices(mol.nao)],
    }
    lines = ["test", "SP        RB3LYP                                                      6-31G**"]
    for name, value in fields.items():
        if np.ndim(value) == 0:
            lines.append(f"{name:43}I     {value:12}")
            continue
        kind, style, width = ("R", "16.8E", 5) if value.dtype.kind == "f" else ("I", "12", 6)
        lines.append(f"{name:43}{kind}   N={len(value):12}")
        lines += [
            "".join(format(x, style) for x in value[i : i + width]) for i in range(0, len(value), width)
        ]
    return "\n".join(lines) + "\n"


def test_the_multipoles_are_those_of_gdma(formic_acid, tmp_path):
    (tmp_path / "a.fchk").write_text(checkpoint(formic_acid.mol, formic_acid.make_rdm1()))
    script = "File a.fchk\nMultipoles\nSwitch 4\nLimit 4\nRadius H 0.614161\nPunch a.punch\nStart\nFinish\n"
    subprocess.run([program("gdma")], input=script, text=True, cwd=tmp_path, check=True, capture_output=True)
    blocks = re.split(r"Rank +4", (tmp_path / "a.punch").read_text())[1:]
    theirs = np.array([block.split()[:25] for block in blocks], float)
    assert distributed_multipoles(formic_acid.mol, formic_acid.make_rdm1()) == pytest.approx(theirs, abs=1e-3)


def test_together_they_are_the_molecule_s_moments(formic_acid):
    mol, grids = formic_acid.mol, formic_acid.grids.set(level=5).build()
    values = mol.eval_gto("GTOval", grids.coords)
    electrons = np.einsum("pi,pi->p", values @ formic_acid.make_rdm1(), values) * grids.weights
    whole = from_moments(
        mol.atom_charges() @ monomials(mol.atom_coords()) - electrons @ monomials(grids.coords)
    )
    assert moved(distributed_multipoles(mol, formic_acid.make_rdm1()), -mol.atom_coords()).sum(
        axis=0
    ) == pytest.approx(whole, abs=3e-3)


def test_gfn2_s_multipoles_turn_with_the_molecule_and_give_its_dipole():
    pytest.importorskip("tblite")
    water = built("H2O")
    here, there = (
        density_of(water._replace(positions=water.positions @ r), "gfn2").multipoles
        for r in (np.eye(3), ROTATION)
    )
    assert turned(here, ROTATION) == pytest.approx(there, abs=1e-4) and abs(here[0, 4:9]).max() > 0.01
    assert np.linalg.norm(moved(here, -water.positions / BOHR).sum(axis=0)[1:4]) == pytest.approx(
        0.9, abs=0.02
    )


@pytest.mark.parametrize("name", ["CO2", "C6H6", "CH4", "CH3CH2OH", "N2", "Li"])
def test_a_copy_is_superposed_in_any_order_and_hand(name):
    source = built(name)
    order = np.random.default_rng(1).permutation(len(source.numbers))
    target = Molecule(source.numbers[order], source.positions[order] @ ROTATION + 5, 0)
    found, rotation = superposed(source, target, 1e-3)
    assert np.ptp(source.positions[found] @ rotation - target.positions, axis=0) == pytest.approx(0, abs=1e-6)
    target.positions[0] += 0.02 * (target.positions[0] - target.positions[-1])
    assert (superposed(source, target, 1e-3) is None) == (name != "Li")
