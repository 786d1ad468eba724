"""Labelled structures as frames, unless their labels are missing or contradict one another."""

from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

from ase import Atoms

from lonsdale.arrays import Flags
from lonsdale.engines.frames import Frame, element_energies, guesses_for
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.fitting.suspects import misfit, other_level, reversed_forces, wrong_stresses
from lonsdale.errors import LonsdaleError

if TYPE_CHECKING:
    from lonsdale.engines.nep.fitting.training import Plan

FEWEST_FRAMES = 10
_PROBED, _PROBE_STEPS = 1000, 300
_CLEARLY_BETTER = 0.5  # the ratio of two misfits
_LEVEL_KEYS = ("functional", "xc", "level", "level_of_theory", "dft_level")


def named(structures: Sequence[Atoms], chosen: Flags | list[bool], fault: str) -> str:
    names = [str(atoms.info["id"]) for atoms in compress(structures, chosen)]
    return f"{', '.join(names[:3])}{f' and {len(names) - 3} more' * (len(names) > 3)}: {fault}"


def frames_of(structures: list[Atoms]) -> list[Frame]:
    frames, faults = [], []
    for atoms in structures:
        try:
            frames.append(Frame.from_atoms(atoms))
            faults.append("")
        except LonsdaleError as error:
            faults.append(str(error))
    if any(faults):
        kinds = dict.fromkeys(filter(None, faults))
        raise LonsdaleError("\n".join(named(structures, [f == kind for f in faults], kind) for kind in kinds))
    return frames


def refuse_contradictions(structures: list[Atoms], frames: list[Frame], plan: "Plan") -> None:
    faults = []
    for key in _LEVEL_KEYS:
        values = [{k.lower(): str(v).lower() for k, v in atoms.info.items()}.get(key) for atoms in structures]
        if len(levels := list(dict.fromkeys(filter(None, values)))) > 1:
            fault = f"the {key} is {levels[1]}, but that of earlier frames is {levels[0]}"
            faults.append(named(structures, [value == levels[1] for value in values], fault))
    if not faults:
        # Were most forces reversed, a fit would follow them. So it is tried both ways.
        flipped = [frame._replace(forces=-frame.forces) for frame in frames]
        guesses, others = _rough_guesses(frames, plan), _rough_guesses(flipped, plan)
        if misfit(flipped, others) < _CLEARLY_BETTER * misfit(frames, guesses):
            guesses = others
        found = [*reversed_forces(frames, guesses)] or [
            *other_level(frames, guesses),
            *wrong_stresses(frames, guesses),
        ]
        faults = [named(structures, chosen, fault) for chosen, fault in found]
    if faults:
        raise LonsdaleError("\n".join(faults) + " (if the labels are right, add --no-check)")


def _rough_guesses(frames: list[Frame], plan: "Plan") -> list[Frame]:
    """Those of a short fit to a sample's energies and forces."""
    from lonsdale.engines.nep.fitting.training import train

    sample = {id(frame): frame for frame in frames[:: len(frames) // _PROBED + 1]}
    sample |= {id(f): f for f in {frozenset(f.crystal.numbers.tolist()): f for f in frames}.values()}
    probed = [frame._replace(virial=None) for frame in sample.values()]
    # A larger network would learn the wrong labels too.
    shape = plan.shape._replace(channels=4, degree=3, neurons=8)
    rough = plan._replace(shape=shape, steps=_PROBE_STEPS, earlier=None)
    return guesses_for(NepEngine(train(probed, element_energies(probed), rough)), frames)
