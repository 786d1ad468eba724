"""Labelled frames, and the padded tensors that training reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lonsdale.crystal.neighbours import pairs_within
from lonsdale.engines.frames import Frame

_ATOMS_PER_BATCH = 192


class Batch(NamedTuple):
    """f frames with a atoms in all, each with j neighbours, nearest first."""

    vectors: Tensor  # (a, j, 3) Å; the padding lies on the cutoff
    others: Tensor  # (a, j) indices of atoms
    n_close: int  # no atom has more neighbours within the angular cutoff
    kinds: Tensor  # (a,)
    frames: Tensor  # (a,)
    sizes: Tensor  # (f,)
    weights: Tensor  # (f,)
    energies: Tensor  # (f,) eV, less the elements' reference energies
    forces: Tensor  # (a, 3) eV/Å
    virials: Tensor  # (f, 3, 3) eV
    has_virial: Tensor  # (f,)


def make_batches(
    frames: Sequence[Frame], references: dict[int, float], cutoffs: tuple[float, float]
) -> Iterator[Batch]:
    """``references`` holds each element's energy in eV, in the order of the kinds."""
    group: list[Frame] = []
    for frame in frames:
        group.append(frame)
        if sum(len(member.forces) for member in group) >= _ATOMS_PER_BATCH:
            yield _batch(group, references, cutoffs)
            group = []
    if group:
        yield _batch(group, references, cutoffs)


def _batch(frames: list[Frame], references: dict[int, float], cutoffs: tuple[float, float]) -> Batch:
    sizes = np.array([len(frame.forces) for frame in frames])
    firsts = sizes.cumsum() - sizes
    lists = [pairs_within(frame.crystal, max(cutoffs)) for frame in frames]
    centres = np.concatenate([pairs.centres + first for pairs, first in zip(lists, firsts, strict=True)])
    targets = np.concatenate([pairs.others + first for pairs, first in zip(lists, firsts, strict=True)])
    distances = np.concatenate([pairs.distances for pairs in lists])
    order = np.lexsort((distances, centres))
    ranks = np.arange(len(centres)) - centres.searchsorted(centres)
    others = np.zeros((sizes.sum(), ranks.max(initial=0) + 1), np.int32)
    vectors = np.zeros((*others.shape, 3), np.float32)
    vectors[..., 0] = max(cutoffs)
    others[centres, ranks] = targets[order]
    vectors[centres, ranks] = np.concatenate([pairs.vectors for pairs in lists])[order]
    numbers = np.concatenate([frame.crystal.numbers for frame in frames])

    def singles(values: object) -> Tensor:
        return torch.from_numpy(np.array(values, np.float32))

    return Batch(
        vectors=torch.from_numpy(vectors),
        others=torch.from_numpy(others),
        n_close=int(ranks[distances[order] < cutoffs[1]].max(initial=0)) + 1,
        kinds=torch.from_numpy(np.searchsorted(list(references), numbers)),
        frames=torch.from_numpy(np.repeat(np.arange(len(frames)), sizes)),
        sizes=singles(sizes),
        weights=singles([frame.weight for frame in frames]),
        energies=singles([f.energy - sum(map(references.__getitem__, f.crystal.numbers)) for f in frames]),
        forces=singles(np.concatenate([frame.forces for frame in frames])),
        virials=singles([np.zeros((3, 3)) if f.virial is None else f.virial for f in frames]),
        has_virial=singles([frame.virial is not None for frame in frames]),
    )
