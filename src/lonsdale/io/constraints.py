"""Atoms that are held in place, as files flag them and as ASE's constraints hold them."""

import numpy as np
from ase import Atoms

from lonsdale.arrays import Flags
from lonsdale.errors import LonsdaleError


def fix(atoms: Atoms, free: Flags) -> None:
    """``free`` (n, 3) says along which cell vectors each atom may move."""
    from ase.constraints import FixAtoms, FixScaled  # slow to import, and seldom needed

    constraints = []
    for pattern in np.unique(free, axis=0):
        chosen = np.flatnonzero((free == pattern).all(axis=1))
        if not pattern.all():
            constraints.append(FixScaled(chosen, ~pattern) if pattern.any() else FixAtoms(chosen))
    atoms.set_constraint(constraints)


def free_axes(atoms: Atoms) -> Flags | None:
    """The way back from `fix`; None where nothing is held."""
    if not atoms.constraints:
        return None
    free = np.ones((len(atoms), 3), bool)
    for constraint in atoms.constraints:
        if (kind := type(constraint).__name__) not in ("FixAtoms", "FixScaled", "FixCartesian"):
            raise LonsdaleError(f"its {kind} constraint is not supported")
        free[constraint.index] &= ~np.asarray(getattr(constraint, "mask", True))
    return free
