import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import KFold
from sklearn.svm import SVR

from lonsdale.learning import (
    LSI,
    Forest,
    GaussianProcess,
    Network,
    PearsonSelection,
    SupportVectors,
    evidence,
    gaussian_process,
)
from lonsdale.learning.evaluation import recall
from lonsdale.learning.folds import folds_of, joined_groups, stratified_holdout
from lonsdale.learning.tuning import tuned


def wavy(size, seed, noise=0.1):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(size, 4))
    return features, np.sin(2 * features[:, 0]) + features[:, 1] + noise * rng.normal(size=size)


def test_the_process_is_scikit_learn_s_with_the_same_kernel():
    (features, labels), (others, _) = wavy(60, 0), wavy(20, 1)
    ours = GaussianProcess(blocks=[0, 0, 0, 0]).fit(features, labels)
    (linear,), (sharpness,), amplitude, noise = evidence.Weights.of(ours.weights_[0])
    kernel = (
        linear * kernels.DotProduct(1e-9)
        + amplitude * kernels.Matern(np.sqrt(3 / sharpness), nu=1.5)
        + evidence.OFFSET
        + kernels.WhiteKernel(noise)
    )
    peer = GaussianProcessRegressor(kernel, optimizer=None, normalize_y=True).fit(
        ours._scaled(features).astype(float), labels
    )
    means, spreads = peer.predict(ours._scaled(others).astype(float), return_std=True)
    assert np.array(ours.predict(others, return_std=True)) == pytest.approx(
        np.array([means, spreads * ours.factors_[0]]), abs=1e-5
    )


def test_it_finds_the_columns_that_matter_and_knows_where_it_has_not_been():
    (features, labels), (others, truths) = wavy(300, 0), wavy(2000, 1)
    process = GaussianProcess().fit(features, labels)
    means, spreads = process.predict(others, return_std=True)
    assert np.std(means - truths) < 0.16 and 0.85 < np.mean(abs(means - truths) < 1.645 * spreads) < 0.95
    assert process.predict(others + [6, 0, 0, 0], return_std=True)[1].mean() > 4 * spreads.mean()  # noqa: RUF005


def test_many_rows_go_through_a_basis_and_still_count(monkeypatch):
    (features, labels), (others, truths) = wavy(3000, 0, noise=0.5), wavy(500, 1, noise=0)
    for name in "_EVIDENCE_ROWS", "_SPREAD_ROWS", "_BASIS_ROWS":
        monkeypatch.setattr(gaussian_process, name, 150)
    few, many = (
        np.std(GaussianProcess().fit(features[:n], labels[:n]).predict(others) - truths) for n in (150, 3000)
    )
    assert many < 0.6 * few


def test_copies_do_not_vouch_for_one_another():
    (features, labels), (others, truths) = wavy(80, 0), wavy(1000, 1)
    process = GaussianProcess().fit(
        features.repeat(3, axis=0), labels.repeat(3), groups=np.arange(80).repeat(3)
    )
    means, spreads = process.predict(others, return_std=True)
    assert np.mean(abs(means - truths) < 1.645 * spreads) > 0.8


def test_the_kept_arrays_predict_as_scikit_learn_does():
    (features, labels), (others, _) = wavy(100, 0), wavy(30, 1)
    standard, centre, scale = (
        (labels - labels.mean()) / labels.std(),
        features.mean(axis=0),
        features.std(axis=0),
    )
    forest = RandomForestRegressor(20, max_features=2, random_state=3).fit(features, standard).predict(others)
    machine = (
        SVR(C=10, gamma=0.125, epsilon=0.05)
        .fit((features - centre) / scale, standard)
        .predict((others - centre) / scale)
    )
    for learner, expected in (Forest(20, 2, seed=3), forest), (SupportVectors(), machine):
        assert learner.fit(features, labels).predict(others) == pytest.approx(
            expected * labels.std() + labels.mean(), abs=1e-5
        )


def test_a_network_learns_two_targets_at_once():
    (features, labels), (others, truths) = wavy(400, 0), wavy(200, 1)
    network = Network((30, 30), 5e-3, activation="logistic").fit(
        features, np.c_[labels, 1000 * features[:, 2]]
    )
    assert (np.std(network.predict(others) - np.c_[truths, 1000 * others[:, 2]], axis=0) < [0.3, 150]).all()


def test_tuning_mends_bad_settings():
    (features, labels), (others, truths) = wavy(150, 0), wavy(200, 1)
    poor = SupportVectors(C=0.01)
    better = tuned(poor, features, labels[:, None], np.arange(150), 20, 0)
    before, after = (
        np.std(learner.fit(features, labels).predict(others) - truths) for learner in (poor, better)
    )
    assert after < 0.5 * before


def test_lsi_is_the_paper_s_formula_and_a_dense_svd():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.random((40, 3)) ** 3 @ rng.random((3, 60)) ** 3 * 5)
    counts[:, 0], counts[3, 0] = 0, 7  # seen in one crystal only
    index = LSI(k=4).fit(sparse.csr_matrix(counts[:30]))
    kept = counts[:, (counts[:30] > 0).sum(axis=0) > 1]
    weighted = kept / kept.sum(axis=1, keepdims=True) * np.log(30 / (kept[:30] > 0).sum(axis=0))
    _, values, vectors = np.linalg.svd(weighted[:30])
    assert index.singular_values_[:8] == pytest.approx(values[:8], rel=1e-4)
    assert abs(index.transform(sparse.csr_matrix(counts[30:]))) == pytest.approx(
        abs(weighted[30:] @ vectors[:4].T), abs=1e-5
    )


def test_the_gradient_rule_finds_where_the_values_flatten():
    rng = np.random.default_rng(0)
    topics = np.kron(np.eye(5), np.ones(80))
    counts = rng.poisson(400 * topics[rng.choice(5, 200, p=[0.4, 0.3, 0.15, 0.1, 0.05])])
    assert LSI().fit(sparse.csr_matrix(counts)).k_ in (6, 7, 8)  # five topics, and the step after them


def test_selection_takes_the_strongest_correlations_of_either_sign():
    features, labels = wavy(300, 0)
    table = np.c_[features, -2 * features[:, 1], np.ones(300), -labels]
    assert PearsonSelection(3).fit(table, labels).columns_.tolist() in ([6, 1, 0], [6, 4, 0])


def test_folds_are_scikit_learn_s_unless_rows_are_grouped():
    ours, theirs = folds_of(np.arange(53), 5, 0), KFold(5, shuffle=True, random_state=0).split(range(53))
    assert [new.tolist() for _, new in ours] == [new.tolist() for _, new in theirs]
    groups = joined_groups(
        [0, 0, 1, 1, *range(2, 48)], ["a", "b", "b", "c", *[f"{i // 3}" for i in range(46)]]
    )
    assert len(set(groups[:4])) == 1 and len(set(groups)) == 17
    folds = folds_of(groups, 4, 1)
    assert sorted(np.concatenate([new for _, new in folds])) == list(range(50))
    assert all(not set(groups[known]) & set(groups[new]) and 10 <= len(new) <= 15 for known, new in folds)


def test_the_holdout_follows_the_distribution():
    values = np.random.default_rng(0).exponential(size=500)
    held = stratified_holdout(values, np.arange(500), 0)
    assert held.sum() == 100 and np.quantile(values[held], [0.1, 0.5, 0.9]) == pytest.approx(
        np.quantile(values, [0.1, 0.5, 0.9]), rel=0.1
    )


def test_recall():
    truths = np.arange(20.0)
    assert [recall(g, truths) for g in (truths, -truths, np.ones(20), np.roll(truths, 1))] == pytest.approx(
        [1, 0, 0.15, 2 / 3]
    )
