"""What a search ranks its finds by."""

from typing import NamedTuple

from lonsdale.errors import LonsdaleError

COLUMNS = {
    "enthalpy": "enthalpy_eV_atom",
    "bulk": "bulk_modulus_GPa",
    "shear": "shear_modulus_GPa",
    "youngs": "youngs_modulus_GPa",
    "hardness": "hardness_GPa",
    "density": "density_g_cm3",
}


class Objective(NamedTuple):
    name: str
    maximize: bool

    @classmethod
    def named(cls, text: str, maximize: bool) -> "Objective":
        """By its name or its column's, in any letter case."""
        for name, column in COLUMNS.items():
            if text.strip().lower() in (name, column.lower()):
                return cls(name, maximize)
        option = "--maximize" if maximize else "--minimize"
        raise LonsdaleError(f"{option} {text}: choose among {', '.join(COLUMNS)}")

    def cost(self, properties: dict[str, float]) -> float:
        """Lower is better."""
        value = properties[COLUMNS[self.name]]
        return -value if self.maximize else value
