"""The search: propose and relax, sieve, examine, commit.

Workers relax and examine, in any order. Sieving and committing go through the generations in turn
and see nothing that depends on timing, so one seed gives one result on any number of workers.
"""

import math
from collections import Counter, deque
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lonsdale.crystal.wyckoff import Sites
from lonsdale.exploration.archive import Entry, Register
from lonsdale.exploration.bench import Bench, Share, Survivor
from lonsdale.exploration.examination import Finding, Rejection
from lonsdale.exploration.portfolio import Portfolio
from lonsdale.exploration.proposer import Lesson, Particles, Proposer
from lonsdale.exploration.swarm import GlobalSwarm, LocalSwarm
from lonsdale.jobs.workers import Lost, Task, Workers
from lonsdale.properties.hull import Hull

METHODS: dict[str, type[Proposer]] = {
    "adaptive": Portfolio,
    "random": Proposer,
    "swarm": LocalSwarm,
    "swarm-global": GlobalSwarm,
}
_OUTSIDE = 1e9  # added to a height above the hull, so that it ranks after any objective's value
_EXAMINATION, _PER_ATOM = 800, 80  # its cost, in evaluations of a site
_LOST = "lost with its workers"


class Checkpoint(NamedTuple):
    """With the entries and the proposer's memory, all that a search needs to go on."""

    generations: int = 0
    counts: dict[str, int] = {}  # noqa: RUF012
    seconds: float = 0.0


@dataclass
class _Generation:
    relaxing: list[tuple[int, Task[Share]]]  # each with its number of candidates
    shares: list[Share] = field(default_factory=list)
    examining: list[tuple[Survivor, Task[Finding | Rejection]]] = field(default_factory=list)
    firsts: dict[int, int] = field(default_factory=dict)  # who first met each survivor's structure
    hull: Hull | None = None  # as it stood once this generation was sieved


class Search:
    def __init__(
        self, bench: Bench, checkpoint: Checkpoint, entries: list[Entry], memory: dict[str, NDArray[Any]]
    ) -> None:
        self.bench, self.settings, self.checkpoint = bench, bench.settings, checkpoint
        self.proposer = METHODS[self.settings.method](bench.space, self.settings)
        self.entries = {entry.candidate: entry for entry in entries}
        self._hull = Hull(len(bench.space.blocks))  # the window is measured from it while the search runs
        self._met, self._ends = Register(), Register()  # before and after examination
        for entry in entries:
            self._met.first(entry.candidate, entry.enthalpy, entry.identity)
            if isinstance(entry.outcome, Finding):
                self._lower_hull(entry.enthalpy, entry.outcome)
        self.proposer.recall(memory, list(filter(self._is_distinct, entries)))

    def run(self, workers: Workers, generations: float) -> Iterator[list[Entry]]:
        """Yield each generation's new entries, once `checkpoint` and the proposer include it."""
        self._workers, self._shared = workers, workers.share(self.bench)
        relaxing: deque[_Generation] = deque()
        examining: deque[_Generation] = deque()
        while self.checkpoint.generations < generations:
            done = self.checkpoint.generations
            for number in range(done + len(relaxing) + len(examining), done + self.proposer.lag):
                if number < generations:
                    relaxing.append(self._submit(number))
            if examining and (not relaxing or all(task.done() for _, task in examining[0].examining)):
                yield self._commit(examining.popleft())
            else:
                examining.append(self._sieve(relaxing.popleft()))

    def _submit(self, number: int) -> _Generation:
        size, orders = self.settings.population, self.proposer.propose(number)
        seeds = np.random.SeedSequence([self.settings.seed, number]).generate_state(size).astype(np.int64)
        # Enough shares to keep every worker busy, and none so large that stopping takes long.
        n_shares = max(
            math.ceil(4 * (self._workers.count - 1) / self.proposer.lag),
            size * self.bench.space.max_atoms // 4000,
            1,
        )
        step, tasks = math.ceil(size / n_shares), []
        for start in range(0, size, step):
            rows = slice(start, start + step)
            arguments = (
                orders.part(rows),
                seeds[rows],
                number * size + start,
                self._hull,
                self.proposer.needs_particles,
            )
            tasks.append((len(seeds[rows]), self._workers.submit(Bench.relax, self._shared, *arguments)))
        return _Generation(tasks)

    def _share_of(self, size: int, task: Task[Share]) -> Share:
        try:
            return task.result()
        except Lost:
            nothing = (
                np.full(size, np.inf),
                np.zeros((size, len(self.bench.space.blocks))),
                np.ones(size, np.int64),
            )
            return Share(
                *nothing, [], Counter({"candidates": size, _LOST: size}), self.bench.no_particles(size)
            )

    def _sieve(self, generation: _Generation) -> _Generation:
        """Send for examination each survivor that is in the window and has not been met."""
        generation.shares = [self._share_of(*pair) for pair in generation.relaxing]
        survivors = [survivor for share in generation.shares for survivor in share.survivors]
        shares = np.concatenate([share.shares for share in generation.shares])
        planes, floors = self._hull.planes, self._hull.at(shares)

        def height(survivor: Survivor) -> float:
            return float(survivor.enthalpy - floors[survivor.candidate % len(shares)])

        for survivor in sorted(survivors, key=lambda survivor: (height(survivor), survivor.candidate)):
            if self._hull.planes is not planes:
                planes, floors = self._hull.planes, self._hull.at(shares)
            if height(survivor) > self.settings.window_eV_atom:
                continue
            candidate, enthalpy, crystal, identity = survivor
            first = generation.firsts[candidate] = self._met.first(candidate, enthalpy, identity)
            if first != candidate:
                continue
            # A new lowest structure moves the window only if it is real, so it cannot wait.
            is_lowest = height(survivor) < 0
            submit = self._workers.at_once if is_lowest else self._workers.submit
            task = submit(Bench.examine, self._shared, crystal, enthalpy)
            generation.examining.append((survivor, task))
            if is_lowest and isinstance(outcome := _outcome_of(task), Finding):
                self._lower_hull(enthalpy, outcome)
        generation.hull = copy(self._hull)
        return generation

    def _lower_hull(self, as_converged: float, finding: Finding) -> None:
        shares = self.bench.space.shares_of(finding.crystal.numbers)
        if as_converged < self._hull.at(shares):
            self._hull.lower(shares, finding.enthalpy)

    def _is_distinct(self, entry: Entry) -> bool:
        """Whether it is the first to end on its structure. Asked once of each, in their order."""
        candidate, _, _, found = entry
        return (
            isinstance(found, Finding)
            and self._ends.first(candidate, found.enthalpy, found.identity) == candidate
        )

    def _commit(self, generation: _Generation) -> list[Entry]:
        new = [
            Entry(s.candidate, s.enthalpy, s.identity, _outcome_of(task)) for s, task in generation.examining
        ]
        self.entries.update((entry.candidate, entry) for entry in new)
        number = self.checkpoint.generations
        self.proposer.learn(
            number, self._lesson(generation, new), np.random.default_rng([self.settings.seed, number, 1])
        )
        counts = Counter(self.checkpoint.counts)
        for share in generation.shares:
            counts.update(share.counts)
        counts["in_window"] += len(generation.firsts)
        self.checkpoint = self.checkpoint._replace(generations=number + 1, counts=dict(counts))
        return new

    def _lesson(self, generation: _Generation, new: list[Entry]) -> Lesson:
        enthalpies, shares, effort = (
            np.concatenate([share[i] for share in generation.shares]) for i in range(3)
        )
        assert generation.hull is not None
        size, objective, floors = len(effort), self.settings.objectives[0], generation.hull.at(shares)
        # For one composition the floor is left out, so that costs compare across generations.
        floors *= shares.shape[1] > 1
        costs, repeated = _OUTSIDE + enthalpies - floors, np.zeros(size, bool)
        for candidate, first in generation.firsts.items():
            place, outcome = candidate % size, self.entries[first].outcome
            costs[place], repeated[place] = np.inf, first != candidate
            if isinstance(outcome, Finding):
                costs[place] = objective.cost(outcome.properties, floors[place])
        for survivor, _ in generation.examining:
            effort[survivor.candidate % size] += _EXAMINATION + _PER_ATOM * len(survivor.crystal.numbers)
        found = {
            e.candidate % size: e.outcome
            for e in new
            if isinstance(e.outcome, Finding) and self._is_distinct(e)
        }
        particles = None
        if self.proposer.needs_particles:
            started, relaxed, matrices = zip(
                *(share.particles or () for share in generation.shares), strict=True
            )
            particles = Particles(Sites.joined(started), Sites.joined(relaxed), np.concatenate(matrices))
        return Lesson(costs, repeated, effort, found, generation.hull, particles)


def _outcome_of(task: Task[Finding | Rejection]) -> Finding | Rejection:
    try:
        return task.result()
    except Lost:
        return Rejection(_LOST)
