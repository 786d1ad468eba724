"""From a converged candidate to a real minimum with its properties, or the reason why not."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lonsdale.crystal.bonds import excess_lengths
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import IS_METAL, RADII
from lonsdale.crystal.identity import Identity, identify
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.supercells import supercell_of
from lonsdale.crystal.symmetry import TOLERANCE, Standard, standardize
from lonsdale.engines.engine import Engine
from lonsdale.errors import LonsdaleError
from lonsdale.optimizer.relaxation import Relaxed, goal_at, relax_one
from lonsdale.optimizer.stepper import CONVERGED, OUT_OF_STEPS
from lonsdale.properties.hardness import hardness
from lonsdale.properties.harmonic import SOFTEST_MODE, UNIT_STRAINS, Harmonic, harmonic_response
from lonsdale.properties.holes import impossible_compression, impossible_geometry, impossible_moduli
from lonsdale.properties.moduli import hill_moduli

_DESCENTS = 6  # times that a structure may fall before it is given up
_FALL = 5e-4  # eV/atom
_NOISE = 1e-5  # eV/atom
_SHORT_AXIS = 3.0  # Å
_LOOSE_TOLERANCE = 0.1  # Å
_STRETCHED, _STRAINED_RATTLES = (0.19, 0.5), 11  # Å beyond the covalent radii
_RATTLE = 0.1  # Å, each coordinate's standard deviation


class Finding(NamedTuple):
    crystal: Crystal  # in the standard conventional cell
    space_group: int
    identity: Identity
    properties: dict[str, float]  # by column name

    @property
    def enthalpy(self) -> float:
        """eV/atom"""
        return self.properties["enthalpy_eV_atom"]


class Rejection(NamedTuple):
    reason: str  # "unstable", or "hole"
    detail: str = ""
    crystal: Crystal | None = None  # of a hole
    enthalpy: float = 0.0  # of a hole, eV/atom


def examine(
    engine: Engine, crystal: Crystal, enthalpy: float, pressure: float, max_atoms: int
) -> Finding | Rejection:
    """Follow the crystal down until neither a soft mode nor a rattle lowers it.

    ``enthalpy`` is in eV/atom and ``pressure`` in GPa. A crystal that buckles into a primitive cell
    of more than ``max_atoms`` is given up.
    """
    try:
        return _descend(engine, crystal, enthalpy, pressure, max_atoms)
    except LonsdaleError as error:  # a geometry so wild that it has no neighbour list or symmetry
        return Rejection("hole", str(error), crystal, enthalpy)


def _descend(
    engine: Engine, crystal: Crystal, enthalpy: float, pressure: float, max_atoms: int
) -> Finding | Rejection:
    for _ in range(_DESCENTS):
        if fault := impossible_geometry(crystal, pressure):
            return Rejection("hole", fault, crystal, enthalpy)
        if (settled := _settle(engine, crystal, pressure)) is None:
            break
        standard, enthalpy = settled
        crystal = standard.crystal
        if standard.primitive_atoms > max_atoms:
            break
        fault = impossible_geometry(crystal, pressure) or impossible_compression(engine, crystal, pressure)
        if fault:
            return Rejection("hole", fault, crystal, enthalpy)
        # Rattles cost less than the Hessian of a large cell, and unseat most saddles too.
        lower = _first_below(engine, _rattled(crystal), enthalpy - _FALL, pressure)
        if lower is None:
            if (response := harmonic_response(engine, crystal, standard.symmetry)) is None:
                break
            if (pushed := _along_soft_mode(crystal, response)) is None:
                return _describe(standard, enthalpy, response)
            if (lower := _first_below(engine, [pushed], enthalpy - _NOISE, pressure)) is None:
                break
        crystal, enthalpy = lower.crystal, lower.enthalpy
    return Rejection("unstable")


def _first_below(engine: Engine, starts: Iterable[Crystal], limit: float, pressure: float) -> Relaxed | None:
    """The first start that, relaxed without symmetry, ends below ``limit`` eV/atom."""
    for start in starts:
        trial = relax_one(engine, Orbits.without_symmetry(start), goal_at(pressure, 0.005, 0.05, 400))
        if trial.status in (CONVERGED, OUT_OF_STEPS) and trial.enthalpy < limit:
            return trial
    return None


def _settle(engine: Engine, crystal: Crystal, pressure: float) -> tuple[Standard, float] | None:
    """Relax tightly under the crystal's whole symmetry, which may grow as it relaxes."""

    def relaxed(standard: Standard) -> Relaxed:
        return relax_one(
            engine, standard.symmetry.orbits(standard.crystal), goal_at(pressure, 5e-4, 2e-3, 600)
        )

    standard = standardize(crystal)
    result = relaxed(standard)
    for _ in range(4):
        if result.status != CONVERGED:
            break
        # A soft mode stops short of the symmetric point that it is bound for, so look further too.
        for tolerance in (_LOOSE_TOLERANCE, TOLERANCE):
            found = standardize(result.crystal, tolerance)
            if _kind(found) != _kind(standard):
                trial = relaxed(found)
                if tolerance == TOLERANCE or (
                    trial.status == CONVERGED and trial.enthalpy < result.enthalpy + _NOISE
                ):
                    standard, result = found, trial
                    break
        else:
            return found, result.enthalpy
    return None


def _kind(standard: Standard) -> tuple[int, int]:
    return standard.space_group, len(standard.crystal.numbers)


def _along_soft_mode(crystal: Crystal, response: Harmonic) -> Crystal | None:
    """The crystal pushed off its saddle; None if it is on none."""
    if response.is_stable:
        return None
    if response.stiffnesses.min(initial=0.0) < SOFTEST_MODE:
        mode = response.modes[0]
        crystal = crystal.displaced(0.2 * mode / np.linalg.norm(mode, axis=1).max())
    else:
        softest = np.linalg.eigh(response.elastic).eigenvectors[:, 0]
        crystal = crystal.strained(0.06 * np.tensordot(softest, UNIT_STRAINS, 1))
    # A little noise breaks whatever symmetry the mode leaves.
    return crystal.displaced(np.random.default_rng(0).normal(0, 0.02, crystal.fractional.shape))


def _rattled(crystal: Crystal) -> Iterator[Crystal]:
    """A positive Hessian does not rule out a dimple that the slightest shake would leave."""
    rng = np.random.default_rng(0)
    # The first trial doubles each short axis, along which a crystal would most like to buckle.
    doubled = supercell_of(crystal, np.diag(1 + (np.linalg.norm(crystal.lattice, axis=1) < _SHORT_AXIS)))
    for start in (doubled, *[crystal] * (_STRAINED_RATTLES if _has_stretched_bond(crystal) else 1)):
        strain = np.tensordot(rng.normal(0, _RATTLE / 5, 6), UNIT_STRAINS, 1)
        yield start.strained(strain).displaced(rng.normal(0, _RATTLE, start.fractional.shape))


def _has_stretched_bond(crystal: Crystal) -> bool:
    """Half made or half broken, it may sit in a dimple that only some shakes will leave."""
    if IS_METAL[crystal.numbers].any():
        return False
    pairs = pairs_within(crystal, 2 * RADII[crystal.numbers].max() + _STRETCHED[1])
    excess = excess_lengths(crystal, pairs)
    return bool(((excess > _STRETCHED[0]) & (excess < _STRETCHED[1])).any())


def _describe(standard: Standard, enthalpy: float, response: Harmonic) -> Finding | Rejection:
    crystal, moduli = standard.crystal, hill_moduli(response.elastic)
    if fault := impossible_moduli(moduli):
        return Rejection("hole", fault, crystal, enthalpy)
    properties = {
        "density_g_cm3": crystal.density,
        "enthalpy_eV_atom": enthalpy,
        "bulk_modulus_GPa": moduli.bulk,
        "shear_modulus_GPa": moduli.shear,
        "youngs_modulus_GPa": moduli.youngs,
        "hardness_GPa": hardness(crystal),
    }
    return Finding(crystal, standard.space_group, identify(crystal, standard.symmetry.leaders), properties)
