"""Check that a carbon search reported only real, distinct minima.

    python benchmarks/minima.py RUN [--potential FILE]

Every result is rattled afresh and relaxed without symmetry by Lonsdale's optimizer, and every
tenth by ASE's BFGS. Neighbours and space groups come from ASE and spglib.
"""

import argparse
import json
from pathlib import Path

import ase.io
import numpy as np
import spglib
from ase import Atoms
from ase.filters import UnitCellFilter
from ase.neighborlist import neighbor_list
from ase.optimize import BFGS

import lonsdale

RATTLES = (0.02, 0.05)  # Å


def rattled(atoms: Atoms, amount: float, seed: int) -> Atoms:
    copy = atoms.copy()
    copy.rattle(amount, seed=seed)
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--potential")
    args = parser.parse_args()
    results = ase.io.read(args.run / "structures.extxyz", ":")
    enthalpies = np.array([atoms.info["enthalpy_eV_atom"] for atoms in results])
    diamond = next(a.info["enthalpy_eV_atom"] for a in results if a.info["known_as"] == "diamond")

    falls = []
    for amount in RATTLES:
        starts = [rattled(atoms, amount, seed) for seed, atoms in enumerate(results, 1000)]
        ends = lonsdale.relax(starts, potential=args.potential)
        falls.append(enthalpies - [atoms.info["enthalpy_eV_atom"] for atoms in ends])
    calculator, ase_falls = lonsdale.Calculator(args.potential), []
    for seed, atoms in enumerate(results[::10]):
        trial = rattled(atoms, RATTLES[-1], seed)
        trial.calc = calculator
        BFGS(UnitCellFilter(trial), logfile=None).run(fmax=0.005, steps=400)
        ase_falls.append(atoms.info["enthalpy_eV_atom"] - trial.get_potential_energy() / len(trial))

    def group(atoms: Atoms) -> int:
        return spglib.get_symmetry_dataset(
            (atoms.cell[:], atoms.get_scaled_positions(), atoms.numbers), 0.01
        ).number

    figures = {
        "results": len(results),
        "with_five_neighbours": sum(int(np.bincount(neighbor_list("i", a, 1.75)).max() > 4) for a in results),
        "deepest_below_diamond_eV_atom": round(diamond - enthalpies.min(), 3),
        "fall_over_2_meV": [results[i].info["id"] for i in np.flatnonzero(np.max(falls, axis=0) > 0.002)],
        "largest_fall_meV_atom": round(1000 * np.max(falls), 2),
        "largest_fall_with_ase_meV_atom": round(1000 * max(ase_falls), 2),
        "other_group_in_spglib": [a.info["id"] for a in results if group(a) != a.info["space_group"]],
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
