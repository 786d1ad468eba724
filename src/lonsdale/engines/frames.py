"""Crystals labelled with energies, forces and stresses, and an engine's errors on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.engines.engine import Engine, evaluate_crystals
from lonsdale.units import GPA


class Frame(NamedTuple):
    crystal: Crystal
    energy: float  # eV
    forces: Floats  # (n, 3) eV/Å
    virial: Floats | None  # (3, 3) eV, stress times volume
    weight: float = 1.0


class Errors(NamedTuple):
    """Root mean squares. The stress is NaN where no frame has one."""

    energy_meV_atom: float
    force_eV_A: float
    stress_GPa: float


def labelled(engine: Engine, crystal: Crystal) -> Frame:
    (energy,), (gradient,), (virial,) = evaluate_crystals(engine, [crystal])
    return Frame(crystal, float(energy), -gradient, virial)


def residuals(engine: Engine, frames: Sequence[Frame]) -> list[Frame]:
    """The frames' labels less the engine's."""
    found = (labelled(engine, frame.crystal) for frame in frames)
    return [
        frame._replace(
            energy=frame.energy - own.energy,
            forces=frame.forces - own.forces,
            virial=None if frame.virial is None or own.virial is None else frame.virial - own.virial,
        )
        for frame, own in zip(frames, found, strict=True)
    ]


def root_mean_squares(frames: Sequence[Frame]) -> Errors:
    columns: tuple[list[Any], ...] = (
        [[1000 * frame.energy / len(frame.forces)] for frame in frames],
        [frame.forces.ravel() for frame in frames],
        [f.virial.ravel() / f.crystal.volume / GPA for f in frames if f.virial is not None] or [[np.nan]],
    )
    return Errors(*(float(np.sqrt(np.mean(np.concatenate(column) ** 2))) for column in columns))
