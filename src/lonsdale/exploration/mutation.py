"""Children of a structure that was found: a descent to a subgroup, then one change that keeps it."""

from collections.abc import Callable

import numpy as np

from lonsdale.arrays import Flags, Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.subgroups import descend, random_supercell
from lonsdale.crystal.symmetry import Symmetry
from lonsdale.exploration.draws import keeps_apart
from lonsdale.exploration.nets import tighten
from lonsdale.exploration.space import Space

_SITES = 7.0  # independent ones in a typical child, which set its cost
_CHANGES_TRIED, _SWITCHES_TRIED = 6, 12
_CROWDING = 0.6  # of a draw's closest approach
_SAME_STRAIN = 0.004  # eV/atom
Rng = np.random.Generator


class _Descent:
    """A parent in a supercell that the space allows, under a subgroup."""

    def __init__(self, crystal: Crystal, symmetry: Symmetry, space: Space, rng: Rng) -> None:
        size = len(crystal.numbers)
        allowed = [
            n for n in range(1, space.max_atoms // size + 1) if space.holds(np.tile(crystal.numbers, n))
        ]
        n_cells = (allowed or [1])[int(max(len(allowed), 1) * rng.random() ** 1.3)]
        order = n_cells * size / (_SITES * np.exp(rng.normal(0, 0.5)))
        self.crystal, self.symmetry = descend(crystal, symmetry, random_supercell(n_cells, rng), order, rng)
        self.orbits, self.space, self.rng = self.symmetry.orbits(self.crystal), space, rng
        self.leaders, self.inverse = self.orbits.leaders[0], np.linalg.inv(self.crystal.lattice)
        self.sites = np.unique(self.leaders)

    def moved(self, moves: Floats) -> Floats:
        """(…, n, 3) fractional coordinates, once the leaders have made these Cartesian moves."""
        asked = (moves + self.rng.normal(0, 0.02 * self.space.bond, moves.shape)) @ self.inverse
        return self.crystal.fractional + (self.orbits.motions[0] @ asked[..., self.leaders, :, None])[..., 0]

    def with_moves(self, moves: Floats) -> Orbits:
        return self.orbits._replace(fractional=self.moved(moves)[None])

    def turned_bonds(self, count: int) -> Floats:
        """(count, n, 3) moves that each turn a bond by 90° about its middle, and so switch two others."""
        pairs, moves = pairs_within(self.crystal, 1.25 * self.space.bond, self.sites), self.no_moves(count)
        if not len(pairs.others):
            return moves
        chosen, rows = self.rng.integers(len(pairs.others), size=count), np.arange(count)
        first, second, along = self.sites[pairs.centres[chosen]], pairs.others[chosen], pairs.vectors[chosen]
        across = np.cross(along, self.rng.normal(size=(count, 3)))
        step = (along - across * (pairs.distances[chosen] / np.linalg.norm(across, axis=1))[:, None]) / 2
        back = np.linalg.inv(self.symmetry.turns(self.crystal.lattice)[self.symmetry.from_leader[second]])
        moves[rows, self.leaders[second]] = -(back @ step[..., None])[..., 0]
        moves[rows, first] = step
        return moves

    def slides(self, count: int) -> Floats:
        """(count, n, 3) moves that each shift one slab of the cell along itself."""
        axes = self.rng.integers(3, size=count)
        depths = (self.crystal.fractional[:, axes] - self.rng.random(count)) % 1
        steps = np.cross(self.inverse.T[axes], self.rng.normal(size=(count, 3)))
        steps *= (self.space.bond * self.rng.uniform(0.5, 1.1, count) / np.linalg.norm(steps, axis=1))[
            :, None
        ]
        return np.asarray((depths < self.rng.uniform(0.25, 0.6, count)).T[..., None] * steps[:, None])

    def kicks(self, count: int) -> Floats:
        """(count, n, 3) moves of about two sites."""
        moves = self.no_moves(count)
        for _ in range(2):
            moves[range(count), self.rng.choice(self.sites, count)] = self.rng.normal(
                0, 0.4 * self.space.bond, (count, 3)
            )
        return moves

    def no_moves(self, count: int) -> Floats:
        return np.zeros((count, len(self.leaders), 3))

    def sheared(self) -> Orbits:
        turns = self.symmetry.turns(self.crystal.lattice)
        strain = (turns @ self.rng.normal(0, 0.16, (3, 3)) @ turns.mT).mean(axis=0)
        lattice = self.crystal.strained((strain + strain.T) / 2).lattice
        lattice *= (self.crystal.volume / abs(np.linalg.det(lattice))) ** (1 / 3)
        shaken = self.with_moves(self.rng.normal(0, 0.15 * self.space.bond, (len(self.leaders), 3)))
        return shaken._replace(lattices=lattice[None])

    def exchanged(self) -> Orbits | None:
        """Two orbits trade elements; or, where the composition may vary, one takes another."""
        numbers = self.crystal.numbers.copy()
        first, second = (self.leaders == site for site in self.rng.choice(self.sites, 2))
        if len(self.space.blocks) > 1 and self.rng.random() < 0.6:
            numbers[first] = self.rng.choice(self.space.numbers)
        else:
            numbers[first], numbers[second] = numbers[second][0], numbers[first][0]
        if (numbers == self.crystal.numbers).all():
            return None
        return self.recomposed(self.crystal._replace(numbers=numbers))

    def thinned(self) -> Orbits | None:
        kept: Flags = self.leaders != self.rng.choice(self.sites)
        return self.recomposed(
            Crystal(self.crystal.lattice, self.crystal.fractional[kept], self.crystal.numbers[kept])
        )

    def recomposed(self, crystal: Crystal) -> Orbits | None:
        if not self.space.holds(crystal.numbers):
            return None
        before, after = (self.space.volumes[c.numbers].sum() for c in (self.crystal, crystal))
        crystal = crystal._replace(lattice=crystal.lattice * (after / before) ** (1 / 3))
        return Symmetry.of(crystal, *self.symmetry[:2]).orbits(crystal)


def mutated(crystal: Crystal, symmetry: Symmetry, space: Space, rng: Rng) -> Orbits | None:
    """Of a primitive cell. None if every change that was tried crowded the atoms."""
    parent = _Descent(crystal, symmetry, space, rng)
    changes: list[Callable[[], Orbits | None]] = [
        lambda: parent.with_moves(parent.turned_bonds(1)[0]),
        lambda: parent.with_moves(parent.slides(1)[0]),
        lambda: parent.with_moves(parent.kicks(1)[0]),
        parent.sheared,
        parent.thinned,
        *[parent.exchanged] * min(2, len(space.numbers) - 1),
    ]
    closest = _CROWDING * space.closest
    for choice in rng.integers(len(changes), size=_CHANGES_TRIED):
        if (child := changes[choice]()) is not None and keeps_apart(child.crystal(0), closest):
            return child
    return None


def rewired(crystal: Crystal, symmetry: Symmetry, space: Space, rng: Rng) -> Orbits | None:
    """Of a primitive cell: another tetrahedral net, the least strained of several that bond switches give."""
    parent = _Descent(crystal, symmetry, space, rng)
    some = _SWITCHES_TRIED // 4
    moves = [parent.no_moves(1), parent.turned_bonds(2 * some), parent.slides(some), parent.kicks(some)]
    batch = Orbits._make(np.repeat(array, 1 + 4 * some, axis=0) for array in parent.orbits)
    batch.fractional[:] = parent.moved(np.concatenate(moves))
    strains = tighten(batch, space)
    strains[np.isclose(strains, strains[0], rtol=0, atol=_SAME_STRAIN)] = np.inf
    best = int(strains.argmin())
    return Orbits._make(array[best : best + 1] for array in batch) if np.isfinite(strains[best]) else None
