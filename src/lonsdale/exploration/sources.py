"""Where candidates come from. A source makes one crystal from a seed, on any worker."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.symmetry import Standard
from lonsdale.crystal.wyckoff import Sites, expand
from lonsdale.exploration.draws import drawn, fill_with_draws
from lonsdale.exploration.mutation import mutated, rewired
from lonsdale.exploration.nets import tighten
from lonsdale.exploration.space import Space

_NETS_TRIED = 64
_NET_CROWDING = 0.85  # of a draw's closest approach: springs push atoms apart at no cost
_SITES = {"small": (0.0, 2.0), "middling": (2.0, 5.0), "large": (5.0, 500.0)}  # in general positions


class Parent(NamedTuple):
    crystal: Crystal  # standard
    space_group: int
    hall: str


class Orders(NamedTuple):
    """For m candidates."""

    sources: Ints  # (m,) indices into `SOURCES`
    parents: Sequence[Parent | None]
    sites: Sites | None = None  # any that are drawn already
    planes: Floats | None = None  # of a hull; a relaxation that will hardly reach its window is stopped

    @classmethod
    def plain(cls, size: int) -> "Orders":
        return cls(np.zeros(size, np.int64), [None] * size)

    def part(self, rows: slice) -> "Orders":
        sites = self.sites and Sites._make(array[rows] for array in self.sites)
        return Orders(self.sources[rows], self.parents[rows], sites, self.planes)


class Source(NamedTuple):
    kind: str  # draw, net, rewire or mutate
    size: str = ""  # of `_SITES`; empty for any

    @property
    def needs_parent(self) -> bool:
        return self.kind in _CHANGES

    @property
    def is_tetrahedral(self) -> bool:
        return self.kind in ("net", "rewire")


_CHANGES: dict[str, Callable[..., Orbits | None]] = {"rewire": rewired, "mutate": mutated}
SOURCES = (
    Source("draw"),
    *(Source("draw", size) for size in _SITES),
    *(Source("net", size) for size in ("small", "middling")),
    *map(Source, _CHANGES),
)


class Maker:
    def __init__(self, space: Space) -> None:
        self.space = space

    @cached_property
    def spaces(self) -> dict[str, Space | None]:
        """None for a size that no cell of the search has."""
        return {size: self.space.with_sites(*bounds) for size, bounds in _SITES.items()}

    def make(self, orders: Orders, seeds: Ints) -> tuple[Sites, Orbits]:
        """The draws among them, and all the candidates. Where a source fails, one has no atoms."""
        sites = orders.sites or Sites.empty(len(seeds), self.space.max_atoms)
        for index in np.unique(orders.sources):
            if SOURCES[index].kind == "draw":
                fill_with_draws(
                    sites, self._space_of(SOURCES[index]), np.where(orders.sources == index, seeds, -1)
                )
        batch = expand(sites)
        for place, (index, parent) in enumerate(zip(orders.sources.tolist(), orders.parents, strict=True)):
            if (source := SOURCES[index]).kind == "draw":
                continue
            rng = np.random.default_rng(seeds[place])
            if parent is None:
                made = self._net(self._space_of(source), rng)
            else:
                made = _CHANGES[source.kind](*Standard.of(*parent).primitive(), self.space, rng)
            if made is not None:
                batch.put(place, made)
        return sites, batch

    def _space_of(self, source: Source) -> Space:
        return (source.size and self.spaces[source.size]) or self.space

    def _net(self, space: Space, rng: np.random.Generator) -> Orbits | None:
        loose = space._replace(closest=_NET_CROWDING * space.closest)
        strains = tighten(batch := drawn(loose, _NETS_TRIED, rng), space)
        # The simplest nets come again and again, so each strain gets one chance however often it is met.
        values, firsts = np.unique(strains.round(2), return_index=True)
        if not len(firsts := firsts[np.isfinite(values)]):
            return None
        chosen = firsts[int(len(firsts) * rng.random() ** 0.5)]
        return Orbits._make(array[chosen : chosen + 1] for array in batch)
