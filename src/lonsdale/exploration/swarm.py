"""CALYPSO's particle swarm, moving in the free Wyckoff coordinates.

Generation g moves the particles of generation g − 2, so there are two flocks that take turns and
share their guides.
"""

from typing import Any, NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.wyckoff import Sites, wyckoff_table
from lonsdale.exploration.draws import has_room
from lonsdale.exploration.proposer import Lesson, Proposer
from lonsdale.exploration.sources import Orders

_PULL = 2.0  # c1 and c2
_TOP_SPEED = 0.1  # in fractional coordinates
_COOLING_GENERATIONS = 50  # fixed, so that a longer run begins as a shorter one did
_SAME_MATRIX = 0.01
_CROWDING = 0.7  # of a draw's closest approach, which a relaxed triple bond already breaks
_MOVES_TRIED = 12  # before a particle that always crowds its atoms gives way to the next best


class Flock(NamedTuple):
    """The first six fields are `Sites`, and the cell is that of the particle's best."""

    groups: Ints
    lattices: Floats
    counts: Ints
    positions: Ints
    numbers: Ints
    coordinates: Floats  # before relaxation
    velocities: Floats
    best: Floats  # relaxed coordinates
    best_costs: Floats
    matrices: Floats  # (m, k) of the latest relaxed structure


def _take(particles: Flock, rows: Any) -> Flock:
    return Flock._make(array[rows] for array in particles)


class LocalSwarm(Proposer):
    """Each particle follows the nearest of a few good structures, which stand for funnels."""

    lag = 2
    needs_particles = True

    @property
    def n_guides(self) -> int:
        return self.settings.guides

    def propose(self, generation: int) -> Orders:
        sites = Sites.empty(self.settings.population, self.space.max_atoms)
        if (flock := self._recall(f"flock{generation % 2}")) is not None:
            for array, moved in zip(sites, flock, strict=False):
                array[: len(moved)] = moved
        return super().propose(generation)._replace(sites=sites)

    def learn(self, generation: int, lesson: Lesson, rng: np.random.Generator) -> None:
        assert lesson.particles is not None
        (started, relaxed, matrices), population = lesson.particles, self.settings.population
        name = f"flock{generation % 2}"
        alive = np.flatnonzero(np.isfinite(lesson.costs))
        if not len(alive):
            self.memory = {key: array for key, array in self.memory.items() if not key.startswith(name)}
            return
        speeds = rng.uniform(-_TOP_SPEED, _TOP_SPEED, started.coordinates.shape)
        current = Flock(
            *started._replace(lattices=relaxed.lattices),
            speeds,
            relaxed.coordinates,
            lesson.costs,
            matrices,
        )
        ranked = alive[np.argsort(lesson.costs[alive], kind="stable")]
        guides = self._update_guides(_take(current, ranked))
        particles = _take(current, np.arange(population))
        if (flock := self._recall(name)) is not None:
            size = len(flock.groups)
            particles.velocities[:size] = flock.velocities
            unbeaten = np.flatnonzero(flock.best_costs < particles.best_costs[:size])
            for field in ("lattices", "best", "best_costs"):
                getattr(particles, field)[unbeaten] = getattr(flock, field)[unbeaten]
        # Duplicates are discarded, or the whole swarm would soon be one structure.
        fresh = _unlike(matrices, ranked[~lesson.repeated[ranked]], population)
        moved = self._move(_take(particles, fresh), guides, generation, rng)
        self._store(name, _take(moved, slice(round(self.settings.moved_share * population))))

    def _update_guides(self, ranked: Flock) -> Flock:
        if (old := self._recall("guides")) is not None:
            ranked = Flock._make(np.concatenate(pair) for pair in zip(old, ranked, strict=True))
        order = np.argsort(ranked.best_costs, kind="stable")
        guides = _take(ranked, _unlike(ranked.matrices, order, self.n_guides))
        self._store("guides", guides)
        return guides

    def _move(self, flock: Flock, guides: Flock, generation: int, rng: np.random.Generator) -> Flock:
        nearest = np.linalg.norm(flock.matrices[:, None] - guides.matrices, axis=2).argmin(axis=1)
        targets = _targets(flock, _take(guides, nearest))
        to_best, to_guide = ((point - flock.coordinates + 0.5) % 1 - 0.5 for point in (flock.best, targets))
        inertia = 0.9 - 0.5 * min(1.0, generation / _COOLING_GENERATIONS)
        projectors = wyckoff_table().projectors[flock.positions]
        crowded = np.arange(len(flock.groups))
        for _ in range(_MOVES_TRIED):
            trial = _take(flock, crowded)
            own, social = _PULL * rng.random((2, len(crowded), 1, 1))
            wish = inertia * trial.velocities + own * to_best[crowded] + social * to_guide[crowded]
            wish = wish.clip(-_TOP_SPEED, _TOP_SPEED)
            velocities = (projectors[crowded] @ wish[..., None])[..., 0]
            sites = Sites(*trial[:5], trial.coordinates + velocities)
            roomy = has_room(sites, _CROWDING * self.space.closest)
            flock.coordinates[crowded[roomy]] = sites.coordinates[roomy]
            flock.velocities[crowded[roomy]] = velocities[roomy]
            crowded = crowded[~roomy]
        return _take(flock, np.delete(np.arange(len(flock.groups)), crowded))

    def _recall(self, name: str) -> Flock | None:
        if f"{name}.groups" not in self.memory:
            return None
        return Flock._make(self.memory[f"{name}.{field}"] for field in Flock._fields)

    def _store(self, name: str, particles: Flock) -> None:
        self.memory = self.memory | {f"{name}.{field}": array for field, array in particles._asdict().items()}


class GlobalSwarm(LocalSwarm):
    """Every particle follows the best structure so far."""

    @property
    def n_guides(self) -> int:
        return 1


def _unlike(matrices: Floats, order: Ints, wanted: int) -> Ints:
    """The first rows in ``order`` whose bond matrices differ from those already taken."""
    taken: list[int] = []
    while len(order) and len(taken) < wanted:
        taken.append(order[0])
        order = order[((matrices[order] - matrices[order[0]]) ** 2).sum(axis=1) > _SAME_MATRIX**2]
    return np.array(taken, np.int64)


def _targets(flock: Flock, guides: Flock) -> Floats:
    """Each guide's coordinates, site for site; where its orbits differ, the particle's own best."""
    targets = flock.best.copy()
    for index in np.flatnonzero((flock.groups == guides.groups) & (flock.counts == guides.counts)):
        own, theirs = (
            (119 * particles.positions[index] + particles.numbers[index])[: flock.counts[index]]
            for particles in (flock, guides)
        )
        own_order, their_order = own.argsort(kind="stable"), theirs.argsort(kind="stable")
        if (own[own_order] == theirs[their_order]).all():
            targets[index, own_order] = guides.best[index, their_order]
    return targets
