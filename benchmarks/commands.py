"""Every command on small, usual and tenfold inputs, as a process and through Python, beside a peer.

    python benchmarks/commands.py NEP_FILE [COMMAND ...]

The inputs are the results of a carbon search with a seed used nowhere else, scaled, as CIFs. One worker
is used, and times are CPU seconds.
A peer does the usual input, or a few of its structures and is scaled up.
Targets: half the peer's time, and no more than ten times the time or memory at ten times the size.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ase.io
import numpy as np
import spglib
from ase import Atoms
from ase.filters import UnitCellFilter
from ase.optimize import BFGS
from calorine.tools import get_elastic_stiffness_tensor
from dscribe.descriptors import SOAP
from nep_adapters.ase import NepAseCalculator
from processes import run_lonsdale
from pymatgen.analysis.structure_matcher import StructureMatcher
from pymatgen.core import Structure
from pymatgen.io.vasp.sets import MPRelaxSet
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, cross_val_predict

import lonsdale

SIZES = (20, 100, 1000)
TARGET = "shear_modulus_GPa"
# Each command's options, as Python's keywords.
COMMANDS: dict[str, dict[str, Any]] = {
    "info": {},
    "convert": {"out": "out.extxyz"},
    "select": {"out": "out.extxyz", "unique": True},
    "featurize": {"out": "out.npz", "workers": 1},
    "train": {"out": "out.model", "labels": "labels.csv", "target": TARGET, "workers": 1},
    "predict": {"out": "out.csv", "model": "usual.model", "workers": 1},
    "screen": {"out": "out.extxyz", "model": "usual.model", "highest": True, "workers": 1},
    "relax": {"out": "out.extxyz", "potential": "nep.txt", "workers": 1},
    "verify": {"out": "verified", "potential": "nep.txt", "workers": 1},
    "vasp_decks": {"out": "decks"},
}


def make_inputs() -> None:
    found = lonsdale.search("C", "search", atoms="1-24", generations=20, seed=4242).structures
    lines = [f"id,{TARGET}"]
    for serial in range(SIZES[-1]):
        atoms = found[serial % len(found)].copy()
        atoms.set_cell(atoms.cell * (1 + 0.002 * (serial // len(found))), scale_atoms=True)
        lines.append(f"{serial},{atoms.info[TARGET] * (1 - 0.02 * (serial // len(found)))}")
        atoms.info = {"id": str(serial)}
        for size in (size for size in SIZES if serial < size):
            lonsdale.convert(atoms, f"{size}/{serial}.cif")
    Path("labels.csv").write_text("\n".join(lines))
    lonsdale.train(str(SIZES[1]), "usual.model", labels="labels.csv", target=TARGET)


def peers() -> dict[str, tuple[str, int, Callable[[list[Atoms]], Any]]]:
    """For each command the peer's name, the structures that it is given, and its work once they are read."""
    soap = SOAP(species=["C"], r_cut=4.5, n_max=8, l_max=6, sigma=0.3, periodic=True, average="outer")
    calculator, labels = (
        NepAseCalculator("nep.txt"),
        np.loadtxt("labels.csv", delimiter=",", skiprows=1)[: SIZES[1], 1],
    )
    tuned = GridSearchCV(
        KernelRidge(kernel="rbf"), {"alpha": [1e-3, 1e-2, 0.1], "gamma": [3e-5, 1e-4, 3e-4, 1e-3]}
    )

    def relaxed(atoms: Atoms) -> Atoms:
        atoms.calc = calculator
        BFGS(UnitCellFilter(atoms), logfile=None).run(fmax=0.01, steps=300)
        return atoms

    def trained(group: list[Atoms]) -> Any:
        features = soap.create(group)
        return cross_val_predict(tuned.fit(features, labels).best_estimator_, features, labels)

    def symmetries(group: list[Atoms]) -> Any:
        return [
            spglib.get_symmetry_dataset((a.cell[:], a.get_scaled_positions(), a.numbers), 0.01) for a in group
        ]

    return {
        "info": ("spglib", 100, symmetries),
        "convert": ("ASE", 100, lambda group: ase.io.write("peer.extxyz", group)),
        "select": (
            "StructureMatcher",
            100,
            lambda group: StructureMatcher().group_structures(list(map(Structure.from_ase_atoms, group))),
        ),
        "featurize": ("SOAP", 100, soap.create),
        "train": ("SOAP, kernel ridge", 100, trained),
        "predict": ("SOAP", 100, soap.create),
        "screen": ("SOAP", 100, soap.create),
        "relax": ("ASE's BFGS", 20, lambda group: list(map(relaxed, group))),
        "verify": ("calorine", 2, lambda group: [get_elastic_stiffness_tensor(relaxed(a)) for a in group]),
        "vasp_decks": (
            "pymatgen's sets",
            20,
            lambda group: [
                MPRelaxSet(Structure.from_ase_atoms(a)).write_input("peer", potcar_spec=True)
                for a in group * 4
            ],
        ),
    }


def seconds(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def read_by_peer(count: int) -> list[Atoms]:
    """Pymatgen is the faster of it and ASE."""
    return [Structure.from_file(f"{SIZES[1]}/{serial}.cif").to_ase_atoms() for serial in range(count)]


def main() -> None:
    warnings.simplefilter("ignore")
    potential = Path(sys.argv[1]).read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("nep.txt").write_bytes(potential)
        make_inputs()
        others = peers()
        print("| Command | Process, s | Peak MB | Python, s | Peer | Its s | Ratio |\n" + "|---" * 7 + "|")
        for name in sys.argv[2:] or COMMANDS:
            options = COMMANDS[name] | ({"overwrite": True} if "out" in COMMANDS[name] else {})
            words = " ".join(f"--{key}" + f" {value}" * (value is not True) for key, value in options.items())
            usages = [run_lonsdale(f"{name.replace('_', '-')} {size} {words}") for size in SIZES]
            times = [seconds(getattr(lonsdale, name), str(size), **options) for size in (SIZES[0], *SIZES)][
                1:
            ]
            peer, count, work = others[name]
            work(read_by_peer(count)) if count == SIZES[1] else work(read_by_peer(1))  # loads its code
            theirs = seconds(lambda work=work, count=count: work(read_by_peer(count))) * SIZES[1] / count
            cells = (
                ", ".join(f"{usage[key]:{style}}" for usage in usages)
                for key, style in (("cpu", ".1f"), ("MB", ".0f"))
            )
            print(
                f"| `{name.replace('_', '-')}`",
                *cells,
                ", ".join(f"{t:.2g}" for t in times),
                peer,
                f"{theirs:.2g}",
                f"{theirs / times[1]:.1f} |",
                sep=" | ",
                flush=True,
            )


if __name__ == "__main__":
    main()
