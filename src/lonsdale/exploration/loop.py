"""The search: propose and relax, sieve, examine, commit.

Workers relax and examine, in any order. Sieving and committing go through the generations in turn
and see nothing that depends on timing, so one seed gives one result on any number of workers.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import Identity, identify
from lonsdale.crystal.wyckoff import Sites, expand, sites_of
from lonsdale.engines.engine import Engine
from lonsdale.errors import LonsdaleError
from lonsdale.exploration.archive import Entry, Register
from lonsdale.exploration.draws import fill_with_draws
from lonsdale.exploration.examination import Finding, Rejection, examine
from lonsdale.exploration.proposer import Lesson, Proposer
from lonsdale.exploration.settings import Settings
from lonsdale.jobs.workers import Task, Workers
from lonsdale.optimizer.relaxation import FAILURES, goal_at, relax_batch
from lonsdale.optimizer.stepper import CONVERGED

_OUTSIDE = 1e9  # added to an enthalpy, so that it ranks after any objective's value


class Checkpoint(NamedTuple):
    """With the entries and the proposer's memory, all that a search needs to go on."""

    generations: int = 0
    floor: float = math.inf  # eV/atom: the window is measured from here while the search runs
    counts: dict[str, int] = {}  # noqa: RUF012
    seconds: float = 0.0


class _Survivor(NamedTuple):
    enthalpy: float
    candidate: int
    crystal: Crystal
    identity: Identity


class _Share(NamedTuple):
    """One worker's part of a generation, relaxed."""

    started: Sites
    relaxed: Sites
    enthalpies: Floats  # infinite where it did not converge
    features: list[Floats]
    survivors: list[_Survivor]
    counts: Counter[str]


@dataclass
class _Generation:
    relaxing: list[Task[_Share]]
    examining: list[tuple[_Survivor, Task[Finding | Rejection]]] = field(default_factory=list)
    firsts: dict[int, int] = field(default_factory=dict)  # who first met each survivor's structure
    floor: float = math.inf


class Search:
    def __init__(
        self,
        settings: Settings,
        engine: Engine,
        proposer: Proposer,
        checkpoint: Checkpoint,
        entries: list[Entry],
        predict: Callable[[Crystal], dict[str, float]] | None = None,
    ) -> None:
        """``predict`` gives a finding further properties."""
        self._predict = predict
        self.settings, self.engine, self.proposer = settings, engine, proposer
        self.checkpoint = checkpoint
        self.entries = {entry.candidate: entry for entry in entries}
        self._floor = checkpoint.floor
        self._register = Register()
        for entry in entries:
            self._register.first(entry.candidate, entry.enthalpy, entry.identity)

    def run(self, workers: Workers, generations: float) -> Iterator[list[Entry]]:
        """Yield each generation's new entries, once `checkpoint` and the proposer include it."""
        relaxing: deque[_Generation] = deque()
        examining: deque[_Generation] = deque()
        while self.checkpoint.generations < generations:
            done = self.checkpoint.generations
            for number in range(done + len(relaxing) + len(examining), done + self.proposer.lag):
                if number < generations:
                    relaxing.append(self._submit(workers, number))
            if examining and (not relaxing or all(task.done() for _, task in examining[0].examining)):
                yield self._commit(examining.popleft())
            else:
                examining.append(self._sieve(workers, relaxing.popleft()))

    def _submit(self, workers: Workers, number: int) -> _Generation:
        size = self.settings.population
        sites = self.proposer.propose(number)
        seeds = np.random.SeedSequence([self.settings.seed, number]).generate_state(size).astype(np.int64)
        # Enough shares to keep every worker busy, and none so large that stopping takes long.
        n_shares = max(
            math.ceil(4 * (workers.count - 1) / self.proposer.lag),
            size * self.proposer.space.max_atoms // 4000,
            1,
        )
        step = math.ceil(size / n_shares)
        tasks = []
        for start in range(0, size, step):
            share = Sites._make(array[start : start + step] for array in sites)
            tasks.append(
                workers.submit(self._relax, share, seeds[start : start + step], number * size + start)
            )
        return _Generation(tasks)

    def _relax(self, sites: Sites, seeds: Ints, first_candidate: int) -> _Share:
        fill_with_draws(sites, self.proposer.space, seeds)
        batch = expand(sites)
        statuses, enthalpies, _ = relax_batch(self.engine, batch, goal_at(self.settings.pressure_GPa))
        converged = statuses == CONVERGED
        enthalpies[~converged] = np.inf
        counts = Counter(
            FAILURES[status] if size else "no room for the atoms"
            for status, size in zip(statuses[~converged].tolist(), batch.sizes[~converged], strict=True)
        )
        counts.update(
            candidates=len(seeds), converged=int(converged.sum()), primitive_atoms=int(batch.sizes.sum())
        )
        # The floor only falls, so whichever value this thread sees lets through all that matter.
        survivors = []
        for index in np.flatnonzero(
            converged & (enthalpies <= self._floor + self.settings.window_eV_atom)
        ).tolist():
            crystal = Crystal.of(*batch.crystal(index))
            identity = identify(crystal, batch.leaders[index, : batch.sizes[index]])
            survivors.append(_Survivor(float(enthalpies[index]), first_candidate + index, crystal, identity))
        if not self.proposer.learns:
            return _Share(sites, sites, enthalpies, [], survivors, counts)
        features = [
            self.proposer.features(batch.crystal(i)) if ok else np.empty(0) for i, ok in enumerate(converged)
        ]
        return _Share(sites, sites_of(batch, sites), enthalpies, features, survivors, counts)

    def _sieve(self, workers: Workers, generation: _Generation) -> _Generation:
        """Send for examination each survivor that is in the window and has not been met."""
        survivors = [survivor for task in generation.relaxing for survivor in task.result().survivors]
        for survivor in sorted(survivors, key=lambda survivor: survivor[:2]):
            enthalpy, candidate, crystal, identity = survivor
            if enthalpy > self._floor + self.settings.window_eV_atom:
                break
            first = generation.firsts[candidate] = self._register.first(candidate, enthalpy, identity)
            if first != candidate:
                continue
            # A new lowest structure moves the window only if it is real, so it cannot wait.
            is_lowest = enthalpy < self._floor
            submit = workers.at_once if is_lowest else workers.submit
            task = submit(self._examine, crystal, enthalpy)
            generation.examining.append((survivor, task))
            if is_lowest and isinstance(outcome := task.result(), Finding):
                self._floor = min(self._floor, outcome.enthalpy)
        generation.floor = self._floor
        return generation

    def _examine(self, crystal: Crystal, enthalpy: float) -> Finding | Rejection:
        outcome = examine(self.engine, crystal, enthalpy, self.settings.pressure_GPa, self.settings.atoms[1])
        if isinstance(outcome, Finding) and self._predict is not None:
            try:
                outcome.properties.update(self._predict(outcome.crystal))
            except LonsdaleError as error:
                return Rejection("beyond the model", str(error))
        return outcome

    def _commit(self, generation: _Generation) -> list[Entry]:
        new = [Entry(s.candidate, s.enthalpy, s.identity, task.result()) for s, task in generation.examining]
        self.entries.update((entry.candidate, entry) for entry in new)
        shares = [task.result() for task in generation.relaxing]
        number = self.checkpoint.generations
        if self.proposer.learns:
            rng = np.random.default_rng([self.settings.seed, number, 1])
            self.proposer.learn(number, self._lesson(number, shares, generation.firsts), rng)
        counts = Counter(self.checkpoint.counts)
        for share in shares:
            counts.update(share.counts)
        counts["in_window"] += len(generation.firsts)
        self.checkpoint = self.checkpoint._replace(
            generations=number + 1, floor=generation.floor, counts=dict(counts)
        )
        return new

    def _lesson(self, number: int, shares: list[_Share], firsts: dict[int, int]) -> Lesson:
        costs = _OUTSIDE + np.concatenate([share.enthalpies for share in shares])
        repeated = np.zeros(len(costs), bool)
        for candidate, first in firsts.items():
            index, outcome = candidate - number * len(costs), self.entries[first].outcome
            costs[index] = (
                self.settings.objectives[0].cost(outcome.properties)
                if isinstance(outcome, Finding)
                else np.inf
            )
            repeated[index] = first != candidate
        started, relaxed = (
            Sites._make(map(np.concatenate, zip(*parts, strict=True)))
            for parts in ([share.started for share in shares], [share.relaxed for share in shares])
        )
        return Lesson(started, relaxed, costs, repeated, [row for share in shares for row in share.features])
