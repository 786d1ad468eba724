"""The loops that drive the stepper: a compiled one for NEP, and a Python one for any engine."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import kernel
from lonsdale.compiled.matrices import matrix
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.orbits import Orbits
from lonsdale.engines.engine import Engine, Unanswered, evaluate_crystals
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.evaluation import evaluate
from lonsdale.engines.nep.layout import Potential, Workspace
from lonsdale.optimizer.stepper import (
    ENTHALPY,
    FAILED,
    HOPELESS,
    OUT_OF_STEPS,
    RAN_AWAY,
    RUNNING,
    STEPS,
    Goal,
    advance,
    begin,
)
from lonsdale.units import GPA

FAILURES = {
    OUT_OF_STEPS: "did not converge",
    RAN_AWAY: "collapsed or flew apart",
    FAILED: "could not be evaluated",
    HOPELESS: "stopped as hopeless",
}


class Outcomes(NamedTuple):
    statuses: Ints  # (m,) `CONVERGED`, or one of `FAILURES`
    enthalpies: Floats  # (m,) eV/atom
    steps: Ints  # (m,) evaluations used


class Relaxed(NamedTuple):
    crystal: Crystal
    status: int
    enthalpy: float  # eV/atom


def goal_at(
    pressure: float,
    force: float = 0.01,
    stress: float = 0.1,
    max_steps: int = 300,
    noise: float = NepEngine.precision.noise,
) -> Goal:
    """Pressure and stress in GPa, force in eV/Å, noise in eV/atom."""
    return Goal(pressure * GPA, float(force), stress * GPA, max_steps, noise)


def relax_batch(engine: Engine, batch: Orbits, goal: Goal, ceilings: Floats | None = None) -> Outcomes:
    """Relax each crystal in place, keeping its symmetry. Stop any that will hardly get below its ceiling."""
    size = len(batch.sizes)
    ceilings = np.full(size, np.inf) if ceilings is None else ceilings
    outcomes = Outcomes(np.full(size, FAILED), np.full(size, np.nan), np.zeros(size, np.int64))
    if not batch.sizes.any():
        return outcomes
    if isinstance(engine, NepEngine):
        potential, work = engine.prepared(batch.numbers)
        _relax_with_nep(potential, work, batch, goal, ceilings, *outcomes)
        return outcomes
    for index in map(int, np.flatnonzero(batch.sizes)):
        state, status = begin(batch, index, True), RUNNING
        with suppress(Unanswered):
            while status == RUNNING:
                (energy,), (gradient,), (virial,) = evaluate_crystals(engine, [batch.crystal(index)])
                status = advance(state, goal, energy, gradient, virial, ceilings[index])
            outcomes.statuses[index] = status
        outcomes.enthalpies[index], outcomes.steps[index] = state.scalars[[ENTHALPY, STEPS]]
    return outcomes


def relax_one(engine: Engine, single: Orbits, goal: Goal) -> Relaxed:
    outcomes = relax_batch(engine, single, goal)
    return Relaxed(single.crystal(0), int(outcomes.statuses[0]), float(outcomes.enthalpies[0]))


@kernel
def _relax_with_nep(
    potential: Potential,
    work: Workspace,
    batch: Orbits,
    goal: Goal,
    ceilings: Floats,
    statuses: Ints,
    enthalpies: Floats,
    steps: Ints,
) -> None:
    gradient, virial = np.empty((batch.numbers.shape[1], 3)), np.empty((3, 3))
    for index in range(len(batch.sizes)):
        if batch.sizes[index] == 0:
            continue
        state, status = begin(batch, index, True), RUNNING
        numbers = batch.numbers[index, : batch.sizes[index]]
        while status == RUNNING:
            lattice = matrix(state.lattice)
            energy = evaluate(
                potential, work, lattice, state.fractional, numbers, state.weights, gradient, virial
            )
            status = advance(state, goal, energy, gradient, virial, ceilings[index])
        statuses[index] = status
        enthalpies[index], steps[index] = state.scalars[ENTHALPY], state.scalars[STEPS]
