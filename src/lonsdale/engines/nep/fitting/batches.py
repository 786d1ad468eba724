"""The padded tensors that training reads. A frame with symmetry costs only its independent sites."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.orbits import tensor_symmetrizer
from lonsdale.crystal.symmetry import Symmetry, symmetry_of
from lonsdale.engines.frames import Frame
from lonsdale.errors import LonsdaleError

_SITES_PER_BATCH = 160
_TOLERANCE = 2e-5  # Å
_MOST_SYMMETRIC_ATOMS = 200  # a larger frame is seldom symmetric, and finding out is slow


class Batch(NamedTuple):
    """f frames with a atoms and s independent sites in all. Each site has j neighbours, nearest first."""

    vectors: Tensor  # (s, j, 3) Å; the padding lies on the cutoff
    others: Tensor  # (s, j) indices of atoms
    n_close: int  # no site has more neighbours within the angular cutoff
    kinds: Tensor  # (a,)
    sites: Tensor  # (a,) the site that each atom is a copy of
    shares: Tensor  # (a, 3, 3) turns the force on an atom into its share of that on its site
    atoms: Tensor  # (s,)
    multiplicities: Tensor  # (s,)
    frames: Tensor  # (s,)
    symmetrizers: Tensor  # (f, 9, 9)
    sizes: Tensor  # (f,)
    weights: Tensor  # (f,)
    energy_weights: Tensor  # (f,)
    energies: Tensor  # (f,) eV
    forces: Tensor  # (a, 3) eV/Å
    virials: Tensor  # (f, 3, 3) eV
    stress_weights: Tensor  # (f,)

    def on_sites(self, forces: Tensor) -> Tensor:
        """(a, 3) to (s, 3)"""
        turned = (self.shares * forces[:, None]).sum(2)
        return forces.new_zeros(len(self.atoms), 3).index_add(0, self.sites, turned)

    def symmetrized(self, virials: Tensor) -> Tensor:
        """(f, 3, 3) to (f, 9)"""
        return (self.symmetrizers * virials.reshape(-1, 1, 9)).sum(2)

    def to(self, device: torch.device) -> "Batch":
        return Batch._make(field.to(device) if isinstance(field, Tensor) else field for field in self)


class _Reduced(NamedTuple):
    frame: Frame
    atoms: Ints
    sites: Ints
    shares: Floats
    symmetrizer: Floats


def make_batches(
    frames: Iterable[Frame], elements: Sequence[int], cutoffs: tuple[float, float]
) -> Iterator[Batch]:
    """``elements`` are rising atomic numbers, one for each kind."""
    group: list[_Reduced] = []
    for frame in frames:
        group.append(_reduced(frame))
        if sum(len(member.atoms) for member in group) >= _SITES_PER_BATCH:
            yield _batch(group, elements, cutoffs)
            group = []
    if group:
        yield _batch(group, elements, cutoffs)


def _reduced(frame: Frame) -> _Reduced:
    crystal, size = frame.crystal, len(frame.forces)
    symmetry = Symmetry(np.eye(3)[None], np.zeros((1, 3)), np.arange(size)[None])
    if size <= _MOST_SYMMETRIC_ATOMS:
        with suppress(LonsdaleError):
            symmetry = symmetry_of(crystal, _TOLERANCE)
    atoms, sites, counts = np.unique(symmetry.leaders, return_inverse=True, return_counts=True)
    motions = crystal.lattice.T @ symmetry.orbits(crystal).motions[0] @ np.linalg.inv(crystal.lattice).T
    shares = motions.swapaxes(1, 2) / counts[sites, None, None]
    return _Reduced(frame, atoms, sites, shares, tensor_symmetrizer(symmetry.turns(crystal.lattice)))


def _batch(group: list[_Reduced], elements: Sequence[int], cutoffs: tuple[float, float]) -> Batch:
    frames = [member.frame for member in group]
    sizes, n_sites = np.array([(len(member.sites), len(member.atoms)) for member in group]).T

    def joined(parts: Iterable[Ints], counts: Ints) -> Ints:
        """Indices within each frame, as indices within the batch."""
        return np.concatenate(
            [part + first for part, first in zip(parts, counts.cumsum() - counts, strict=True)]
        )

    def singles(values: object) -> Tensor:
        return torch.from_numpy(np.array(values, np.float32))

    lists = [pairs_within(member.frame.crystal, max(cutoffs), member.atoms) for member in group]
    centres, sites = joined((p.centres for p in lists), n_sites), joined((m.sites for m in group), n_sites)
    distances = np.concatenate([pairs.distances for pairs in lists])
    order = np.lexsort((distances, centres))
    ranks = np.arange(len(centres)) - centres.searchsorted(centres)
    others = np.zeros((n_sites.sum(), ranks.max(initial=0) + 1), np.int64)
    vectors = np.zeros((*others.shape, 3), np.float32)
    vectors[..., 0] = max(cutoffs)
    others[centres, ranks] = joined((pairs.others for pairs in lists), sizes)[order]
    vectors[centres, ranks] = np.concatenate([pairs.vectors for pairs in lists])[order]
    numbers = np.concatenate([frame.crystal.numbers for frame in frames])
    return Batch(
        vectors=torch.from_numpy(vectors),
        others=torch.from_numpy(others),
        n_close=int(ranks[distances[order] < cutoffs[1]].max(initial=0)) + 1,
        kinds=torch.from_numpy(np.searchsorted(elements, numbers)),
        sites=torch.from_numpy(sites),
        shares=singles(np.concatenate([member.shares for member in group])),
        atoms=torch.from_numpy(joined((member.atoms for member in group), sizes)),
        multiplicities=singles(np.bincount(sites)),
        frames=torch.from_numpy(np.repeat(np.arange(len(frames)), n_sites)),
        symmetrizers=singles([member.symmetrizer for member in group]),
        sizes=singles(sizes),
        weights=singles([frame.weight for frame in frames]),
        energy_weights=singles([frame.energy_weight for frame in frames]),
        energies=singles([frame.energy for frame in frames]),
        forces=singles(np.concatenate([frame.forces for frame in frames])),
        virials=singles([np.zeros((3, 3)) if f.virial is None else f.virial for f in frames]),
        stress_weights=singles([(frame.virial is not None) * frame.stress_weight for frame in frames]),
    )
