"""A trained model's report."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.learning.evaluation import Errors, Trial
from lonsdale.learning.model import Model
from lonsdale.learning.reduction import LSI
from lonsdale.reporting.charts import BLUE, GREEN, RED, SQUARE, Chart, figure, padded, parity
from lonsdale.reporting.explorer import Detail, View, explorer
from lonsdale.reporting.pages import page, pairs, table

ErrorTable = Mapping[str, Mapping[str, Errors]]  # by target, then by predictor
HEADINGS = ("RMSE", "CV-RMSE", "MAE", "fractional", "recall low", "recall high", "in 90 %")
_BINS, _MOST_STRUCTURES = 30, 300


def error_cells(errors: Errors) -> list[str]:
    styles = (".4g", ".4g", ".4g", ".3g", ".2f", ".2f", ".2f")
    return [
        "-" if np.isnan(value) else format(value, style) for value, style in zip(errors, styles, strict=True)
    ]


def model_page(
    model: Model,
    ids: Sequence[str],
    crystals: Sequence[Crystal],
    labels: Floats,
    trials: Sequence[Trial],
    errors: ErrorTable,
    apart: ErrorTable | None,
) -> str:
    places = np.concatenate([trial.tested for trial in trials])
    tested = labels[places]
    predicted = np.concatenate([trial.guesses[0] for trial in trials])
    parts = [f"<p>{len(tested)} structures in {len(trials)} folds, each predicted unseen.</p>"]
    parts.append(_explorer(model.targets_, [(ids[i], crystals[i]) for i in places], tested, predicted))
    for target, name in enumerate(model.targets_):
        parts += [f"<h2>{escape(name)}</h2>", _error_table(errors[name])]
        if apart is not None:
            parts += ["<h3>On the fifth held out</h3>", _error_table(apart[name])]
        charts = [
            parity(tested[:, target], predicted[:, target]),
            _distributions(tested[:, target], predicted[:, target]),
        ]
        if model.index_ is not None:
            charts.append(_error_against_k(trials, tested, target, model.index_.k_))
        parts.append(figure(name, *charts))
    if model.index_ is not None:
        parts += ["<h2>Latent semantic indexing</h2>", _singular_values(model.index_)]
    return page(f"Model of {', '.join(model.targets_)}", *parts, "<h2>Settings</h2>", pairs(_settings(model)))


def _explorer(targets: list[str], named: list[tuple[str, Crystal]], truths: Floats, guesses: Floats) -> str:
    """The worst predictions come first, and only they bring their structures."""
    order = np.argsort(-(abs(guesses - truths) / (truths.std(axis=0) + 1e-30)).max(axis=1), kind="stable")
    columns = [
        "id",
        "formula",
        *(f"{kind}_{name}" for name in targets for kind in ("label", "predicted", "error")),
    ]
    values = np.stack([truths, guesses, guesses - truths], axis=2).reshape(len(truths), -1)
    rows = [
        dict(
            zip(
                columns,
                [named[i][0], named[i][1].formula, *(float(f"{v:.7g}") for v in values[i].tolist())],
                strict=True,
            )
        )
        for i in order
    ]
    details = (Detail(named[i][1]) if rank < _MOST_STRUCTURES else None for rank, i in enumerate(order))
    return explorer(columns, rows, details, View(columns[2], columns[3], "diagonal"))


def _error_table(errors: Mapping[str, Errors]) -> str:
    columns = ("predictor", *HEADINGS)
    return table(
        columns, [dict(zip(columns, (name, *error_cells(e)), strict=True)) for name, e in errors.items()]
    )


def _distributions(truths: Floats, guesses: Floats) -> Chart:
    extent = padded([truths, guesses])
    edges = np.linspace(*extent, _BINS + 1)
    counts = {
        ("labels", GREEN): np.histogram(truths, edges)[0],
        ("predicted", BLUE): np.histogram(guesses, edges)[0],
    }
    chart = Chart(
        extent, (0, 1.1 * np.max(list(counts.values()))), ("value", "structures"), "Distributions", SQUARE
    )
    for (name, colour), heights in counts.items():
        chart.lines([(edges.repeat(2), np.pad(heights.repeat(2), 1))], colour, 1.6)
        chart.legend(name, colour)
    return chart


def _error_against_k(trials: Sequence[Trial], truths: Floats, target: int, chosen: int) -> Chart:
    curves = [trial.by_k for trial in trials if trial.by_k is not None]
    guesses = np.concatenate([curve[: min(map(len, curves))] for curve in curves], axis=1)
    errors = abs(guesses - truths)[..., target].mean(axis=1)
    return _against_k(errors, chosen, "MAE of a straight fit to k dimensions", "Error against k")


def _singular_values(index: LSI) -> str:
    values = index.singular_values_ / index.singular_values_[0]
    charts = [_against_k(values, index.k_, "relative to the first", "Singular values")]
    if len(values) > 1:
        charts.append(_against_k(np.gradient(values), index.k_, "per dimension", "Their gradient"))
    return figure("Singular values", *charts)


def _against_k(values: Floats, chosen: int, label: str, title: str) -> Chart:
    extent, ks = padded(values), np.arange(1, len(values) + 1)
    chart = Chart((0, len(values) + 1), extent, ("k", label), title, SQUARE)
    chart.lines([((chosen, chosen), extent)], RED)
    chart.lines([(ks, values)], BLUE, 1.6)
    chart.legend(f"k = {chosen}", RED)
    return chart


def _settings(model: Model) -> dict[str, object]:
    settings: dict[str, object] = {
        "descriptor": model.descriptor_,
        "learner": model.learner_,
        "seed": model.seed,
    }
    for name, extent in zip(model.targets_, model.extents_, strict=True):
        settings[f"extent of {name}"] = extent
    for name, (selection, learner) in zip(model.targets_, model.heads_, strict=False):
        if model.learner_ != "gp":
            settings[f"learner of {name}" if len(model.heads_) > 1 else "its settings"] = learner.get_params()
        if selection is not None:
            columns = model.descriptor_.get_feature_names_out()[selection.columns_]
            ranked = zip(columns, selection.correlations_, strict=True)
            settings[f"features of {name}"] = ", ".join(f"{column} ({r:+.2f})" for column, r in ranked)
    return settings
