"""Time `verify` beside calorine's elastic tensor and phonopy's phonons, and compare their answers.

    python benchmarks/verify.py C_2024_NEP4.txt [SEED]

The crystals are the lowest of each crystal system in a fresh search. Both peers take their forces
from nep-adapters. Targets: tensors within 1 % or 3 GPa in a fiftieth of the time; phonons 5 times
as fast, on the same mesh and path.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["RAYON_NUM_THREADS"] = "1"

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import gemmi
import numpy as np
from ase import Atoms
from calorine.tools import get_elastic_stiffness_tensor, get_force_constants
from nep_adapters.ase import NepAseCalculator
from processes import run_lonsdale

import lonsdale
from lonsdale.crystal.zone import mesh_size
from lonsdale.properties.phonons import MESH_SPACING, Phonons

SUPERCELL = 14.0  # Å between opposite faces, for phonopy: twice that potential's cutoff


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        start, result = time.perf_counter(), function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def by_phonopy(ours: Phonons, calculator: NepAseCalculator) -> np.ndarray:
    atoms = ours.dynamics.crystal.to_atoms()
    repeats = np.diag(np.ceil(SUPERCELL * atoms.cell.reciprocal().lengths()).astype(int))
    peer = get_force_constants(atoms, calculator, repeats, {"primitive_matrix": "P"}, {"distance": 0.01})
    size = mesh_size(atoms.cell.array, MESH_SPACING)
    peer.run_mesh(size + size % 2, is_gamma_center=True)
    peer.run_total_dos(sigma=0.4)
    peer.run_qpoints(ours.path.points)
    return peer.qpoints.frequencies


def main() -> None:
    warnings.simplefilter("ignore")
    potential, seed = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0
    calculator, systems = NepAseCalculator(potential), dict[str, Atoms]()
    with tempfile.TemporaryDirectory() as folder:
        run = lonsdale.search("C", f"{folder}/run", generations=150, seed=seed, potential=potential)
        for atoms in run.structures:
            if atoms.info["density_g_cm3"] > 2.7:  # calorine's relaxations do not converge between layers
                systems.setdefault(
                    gemmi.find_spacegroup_by_number(atoms.info["space_group"]).crystal_system_str(), atoms
                )
        for options in "--workers 1", "--workers 2", "--phonons --workers 1", "--phonons --workers 2":
            usage = run_lonsdale(
                f"verify {folder}/run --out {folder}/v --overwrite --potential {potential} {options}"
            )
            print(
                f"all {len(run.structures)} results, {options}: {usage['wall']:.1f} s, {usage['MB']:.0f} MB"
            )

        print("system       atoms  tensor ms  peer s  ratio  off GPa | phonons ms  peer s  ratio  off THz")
        for system, atoms in systems.items():
            # Whole calls, with the potential read. Like the peers, they draw no plots.
            verify = partial(lonsdale.verify, atoms, potential=potential, workers=1)
            seconds, (ours,) = timed(verify, 3)
            atoms.calc = calculator
            peer, tensor = timed(partial(get_elastic_stiffness_tensor, atoms, fmax=1e-4))
            line = f"{system:12} {len(atoms):5} {1000 * seconds:10.1f} {peer:7.2f} {peer / seconds:6.0f}"
            line += f" {abs(tensor - ours.elastic).max():8.2f}"
            seconds, (ours,) = timed(partial(verify, phonons=True), 3)
            peer, frequencies = timed(partial(by_phonopy, ours.phonons, calculator))
            line += f" | {1000 * seconds:10.1f} {peer:7.2f} {peer / seconds:6.1f}"
            print(f"{line} {abs(frequencies - ours.phonons.dispersion).max():8.3f}")


if __name__ == "__main__":
    main()
