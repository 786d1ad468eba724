"""The work of a search that any thread or machine can do: make, relax and examine candidates."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import Identity, identify
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.wyckoff import Sites, sites_of
from lonsdale.descriptors.bond_matrix import DEGREES, bond_matrix
from lonsdale.engines.engine import Engine
from lonsdale.errors import LonsdaleError
from lonsdale.exploration.examination import Finding, Rejection, examine
from lonsdale.exploration.proposer import Particles
from lonsdale.exploration.settings import Settings
from lonsdale.exploration.sources import SOURCES, Maker, Orders
from lonsdale.exploration.space import Space
from lonsdale.optimizer.relaxation import FAILURES, goal_at, relax_batch
from lonsdale.optimizer.stepper import CONVERGED
from lonsdale.properties.hull import Hull, height_of

# What making a candidate costs, in evaluations of a site.
_EFFORTS = np.array([{"draw": 10, "net": 250, "rewire": 300, "mutate": 170}[s.kind] for s in SOURCES])
_UNMADE = {"draw": "no room for the atoms", "mutate": "no room for the atoms"}


class Survivor(NamedTuple):
    candidate: int
    enthalpy: float
    crystal: Crystal
    identity: Identity


class Share(NamedTuple):
    """One worker's part of a generation, relaxed."""

    enthalpies: Floats  # infinite where it did not converge
    shares: Floats  # (m, blocks) of the composition
    effort: Ints
    survivors: list[Survivor]
    counts: Counter[str]
    particles: Particles | None


class Bench:
    def __init__(
        self,
        settings: Settings,
        space: Space,
        engine: Engine,
        starts: Sequence[Orbits] = (),
        predict: Callable[[Finding], dict[str, float]] | None = None,
    ) -> None:
        """``starts`` replace the first candidates. ``predict`` gives a finding further properties."""
        self.settings, self.space, self.engine = settings, space, engine
        self._maker, self._starts, self._predict = Maker(space), starts, predict

    def relax(
        self, orders: Orders, seeds: Ints, first_candidate: int, hull: Hull, with_particles: bool
    ) -> Share:
        sites, batch = self._maker.make(orders, seeds)
        starts = self._starts[first_candidate : first_candidate + len(seeds)]
        for place, start in enumerate(starts):
            batch.put(place, start)
        shares, window = self.space.shares_of(batch.numbers), self.settings.window_eV_atom
        ceilings = np.full(len(seeds), np.inf)
        if orders.planes is not None:
            ceilings[len(starts) :] = height_of(orders.planes, shares[len(starts) :]) + window
        statuses, enthalpies, steps = relax_batch(
            self.engine, batch, goal_at(self.settings.pressure_GPa), ceilings
        )
        converged = statuses == CONVERGED
        enthalpies[~converged] = np.inf
        counts = Counter(
            FAILURES[statuses[i]]
            if batch.sizes[i]
            else _UNMADE.get(SOURCES[orders.sources[i]].kind, "too strained")
            for i in np.flatnonzero(~converged)
        )
        counts.update(
            candidates=len(seeds), converged=int(converged.sum()), primitive_atoms=int(batch.sizes.sum())
        )
        # The hull only falls, so whichever state of it this worker sees lets through all that matter.
        survivors = []
        for index in np.flatnonzero(enthalpies <= hull.at(shares) + window).tolist():
            crystal = Crystal.of(*batch.crystal(index))
            identity = identify(crystal, batch.leaders[index, : batch.sizes[index]])
            survivors.append(Survivor(first_candidate + index, float(enthalpies[index]), crystal, identity))
        n_sites = batch.is_leader.sum(axis=1)
        particles = self._particles(sites, batch, len(starts), enthalpies) if with_particles else None
        return Share(
            enthalpies, shares, _EFFORTS[orders.sources] + steps * (n_sites + 1), survivors, counts, particles
        )

    def _particles(self, sites: Sites, batch: Orbits, n_starts: int, enthalpies: Floats) -> Particles:
        # A start has no Wyckoff positions, so it flies as a crystal of P1.
        for index in range(n_starts):
            size = sites.counts[index] = batch.sizes[index]
            sites.groups[index], sites.positions[index], sites.numbers[index] = 1, 0, batch.numbers[index]
            sites.coordinates[index], batch.leaders[index, :size] = batch.fractional[index], range(size)
        matrices = self.no_particles(len(enthalpies)).matrices
        for index in np.flatnonzero(np.isfinite(enthalpies)).tolist():
            matrices[index] = bond_matrix(
                batch.crystal(index), 2 * self.space.bond, self.space.numbers.tolist()
            ).ravel()
        return Particles(sites, sites_of(batch, sites), matrices)

    def no_particles(self, size: int) -> Particles:
        sites, n_elements = Sites.empty(size, self.space.max_atoms), len(self.space.numbers)
        return Particles(sites, sites, np.zeros((size, n_elements * (n_elements + 1) // 2 * len(DEGREES))))

    def examine(self, crystal: Crystal, enthalpy: float) -> Finding | Rejection:
        outcome = examine(self.engine, crystal, enthalpy, self.settings.pressure_GPa, self.settings.atoms[1])
        if isinstance(outcome, Finding) and self._predict is not None:
            try:
                outcome.properties.update(self._predict(outcome))
            except LonsdaleError as error:
                return Rejection("beyond the model", str(error))
        return outcome
