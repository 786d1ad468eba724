"""Which crystals a potential knows least.

A site's leverage is the variance of its energy if the output weights were refitted to the sites seen so far.
It is large for surroundings unlike all of those, and it falls for their like once one has been picked.
"""

from collections.abc import Sequence

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.engines.frames import Frame
from lonsdale.engines.nep.fitting.batches import make_batches
from lonsdale.engines.nep.fitting.network import Network, Shape
from lonsdale.engines.nep.model import NepModel

_RIDGE = 1e-4


def least_known(
    model: NepModel, seen: Sequence[Crystal], offered: Sequence[Crystal], count: int, worth: Floats
) -> list[int]:
    """Indices into ``offered``, by the mean leverage of each one's sites times its ``worth``."""
    known, _ = _features(model, seen)
    features, owners = _features(model, offered)
    covariance = np.linalg.inv(known.T @ known + _RIDGE * np.eye(known.shape[1]))
    leverages, picked = ((features @ covariance) * features).sum(axis=1), list[int]()
    for _ in range(min(count, len(offered))):
        scores = worth * np.bincount(owners, leverages) / np.bincount(owners)
        scores[picked] = -np.inf
        picked.append(int(scores.argmax()))
        for row in features[owners == picked[-1]]:
            pull = covariance @ row
            pull /= np.sqrt(1 + row @ pull)
            covariance -= np.outer(pull, pull)
            leverages -= (features @ pull) ** 2
    return picked


def _features(model: NepModel, crystals: Sequence[Crystal]) -> tuple[Floats, Ints]:
    """A row for each independent site, and the crystal that it belongs to."""
    network = Network(len(model.numbers), Shape.of(model), 0)
    network.start_from(model, dict.fromkeys(model.numbers, 0.0))
    frames = (Frame(crystal, 0.0, 0 * crystal.fractional, None) for crystal in crystals)
    rows, owners, done = [], [], 0
    for batch in make_batches(frames, model.numbers, network.shape.cutoffs):
        rows.append(network.features(batch).double().numpy())
        owners.append(done + batch.frames.numpy())
        done += len(batch.sizes)
    return np.concatenate(rows), np.concatenate(owners)
