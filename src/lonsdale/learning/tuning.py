"""Bayesian tuning of a learner's settings, on its training rows alone."""

from typing import Any

import numpy as np
from sklearn.base import clone

from lonsdale.arrays import Floats, Ints
from lonsdale.errors import LonsdaleError
from lonsdale.learning.classics import Forest, Network, SupportVectors
from lonsdale.learning.folds import folds_of
from lonsdale.learning.learner import Learner


def tuned(learner: Learner, features: Any, labels: Floats, groups: Ints, trials: int, seed: int) -> Learner:
    """The best of its present settings and ``trials`` others, drawn by a Parzen estimator."""
    if not isinstance(learner, Forest | Network | SupportVectors):
        raise LonsdaleError("--tune is for forest, svr, dnn and mlp; gp tunes itself")
    try:
        import optuna
    except ImportError:
        raise LonsdaleError("--tune needs Optuna: pip install 'lonsdale[tune]'") from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    folds = folds_of(groups, min(3, len(np.unique(groups))), seed)

    def error(candidate: Learner) -> float:
        misses = [
            candidate.fit(features[known], labels[known], groups[known]).predict(features[new]) - labels[new]
            for known, new in folds
        ]
        return float(np.square(np.concatenate(misses) / labels.std(axis=0)).mean())

    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(n_startup_trials=min(10, trials // 2), seed=seed)
    )
    best, least = learner, error(learner)
    for _ in range(trials):
        trial = study.ask()
        candidate = clone(learner).set_params(**_suggest(trial, learner, features.shape[1]))
        study.tell(trial, found := error(candidate))
        if found < least:
            best, least = candidate, found
    return best


def _suggest(trial: Any, learner: Learner, n_columns: int) -> dict[str, Any]:
    def whole(name: str, low: int, high: int) -> int:
        return int(trial.suggest_int(name, low, high, log=True))

    def real(name: str, low: float, high: float) -> float:
        return float(trial.suggest_float(name, low, high, log=True))

    if isinstance(learner, Forest):
        return {"n_estimators": whole("trees", 20, 300), "max_features": whole("features", 1, n_columns)}
    if isinstance(learner, SupportVectors):
        return {
            "C": real("C", 0.1, 300),
            "gamma": real("gamma", 0.01, 10),
            "epsilon": real("epsilon", 0.005, 0.5),
        }
    layers = [whole(f"layer {layer}", 10, 500) for layer in range(whole("depth", 1, 4))]
    return {"layers": layers, "rate": real("rate", 1e-5, 1e-2), "batch": whole("batch", 16, 128)}
