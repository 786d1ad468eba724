"""Finding a structure again among many, whatever its cell, origin and order of atoms."""

from bisect import bisect
from collections import defaultdict
from typing import Generic, TypeVar

import numpy as np

from lonsdale.arrays import Singles
from lonsdale.crystal.identity import Identity, are_close

# Without an energy to confirm a match, distances must agree more closely than in a search.
_SAME_DISTANCES = 0.004
Name = TypeVar("Name")


class Met(Generic[Name]):
    """The structures met so far: each family's in order of their mean distance."""

    def __init__(self) -> None:
        self._families: dict[str, list[tuple[float, Name, Singles]]] = defaultdict(list)

    def first(self, identity: Identity, name: Name) -> Name | None:
        """That of an earlier copy, by `geometric_identity`. Where there is none, this one is recorded."""
        family, distances, _ = identity
        shelf, mean = self._families[family], float(distances.mean())
        low, here, high = (
            bisect(shelf, mean * (1 + side * _SAME_DISTANCES), key=lambda row: row[0]) for side in (-1, 0, 1)
        )
        if near := shelf[low:high]:
            same = are_close(np.array([row[2] for row in near], float), distances, _SAME_DISTANCES)
            if same.any():
                return near[same.argmax()][1]
        shelf.insert(here, (mean, name, distances.astype(np.float32)))
        return None
