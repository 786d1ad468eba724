"""The commands that make and use models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import lonsdale
from lonsdale.cli.messages import format_table, progress_bar, say
from lonsdale.cli.options import Files, Labels, Overwrite, WorkerCount, given

if TYPE_CHECKING:
    from lonsdale.workflows.training import Training

_DESCRIPTORS = "local, voronoi (the carbon paper's), sfc-m1, sfc-m2 or sfc-m3."
_EXTENTS = {
    "intensive": "does not grow with the cell",
    "cell": "grows with the cell",
    "molecule": "grows with the molecule",
}
ModelFile = Annotated[Path | None, Option(help="From `lonsdale train`.", show_default="the moduli of carbon")]


def featurize(
    files: Files,
    out: Annotated[Path, Option(help="A .npz or .csv file.")],
    descriptor: Annotated[str, Option(help=_DESCRIPTORS)] = "local",
    workers: WorkerCount = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn structures into rows of numbers.

    Example: lonsdale featurize cifs/ --descriptor sfc-m3 --out features.npz
    """
    chosen = given(locals())
    with progress_bar("Describing") as show:
        features = lonsdale.featurize(**chosen, progress=lambda done: show(None, f"{done} structures"))
    say("Wrote {} rows of {} columns to {}".format(*features.matrix.shape, out))


def train(
    files: Files,
    out: Annotated[Path, Option(help="The model file to write. Its report gets the same name and .html.")],
    target: Annotated[
        list[str], Option(help="The keys to learn: one or more, after one --target or several.")
    ],
    labels: Labels = None,
    descriptor: Annotated[str | None, Option(help=_DESCRIPTORS, show_default="local")] = None,
    learner: Annotated[
        str | None,
        Option(help="gp; the carbon paper's forest, svr or dnn; the SFC-M paper's mlp.", show_default="gp"),
    ] = None,
    group: Annotated[str | None, Option(help="A key. Rows that share its value stay in one fold.")] = None,
    folds: Annotated[int, Option(help="Of the cross-validation.")] = 5,
    holdout: Annotated[
        bool, Option("--holdout", help="Keep a fifth, stratified by density, out of all training.")
    ] = False,
    extent: Annotated[
        str | None,
        Option(
            help="What the targets grow with: intensive (nothing), cell or molecule.", show_default="found"
        ),
    ] = None,
    k: Annotated[
        str | None, Option(help="LSI's dimensions: a number, or gradient.", show_default="the paper's")
    ] = None,
    tune: Annotated[int, Option(help="Trials of Bayesian tuning, inside every fold.")] = 0,
    seed: Annotated[int, Option(help="Of the folds and the learner.")] = 0,
    workers: WorkerCount = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model, and test it on structures that it never saw.

    Example: lonsdale train cifs/ --labels energies.xlsx --target lattice_energy --out energy.model
    """
    chosen = given(locals())
    try:
        with progress_bar("Training") as show:
            training = lonsdale.train(**chosen, progress=show)
    except lonsdale.BatchError as error:
        _summarize(error.result, out)
        raise
    _summarize(training, out)


def _summarize(training: "Training", out: Path) -> None:
    from lonsdale.reporting.model_page import HEADINGS, error_cells

    tables = {f"{training.folds.max() + 1} folds": training.errors, "held out": training.holdout_errors or {}}
    model = training.model
    for name, extent, is_guess in zip(model.targets_, model.extents_, model.guessed_, strict=True):
        print(f"{name}, taken as one that {_EXTENTS[extent]}" + " (a guess: see --extent)" * is_guess)
        for title, errors in tables.items():
            if errors:
                rows = ([predictor, *error_cells(found)] for predictor, found in errors[name].items())
                print(format_table([[title, *HEADINGS], *rows]), end="\n\n")
    first = training.errors[model.targets_[0]]
    if (
        model.learner_ != "gp"
        and model.extent is None
        and first["element counts"].mae < 0.2 * first["model"].mae
    ):
        say("Element counts do far better than this learner. For a total, try --extent cell.")
    if "same formula" in first:
        say(
            f"The rows have only {training.n_compositions} compositions, so recall mostly tells those apart. "
            "Judge a ranking of polymorphs against `same formula`; for new compounds, test with --group."
        )
    if training.n_duplicates:
        say(f"{training.n_duplicates} structures repeat others, and were kept in the same folds")
    say(f"Wrote {out}, trained on {(training.folds >= 0).sum()} structures, and {out}.html")


def predict(
    files: Files,
    out: Annotated[Path, Option(help="The CSV file to write.")],
    model: ModelFile = None,
    workers: WorkerCount = None,
    overwrite: Overwrite = False,
) -> None:
    """Predict a model's targets, each with its standard deviation.

    Example: lonsdale predict cifs/ --model energy.model --out predicted.csv
    """
    chosen = given(locals())
    with progress_bar("Predicting") as show:
        rows = lonsdale.predict(**chosen, progress=lambda done: show(None, f"{done} structures"))
    say(f"Wrote {len(rows)} rows to {out}")
    if model is None:
        say("These are for PBE at 0 GPa, and assume relaxed structures; for others, use `lonsdale verify`.")
        if n_far := sum(row["youngs_modulus_GPa_std"] > 0.3 * row["youngs_modulus_GPa"] for row in rows):
            say(f"{n_far} are far from the training data: see the _std columns.")


def screen(
    files: Files,
    out: Annotated[Path, Option(help="A structure file, or a .csv file for the ranking alone.")],
    model: ModelFile = None,
    top: Annotated[str, Option(help="A share or a count.")] = "15%",
    target: Annotated[str | None, Option(help="The one to rank by, if the model has several.")] = None,
    lowest: Annotated[bool, Option("--lowest", help="Low values are best.")] = False,
    highest: Annotated[bool, Option("--highest", help="High values are best.")] = False,
    workers: WorkerCount = None,
    overwrite: Overwrite = False,
) -> None:
    """Keep the structures that a model ranks best.

    Example: lonsdale screen candidates/ --model energy.model --top 15% --lowest --out best.extxyz
    """
    chosen = given(locals())
    with progress_bar("Screening") as show:
        best = lonsdale.screen(**chosen, progress=lambda done: show(None, f"{done} structures"))
    say(f"Wrote the best {len(best)} to {out}")
