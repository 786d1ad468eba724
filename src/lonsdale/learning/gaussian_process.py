"""The default learner: a Gaussian process that weighs blocks of features by the evidence."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.learning.calibration import spread_factor
from lonsdale.learning.evidence import Weights, covariance, inverse_of, most_probable, prior_variance
from lonsdale.learning.learner import Learner

# Rows that set the kernel's weights, that give the uncertainty, and that carry the mean.
_EVIDENCE_ROWS, _SPREAD_ROWS, _BASIS_ROWS = 1000, 2000, 3000
_LEAST_VARIATION = 0.004  # of a block's size: less is rounding, and would be magnified without bound
_MOST_SINGLE_COLUMNS = 24
_CHUNK = 1000


class GaussianProcess(Learner):
    """``blocks`` gives each column's group of like columns, which share a scale and a weight.

    Without it the columns are standardised one by one. Up to 3,000 rows the fit is exact; beyond, that many
    carry the mean, and time is linear in the rows.
    """

    def __init__(self, blocks: ArrayLike | None = None, seed: int = 0) -> None:
        self.blocks, self.seed = blocks, seed

    def _fit(self, features: Any, labels: Floats, groups: Ints) -> Self:
        self._choose_scales(features)
        order = np.random.default_rng(self.seed).permutation(len(labels))
        self.basis_ = self._scaled(features[order[:_BASIS_ROWS]])
        basis, labels, groups = self.basis_.astype(float), labels[order], groups[order]
        # Copies would pass for proof that the labels have no noise.
        shadows = basis @ np.random.default_rng(0).normal(size=(basis.shape[1], 3))
        chosen = np.sort(np.unique(shadows.round(3), axis=0, return_index=True)[1])[:_EVIDENCE_ROWS]
        sample = basis[chosen]
        grams = np.empty((self.blocks_.max() + 1, len(sample), len(sample)))
        for block, gram in enumerate(grams):
            columns = sample[:, self.blocks_ == block]
            np.matmul(columns, columns.T, out=gram)
        self.weights_ = np.array([most_probable(grams, column[chosen]) for column in labels.T])
        del grams
        self._inverses: dict[int, Floats] = {}
        self.coefficients_, self.factors_ = np.empty((labels.shape[1], len(basis))), np.ones(labels.shape[1])
        for target, column in enumerate(labels.T):
            inverse, known = self._inverse(target), slice(_SPREAD_ROWS)
            solved = inverse @ column[known]
            self.factors_[target] = spread_factor(*_left_out(inverse, solved, groups[known]))
            if len(solved) < len(column):
                solved = self._sparse_solution(
                    Weights.of(self.weights_[target]), basis, features, order, column
                )
            self.coefficients_[target] = solved
        self._inverses.clear()
        return self

    def _choose_scales(self, features: Any) -> None:
        mean = features.mean(axis=0, dtype=float)
        variance = sum(
            ((features[i : i + _CHUNK] - mean) ** 2).sum(axis=0) for i in range(0, len(features), _CHUNK)
        )
        variance = np.asarray(variance) / len(features)
        groups = (
            np.arange(len(mean)) if self.blocks is None else np.unique(self.blocks, return_inverse=True)[1]
        )
        spreads, sizes = np.bincount(groups, variance), np.bincount(groups, mean**2)
        # With few rows a constant column stays too: another value there shows that a structure is new.
        is_kept = spreads[groups] > 1e-12 * sizes[groups]
        is_kept &= (variance > 0) | (len(features) < _EVIDENCE_ROWS)
        self.columns_ = np.flatnonzero(is_kept) if is_kept.any() else np.zeros(1, int)
        self.centres_ = mean[self.columns_]
        self.scales_ = np.sqrt(spreads + _LEAST_VARIATION**2 * sizes + 1e-30)[groups[self.columns_]]
        self.blocks_ = np.unique(groups[self.columns_], return_inverse=True)[1]
        if self.blocks is None and len(self.columns_) > _MOST_SINGLE_COLUMNS:
            self.blocks_ = self.blocks_ * _MOST_SINGLE_COLUMNS // len(self.columns_)
            self.scales_ *= np.sqrt(np.bincount(self.blocks_))[self.blocks_]

    def _scaled(self, features: Any) -> Singles:
        return np.asarray((features[:, self.columns_] - self.centres_) / self.scales_, np.float32)

    def _inverse(self, target: int) -> Floats:
        """Of the covariance of the first rows. It is cheaper to make again than to store."""
        inverses = self.__dict__.setdefault("_inverses", {})
        if target not in inverses:
            weights, rows = Weights.of(self.weights_[target]), self.basis_[:_SPREAD_ROWS].astype(float)
            matrix = covariance(weights, self.blocks_, rows, rows)
            matrix.flat[:: len(rows) + 1] += weights.noise
            inverses[target] = inverse_of(matrix)[0]
        return inverses[target]

    def _sparse_solution(
        self, weights: Weights, basis: Floats, features: Any, order: Ints, labels: Floats
    ) -> Floats:
        """All rows' labels, explained by the basis rows' functions."""
        among = covariance(weights, self.blocks_, basis, basis)
        if len(basis) == len(labels):
            among.flat[:: len(basis) + 1] += weights.noise
            return linalg.cho_solve(linalg.cho_factor(among, overwrite_a=True), labels)
        among.flat[:: len(basis) + 1] += 1e-3 * weights.noise + 1e-9 * among.trace() / len(basis)
        factor = linalg.cholesky(among, lower=True, overwrite_a=True)
        normal, projected = np.zeros_like(factor), np.zeros(len(basis))
        for start in range(0, len(labels), _CHUNK):
            rows = self._scaled(features[order[start : start + _CHUNK]])
            across = covariance(weights, self.blocks_, rows, basis)
            whitened = linalg.solve_triangular(
                factor, across.T, lower=True, overwrite_b=True, check_finite=False
            )
            # What the basis cannot express of a row counts as its noise.
            missed = prior_variance(weights, self.blocks_, rows) - np.einsum("ij,ij->j", whitened, whitened)
            precision = (weights.noise + np.maximum(missed, 0)) ** -0.5
            whitened *= precision
            normal += whitened @ whitened.T
            projected += whitened @ (precision * labels[start : start + _CHUNK])
        normal.flat[:: len(basis) + 1] += 1.0
        solved = linalg.cho_solve(linalg.cho_factor(normal, overwrite_a=True), projected)
        return linalg.solve_triangular(factor, solved, lower=True, trans="T")

    def _predict(self, features: Any, with_spread: bool) -> tuple[Floats, Floats]:
        means, spreads = np.zeros((2, len(features), len(self.weights_)))
        basis = self.basis_.astype(float)
        for start in range(0, len(features), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            rows = self._scaled(features[chunk])
            for target, weights in enumerate(map(Weights.of, self.weights_)):
                across = covariance(weights, self.blocks_, rows, basis)
                means[chunk, target] = across @ self.coefficients_[target]
                if with_spread:
                    across = across[:, :_SPREAD_ROWS]
                    explained = np.vecdot(across @ self._inverse(target), across)
                    variance = (
                        np.maximum(prior_variance(weights, self.blocks_, rows) - explained, 0) + weights.noise
                    )
                    spreads[chunk, target] = self.factors_[target] * np.sqrt(variance)
        return means, spreads


def _left_out(inverse: Floats, solved: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """Each row's error and standard deviation, had its whole group been left out of the fit."""
    errors, variances = solved / inverse.diagonal(), 1 / inverse.diagonal()
    for group in np.flatnonzero(np.bincount(groups) > 1):
        members = np.flatnonzero(groups == group)
        within = np.linalg.inv(inverse[np.ix_(members, members)])
        errors[members], variances[members] = within @ solved[members], within.diagonal()
    return errors, np.sqrt(variances)
