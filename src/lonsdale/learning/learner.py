"""What all learners share.

Their fitted state is plain arrays, so that a model file holds no code and outlives scikit-learn's versions.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import validate_data

from lonsdale.arrays import Floats, Ints


class Learner(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A subclass sees (n_rows, n_targets) labels of zero mean and unit variance."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows of one of the ``groups`` are near copies, and must not vouch for one another."""
        features, labels = validate_data(
            self, X, y, multi_output=True, y_numeric=True, dtype=[np.float64, np.float32]
        )
        self.is_single_ = labels.ndim == 1
        labels = labels.reshape(len(labels), -1).astype(float)
        self.label_means_, self.label_scales_ = labels.mean(axis=0), labels.std(axis=0) + 1e-300
        self.box_ = np.array([features.min(axis=0), features.max(axis=0)], float)
        numbered = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
        return self._fit(features, (labels - self.label_means_) / self.label_scales_, numbered)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        features = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        means, spreads = self._predict(features, return_std)
        results = [means * self.label_scales_ + self.label_means_, spreads * self.label_scales_]
        means, spreads = (result[:, 0] if self.is_single_ else result for result in results)
        return (means, spreads) if return_std else means

    def _strangeness(self, features: Any) -> Floats:
        """(n_rows, 1): one inside the training rows' range, and more for each range that lies beyond it."""
        low, high = self.box_
        beyond = abs(features - np.clip(features, low, high)) / (high - low + 1e-3 * abs(high) + 1e-12)
        return np.asarray(1 + 4 * np.linalg.norm(beyond, axis=1, keepdims=True).clip(max=100))

    def _fit(self, features: Any, labels: Floats, groups: Ints) -> Self:
        raise NotImplementedError

    def _predict(self, features: Any, with_spread: bool) -> tuple[Floats, Floats]:
        raise NotImplementedError
