"""What a search ranks its finds by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Flags, Floats
from lonsdale.errors import LonsdaleError

COLUMNS = {
    "enthalpy": "enthalpy_eV_atom",
    "bulk": "bulk_modulus_GPa",
    "shear": "shear_modulus_GPa",
    "youngs": "youngs_modulus_GPa",
    "hardness": "hardness_GPa",
    "density": "density_g_cm3",
}
_OTHER_COLUMNS = (
    "id",
    "formula",
    "n_atoms",
    "space_group",
    "above_lowest_eV_atom",
    "known_as",
    "on_pareto_front",
    "formation_eV_atom",
    "pressure_GPa",
)


def column_of(target: str) -> str:
    """Where a model's prediction goes. It never takes the place of a column of the search's own."""
    is_taken = target.lower() in map(str.lower, (*COLUMNS, *COLUMNS.values(), *_OTHER_COLUMNS, "energy"))
    return f"predicted_{target}" if is_taken else target


class Objective(NamedTuple):
    name: str  # of `COLUMNS`, or the column of a model's target
    maximize: bool

    @classmethod
    def named(cls, text: str, maximize: bool, targets: Sequence[str] = ()) -> "Objective":
        """By its name or its column's, in any letter case. A model that predicts it comes first."""
        typed = text.strip().lower()
        own = next((name for name, column in COLUMNS.items() if typed in (name, column.lower())), "")
        for target in targets:
            if typed == column_of(target).lower() or target.lower() in (typed, COLUMNS.get(own, "").lower()):
                return cls(column_of(target), maximize)
        if own:
            return cls(own, maximize)
        option = "--maximize" if maximize else "--minimize"
        raise LonsdaleError(f"{option} {text}: choose among {', '.join([*COLUMNS, *targets])}")

    @property
    def column(self) -> str:
        return COLUMNS.get(self.name, self.name)

    def cost(self, properties: dict[str, float], floor: float = 0.0) -> float:
        """Lower is better. An enthalpy is measured from ``floor``."""
        value = properties[self.column] - floor * (self.name == "enthalpy")
        return -value if self.maximize else value


def pareto_front(costs: Floats) -> Flags:
    """Which of the (n, objectives) rows no other equals or beats on all and beats on one."""
    is_on_front, left = np.zeros(len(costs), bool), np.lexsort(costs.T[::-1])
    while len(left):
        is_on_front[left[(costs[left] == costs[left[0]]).all(axis=1)]] = True
        left = left[(costs[left] < costs[left[0]]).any(axis=1)]
    return is_on_front
