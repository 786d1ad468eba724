"""The default model's errors beside DScribe's SOAP with ridge or kernel ridge, on the same folds.

    python benchmarks/models.py ../shared [csd genarris cposs rg2 dejong]

Targets: at most 0.75 of the peer's MAE on the molecular sets, and no more than its RMSE on the moduli;
90 % intervals that hold 85 to 95 % of the rows.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from dscribe.descriptors import SOAP
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import lonsdale

SHARED = Path(sys.argv[1])
sys.path.append(str(SHARED / "peers"))
ENERGY, MODULI = import_module("energy_baseline"), import_module("moduli_baseline")
Peer = Callable[[list[Atoms], np.ndarray, PredefinedSplit], np.ndarray]


def soap_ridge(crystals: list[Atoms], labels: np.ndarray, folds: PredefinedSplit) -> np.ndarray:
    return cross_val_predict(ENERGY.ridge(), ENERGY.features(crystals), labels, cv=folds).reshape(
        labels.shape
    )


def soap_ridge_per_atom(crystals: list[Atoms], labels: np.ndarray, folds: PredefinedSplit) -> np.ndarray:
    sizes = np.array([[len(atoms)] for atoms in crystals])
    shares = np.array([[np.mean(atoms.numbers == z) for z in (1, 6, 7, 8)] for atoms in crystals])
    features = np.hstack([ENERGY.features(crystals), 1e3 * shares])
    return cross_val_predict(ENERGY.ridge(), features, labels / sizes, cv=folds).reshape(labels.shape) * sizes


def soap_kernel_ridge(crystals: list[Atoms], labels: np.ndarray, folds: PredefinedSplit) -> np.ndarray:
    """Its two settings are chosen on all the rows, which favours it."""
    elements = sorted({int(z) for atoms in crystals for z in atoms.numbers})
    if len(elements) > 1:  # the full spectrum of 63 elements has a million columns
        soap = SOAP(
            species=elements,
            r_cut=5.0,
            n_max=4,
            l_max=3,
            periodic=True,
            average="inner",
            compression={"mode": "mu1nu1"},
        )
        features = soap.create(crystals)
        MODULI.features = lambda _: features
    for atoms, fold in zip(crystals, folds.test_fold, strict=True):
        atoms.info["net"] = fold
    return cross_val_predict(
        MODULI.fit(crystals).best_estimator_, MODULI.features(crystals), labels, cv=folds
    )


def compared(crystals: list[Atoms], targets: Any, peer: Peer, group: str | None = None) -> dict[str, Any]:
    start = time.process_time()
    ours = lonsdale.train(crystals, target=targets, group=group, workers=1)
    middle = time.process_time()
    theirs = peer(crystals, ours.labels, PredefinedSplit(ours.folds))
    misses = np.array([ours.predicted, theirs]) - ours.labels
    return {
        "MAE": abs(misses).mean(axis=1),
        "RMSE": np.sqrt((misses**2).mean(axis=1)),
        "mean's MAE": np.array([errors["mean"].mae for errors in ours.errors.values()]),
        "covered": np.array([errors["model"].coverage for errors in ours.errors.values()]),
        "seconds": np.array([middle - start, time.process_time() - middle]),
    }


def show(name: str, found: dict[str, Any], measure: str) -> None:
    figures = "; ".join(f"{key} {np.round(values, 3).tolist()}" for key, values in found.items())
    print(
        f"{name}: ratio of {measure} {(found[measure][0] / found[measure][1]).round(2)}; {figures}",
        flush=True,
    )


def landscapes(name: str) -> dict[str, dict[str, Any]]:
    groups = defaultdict(list)
    for atoms in lonsdale.read(SHARED / f"data/molecular/landscapes/{name}.extxyz.gz"):
        groups[atoms.info["landscape"]].append(atoms)
    large = {key: groups[key] for key in sorted(groups) if len(groups[key]) >= 50}
    return {
        key: compared(group, "relative_lattice_energy_kJ_mol", soap_ridge) for key, group in large.items()
    }


def main() -> None:
    chosen = sys.argv[2:] or ["csd", "genarris", "cposs", "rg2", "dejong"]
    if "csd" in chosen:
        crystals = lonsdale.read(SHARED / "data/molecular/csd500.extxyz.gz")
        show("CSD-500", compared(crystals, "dft_total_energy_eV", soap_ridge_per_atom), "MAE")
    for name, found in landscapes("genarris").items() if "genarris" in chosen else ():
        show(name, found, "MAE")
    if "cposs" in chosen:
        results = list(landscapes("cposs").values())
        # Every fifth landscape, from the second, served to design the descriptor.
        for name, part in (
            ("CPOSS", results),
            ("CPOSS, others", [r for i, r in enumerate(results) if i % 5 != 1]),
        ):
            show(
                f"{name} ({len(part)})",
                {key: np.mean([r[key] for r in part], axis=0) for key in part[0]},
                "MAE",
            )
        ratios = [r["MAE"][0, 0] / r["MAE"][1, 0] for r in results]
        print(
            "landscapes' ratios, least to greatest by quartile:",
            np.percentile(ratios, range(0, 101, 25)).round(2),
        )
    if "rg2" in chosen:
        crystals = lonsdale.read(SHARED / "data/carbon/rg2_moduli.extxyz.gz")
        show("RG2", compared(crystals, MODULI.MODULI, soap_kernel_ridge, "net"), "RMSE")
    if "dejong" in chosen:
        crystals = lonsdale.read(SHARED / "data/inorganic/de_jong_elastic.extxyz.gz")
        show("de Jong", compared(crystals, MODULI.MODULI, soap_kernel_ridge), "RMSE")


if __name__ == "__main__":
    main()
