"""Time `lonsdale.Calculator` beside nep-adapters, on one thread, and compare their answers.

    python benchmarks/calculator.py ../shared/data/carbon/potentials

Targets: 6 times as fast on carbon and 3 times with many elements; within 1e-5 eV/atom,
2e-4 eV/Å and 0.01 GPa.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import gzip
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.calculators.calculator import Calculator
from nep_adapters.ase import NepAseCalculator

import lonsdale
from lonsdale.engines.nep.engine import CARBON_POTENTIAL
from lonsdale.units import GPA


def mixture(symbols: str, a: float, repeats: int) -> Atoms:
    atoms = bulk("Cu", a=a, cubic=True).repeat(repeats)
    atoms.symbols = np.random.default_rng(0).choice(symbols.split(), len(atoms))
    return atoms


def timed(atoms: Atoms, calculator: Calculator) -> tuple[float, float, np.ndarray, np.ndarray]:
    """The best time of several whole calls, each on new positions; then the last call's results."""
    atoms, best = atoms.copy(), np.inf
    atoms.calc = calculator
    for seed in range(max(4, 4000 // len(atoms))):
        atoms.rattle(0.1 if seed == 0 else 0.002, seed=seed)
        start = time.perf_counter()
        results = atoms.get_potential_energy() / len(atoms), atoms.get_forces(), atoms.get_stress() / GPA
        best = min(best, time.perf_counter() - start)
    return best / len(atoms), *results


def main() -> None:
    folder, diamond = Path(sys.argv[1]), bulk("C", cubic=True)
    with tempfile.TemporaryDirectory() as scratch:
        nep89 = Path(scratch) / "nep89.txt"
        nep89.write_bytes(gzip.decompress((folder / "nep89.txt.gz").read_bytes()))
        carbons = [folder / "C_2024_NEP4.txt", folder / "C_2022_NEP4.txt", CARBON_POTENTIAL]
        cases = [(path, diamond.repeat(repeats)) for path in carbons for repeats in (2, 4, 8)]
        cases += [
            (folder / "PbTe_NEP4.txt", bulk("PbTe", "rocksalt", 6.5, cubic=True).repeat(3)),
            (folder / "BaTiO3_NEP4_ZBL.txt", mixture("Ba Ti O O O", 3.9, 4)),
            (nep89, mixture("Sr Ti O O O", 3.8, 2)),
            (nep89, mixture("Cr Mn Fe Co Ni", 3.6, 8)),
            (
                nep89,
                mixture(
                    "H Li B C N O Na Mg Al Si P S K Ca Ti V Fe Ni Cu Zn Zr Mo Ag Sn La W Pt Au Pb U", 4.0, 5
                ),
            ),
        ]
        print("potential            atoms elements  us/atom  peer  ratio   eV/atom     eV/A      GPa")
        for path, atoms in cases:
            ours, theirs = timed(atoms, lonsdale.Calculator(path)), timed(atoms, NepAseCalculator(str(path)))
            gaps = " ".join(f"{np.abs(a - b).max():8.1e}" for a, b in zip(ours[1:], theirs[1:], strict=True))
            times = f"{ours[0] * 1e6:8.2f} {theirs[0] * 1e6:5.1f} {theirs[0] / ours[0]:6.1f}"
            print(f"{path.name:20} {len(atoms):5} {len(set(atoms.numbers)):8} {times}  {gaps}")


if __name__ == "__main__":
    main()
