"""Labels that contradict the others, found with a rough potential fitted to the energies and forces."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from ase.units import Bohr, Hartree

from lonsdale.arrays import Flags, Floats
from lonsdale.engines.frames import Frame
from lonsdale.units import GPA

# What a stress may have been multiplied by.
_UNITS = {
    1.0: "",
    1 / GPA: "GPa",
    10 / GPA: "kbar",
    1e4 / GPA: "bar",
    GPA: "eV/Å³ converted twice",
    Bohr**3 / Hartree: "atomic units",
}
# Of the frames that can tell, before their fault is believed. A rough fit gets some stresses wrong by itself.
_FEWEST, _FORCES_SHARE, _STRESSES_SHARE = 3, 0.06, 0.15
_RESTING = 0.1  # eV/Å: what is left of the forces at a minimum has no telling direction
_ALIKE = 2.5  # the largest ratio of two sizes that agree
_LEAST_GAP, _SPREADS = 0.1, 6.0  # between two levels of theory: eV/atom, and times the scatter within them


def misfit(frames: Sequence[Frame], guesses: Sequence[Frame]) -> float:
    """A typical error of energy times one of force, which compares two fits."""
    pairs = list(zip(frames, guesses, strict=True))
    energies = [abs(f.energy - g.energy) / len(f.forces) for f, g in pairs if f.energy_weight]
    forces = [(f.forces - g.forces).std() for f, g in pairs]
    return float(np.median(energies) * (np.median(forces) + _RESTING))


def _compared_forces(frames: Sequence[Frame], guesses: Sequence[Frame]) -> Floats:
    """Each frame's cosine with its guess; zero where they differ much in size, or the atoms are at rest."""
    pairs = zip(frames, guesses, strict=True)
    given, expected, overlaps = np.array(
        [(f.forces.std(), g.forces.std(), (f.forces * g.forces).mean()) for f, g in pairs]
    ).T
    can_tell = np.minimum(given, expected) > np.maximum(_RESTING, np.maximum(given, expected) / _ALIKE)
    return np.divide(overlaps, given * expected, out=np.zeros(len(frames)), where=can_tell)


def reversed_forces(frames: Sequence[Frame], guesses: Sequence[Frame]) -> Iterator[tuple[Flags, str]]:
    """The frames, if any, that have the gradient in place of the forces."""
    cosines = _compared_forces(frames, guesses)
    if (is_wrong := cosines < -0.75).sum() >= max(_FEWEST, _FORCES_SHARE * len(frames)):
        yield is_wrong, "the forces have the wrong sign; give minus the gradient, in eV/Å"


def wrong_stresses(frames: Sequence[Frame], guesses: Sequence[Frame]) -> Iterator[tuple[Flags, str]]:
    """Some frames, and what is wrong with their stresses.

    Only the shear is compared, since the forces say nothing of a uniform pressure.
    """
    given, expected = (
        np.array([_shear(frame) for frame in group]).reshape(-1, 9) for group in (frames, guesses)
    )
    sizes = np.linalg.norm(expected, axis=1)
    can_tell = given.any(axis=1) & (sizes > max(0.5 * GPA, float(np.median(sizes))))
    names = [*_UNITS.values(), "eV, as a virial"]
    factors = np.column_stack([np.tile(list(_UNITS), (len(frames), 1)), [f.crystal.volume for f in frames]])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.linalg.norm(given, axis=1) / sizes
        cosines = (given * expected).sum(axis=1) / (ratios * sizes**2)
        misses = abs(np.log(ratios[:, None] / factors))
        units = np.where(misses[:, 0] < np.log(8), 0, misses.argmin(axis=1))
    is_clear = can_tell & (abs(cosines) > 0.85) & (misses.min(axis=1) < np.log(_ALIKE))
    is_clear &= _compared_forces(frames, guesses) > 0.8
    for is_wrong, is_sign in (is_clear & (units > 0), False), (is_clear & (cosines < 0), True):
        if is_wrong.sum() >= max(_FEWEST, _STRESSES_SHARE * can_tell.sum()):
            unit = names[Counter(units[is_wrong].tolist()).most_common(1)[0][0]]
            fault = (
                "has the wrong sign"
                if is_sign
                else f"is {np.median(ratios[is_wrong]):.3g} times what the forces imply, as if in {unit}"
            )
            yield is_wrong, f"the stress {fault}; give eV/Å³, tension positive"


def _shear(frame: Frame) -> Floats:
    stress = np.zeros((3, 3)) if frame.virial is None else frame.virial / frame.crystal.volume
    return stress - np.trace(stress) / 3 * np.eye(3)


def other_level(frames: Sequence[Frame], guesses: Sequence[Frame]) -> Iterator[tuple[Flags, str]]:
    """The frames, if any, whose energies stand together at a distance from the rest."""
    known = np.array([frame.energy_weight > 0 and frame.forces.any() for frame in frames])
    misses = np.array([(f.energy - g.energy) / len(f.forces) for f, g in zip(frames, guesses, strict=True)])
    ordered, count = np.sort(misses[known]), int(known.sum())
    if count < 2 * _FEWEST:
        return
    # Otsu's threshold: the cut that leaves the least variance within the two parts.
    below = np.arange(1, count)
    sums = (ordered - ordered.mean()).cumsum()[:-1]
    cut = int((sums**2 / (below * (count - below))).argmax()) + 1
    parts = ordered[:cut], ordered[cut:]
    gap = float(np.median(parts[1]) - np.median(parts[0]))
    scatter = max(1.48 * np.median(abs(part - np.median(part))) for part in parts)
    if min(map(len, parts)) >= max(_FEWEST, 0.02 * count) and gap > max(_LEAST_GAP, _SPREADS * scatter):
        is_higher = 2 * cut >= count
        yield (
            known & ((misses >= ordered[cut]) == is_higher),
            f"the energy lies {gap:.3g} eV/atom {'above' if is_higher else 'below'} "
            "what the other frames imply, as from another functional, code or pseudopotential",
        )
