"""Which crystals to label, so that a potential learns what a search will ask of it."""

from collections.abc import Sequence

import numpy as np

from lonsdale.crystal.cell import Crystal, with_reduced_cell
from lonsdale.crystal.elements import fractions_of
from lonsdale.crystal.identity import identify
from lonsdale.crystal.supercells import supercell_of
from lonsdale.crystal.symmetry import standardize
from lonsdale.engines.frames import Frame, labelled
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.errors import LonsdaleError
from lonsdale.exploration.draws import drawn, keeps_apart
from lonsdale.exploration.space import Space
from lonsdale.optimizer.relaxation import goal_at, relax_batch
from lonsdale.properties.hull import Hull
from lonsdale.units import GPA

Pick = tuple[Crystal, str]  # and why it was picked
_DRAWN, _RATTLED = 150, 40  # on offer in a round
_SPREAD = 0.7  # eV/atom above the best result, over which a frame's worth falls by e
_EMPHASIS, _NEAR = 10.0, 0.08  # the added weight on the hull, and the eV/atom over which it falls by e


def _is_calculable(crystal: Crystal, space: Space) -> bool:
    """Neither collapsed nor mostly vacuum."""
    if not len(crystal.numbers) or not 0.35 < crystal.volume / space.volumes[crystal.numbers].sum() < 2.5:
        return False
    try:
        return keeps_apart(crystal, 0.8 * space.closest)
    except LonsdaleError:
        return False


def first_frames(spaces: Sequence[Space], count: int, rng: np.random.Generator) -> list[Pick]:
    """Random crystals at many volumes."""
    picks: list[Pick] = []
    for space in spaces:
        batch = drawn(space, 3 * count, rng)
        for index in np.flatnonzero(batch.sizes).tolist():
            crystal = batch.crystal(index).strained(np.eye(3) * rng.uniform(-0.08, 0.05))
            if _is_calculable(crystal, space):
                picks.append((with_reduced_cell(crystal), "random"))
    return [picks[index] for index in rng.permutation(len(picks))[:count]]


def pick_frames(
    engine: NepEngine,
    space: Space,
    pressure: float,
    results: Sequence[Crystal],
    seen: Sequence[Crystal],
    checked: Sequence[Crystal],
    count: int,
    rng: np.random.Generator,
) -> list[Pick]:
    """A third are ``results``: the best, then the next that are not among those ``checked``.

    The rest are what the potential knows least, having ``seen`` these, of rattled results and of the
    steps and ends of relaxations. Those ends include its holes.
    """
    from lonsdale.engines.nep.fitting.novelty import least_known

    results = [with_reduced_cell(standardize(crystal).primitive()[0]) for crystal in results]
    results, known = [c for c in results if _is_calculable(c, space)], list(map(identify, checked))
    is_repeated = [rank > 0 and any(map(identify(c).matches, known)) for rank, c in enumerate(results)]
    fresh = [results[rank] for rank in np.argsort(is_repeated, kind="stable")[: count // 3]]

    offered = []
    for crystal in [*results[:_RATTLED], *results[:3] * 3]:
        doubled = np.diag(1 + (np.arange(3) == rng.integers(3)) * (len(crystal.numbers) < 3))
        offered.append(supercell_of(crystal, doubled).rattled(rng, space.bond * rng.uniform(0.015, 0.06)))
    for max_steps in 4, 300:
        relax_batch(engine, batch := drawn(space, _DRAWN, rng), goal_at(pressure, max_steps=max_steps))
        offered += map(batch.crystal, range(_DRAWN))
    offered = [with_reduced_cell(crystal) for crystal in offered if _is_calculable(crystal, space)]

    def enthalpy(crystal: Crystal) -> float:
        return (labelled(engine, crystal).energy + pressure * GPA * crystal.volume) / len(crystal.numbers)

    # Each is set against the best result of its own formula, and is middling where there is none.
    best = {_formula(crystal): enthalpy(crystal) for crystal in reversed(results)}
    above = np.array([enthalpy(c) - best[key] if (key := _formula(c)) in best else _SPREAD for c in offered])
    worth = np.exp(-above.clip(0) / _SPREAD)
    chosen = least_known(engine.model, [*seen, *fresh], offered, count - len(fresh), worth)
    return [*((crystal, "fresh") for crystal in fresh), *((offered[i], "uncertain") for i in chosen)]


def _formula(crystal: Crystal) -> bytes:
    return fractions_of(crystal.numbers).tobytes()


def weighted_to_the_lowest(frames: Sequence[Frame], space: Space, pressures: Sequence[float]) -> list[Frame]:
    """A few meV/atom decide which result comes first, so energies count for more the nearer the hull."""
    shares = np.array([fractions_of(frame.crystal.numbers)[space.numbers] for frame in frames])
    energies, volumes = np.array([np.divide((f.energy, f.crystal.volume), len(f.forces)) for f in frames]).T
    is_known, heights = np.array([frame.energy_weight > 0 for frame in frames]), []
    for pressure in pressures:
        hull, enthalpies = Hull(len(space.numbers)), energies + pressure * GPA * volumes
        for share, enthalpy in zip(shares[is_known], enthalpies[is_known], strict=True):
            hull.lower(share, enthalpy)
        heights.append((enthalpies - hull.at(shares)).clip(0))
    factors = 1 + _EMPHASIS * np.exp(-np.min(heights, axis=0) / _NEAR)
    return [f._replace(energy_weight=f.energy_weight * x) for f, x in zip(frames, factors, strict=True)]
