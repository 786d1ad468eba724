"""Any ASE calculator as an engine."""

import pkgutil
import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from ase.calculators.calculator import BaseCalculator

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.engines.engine import Evaluations, Precision, Unanswered
from lonsdale.errors import LonsdaleError
from lonsdale.jobs.watchdog import Watchdog

PATIENCE, _SLOWER = 10.0, 30.0  # a call has hung after so many seconds, and so many times the slowest yet


class AseEngine:
    """A calculator, or one made by ``package.module:factory``, used by one thread at a time.

    Calculators keep state, and those that run a program share its folder. If ``strict``, what the
    calculator raises becomes a `LonsdaleError`; otherwise a geometry that it fails or hangs on is lost alone.
    """

    precision = Precision(noise=1e-4, force=1e-3, stress=5e-3, max_steps=400, strain=0.004, displacement=0.01)

    def __init__(self, source: str | BaseCalculator, strict: bool = False) -> None:
        self._source, self.strict = source, strict
        self.factory = (
            source if isinstance(source, str) else f"{type(source).__module__}:{type(source).__name__}"
        )
        self._calculator, self._lock, self._watchdog = self._made(), threading.Lock(), Watchdog()
        self._slowest, self._largest = 0.0, 0  # s and atoms, of the calls so far

    def __reduce__(self) -> tuple[Any, ...]:
        return AseEngine, (self._source, self.strict), {"_slowest": self._slowest, "_largest": self._largest}

    def _made(self) -> BaseCalculator:
        try:
            return pkgutil.resolve_name(self._source)() if isinstance(self._source, str) else self._source
        except Exception as error:
            raise LonsdaleError(
                f"--calculator {self._source}: {_describe(error)} "
                "(expected package.module:factory, which returns an ASE calculator)"
            ) from error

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
            except Unanswered:
                raise
            except Exception as error:  # a wild candidate may break any calculator
                if self.strict:
                    raise LonsdaleError(f"the calculator failed: {_describe(error)}") from error
                continue
            if all(np.isfinite(value).all() for value in values):
                results.energies[index], results.gradients[index], results.virials[index] = values
        return results

    def _evaluate_one(self, crystal: Crystal) -> tuple[float, Floats, Floats]:
        atoms, size = crystal.to_atoms(), len(crystal.numbers)

        def answer() -> tuple[float, Floats, Floats]:
            stress = atoms.get_stress(voigt=False)
            return atoms.get_potential_energy(), -atoms.get_forces(), stress * crystal.volume

        with self._lock:
            atoms.calc = self._calculator
            if self.strict:
                return answer()
            started, limit = time.monotonic(), None
            if self._largest:  # a first-principles code's time may grow with the cube of the atoms
                limit = max(PATIENCE, _SLOWER * self._slowest * max(1.0, size / self._largest) ** 3)
            try:
                values = self._watchdog.run(answer, limit)
            except TimeoutError:
                self._calculator = self._made()
                raise Unanswered("the calculator hung") from None
            self._slowest, self._largest = (
                max(self._slowest, time.monotonic() - started),
                max(self._largest, size),
            )
            return values


def _describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
