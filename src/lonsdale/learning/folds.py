"""Splits that keep the rows of one group together."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from lonsdale.arrays import Flags, Floats, Ints


def joined_groups(*labellings: Sequence[Hashable]) -> Ints:
    """A number for each row. Rows that share a label in any labelling share it."""
    size, links = len(labellings[0]), []
    for labels in labellings:
        firsts: dict[Hashable, int] = {}
        links += [(row, firsts.setdefault(label, row)) for row, label in enumerate(labels)]
    graph = sparse.coo_matrix((np.ones(len(links)), tuple(np.transpose(links))), (size, size))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def folds_of(groups: Ints, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """The rows to train on and to test on. Without groups, those of scikit-learn's shuffled `KFold`."""
    _, numbered, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.RandomState(seed).permutation(len(sizes))
    room = np.array([len(part) for part in np.array_split(numbered, count)])
    homes = np.empty(len(sizes), int)
    # The large groups go where there is most room, and the single rows then fill the folds in turn.
    for group in sorted(order, key=lambda group: -sizes[group]):
        homes[group] = room.argmax() if sizes[group] > 1 else (room > 0).argmax()
        room[homes[group]] -= sizes[group]
    tests = (homes[numbered] == fold for fold in range(count))
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests if test.any()]


def stratified_holdout(values: Floats, groups: Ints, seed: int) -> Flags:
    """A fifth of the groups, spread over ``values`` as the whole is: one from each five in their order."""
    _, numbered, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = (np.bincount(numbered, values) / sizes).argsort(kind="stable")
    starts = np.arange(0, len(order) - 4, 5)
    return np.isin(numbered, order[starts + np.random.default_rng(seed).integers(5, size=len(starts))])
