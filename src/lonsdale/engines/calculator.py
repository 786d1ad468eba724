"""The NEP engine as an ASE calculator."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from ase import Atoms
from ase.calculators import calculator
from ase.stress import full_3x3_to_voigt_6_stress

from lonsdale.crystal.cell import Crystal
from lonsdale.engines.engine import evaluate_crystals
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.errors import LonsdaleError


class Calculator(calculator.Calculator):
    """Energy, forces and stress from a NEP4 file; with none, from the built-in carbon potential.

    Molecules, wires and slabs work too. Stress needs three cell vectors.
    """

    implemented_properties = ["energy", "free_energy", "forces", "stress"]  # noqa: RUF012

    def __init__(self, potential: str | PathLike[str] | None = None) -> None:
        super().__init__()
        self.engine = NepEngine() if potential is None else NepEngine(Path(potential))

    def check_state(self, atoms: Atoms, tol: float = 0.0) -> list[str]:
        # ASE's own comparison takes longer than the energy of a small cell.
        if self.atoms is None:
            return list(calculator.all_changes)
        old, new = (
            {"positions": a.positions, "numbers": a.numbers, "cell": a.cell.array, "pbc": a.pbc}
            for a in (self.atoms, atoms)
        )
        return [name for name in old if not np.array_equal(old[name], new[name])]

    def calculate(
        self,
        atoms: Atoms | None = None,
        properties: Sequence[str] = ("energy",),
        system_changes: Sequence[str] = (),
    ) -> None:
        super().calculate(atoms)  # keeps a copy
        atoms = self.atoms
        assert atoms is not None
        self.results = {}
        if not len(atoms) or not atoms.numbers.all():
            raise LonsdaleError("the structure is empty, or has an atom of no element")
        if not np.isfinite(atoms.positions).all():
            raise LonsdaleError("a position is not finite")
        crystal = Crystal.in_vacuum(atoms, self.engine.model.cutoffs.max() + 1.0)
        (energy,), (gradient,), (virial,) = evaluate_crystals(self.engine, [crystal])
        if not np.isfinite(energy):
            raise LonsdaleError("two atoms lie on one spot, or the cell is flat or impossibly dense")
        self.results = {"energy": float(energy), "free_energy": float(energy), "forces": -gradient}
        if volume := abs(np.linalg.det(atoms.cell.array)):
            self.results["stress"] = full_3x3_to_voigt_6_stress(virial) / volume
