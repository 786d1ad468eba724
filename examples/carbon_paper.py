"""The learning half of Tong et al., Front. Phys. 15, 63501 (2020): its figures 2 to 4.

    python examples/carbon_paper.py FOLDER [--carbons rg2.extxyz.gz --general de_jong_elastic.extxyz.gz]

The paper's 490 labels are not public. Without files, the example makes up its own crystals. A forest
trained on the general set, less its carbons, stands in for AFLOW-ML.
"""

import argparse
import time
from pathlib import Path

import made_up
import numpy as np
from ase import Atoms

import lonsdale
from lonsdale.descriptors import VoronoiStatistics
from lonsdale.learning import Forest
from lonsdale.reporting.charts import BLUE, GREEN, RED, Chart, figure, padded

MODULI = ["bulk_modulus_GPa", "shear_modulus_GPa", "youngs_modulus_GPa"]
PUBLISHED = {"forest": (10.16, 15.92, 31.11), "AFLOW-ML": (31.26, 55.15, 104.71)}  # RMSE over all 490, GPa


def line(name: str, values: object) -> None:
    print(f"{name:52}" + "".join(f"{value:9.2f}" for value in np.ravel(values)))


def labels_of(crystals: list[Atoms]) -> np.ndarray:
    return np.array([[atoms.info[key] for key in MODULI] for atoms in crystals])


def rmse(guesses: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean((guesses - labels) ** 2, axis=0))


def by_general_model(carbons: list[Atoms], general: list[Atoms]) -> np.ndarray:
    """As AFLOW-ML, it predicts B and G, and E follows from them."""
    descriptor, others = VoronoiStatistics(), [atoms for atoms in general if set(atoms.numbers) != {6}]
    forest = Forest().fit(descriptor.transform(others), labels_of(others)[:, :2])
    bulk, shear = forest.predict(descriptor.transform(carbons)).T
    return np.column_stack([bulk, shear, 9 * bulk * shear / (3 * bulk + shear)])


def split_figure(densities: np.ndarray, is_held_out: np.ndarray) -> str:
    edges = np.linspace(*padded(densities), 16)
    chart = Chart((edges[0], edges[-1]), (0, 0.3), ("density (g/cm³)", "share"), "The 80/20 split")
    for name, colour, chosen in ("training", BLUE, ~is_held_out), ("test", RED, is_held_out):
        shares = np.histogram(densities[chosen], edges)[0] / chosen.sum()
        chart.lines([(edges.repeat(2), np.pad(shares.repeat(2), 1))], colour)
        chart.legend(name, colour)
    return figure("The split", chart)


def parity_figure(labels: np.ndarray, guesses: dict[str, np.ndarray]) -> str:
    charts = []
    for column, key in enumerate(MODULI):
        extent = padded([0, *labels[:, column]])
        charts.append(Chart(extent, extent, (key, "predicted, unseen"), size=(300, 300)))
        for (name, values), colour in zip(guesses.items(), (BLUE, GREEN), strict=True):
            charts[-1].dots(labels[:, column], values[:, column], colour, radius=2)
            charts[-1].legend(name, colour)
    return figure("Parity", *charts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in "folder", "--carbons", "--general":
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    carbons = lonsdale.read(args.carbons) if args.carbons else made_up.carbons()
    general = lonsdale.read(args.general) if args.general else made_up.metals()
    labels, group = labels_of(carbons), "net" if "net" in carbons[0].info else None
    options = {"target": MODULI, "group": group, "holdout": True}
    runs = {
        learner: lonsdale.train(
            carbons, args.folder / f"{learner}.model", learner=learner, overwrite=True, **options
        )
        for learner in ("forest", "svr", "dnn", "gp")
    }
    forest, densities = (
        runs["forest"],
        np.array([a.get_masses().sum() / a.get_volume() * 1.66054 for a in carbons]),
    )

    print(f"{f'{len(carbons)} carbons; errors in GPa':52}{'B':>9}{'G':>9}{'E':>9}")
    line("Pearson's r with density (published: 0.92)", np.corrcoef(densities, labels.T)[0, 1:])
    for learner, run in runs.items():
        line(f"CV-RMSE, {learner}", [errors["model"].cv_rmse for errors in run.errors.values()])
    for baseline in "density", "mean":
        line(f"CV-RMSE, {baseline}", [errors[baseline].cv_rmse for errors in forest.errors.values()])
    line("RMSE of the forest, the fifth held out", [e["model"].rmse for e in forest.holdout_errors.values()])
    start, fitted = time.process_time(), forest.model.predict(carbons)
    each = (time.process_time() - start) / len(carbons)
    line("RMSE of the forest, training rows included", rmse(fitted, labels))
    line("  published, training rows included", PUBLISHED["forest"])
    line("RMSE of the general model", rmse(outsider := by_general_model(carbons, general), labels))
    line("  published for AFLOW-ML", PUBLISHED["AFLOW-ML"])

    for atoms, row in zip(carbons, np.random.default_rng(0).permutation(labels), strict=True):
        atoms.info |= dict(zip(MODULI, row, strict=True))
    for learner in runs:
        errors = lonsdale.train(carbons, learner=learner, target=MODULI, group=group).errors.values()
        line(
            f"Labels shuffled: {learner}'s RMSE over the mean's",
            [e["model"].rmse / e["mean"].rmse for e in errors],
        )
    print(f"A prediction takes {1000 * each:.1f} ms.")
    (args.folder / "split.svg").write_text(split_figure(densities, forest.folds < 0), encoding="utf-8")
    guesses = {"forest": forest.predicted, "general model": outsider}
    (args.folder / "parity.svg").write_text(parity_figure(labels, guesses), encoding="utf-8")


if __name__ == "__main__":
    main()
