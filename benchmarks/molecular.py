"""The molecular energies on the X23 crystals, and their speed beside plain NumPy and libmbd.

    python benchmarks/molecular.py ../shared/data/molecular/x23 FOLDER [libmbd.so]

FOLDER keeps the molecules' densities. Targets: W99 within 15 kJ/mol of X23b on average, and 20 times as
fast as NumPy; MBD lattice energies within 1 kJ/mol of the published, and 3 times as fast as libmbd.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import ctypes
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase.io
import numpy as np
from ase import Atoms
from numpy_lattice import lattice_energy

import lonsdale
from lonsdale.crystal.cell import Crystal, with_reduced_cell
from lonsdale.crystal.zone import mesh_size
from lonsdale.molecular import mbd
from lonsdale.molecular.force_fields import parameters_of
from lonsdale.molecular.hirshfeld import hirshfeld_ratios
from lonsdale.molecular.lattice import lattice_terms
from lonsdale.molecular.library import Library
from lonsdale.molecular.rigid import packing_of
from lonsdale.units import BOHR, HARTREE, KJ_MOL


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start, result = time.process_time(), function(*arguments)
    return time.process_time() - start, result


def _compare(name: str, peer: str, seconds: np.ndarray, within: str) -> None:
    print(f"{name}: {1000 * seconds[0]:.1f} ms, {seconds[1] / seconds[0]:.1f} times {peer}, within {within}")


def by_libmbd(library: Any, crystal: Crystal, ratios: np.ndarray, mesh: np.ndarray) -> float:
    alphas, c6, radii = np.array([mbd.FREE_ATOMS[z] for z in crystal.numbers]).T * [
        ratios,
        ratios**2,
        ratios ** (1 / 3),
    ]
    arrays = [
        np.ascontiguousarray(a)
        for a in (
            crystal.positions / BOHR,
            crystal.lattice / BOHR,
            mesh.astype(np.intc),
            np.ones(2),
            alphas,
            c6,
            radii,
        )
    ]
    positions, lattice, grid, scaling, alphas, c6, radii = (array.ctypes for array in arrays)
    for name in "init_geom", "init_damping", "mbd_scs_energy":
        getattr(library, f"cmbd_{name}").restype = ctypes.c_void_p
    geometry = library.cmbd_init_geom(
        len(ratios), positions, lattice, grid, 0, None, 15, *[False] * 4, 0, scaling
    )
    damping = library.cmbd_init_damping(
        len(ratios), b"fermi,dip", radii, None, ctypes.c_double(0.83), ctypes.c_double(6)
    )
    result = library.cmbd_mbd_scs_energy(
        ctypes.c_void_p(geometry), b"rsscs", alphas, c6, ctypes.c_void_p(damping), False
    )
    library.cmbd_get_results(ctypes.c_void_p(result), ctypes.byref(energy := ctypes.c_double()), *[None] * 9)
    return energy.value * HARTREE


def mbd_lattice_energies(
    crystals: list[Atoms], molecules: list[Atoms], out: Path, column: str | None, level: str
) -> np.ndarray:
    copies = [atoms.copy() for atoms in (*crystals, *molecules)]
    for atoms in copies:
        atoms.set_array("hirshfeld_ratio", atoms.arrays[column] if column else None)
    energies = np.array(
        [
            a.info["mbd_energy_eV"]
            for a in lonsdale.label(copies, out, energy="mbd", multipoles=level, overwrite=True, workers=1)
        ]
    )
    return (
        energies[: len(crystals)] / [a.info["n_molecules"] for a in crystals] - energies[len(crystals) :]
    ) / KJ_MOL


def main() -> None:
    data, out = Path(sys.argv[1]), Path(sys.argv[2], "x23.extxyz")
    crystals, molecules = (
        lonsdale.read(data / "crystals.extxyz.gz"),
        ase.io.read(data / "molecules.extxyz.gz", ":"),
    )
    experiment, published = (
        np.array([a.info[f"{key}_lattice_energy_kJ_mol"] for a in crystals]) for key in ("x23b", "mbd")
    )
    print(f"The mean is {abs(experiment - experiment.mean()).mean():.1f} kJ/mol from X23b.")
    for level, field in ("gfn2", "w99"), ("gfn2", "fit"), ("b3lyp", "w99"), ("b3lyp", "fit"):
        found = lonsdale.label(
            crystals, out, energy="lattice", multipoles=level, force_field=field, overwrite=True, workers=1
        )
        errors = [atoms.info["lattice_energy_kJ_mol"] for atoms in found] - experiment
        mae, worst = abs(errors).mean(), abs(errors).max()
        print(
            f"{field}, {level}: MAE {mae:.1f}, mean {errors.mean():+.1f}, worst {worst:.1f} kJ/mol",
            flush=True,
        )

    library, misses, seconds, apart = (
        Library("b3lyp", Path(f"{out}.kept")),
        [],
        np.zeros(2),
        [],
    )
    for atoms in crystals:
        packing = packing_of(Crystal.from_atoms(atoms)).normalised()
        densities, multipoles = (
            [(i, library.density(m)) for i, m in packing.molecules],
            np.empty((len(atoms), 25)),
        )
        misses.append(hirshfeld_ratios(packing.crystal, densities) - atoms.arrays["hirshfeld_ratio"])
        for indices, density in densities:
            multipoles[indices] = density.multipoles
        given = packing.crystal, packing.labels, multipoles, parameters_of(packing.types, "w99")
        (ours, terms), (theirs, energy) = timed(lattice_terms, *given), timed(lattice_energy, *given)
        seconds += ours, theirs
        apart.append(abs(terms.lattice - energy))
    _compare("Lattice energy", "NumPy", seconds / len(crystals), f"{max(apart):.4f} kJ/mol")
    print(f"Hirshfeld ratios: {abs(np.concatenate(misses)).mean():.3f} from the published.")

    for name, column, level in (
        ("published", "hirshfeld_ratio_mbdvv", "gfn2"),
        ("typical", None, "gfn2"),
        ("B3LYP", None, "b3lyp"),
    ):
        # A gas molecule is computed in the crystal's conformation, whose density is at hand.
        gas = (
            molecules
            if column
            else [Atoms(*packing_of(Crystal.from_atoms(a)).molecules[0][1][:2]) for a in crystals]
        )
        errors = mbd_lattice_energies(crystals, gas, out, column, level) - published
        print(
            f"MBD with {name} ratios: MAE {abs(errors).mean():.2f}, worst {abs(errors).max():.2f} kJ/mol",
            flush=True,
        )
    if sys.argv[3:]:
        peer, seconds, apart = ctypes.CDLL(sys.argv[3]), np.zeros(2), []
        for atoms in crystals[::4]:
            crystal, ratios = with_reduced_cell(Crystal.from_atoms(atoms)), atoms.arrays["hirshfeld_ratio"]
            mesh = mesh_size(crystal.lattice, mbd.SPACING)
            (ours, energy), (theirs, other) = (
                timed(mbd.mbd_energy, crystal, ratios),
                timed(by_libmbd, peer, crystal, ratios, mesh),
            )
            seconds += ours, theirs
            apart.append(abs(energy / other - 1))
        _compare("MBD", "libmbd", seconds / len(apart), f"{max(apart):.1e} of it")


if __name__ == "__main__":
    main()
