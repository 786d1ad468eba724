"""Labels that contradict physics, or a rough potential fitted to the energies and forces."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from ase.units import Bohr, Hartree

from lonsdale.arrays import Flags, Floats
from lonsdale.crystal.elements import RADII
from lonsdale.crystal.neighbours import pairs_within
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
_FEWEST, _LEAST_SHARE = 3, 0.05  # of the frames that can tell, before their fault is believed
_RESTING = 0.05  # eV/Å: what is left of the forces at a minimum has no telling direction
_LEAST_GAP, _SPREADS = 0.1, 6.0  # between two levels of theory: eV/atom, and times the scatter within them
_HARDNESS = 6.0  # of a generic repulsion: its decay over one sum of covalent radii


def agreement_with_repulsion(frames: Sequence[Frame]) -> float:
    """A mean cosine, by the forces' sizes. Close atoms push each other apart, so it is positive."""
    along = size = 0.0
    for frame in frames:
        radii = RADII[frame.crystal.numbers]
        pairs = pairs_within(frame.crystal, 3 * float(radii.max()))
        strengths = np.exp(-_HARDNESS * pairs.distances / (radii[pairs.centres] + radii[pairs.others]))
        pushes = np.zeros_like(frame.forces)
        np.subtract.at(pushes, pairs.centres, pairs.vectors * (strengths / pairs.distances)[:, None])
        along += float(np.vdot(frame.forces, pushes) / (np.linalg.norm(pushes) + 1e-9))
        size += float(np.linalg.norm(frame.forces)) + _RESTING * len(radii) ** 0.5
    return along / size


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
        units = np.where(
            abs(np.log(ratios)) < np.log(8), 0, abs(np.log(ratios[:, None] / factors)).argmin(axis=1)
        )
    is_clear = can_tell & (abs(cosines) > 0.85)
    for is_wrong, is_sign in (is_clear & (units > 0), False), (is_clear & (cosines < 0), True):
        if is_wrong.sum() >= max(_FEWEST, _LEAST_SHARE * can_tell.sum()):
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
