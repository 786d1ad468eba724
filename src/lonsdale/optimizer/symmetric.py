"""A crystal relaxed tightly under all its symmetry, in its primitive cell."""

from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.symmetry import Standard, Symmetry, standardize
from lonsdale.engines.engine import Engine, evaluate_crystals
from lonsdale.engines.espresso.engine import EspressoEngine
from lonsdale.errors import LonsdaleError
from lonsdale.optimizer.relaxation import FAILURES, goal_at, relax_one
from lonsdale.optimizer.stepper import CONVERGED, OUT_OF_STEPS
from lonsdale.units import GPA

MAX_ATOMS, MAX_PRIMITIVE_ATOMS = 20_000, 1000
_UNMOVED = 0.003  # Å: a crystal that moves less has gained no symmetry


class Minimum(NamedTuple):
    """Or the saddle that its symmetry holds it on."""

    crystal: Crystal  # the primitive cell, in the standard axes
    symmetry: Symmetry
    conventional: Ints  # (3, 3) the conventional cell's vectors in the primitive one's
    space_group: int
    given_space_group: int
    rotation: Floats  # (3, 3) a row vector times this is that vector in the axes of the cell that was given
    enthalpy: float  # eV/atom
    engine: Engine  # with the settings that suit this crystal


def standard_within_limits(crystal: Crystal) -> Standard:
    if len(crystal.numbers) > MAX_ATOMS:
        raise LonsdaleError(f"it has {len(crystal.numbers)} atoms, and the limit is {MAX_ATOMS}")
    standard = standardize(crystal)
    if standard.primitive_atoms > MAX_PRIMITIVE_ATOMS:
        raise LonsdaleError(
            f"its primitive cell has {standard.primitive_atoms} atoms, and the limit is {MAX_PRIMITIVE_ATOMS}"
        )
    return standard


def relax_symmetrically(engine: Engine, given: Crystal, pressure: float) -> Minimum:
    """``pressure`` is in GPa. If the symmetry grows on the way, the crystal is relaxed again under that."""
    standard = standard_within_limits(given)
    given_group, rotation = standard.space_group, standard.rotation
    noise, force, stress, max_steps, *_ = engine.precision
    while True:
        start, symmetry = standard.primitive()
        fitted = engine.fitted_to(start, symmetry.rotations) if isinstance(engine, EspressoEngine) else engine
        goal = goal_at(pressure, force, stress, max_steps, noise)
        crystal, status, enthalpy = relax_one(fitted, symmetry.orbits(start), goal)
        if status != CONVERGED and not (
            status == OUT_OF_STEPS and _is_near_enough(fitted, crystal, pressure)
        ):
            raise LonsdaleError(f"its relaxation {FAILURES[status]}")
        moves = np.vstack(
            [crystal.lattice - start.lattice, (crystal.fractional - start.fractional) @ start.lattice]
        )
        if abs(moves).max() < _UNMOVED:
            break
        found = standardize(crystal)
        if _order_per_atom(found) <= _order_per_atom(standard):
            break
        standard, rotation = found, found.rotation @ rotation
    conventional = np.linalg.inv(standard.primitive_basis).round().astype(np.int64)
    return Minimum(
        crystal, symmetry, conventional, standard.space_group, given_group, rotation, enthalpy, fitted
    )


def _order_per_atom(standard: Standard) -> float:
    return len(standard.symmetry.rotations) / len(standard.crystal.numbers)


def _is_near_enough(engine: Engine, crystal: Crystal, pressure: float) -> bool:
    """A noisy engine may never meet the tight goal, but must meet the usual one."""
    goal, (_, (gradient,), (virial,)) = goal_at(pressure), evaluate_crystals(engine, [crystal])
    stress = virial / crystal.volume + pressure * GPA * np.eye(3)
    return bool(np.linalg.norm(gradient, axis=1).max() < goal.force and abs(stress).max() < goal.stress)
