"""What the rest of Lonsdale asks of a source of energies."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.errors import LonsdaleError


class Unanswered(LonsdaleError):
    """The engine hung, and would hang again on a geometry like it."""


class Evaluations(NamedTuple):
    """Of m geometries of the same n atoms. One that cannot be evaluated has an energy of NaN."""

    energies: Floats  # (m,) eV
    gradients: Floats  # (m, n, 3) eV/Å, minus the forces
    virials: Floats  # (m, 3, 3) eV, stress times volume, tension positive


class Precision(NamedTuple):
    """How smooth an engine's energies are: how far it can relax, and what steps give its derivatives."""

    noise: float  # eV/atom by which a step that is really downhill may seem to rise
    force: float  # eV/Å
    stress: float  # GPa
    max_steps: int
    strain: float
    displacement: float  # Å


class Engine(Protocol):
    """Safe to call from several threads."""

    precision: Precision

    def evaluate(self, lattices: Floats, fractional: Floats, numbers: Ints) -> Evaluations: ...

    def require(self, numbers: Sequence[int]) -> None:
        """Raise `LonsdaleError` if it is known not to cover these elements."""


def evaluate_crystals(engine: Engine, crystals: Sequence[Crystal]) -> Evaluations:
    """Evaluate geometries of the same atoms."""
    lattices = np.array([crystal.lattice for crystal in crystals])
    fractional = np.array([crystal.fractional for crystal in crystals])
    return engine.evaluate(lattices, fractional, crystals[0].numbers)
