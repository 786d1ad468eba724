"""Fewer features: the SFC-M paper's latent semantic indexing, and the carbon paper's selection."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.extmath import randomized_svd

from lonsdale.arrays import Floats
from lonsdale.errors import LonsdaleError

_VALUES = 40  # singular values found where k is not given
_FLAT = -0.001  # the paper's gradient, with the largest singular value as the unit


class LSI(TransformerMixin, BaseEstimator):
    """TF-IDF and a truncated SVD of sparse counts. A bin that only one training row has is dropped.

    Without ``k``, it is the number of singular values before their gradient first rises above −0.001.
    """

    def __init__(self, k: int | None = None, seed: int = 0) -> None:
        self.k, self.seed = k, seed

    def fit(self, X: Any, y: object = None) -> Self:
        counts = sparse.csr_matrix(X)
        n_rows, self.n_features_in_ = counts.shape
        self.bins_, rows_with = _occupancy(counts)
        self.bins_, self.rarity_ = self.bins_[rows_with > 1], np.log(n_rows / rows_with[rows_with > 1])
        most = min(n_rows, int(np.count_nonzero(self.rarity_)))
        if most < 1:
            raise LonsdaleError(
                "the structures have no bin that some share and others lack, so LSI finds nothing"
            )
        if self.k is not None and not 1 <= self.k <= most:
            raise LonsdaleError(f"--k {self.k}: with {n_rows} training rows, give a number from 1 to {most}")
        wanted = min(most, max(_VALUES, self.k or 0))
        _, self.singular_values_, self.components_ = randomized_svd(
            self._weighted(counts), wanted, n_iter=4, random_state=self.seed
        )
        gradient = np.gradient(self.singular_values_ / self.singular_values_[0]) if wanted > 1 else [0.0]
        self.k_ = self.k or max(1, int(np.argmax(np.append(gradient, 0.0) > _FLAT)))
        return self

    def _weighted(self, counts: Any) -> Any:
        """(n_rows, n_bins) term frequency times inverse document frequency."""
        kept = counts[:, self.bins_].astype(np.float32, copy=False)
        totals = np.asarray(kept.sum(axis=1)).ravel()
        kept.data *= self.rarity_.astype(np.float32)[kept.indices]
        kept.data /= np.repeat(np.maximum(totals, 1e-30), np.diff(kept.indptr))
        return kept

    def coordinates(self, X: Any) -> Floats:
        """Along every singular vector that was found, which may be more than k."""
        return np.asarray(self._weighted(sparse.csr_matrix(X)) @ self.components_.T, float)

    def transform(self, X: Any) -> Floats:
        return self.coordinates(X)[:, : self.k_]


def _occupancy(counts: Any) -> tuple[Any, Any]:
    """The bins that are ever occupied, and by how many rows."""
    occupied = counts.indices if counts.data.all() else counts.indices[counts.data != 0]
    if counts.shape[1] > len(occupied):  # a finely binned curve is too long to count along
        return np.unique(occupied, return_counts=True)
    tally = sum(np.bincount(part, minlength=counts.shape[1]) for part in np.array_split(occupied, 16))
    return np.flatnonzero(tally), np.asarray(tally)[np.flatnonzero(tally)]


class PearsonSelection(TransformerMixin, BaseEstimator):
    """The ``k`` columns that correlate most with one target, either way. Of identical columns, one counts."""

    def __init__(self, k: int = 15) -> None:
        self.k = k

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, labels = np.asarray(X, float), np.ravel(y)
        centred, spreads = features - features.mean(axis=0), features.std(axis=0)
        varies = spreads > 1e-9 * (1 + abs(features).max(axis=0))
        standard = centred / np.where(varies, spreads, np.inf)
        correlations = (labels - labels.mean()) @ standard / (len(labels) * labels.std() or 1.0)
        chosen: list[int] = []
        for column in np.argsort(-abs(correlations), kind="stable"):
            is_copy = (abs(standard[:, column] @ standard[:, chosen]) > (1 - 1e-9) * len(labels)).any()
            if len(chosen) < self.k and not is_copy and (varies[column] or not chosen):
                chosen.append(column)
        self.columns_, self.correlations_ = np.array(chosen), correlations[chosen]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        return np.asarray(X, float)[:, self.columns_]
