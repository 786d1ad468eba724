"""One molecule's charge distribution: from B3LYP/6-31G** in PySCF, or from GFN2 in tblite."""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Singles
from lonsdale.errors import LonsdaleError
from lonsdale.molecular.multipoles import POWERS, from_moments, index_of, monomials
from lonsdale.molecular.rigid import Molecule
from lonsdale.units import BOHR

LEVELS = {"b3lyp": "B3LYP/6-31G**", "gfn2": "GFN2-xTB"}
MAX_ATOMS = {"b3lyp": 150, "gfn2": 1000}
RADIAL_STEP, RADIAL_NODES = 0.02, 500  # bohr, of a free atom's density
_BASIS, _LAST_IN_BASIS = "6-31G**", 30
_SWITCH = 4.0  # 1/bohr²: a product of Gaussians more diffuse than this is shared out in space
_RADII = {1: 0.325}  # Å, of a site's share of space; any other element has 0.65
_UNPAIRED = (0, 1, 0, 1, 0, 1, 2, 3, 2, 1, 0, 1, 0, 1, 2, 3, 2, 1, 0)


class Density(NamedTuple):
    multipoles: Floats  # (n_atoms, 25) atomic units, on the nuclei
    # What bonding adds to the free atoms' densities, as point charges. GFN2 has none.
    points: Singles  # (m, 3) Å
    electrons: Singles  # (m,)


def require(level: str) -> None:
    try:
        import_module({"b3lyp": "pyscf", "gfn2": "tblite"}[level])
    except ImportError as error:
        cure = "in Lonsdale's folder, run pip install '.[molecular]'"
        raise LonsdaleError(f"{LEVELS[level]} needs {error.name}: {cure}") from None


def density_of(molecule: Molecule, level: str) -> Density:
    if len(molecule.numbers) > MAX_ATOMS[level]:
        raise LonsdaleError(
            f"a molecule has {len(molecule.numbers)} atoms; {LEVELS[level]} takes at most {MAX_ATOMS[level]}"
        )
    if (molecule.numbers.sum() - molecule.charge) % 2:
        raise LonsdaleError("a molecule has an odd number of electrons: is a hydrogen missing?")
    if level == "gfn2":
        return Density(_by_gfn2(molecule), np.empty((0, 3), np.float32), np.empty(0, np.float32))
    solved = solve_b3lyp(molecule)
    return Density(distributed_multipoles(solved.mol, solved.make_rdm1()), *_deformation(solved))


def _by_gfn2(molecule: Molecule) -> Floats:
    from tblite.exceptions import TBLiteRuntimeError
    from tblite.interface import Calculator

    try:
        calculator = Calculator("GFN2-xTB", molecule.numbers, molecule.positions / BOHR, molecule.charge)
        calculator.set("verbosity", 0)
        calculator.add("xtbml_xyz")  # the only way to its atomic multipoles
        found = calculator.singlepoint().get("post-processing-dict")
    except TBLiteRuntimeError as error:
        raise LonsdaleError(f"GFN2 failed for a molecule: {error}") from None
    moments = np.zeros((len(molecule.numbers), len(POWERS)))
    moments[:, 0] = found["q_A"]
    for axes in "x y z xx xy yy xz yz zz".split():
        values = found[f"dipm_A_{axes}"] if len(axes) == 1 else found[f"qm_A_{axes}"] / 1.5
        moments[:, index_of(np.array([axes.count(axis) for axis in "xyz"]))] = values
    return from_moments(moments)


def _in_basis(numbers: Any, positions: Any, **options: Any) -> Any:
    from pyscf import gto

    if max(numbers) > _LAST_IN_BASIS:
        raise LonsdaleError(f"{_BASIS} ends at zinc; --multipoles gfn2 goes further")
    return gto.M(atom=list(zip(numbers, positions, strict=True)), basis=_BASIS, verbose=0, **options)


def solve_b3lyp(molecule: Molecule) -> Any:
    """With six d functions and VWN3, as Gaussian has them."""
    solver = _in_basis(molecule.numbers.tolist(), molecule.positions, charge=molecule.charge, cart=True)
    solver = solver.RKS(xc="b3lypg", conv_tol=1e-8, max_cycle=80, chkfile=None).density_fit()
    solver.grids.level = 2
    if not solver.run().converged:
        raise LonsdaleError("B3LYP's self-consistent cycle did not converge for a molecule")
    return solver


def distributed_multipoles(mol: Any, density: Floats) -> Floats:
    """Stone's analysis, J. Chem. Theory Comput. 1, 1128 (2005), in a basis of Cartesian functions."""
    from pyscf import dft

    primitives, contraction = mol.decontract_basis(aggregate=True)
    density, nuclei, starts = contraction @ density @ contraction.T, mol.atom_coords(), primitives.ao_loc
    shells = range(primitives.nbas)
    exponents = np.concatenate(
        [np.repeat(e := primitives.bas_exp(s), (starts[s + 1] - starts[s]) // len(e)) for s in shells]
    )
    centres = nuclei[[primitives.bas_atom(shell) for shell in shells]].repeat(np.diff(starts), axis=0)
    radii = np.array([_RADII.get(z, 0.65) for z in range(119)]) / BOHR
    own_radii, sums = radii[mol.atom_charges()], exponents + exponents[:, None]

    # A compact product goes whole to the site that is nearest in units of its radius. Ties share it.
    moments = np.zeros((len(nuclei), len(POWERS)))
    for first, last, begin, end in primitives.aoslice_by_atom():
        weighted = exponents[:, None] * centres
        middles = (weighted[begin:end, None] + weighted) / sums[begin:end, :, None]
        reaches = np.square(middles[:, :, None] - nuclei).sum(axis=3) / own_radii**2
        is_nearest = reaches < reaches.min(axis=2, keepdims=True) + 1e-6
        shares = (
            is_nearest
            * (density[begin:end] * (sums[begin:end] >= _SWITCH) / is_nearest.sum(axis=2))[..., None]
        )
        for degree, name in enumerate(("ovlp", "r", "rr", "rrr", "rrrr")):
            integrals = primitives.intor(f"int1e_{name}", shls_slice=(first, last, 0, primitives.nbas))
            integrals = integrals.reshape(*[3] * degree, end - begin, -1)
            for index in np.flatnonzero(POWERS.sum(axis=1) == degree):
                moments[:, index] -= np.tensordot(integrals[*np.arange(3).repeat(POWERS[index])], shares, 2)
    multipoles = from_moments(moments, -nuclei)

    # The diffuse ones go by Becke's weights.
    grids = dft.Grids(mol).set(
        atom_grid=(70, 590), prune=None, atomic_radii=radii, radii_adjust=dft.radi.becke_atomic_radii_adjust
    )
    is_diffuse = exponents + exponents.min() < _SWITCH
    diffuse = (density * (sums < _SWITCH))[np.ix_(is_diffuse, is_diffuse)]
    for site, (points, weights) in enumerate(zip(*_by_atom(grids), strict=True)):
        for chunk in np.array_split(np.flatnonzero(weights > 1e-12), 8):
            values = primitives.eval_gto("GTOval", points[chunk])[:, is_diffuse]
            electrons = np.einsum("pi,pi->p", values @ diffuse, values) * weights[chunk]
            multipoles[site] -= from_moments(electrons @ monomials(points[chunk] - nuclei[site]))
    multipoles[:, 0] += mol.atom_charges()
    multipoles[:, 0] += (mol.charge - multipoles[:, 0].sum()) / len(nuclei)  # what the grid has missed
    return multipoles


def _by_atom(grids: Any) -> tuple[list[Floats], list[Floats]]:
    around = grids.gen_atomic_grids(grids.mol, grids.atom_grid, grids.radi_method, grids.level, grids.prune)
    return grids.get_partition(
        grids.mol, around, grids.radii_adjust, grids.atomic_radii, grids.becke_scheme, concat=False
    )


@cache
def free_atom(number: int) -> Floats:
    """The spherical density of a free atom, at `RADIAL_NODES` radii, in electrons per bohr³."""
    from pyscf import dft

    if number >= len(_UNPAIRED):
        raise LonsdaleError("Hirshfeld ratios are computed up to argon; give a hirshfeld_ratio column")
    atom = _in_basis([number], [np.zeros(3)], spin=_UNPAIRED[number], cart=True)
    density = atom.UKS(xc="b3lypg", chkfile=None).run().make_rdm1().sum(axis=0)
    sphere = dft.LebedevGrid.MakeAngularGrid(26)
    values = atom.eval_gto(
        "GTOval", (RADIAL_STEP * np.arange(RADIAL_NODES)[:, None, None] * sphere[:, :3]).reshape(-1, 3)
    )
    return np.asarray(
        np.einsum("pi,pi->p", values @ density, values).reshape(RADIAL_NODES, -1) @ sphere[:, 3]
    )


def _deformation(solved: Any) -> tuple[Singles, Singles]:
    from pyscf import dft

    mol, grids = solved.mol, dft.Grids(solved.mol).set(atom_grid=(30, 110)).build()
    values = mol.eval_gto("GTOval", grids.coords)
    excess = np.einsum("pi,pi->p", values @ solved.make_rdm1(), values)
    for number, nucleus in zip(mol.atom_charges().tolist(), mol.atom_coords(), strict=True):
        if number >= len(_UNPAIRED):
            return np.empty((0, 3), np.float32), np.empty(0, np.float32)
        places = np.linalg.norm(grids.coords - nucleus, axis=1) / RADIAL_STEP
        excess -= np.exp(np.interp(places, np.arange(RADIAL_NODES), np.log(free_atom(number) + 1e-300)))
    is_kept = abs(electrons := excess * grids.weights) > 1e-7
    return (grids.coords[is_kept] * BOHR).astype(np.float32), electrons[is_kept].astype(np.float32)
