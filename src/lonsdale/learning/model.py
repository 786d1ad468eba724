"""From structures to predictions: a descriptor, a reduction and a learner, as one estimator."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.bonds import bond_graph, parts_of
from lonsdale.crystal.cell import Crystal
from lonsdale.descriptors.base import Descriptor
from lonsdale.descriptors.sfcm import SFCM
from lonsdale.descriptors.statistics import VoronoiStatistics
from lonsdale.errors import LonsdaleError
from lonsdale.learning import recipes
from lonsdale.learning.extent import EXTENTS, extent_of, trend_of
from lonsdale.learning.reduction import LSI, PearsonSelection
from lonsdale.learning.tuning import tuned


class Rows(NamedTuple):
    """What a model needs of some structures."""

    features: Any  # (n_rows, n_columns), dense or sparse
    fractions: Floats  # (n_rows, n_elements) of the atoms
    sizes: Floats  # (n_rows, len(EXTENTS))

    def take(self, chosen: Ints) -> "Rows":
        return Rows(*(part[chosen] for part in self))


class Model(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A scikit-learn regressor of lists of `Atoms`. The parameters are the options of `train`.

    ``descriptor`` is a name or a descriptor. ``targets`` names the labels' columns, for the forest's presets.
    """

    def __init__(
        self,
        descriptor: str | Descriptor | None = None,
        learner: str | None = None,
        targets: Sequence[str] | None = None,
        extent: str | None = None,
        k: int | str | None = None,
        tune: int = 0,
        seed: int = 0,
    ) -> None:
        self.descriptor, self.learner, self.targets = descriptor, learner, targets
        self.extent, self.k, self.tune, self.seed = extent, k, tune, seed

    def fit(self, X: Sequence[Atoms], y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        labels = np.asarray(y, float)
        if len(labels) != len(X) or not np.isfinite(labels).all():
            raise LonsdaleError("give one finite label, or row of labels, for each structure")
        self.__dict__.pop("extents_", None)
        self.prepare(X)
        self.fit_rows(self.rows(map(self.describe, X)), labels.reshape(len(labels), -1), groups)
        self.is_single_ = labels.ndim == 1
        return self

    def predict(self, X: Sequence[Atoms], return_std: bool = False) -> Any:
        check_is_fitted(self, "heads_")
        if isinstance(X, Atoms) or not len(X):
            raise LonsdaleError("give a list of one or more structures")
        found = self.predict_rows(self.rows(map(self.describe, X)), return_std)
        means, spreads = (values[:, 0] if self.is_single_ else values for values in found)
        return (means, spreads) if return_std else means

    def prepare(self, structures: Sequence[Atoms]) -> None:
        """Settle the descriptor and the elements. No label is seen."""
        learner = self.learner and recipes.known_name(self.learner, recipes.LEARNERS, "--learner")
        descriptor = self.descriptor or recipes.LEARNERS[learner or "gp"]
        descriptor = (
            recipes.descriptor_named(descriptor) if isinstance(descriptor, str) else clone(descriptor)
        )
        is_sparse, is_voronoi = isinstance(descriptor, SFCM), isinstance(descriptor, VoronoiStatistics)
        self.learner_ = learner or ("mlp" if is_sparse else "forest" if is_voronoi else "gp")
        if self.extent not in (None, *EXTENTS):
            raise LonsdaleError(f"--extent {self.extent}: choose among {', '.join(EXTENTS)}")
        if self.k is not None and not (is_sparse and (self.k == "gradient" or str(self.k).isdecimal())):
            raise LonsdaleError(f"--k {self.k}: give a number or 'gradient', with an SFC-M descriptor")
        self.elements_ = np.unique(np.concatenate([atoms.numbers for atoms in structures] or [[]])).astype(
            int
        )
        self.descriptor_ = descriptor.fit(structures) if len(structures) else descriptor

    def require(self, numbers: Iterable[int]) -> None:
        if unseen := sorted(set(numbers) - set(self.elements_.tolist())):
            missing, known = (
                ", ".join(chemical_symbols[z] for z in group) for group in (unseen, self.elements_)
            )
            raise LonsdaleError(f"the model never saw {missing}; it was trained on {known}")

    def describe(self, atoms: Atoms) -> tuple[Any, Floats, list[float]]:
        """One structure's part of `Rows`. Safe to call from several threads."""
        self.require(atoms.numbers.tolist())
        features, molecules = self.descriptor_.describe(atoms), 1
        if "molecule" in getattr(self, "extents_", EXTENTS):
            dimensions = parts_of(bond_graph(Crystal.in_vacuum(atoms))).dimensions
            molecules = len(atoms) if dimensions.any() else len(dimensions)
        fractions = (atoms.numbers[:, None] == self.elements_).mean(axis=0)
        return features, fractions, [1, len(atoms), len(atoms) / molecules]

    def rows(self, described: Iterable[tuple[Any, Floats, list[float]]]) -> Rows:
        features, fractions, sizes = zip(*described, strict=True)
        return Rows(self.descriptor_.stack(features), np.array(fractions), np.array(sizes))

    def fit_rows(self, rows: Rows, labels: Floats, groups: ArrayLike | None = None) -> Self:
        """``labels`` is (n_rows, n_targets)."""
        names = self.targets_ = list(self.targets or (f"target {i + 1}" for i in range(labels.shape[1])))
        groups = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
        # The papers' learners see the labels as they are, unless told otherwise.
        is_default = self.learner_ == "gp"
        found = [
            extent_of(name, rows.fractions, rows.sizes, column)
            if is_default and not self.extent
            else (self.extent or "intensive", False)
            for name, column in zip(names, labels.T, strict=True)
        ]
        self.extents_, self.guessed_ = [extent for extent, _ in found], [is_guess for _, is_guess in found]
        self.cell_sizes_ = np.unique(rows.sizes[:, 1])
        reduced = labels / self._sizes(rows)
        self.trends_ = np.column_stack([trend_of(rows.fractions, column) for column in reduced.T])
        self.trends_ *= is_default or self.extent is not None
        reduced -= rows.fractions @ self.trends_

        features, self.index_ = rows.features, None
        if isinstance(self.descriptor_, SFCM):
            preset = min(recipes.sfc_preset(self.descriptor_)[0], len(labels) // 2)
            self.index_ = LSI(None if self.k == "gradient" else int(self.k or preset), self.seed).fit(
                features
            )
            features = self.index_.transform(features)
        is_multitask = self.learner_ in ("gp", "mlp")
        self.heads_: list[list[Any]] = []
        for columns in [list(range(len(names)))] if is_multitask else [[i] for i in range(len(names))]:
            selection, chosen = None, features
            if isinstance(self.descriptor_, VoronoiStatistics) and not is_multitask:
                selection = PearsonSelection().fit(features, reduced[:, columns])
                chosen = selection.transform(features)
            learner = recipes.learner_named(self.learner_, self.descriptor_, names[columns[0]], self.seed)
            if self.tune:
                learner = tuned(learner, chosen, reduced[:, columns], groups, self.tune, self.seed)
            self.heads_.append([selection, learner.fit(chosen, reduced[:, columns], groups)])
        self.spread_factors_, self.is_single_ = np.ones(len(names)), len(names) == 1
        return self

    def predict_rows(self, rows: Rows, with_spread: bool = True) -> tuple[Floats, Floats]:
        """Means and standard deviations, (n_rows, n_targets) each."""
        features = rows.features if self.index_ is None else self.index_.transform(rows.features)
        means, spreads = [], []
        for selection, learner in self.heads_:
            found = learner.predict(
                features if selection is None else selection.transform(features), with_spread
            )
            means.append(found[0] if with_spread else found)
            spreads.append(found[1] if with_spread else np.zeros_like(found))
        sizes = self._sizes(rows)
        return (np.hstack(means) + rows.fractions @ self.trends_) * sizes, np.hstack(
            spreads
        ) * sizes * self.spread_factors_

    def answers(self, described: Iterable[Any], column: Callable[[str], str] = str) -> list[dict[str, float]]:
        """For each result of `describe`, each target's ``column`` and its ``_std``, rounded for a table."""
        keys = [column(name) + ending for name in self.targets_ for ending in ("", "_std")]
        means, spreads = self.predict_rows(self.rows(described))
        digits = 3 - np.floor(np.log10(np.maximum(spreads, 1e-30))).astype(int)  # four, of the uncertainty
        table = zip(
            np.dstack([means, spreads]).reshape(len(means), -1).tolist(),
            digits.repeat(2, axis=1).tolist(),
            strict=True,
        )
        return [dict(zip(keys, map(round, *row), strict=True)) for row in table]

    def _sizes(self, rows: Rows) -> Floats:
        return rows.sizes[:, [EXTENTS.index(extent) for extent in self.extents_]]

    def unfitted(self) -> "Model":
        """A copy that keeps only what `prepare` settled."""
        copy = clone(self)
        copy.learner_, copy.descriptor_, copy.elements_ = self.learner_, self.descriptor_, self.elements_
        return copy
