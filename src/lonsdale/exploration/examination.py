"""From a converged candidate to a real minimum with its properties, or the reason why not."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.bonds import excess_lengths
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import IS_METAL, RADII
from lonsdale.crystal.identity import Identity, identify
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.supercells import supercell_of
from lonsdale.crystal.symmetry import TOLERANCE, Standard, standardize
from lonsdale.engines.engine import Engine, Unanswered
from lonsdale.errors import LonsdaleError
from lonsdale.optimizer.relaxation import FAILURES, Relaxed, goal_at, relax_one
from lonsdale.optimizer.stepper import CONVERGED, FAILED, OUT_OF_STEPS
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
_BONDABLE = 0.65  # Å beyond them, where both atoms have a bond to spare
_RATTLE = 0.1  # Å, each coordinate's standard deviation


class Finding(NamedTuple):
    crystal: Crystal  # in the standard conventional cell
    space_group: int
    hall: str  # the symbol of the group in that cell
    n_cells: int  # primitive ones in it
    is_saturated: bool  # every atom has four bonds, and none is stretched
    identity: Identity
    properties: dict[str, float]  # by column name
    elastic: Floats  # (6, 6) GPa

    @property
    def standard(self) -> Standard:
        return Standard.of(self.crystal, self.space_group, self.hall)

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
    except Unanswered:
        return Rejection(FAILURES[FAILED])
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
        # Rattles cost less than the Hessian of a large cell, and unseat most saddles too. A net with
        # nothing left to bond has no shallow minima, and the Hessian is enough.
        is_saturated, is_stretched = _bonding(crystal)
        rattles = () if is_saturated else _rattled(crystal, _STRAINED_RATTLES if is_stretched else 1)
        lower = _first_below(engine, rattles, enthalpy - _FALL, pressure)
        if lower is None:
            if (response := harmonic_response(engine, crystal, standard.symmetry)) is None:
                break
            if (pushed := _along_soft_mode(crystal, response)) is None:
                return _describe(standard, enthalpy, response, is_saturated)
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
            if _kind(found) == _kind(standard):
                return found, result.enthalpy
            trial = relaxed(found)
            if tolerance == TOLERANCE or (
                trial.status == CONVERGED and trial.enthalpy < result.enthalpy + _NOISE
            ):
                standard, result = found, trial
                break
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


def _rattled(crystal: Crystal, count: int) -> Iterator[Crystal]:
    """A positive Hessian does not rule out a dimple that the slightest shake would leave."""
    rng = np.random.default_rng(0)
    # The first trial doubles each short axis, along which a crystal would most like to buckle.
    doubled = supercell_of(crystal, np.diag(1 + (np.linalg.norm(crystal.lattice, axis=1) < _SHORT_AXIS)))
    for start in (doubled, *[crystal] * count):
        yield start.rattled(rng, _RATTLE)


def _bonding(crystal: Crystal) -> tuple[bool, bool]:
    """Whether it is saturated, and whether a bond is stretched.

    Half made or half broken, a bond may sit in a dimple that only some shakes will leave.
    """
    if IS_METAL[crystal.numbers].any():
        return False, False
    pairs = pairs_within(crystal, 2 * RADII[crystal.numbers].max() + _BONDABLE)
    excess = excess_lengths(crystal, pairs)
    bonds = np.bincount(pairs.centres[excess < _STRETCHED[1]], minlength=len(crystal.numbers))
    limits = np.where((bonds[pairs.centres] < 4) & (bonds[pairs.others] < 4), _BONDABLE, _STRETCHED[1])
    is_stretched = bool(((excess > _STRETCHED[0]) & (excess < limits)).any())
    return bool((bonds == 4).all()) and not is_stretched, is_stretched


def _describe(
    standard: Standard, enthalpy: float, response: Harmonic, is_saturated: bool
) -> Finding | Rejection:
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
    n_cells, identity = (
        len(crystal.numbers) // standard.primitive_atoms,
        identify(crystal, standard.symmetry.leaders),
    )
    return Finding(
        crystal,
        standard.space_group,
        standard.hall,
        n_cells,
        is_saturated,
        identity,
        properties,
        response.elastic.round(3),
    )
