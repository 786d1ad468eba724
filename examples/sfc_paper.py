"""Tables 2 and 3 and figures 3 to 5 of Jasrasaria et al., arXiv:1608.05747 (2016).

    python examples/sfc_paper.py FOLDER [--crystals csd500.extxyz.gz]

The paper's 839 crystals are not public. Without a file, the example makes up its own. Each of the four
energies that the crystals carry is learnt. The figures are in the models' reports.
"""

import argparse
import time
from pathlib import Path

import made_up
import numpy as np

import lonsdale
from lonsdale.learning.evaluation import recall

ENERGIES = ["dft_total_energy_eV", "ewald_energy_kJ_mol", "lattice_energy_kJ_mol", "mbd_energy_eV"]
# The fractional test errors of each, and the mean recall of the first.
PUBLISHED = {
    "mean": (0.40, 0.59, 0.28, 0.88, np.nan),
    "sfc-m1": (0.30, 0.54, 0.27, 0.55, 0.51),
    "sfc-m2": (0.27, 0.38, 0.24, 0.56, 0.54),
    "sfc-m3": (0.16, 0.37, 0.22, 0.58, 0.68),
}
LATTICE_RECALL = 0.42


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--crystals", type=Path)
    parser.add_argument("--folds", type=int, default=10)
    args = parser.parse_args()
    crystals = lonsdale.read(args.crystals) if args.crystals else made_up.molecular_crystals()
    targets = [key for key in ENERGIES if all(key in atoms.info for atoms in crystals)]
    runs = {
        name: lonsdale.train(
            crystals,
            args.folder / f"{name}.model",
            target=targets,
            descriptor=name,
            folds=args.folds,
            overwrite=True,
        )
        for name in ("sfc-m1", "sfc-m2", "sfc-m3", "local")
    }
    default = runs["local"]
    rows = {
        name: [default.errors[key][name] for key in targets] for name in ("mean", "element counts", "density")
    }
    rows |= {name: [run.errors[key]["model"] for key in targets] for name, run in runs.items()}

    print(f"{len(crystals)} crystals. Fractional errors and 15 % recall; the published are in brackets.")
    print(f"{'':16}" + "".join(f"{key:>24}" for key in (*targets, f"recall of {targets[0][:9]}")))
    for name, errors in rows.items():
        published = PUBLISHED.get(name, [np.nan] * 5)
        cells = [
            (e.fractional, published[ENERGIES.index(key)]) for key, e in zip(targets, errors, strict=True)
        ]
        cells.append((errors[0].recall_lowest, published[-1]))
        texts = (f"{ours:.2g}" + f" ({theirs:.2f})" * (not np.isnan(theirs)) for ours, theirs in cells)
        print(f"{name:16}" + "".join(f"{text:>24}" for text in texts))
    if {ENERGIES[0], ENERGIES[2]} <= set(targets):
        total, lattice = (default.labels[:, targets.index(key)] for key in ENERGIES[::2])
        found = np.mean(
            [recall(lattice[default.folds == f], total[default.folds == f]) for f in range(args.folds)]
        )
        print(f"Recall of the total energy by the lattice energy: {found:.2f} ({LATTICE_RECALL})")

    for name, run in runs.items():
        start, fitted = time.process_time(), run.model.predict(crystals).reshape(run.labels.shape)
        each, errors = (
            (time.process_time() - start) / len(crystals),
            abs(fitted / run.labels - 1).mean(axis=0),
        )
        print(
            f"{name}: {1000 * each:.1f} ms a prediction; on its training rows {np.round(errors, 5).tolist()}"
        )
    for atoms, row in zip(crystals, np.random.default_rng(0).permutation(default.labels), strict=True):
        atoms.info |= dict(zip(targets, row, strict=True))
    for name in runs:
        errors = lonsdale.train(crystals, target=targets, descriptor=name, folds=3).errors.values()
        ratios = [round(e["model"].rmse / e["mean"].rmse, 2) for e in errors]
        print(f"Labels shuffled: {name}'s RMSE over the mean's {ratios}")


if __name__ == "__main__":
    main()
