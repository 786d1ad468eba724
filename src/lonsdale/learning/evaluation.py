"""A model's errors on rows that it never saw, beside those of plain baselines."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.learning.calibration import HALF_WIDTH, spread_factor
from lonsdale.learning.extent import EXTENTS, composition_fit, extent_of
from lonsdale.learning.model import Model, Rows

RECALLED = 0.15
PREDICTORS = ("model", "mean", "element counts", "density", "same formula")
Split = tuple[Ints, Ints]  # the rows to train on, and to test on


class Data(NamedTuple):
    rows: Rows
    labels: Floats  # (n_rows, n_targets)
    densities: Floats  # g/cm³
    groups: Ints


class Trial(NamedTuple):
    """One split's predictions."""

    tested: Ints
    guesses: Floats  # (len(PREDICTORS), n_tested, n_targets)
    spreads: Floats  # (n_tested, n_targets), the model's
    by_k: Floats | None  # (n_k, n_tested, n_targets) of a straight fit to the first k latent dimensions


class Errors(NamedTuple):
    rmse: float
    cv_rmse: float  # the mean of the folds' own, as in the carbon paper
    mae: float
    fractional: float  # the mean of |error / label|, as in the SFC-M paper; NaN if a label is zero
    recall_lowest: float  # how many of a fold's lowest 15 % are among those predicted lowest, on average
    recall_highest: float
    coverage: float  # the share of labels inside the 90 % interval; NaN for a baseline


def try_split(model: Model, data: Data, split: Split) -> Trial:
    """``model`` is fitted here."""
    (known, new), labels = split, data.labels[split[0]]
    taught, tested = data.rows.take(known), data.rows.take(new)
    means, spreads = model.fit_rows(taught, labels, data.groups[known]).predict_rows(tested)
    by_counts, by_formula = np.empty_like(means), np.empty_like(means)
    formulas = np.unique(data.rows.fractions, axis=0, return_inverse=True)[1]
    known_formulas = np.bincount(formulas[known], minlength=formulas.max() + 1)[formulas[new]]
    for target, (name, column) in enumerate(zip(model.targets_, labels.T, strict=True)):
        extent = EXTENTS.index(model.extent or extent_of(name, taught.fractions, taught.sizes, column)[0])
        coefficients = composition_fit(taught.fractions, column / taught.sizes[:, extent])[0]
        by_counts[:, target] = tested.fractions @ coefficients * tested.sizes[:, extent]
        sums = np.bincount(formulas[known], column / taught.sizes[:, extent], formulas.max() + 1)[
            formulas[new]
        ]
        mean = sums / np.maximum(known_formulas, 1) * tested.sizes[:, extent]
        by_formula[:, target] = np.where(known_formulas > 0, mean, by_counts[:, target])
    by_density = _straight_fit(data.densities[known, None], labels, data.densities[new, None])
    guesses = np.array(
        [means, np.broadcast_to(labels.mean(axis=0), means.shape), by_counts, by_density, by_formula]
    )
    if model.index_ is None:
        return Trial(new, guesses, spreads, None)
    old, fresh = (model.index_.coordinates(rows.features) for rows in (taught, tested))
    by_k = [_straight_fit(old[:, :k], labels, fresh[:, :k]) for k in range(1, old.shape[1] + 1)]
    return Trial(new, guesses, spreads, np.array(by_k))


def _straight_fit(features: Floats, labels: Floats, others: Floats) -> Floats:
    centre, mean = features.mean(axis=0), labels.mean(axis=0)
    varies = np.ptp(features, axis=0) > 1e-9 * abs(centre)
    slopes = np.linalg.lstsq((features - centre) * varies, labels - mean)[0]
    return np.asarray((others - centre) @ slopes + mean)


def spread_factors(trials: Iterable[Trial], labels: Floats) -> Floats:
    """For each target, what makes the model's intervals right on these trials."""
    misses, spreads = map(
        np.concatenate, zip(*((t.guesses[0] - labels[t.tested], t.spreads) for t in trials), strict=True)
    )
    return np.array(list(map(spread_factor, misses.T, spreads.T)))


def errors_of(trials: Sequence[Trial], factors: Sequence[Floats], labels: Floats) -> list[dict[str, Errors]]:
    """For each target, by predictor. Each trial's spreads are multiplied by its ``factors``."""
    results = []
    for target, column in enumerate(labels.T):
        truths = [column[trial.tested] for trial in trials]
        truth, table = np.concatenate(truths), {}
        spreads = np.concatenate(
            [t.spreads[:, target] * f[target] for t, f in zip(trials, factors, strict=True)]
        )
        for index, name in enumerate(PREDICTORS):
            guesses = [trial.guesses[index, :, target] for trial in trials]
            misses = abs(np.concatenate(guesses) - truth)
            table[name] = Errors(
                float(np.sqrt(np.mean(misses**2))),
                _over_folds(lambda guess, known: np.sqrt(np.mean((guess - known) ** 2)), guesses, truths),
                float(misses.mean()),
                float(np.mean(misses / abs(truth))) if truth.all() else np.nan,
                _over_folds(recall, guesses, truths),
                _over_folds(lambda guess, known: recall(-guess, -known), guesses, truths),
                float(np.mean(misses <= HALF_WIDTH * spreads)) if name == "model" else np.nan,
            )
        results.append(table)
    return results


def _over_folds(
    measure: Callable[[Floats, Floats], Any], guesses: list[Floats], truths: list[Floats]
) -> float:
    return float(np.mean(list(map(measure, guesses, truths))))


def recall(guesses: Floats, truths: Floats, share: float = RECALLED) -> float:
    """Of the lowest ``share``. Guesses that tie are taken at random, so a constant recalls ``share``."""
    count = max(1, round(share * len(truths)))
    last = np.sort(guesses)[count - 1]
    is_tied = abs(guesses - last) <= 1e-10 * abs(last)
    is_sure = (guesses < last) & ~is_tied
    odds = is_sure + is_tied * (count - is_sure.sum()) / is_tied.sum()
    return float(odds[truths.argsort(kind="stable")[:count]].mean())
