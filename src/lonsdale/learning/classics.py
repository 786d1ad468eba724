"""The papers' learners. Scikit-learn trains them, and what it learns is kept as plain arrays."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit

from lonsdale.arrays import Floats, Ints
from lonsdale.learning.learner import Learner

_PATIENCE = 60  # epochs without a better validation error
_MOST_UPDATES = 20_000


class _Standardising(Learner):
    def _standardise(self, features: Any) -> Floats:
        self.centres_, spreads = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
        self.scales_ = np.where(spreads > 1e-9 * abs(self.centres_), spreads, 1.0)
        return self._scaled(features)

    def _scaled(self, features: Any) -> Floats:
        return np.asarray((features - self.centres_) / self.scales_)


class Forest(Learner):
    """A random forest. Its uncertainty follows the disagreement of its trees."""

    def __init__(self, n_estimators: int = 100, max_features: int | float = 0.5, seed: int = 0) -> None:
        self.n_estimators, self.max_features, self.seed = n_estimators, max_features, seed

    def _fit(self, features: Any, labels: Floats, groups: Ints) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        most = min(self.max_features, features.shape[1])
        forest = RandomForestRegressor(self.n_estimators, max_features=most, random_state=self.seed)
        trees = [tree.tree_ for tree in forest.fit(features, np.squeeze(labels)).estimators_]
        sizes = [tree.node_count for tree in trees]
        self.roots_, self.depth_ = np.cumsum([0, *sizes[:-1]]), max(tree.max_depth for tree in trees)
        children = np.concatenate(
            [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
        )
        # A leaf leads to itself.
        own, offsets = np.arange(len(children))[:, None], self.roots_.repeat(sizes)[:, None]
        self.children_ = np.where(children < 0, own, children + offsets).astype(np.int32)
        self.columns_ = np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32)
        self.thresholds_ = np.concatenate([tree.threshold for tree in trees])
        self.values_ = np.concatenate([tree.value[..., 0] for tree in trees]).astype(np.float32)
        return self

    def _predict(self, features: Any, with_spread: bool) -> tuple[Floats, Floats]:
        features, rows = features.astype(np.float32), np.arange(len(features))[:, None]
        nodes = np.tile(self.roots_, (len(features), 1))
        for _ in range(min(self.depth_, len(self.children_))):
            nodes = self.children_[
                nodes, (features[rows, self.columns_[nodes]] > self.thresholds_[nodes]).astype(int)
            ]
        votes = self.values_[nodes].astype(float)
        return votes.mean(axis=1), np.hypot(votes.std(axis=1), 0.1) * self._strangeness(features)


class SupportVectors(_Standardising):
    """With a Gaussian kernel, whose ``gamma`` is shared among the columns."""

    def __init__(self, C: float = 10.0, gamma: float = 0.5, epsilon: float = 0.05) -> None:
        self.C, self.gamma, self.epsilon = C, gamma, epsilon

    def _fit(self, features: Any, labels: Floats, groups: Ints) -> Self:
        from sklearn.svm import SVR

        scaled, gamma = self._standardise(features), self.gamma / features.shape[1]
        machines = [
            SVR(C=self.C, gamma=gamma, epsilon=self.epsilon).fit(scaled, column) for column in labels.T
        ]
        duals = np.zeros(labels.shape)
        for column, machine in zip(duals.T, machines, strict=True):
            column[machine.support_] = machine.dual_coef_[0]
        self.vectors_, self.duals_ = scaled[duals.any(axis=1)], duals[duals.any(axis=1)]
        self.offsets_ = np.array([machine.intercept_[0] for machine in machines])
        return self

    def _predict(self, features: Any, with_spread: bool) -> tuple[Floats, Floats]:
        rows = self._scaled(features)
        squares = (
            np.vecdot(rows, rows)[:, None]
            + np.vecdot(self.vectors_, self.vectors_)
            - 2 * rows @ self.vectors_.T
        )
        means = np.exp(-self.gamma / rows.shape[1] * squares) @ self.duals_ + self.offsets_
        return means, np.ones_like(means) * self._strangeness(features)


class Network(_Standardising):
    """A perceptron for all targets at once, trained by RMSprop.

    Training stops when a tenth of the training rows, set aside by group, are no longer fitted better.
    """

    def __init__(
        self,
        layers: Sequence[int] = (64, 64, 64),
        rate: float = 1e-3,
        batch: int = 32,
        activation: str = "relu",
        seed: int = 0,
    ) -> None:
        self.layers, self.rate, self.batch, self.activation, self.seed = layers, rate, batch, activation, seed

    def _fit(self, features: Any, labels: Floats, groups: Ints) -> Self:
        from sklearn.neural_network import MLPRegressor

        scaled, rng = self._standardise(features), np.random.default_rng(self.seed)
        is_watched = (rng.permutation(groups.max() + 1) % 10 == 0)[groups]
        taught = np.flatnonzero(~is_watched) if groups.any() else np.arange(len(labels))
        batch = min(self.batch, len(taught))
        # Adam without momentum is RMSprop.
        network = MLPRegressor(
            hidden_layer_sizes=tuple(self.layers),
            activation=self.activation,
            learning_rate_init=self.rate,
            batch_size=batch,
            beta_1=0.0,
            beta_2=0.9,
            alpha=0.0,
            shuffle=False,
            random_state=self.seed,
        )
        # Several epochs to a call, since a call costs more than a small epoch.
        epochs, best, stale = max(1, 60 * batch // len(taught)), np.inf, 0.0
        for _ in range(_MOST_UPDATES * batch // (epochs * len(taught)) + 1):
            rows = np.concatenate([rng.permutation(taught) for _ in range(epochs)])
            network.partial_fit(scaled[rows], labels[rows, 0] if labels.shape[1] == 1 else labels[rows])
            guesses = self._forward(scaled[is_watched], network.coefs_, network.intercepts_)
            stale += epochs * min(1.0, self.rate / 2e-3)  # a slow rate gets more patience
            if (error := np.square(guesses - labels[is_watched]).mean()) < best:
                best, stale = error, 0.0
                self.weights_, self.biases_ = (
                    [a.copy() for a in part] for part in (network.coefs_, network.intercepts_)
                )
            if stale > _PATIENCE:
                break
        return self

    def _forward(self, values: Floats, weights: list[Floats], biases: list[Floats]) -> Floats:
        activate = {"logistic": expit, "tanh": np.tanh, "relu": lambda x: np.maximum(x, 0)}[self.activation]
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            values = activate(values @ weight + bias)
        return values @ weights[-1] + biases[-1]

    def _predict(self, features: Any, with_spread: bool) -> tuple[Floats, Floats]:
        means = self._forward(self._scaled(features), self.weights_, self.biases_)
        return means, np.ones_like(means) * self._strangeness(features)
