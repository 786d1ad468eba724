"""Holding frames out by structure, so that no near copy of a tested frame is trained on."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence

import numpy as np

from lonsdale.arrays import Flags, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import identify
from lonsdale.engines.frames import Frame

_SHARE, _MOST_SHARE = 0.1, 0.25  # of the frames
_SAME_PLACE = 0.5  # Å, root mean square
_REMEMBERED = 100  # earlier structures of the same atoms that a frame is compared with


def structures_of(crystals: Sequence[Crystal]) -> list[Hashable]:
    """Alike for frames of one covalent net, or of the same atoms in nearly the same places of their cell."""
    keys: list[Hashable] = []
    firsts: dict[bytes, deque[int]] = defaultdict(lambda: deque(maxlen=_REMEMBERED))
    for index, crystal in enumerate(crystals):
        earlier = firsts[crystal.numbers.tobytes()]
        moves = np.reshape([crystals[i].fractional for i in earlier], (-1, *crystal.fractional.shape))
        moves = ((moves - crystal.fractional + 0.5) % 1 - 0.5) @ crystal.lattice
        if len(near := np.flatnonzero((moves**2).sum(axis=2).mean(axis=1) < _SAME_PLACE**2)):
            keys.append(keys[earlier[near[0]]])
        else:
            identity = identify(crystal)
            keys.append(identity.family if identity.is_net else index)
            earlier.append(index)
    return keys


def hold_out(frames: Sequence[Frame], structures: Sequence[Hashable], seed: int) -> tuple[Flags, bool]:
    """About a tenth; and whether they are whole structures, or for lack of those each one's last frames.

    A potential needs its lowest structure and all its elements, so those stay.
    """
    members: dict[Hashable, list[int]] = defaultdict(list)
    for index, key in enumerate(structures):
        members[key].append(index)
    lowest = np.argmin([f.energy / len(f.forces) if f.energy_weight else np.inf for f in frames])
    groups, held = list(members.values()), np.zeros(len(frames), bool)
    elements = np.array([np.bincount(frame.crystal.numbers, minlength=119) > 0 for frame in frames])
    left: Ints = elements.sum(axis=0)
    for group in map(groups.__getitem__, np.random.default_rng(seed).permutation(len(groups))):
        if held.mean() >= _SHARE:
            break
        after = left - elements[group].sum(axis=0)
        if (
            lowest not in group
            and held.sum() + len(group) <= _MOST_SHARE * len(frames)
            and after[left > 0].all()
        ):
            held[group], left = True, after
    if held.mean() >= _SHARE / 2:
        return held, True
    for group in groups:
        held[group[len(group) - round(_SHARE * len(group)) :]] = True
    held[-1] |= not held.any()
    return held, False
