"""The enthalpy that a composition would have as a mixture of reference phases."""

from collections.abc import Sequence

import numpy as np

from lonsdale.arrays import Ints
from lonsdale.crystal.elements import fractions_of


class References:
    def __init__(self, phases: Sequence[Ints], enthalpies: Sequence[float]) -> None:
        """Each phase's atomic numbers, and its enthalpy in eV/atom."""
        self._fractions, self._enthalpies = np.array(list(map(fractions_of, phases))), np.array(enthalpies)

    def enthalpy_of(self, numbers: Ints) -> float | None:
        """eV/atom, of the lowest mixture; None if no mixture has this composition."""
        fractions = fractions_of(numbers)
        if np.allclose(self._fractions, fractions):  # the usual case, and importing the solver takes long
            return float(self._enthalpies.min())
        from scipy.optimize import linprog

        solution = linprog(self._enthalpies, A_eq=self._fractions.T, b_eq=fractions)
        return float(solution.fun) if solution.success else None
