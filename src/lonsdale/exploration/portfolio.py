"""The default method: a bandit shares the time among all sources, by what each has lately found."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lonsdale.arrays import Floats, Ints
from lonsdale.exploration.archive import Entry
from lonsdale.exploration.examination import Finding
from lonsdale.exploration.nets import is_tetrahedral
from lonsdale.exploration.proposer import Lesson, Proposer
from lonsdale.exploration.settings import Settings
from lonsdale.exploration.sources import SOURCES, Maker, Orders, Parent
from lonsdale.exploration.space import Space
from lonsdale.properties.hull import Hull

_EVEN_SHARE = 0.45  # of the time, whatever the rewards: a source that has gone quiet may hold a rare find
_HALF_LIFE = 3000  # candidates
_RIVALS, _TOURNAMENT = 24, 5  # earlier finds that a new one is ranked among, and that a parent is the best of
_PRIOR_EFFORT = 3000.0


class _Shelves:
    """Finds by their cell's formula, so that small and rare cells are parents as often as common ones."""

    def __init__(self) -> None:
        self._by_formula: dict[bytes, list[int]] = defaultdict(list)
        self.shelves: list[list[int]] = []

    def add(self, finding: Finding, place: int) -> None:
        shelf = self._by_formula[(np.bincount(finding.crystal.numbers) // finding.n_cells).tobytes()]
        if not shelf:
            self.shelves.append(shelf)
        shelf.append(place)

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """(count, `_TOURNAMENT`) places. A row draws from two shelves, so a poor shelf seldom wins."""
        picks = (
            rng.integers(len(self.shelves), size=(count, 2))[:, np.arange(_TOURNAMENT) % 2].ravel().tolist()
        )
        pairs = zip(map(self.shelves.__getitem__, picks), rng.random(len(picks)).tolist(), strict=True)
        return np.array([shelf[int(chance * len(shelf))] for shelf, chance in pairs], np.int64).reshape(
            count, _TOURNAMENT
        )


class Portfolio(Proposer):
    lag = 4

    def __init__(self, space: Space, settings: Settings) -> None:
        super().__init__(space, settings)
        spaces, self._has_nets = Maker(space).spaces, is_tetrahedral(space)
        self._is_usable = np.array(
            [
                (self._has_nets or not source.is_tetrahedral)
                and (source.needs_parent or bool(spaces.get(source.size)))
                for source in SOURCES
            ]
        )
        self._found: list[Finding] = []
        self._shelves = {source.kind: _Shelves() for source in SOURCES if source.needs_parent}
        # A row for each find: its blocks' shares, its enthalpy, and its cost by each objective.
        self._table = np.zeros((64, len(space.blocks) + 1 + len(settings.objectives)))
        self.memory = {
            "rewards": np.zeros(len(SOURCES)),
            "efforts": np.zeros(len(SOURCES)),
            "tries": np.zeros(len(SOURCES)),
        }

    def recall(self, memory: dict[str, NDArray[Any]], found: Sequence[Entry]) -> None:
        self.memory |= memory
        for entry in found:
            assert isinstance(entry.outcome, Finding)
            self._add(entry.outcome)

    def propose(self, generation: int) -> Orders:
        if (plan := self.memory.get(f"plan{generation % self.lag}")) is None:
            return Orders.plain(self.settings.population)._replace(sources=self._opening())
        findings = (None if place < 0 else self._found[place] for place in plan[1].tolist())
        parents = [
            finding and Parent(finding.crystal, finding.space_group, finding.hall) for finding in findings
        ]
        return Orders(plan[0], parents, None, self.memory[f"planes{generation % self.lag}"])

    def _opening(self) -> Ints:
        usable = np.flatnonzero(self._is_usable & [not source.needs_parent for source in SOURCES])
        return np.resize(usable, self.settings.population)

    def learn(self, generation: int, lesson: Lesson, rng: np.random.Generator) -> None:
        sources, rewards = self.propose(generation).sources, np.zeros(self.settings.population)
        for place, finding in lesson.found.items():
            self._add(finding)
            rewards[place] = self._reward(finding, lesson.hull, rng)
        fading = 0.5 ** (len(sources) / _HALF_LIFE)
        totals = {
            name: fading * self.memory[name] + np.bincount(sources, values, len(SOURCES))
            for name, values in {"rewards": rewards, "efforts": lesson.effort, "tries": None}.items()
        }
        sources = rng.choice(len(SOURCES), len(sources), p=self._odds(**totals))
        parents = np.full(len(sources), -1)
        for index, source in enumerate(SOURCES):
            if source.needs_parent and (count := int((sources == index).sum())):
                parents[sources == index] = self._winners(
                    self._shelves[source.kind].sample(count, rng), lesson.hull, rng
                )
        slot = generation % self.lag
        self.memory = (
            self.memory
            | totals
            | {f"plan{slot}": np.array([sources, parents]), f"planes{slot}": lesson.hull.planes}
        )

    def _odds(self, rewards: Floats, efforts: Floats, tries: Floats) -> Floats:
        """Of each source for a candidate: its share of the time, over the time that a candidate takes."""
        is_ready = self._is_usable & [
            not s.needs_parent or bool(self._shelves[s.kind].shelves) for s in SOURCES
        ]
        rates = is_ready * (rewards + 0.02) / (efforts + _PRIOR_EFFORT)
        shares = _EVEN_SHARE * is_ready / is_ready.sum() + (1 - _EVEN_SHARE) * rates / rates.sum()
        odds = shares * (tries + 1) / (efforts + _PRIOR_EFFORT)
        return np.asarray(odds / odds.sum())

    def _add(self, finding: Finding) -> None:
        place, costs = len(self._found), [o.cost(finding.properties) for o in self.settings.objectives]
        if place == len(self._table):
            self._table = np.vstack([self._table, self._table])
        self._table[place] = [*self.space.shares_of(finding.crystal.numbers), finding.enthalpy, *costs]
        self._found.append(finding)
        self._shelves["mutate"].add(finding, place)
        if self._has_nets and finding.is_saturated:
            self._shelves["rewire"].add(finding, place)

    def _costs(self, places: Ints, hull: Hull) -> Floats:
        """(…, 1 + objectives): the height above the hull, then each objective's cost."""
        rows, n_blocks = self._table[places], len(self.space.blocks)
        signs = [1, *((-1) ** o.maximize * (o.name == "enthalpy") for o in self.settings.objectives)]
        return np.asarray(rows[..., n_blocks:] - hull.at(rows[..., :n_blocks])[..., None] * signs)

    def _reward(self, finding: Finding, hull: Hull, rng: np.random.Generator) -> float:
        """More for a find that beats many others on some objective, and for a small cell."""
        costs = self._costs(
            np.append(len(self._found) - 1, rng.integers(len(self._found), size=_RIVALS)), hull
        )
        beaten = (costs[0, 1:] <= costs[1:, 1:]).mean(axis=0).max()
        return float((0.05 + beaten**2) * (finding.n_cells / len(finding.crystal.numbers)) ** 0.5)

    def _winners(self, rivals: Ints, hull: Hull, rng: np.random.Generator) -> Ints:
        """Each row's best by ranks, weighted at random so that parents spread along the Pareto front.

        A low enthalpy always counts for something, since children seldom lie below their parents.
        """
        costs = self._costs(rivals, hull)
        ranks = (costs[:, :, None] > costs[:, None]).sum(axis=2)
        weights = rng.dirichlet(np.ones(costs.shape[2]), len(rivals))
        scores = (ranks * weights[:, None]).sum(axis=2) + 100 * (costs[..., 0] > self.settings.window_eV_atom)
        return rivals[np.arange(len(rivals)), scores.argmin(axis=1)]
