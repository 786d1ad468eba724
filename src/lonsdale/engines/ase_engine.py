"""Any ASE calculator as an engine."""

import pkgutil
import threading
from collections.abc import Sequence

import numpy as np
from ase.calculators.calculator import BaseCalculator

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.engines.engine import Evaluations, Precision
from lonsdale.errors import LonsdaleError


class AseEngine:
    """A calculator, or one made by ``package.module:factory``, used by one thread at a time.

    Calculators keep state, and those that run a program share its folder. If ``strict``, what the
    calculator raises becomes a `LonsdaleError`; otherwise that geometry alone is lost.
    """

    precision = Precision(noise=1e-4, force=1e-3, stress=5e-3, max_steps=400, strain=0.004, displacement=0.01)

    def __init__(self, source: str | BaseCalculator, strict: bool = False) -> None:
        self.strict = strict
        self.factory = (
            source if isinstance(source, str) else f"{type(source).__module__}:{type(source).__name__}"
        )
        try:
            self._calculator = pkgutil.resolve_name(source)() if isinstance(source, str) else source
        except Exception as error:
            raise LonsdaleError(
                f"--calculator {source}: {_describe(error)} "
                "(expected package.module:factory, which returns an ASE calculator)"
            ) from error
        self._lock = threading.Lock()

    def require(self, numbers: Sequence[int]) -> None:
        """A calculator does not list its elements, so it is tried on a loose row of them."""
        elements = sorted(set(numbers))
        along = np.outer(np.arange(len(elements)) / len(elements), [1, 0, 0])
        try:
            self._evaluate_one(Crystal.of(np.diag([2.6 * len(elements), 2.7, 2.8]), along, elements))
        except Exception as error:
            raise LonsdaleError(f"--calculator {self.factory}: {_describe(error)}") from error

    def evaluate(self, lattices: Floats, fractional: Floats, numbers: Ints) -> Evaluations:
        results = Evaluations(
            np.full(len(lattices), np.nan), np.zeros(fractional.shape), np.zeros(lattices.shape)
        )
        for index, geometry in enumerate(zip(lattices, fractional, strict=True)):
            try:
                values = self._evaluate_one(Crystal(*geometry, numbers))
            except Exception as error:  # a wild candidate may break any calculator
                if self.strict:
                    raise LonsdaleError(f"the calculator failed: {_describe(error)}") from error
                continue
            if all(np.isfinite(value).all() for value in values):
                results.energies[index], results.gradients[index], results.virials[index] = values
        return results

    def _evaluate_one(self, crystal: Crystal) -> tuple[float, Floats, Floats]:
        atoms = crystal.to_atoms()
        with self._lock:
            atoms.calc = self._calculator
            stress = atoms.get_stress(voigt=False)
            return atoms.get_potential_energy(), -atoms.get_forces(), stress * crystal.volume


def _describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
