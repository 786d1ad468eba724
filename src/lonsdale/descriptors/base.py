"""What all descriptors share."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from ase import Atoms
from ase.data import chemical_symbols
from sklearn.base import BaseEstimator, TransformerMixin

from lonsdale.arrays import Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.element_data import LAST
from lonsdale.errors import LonsdaleError


class Descriptor(TransformerMixin, BaseEstimator):
    """`describe` is safe to call from several threads, and a row does not depend on the others."""

    def fit(self, structures: Sequence[Atoms], y: object = None) -> Self:
        self.is_fitted_ = True
        return self

    def describe(self, atoms: Atoms) -> Any:
        """One structure's row."""
        raise NotImplementedError

    def stack(self, rows: Iterable[Any]) -> Any:
        return np.array(list(rows))

    def transform(self, structures: Iterable[Atoms]) -> Any:
        if isinstance(structures, Atoms):
            raise LonsdaleError("give a list of structures, not one")
        return self.stack(map(self.describe, structures))

    @property
    def blocks(self) -> Ints | None:
        """For each column, which group of like columns it is in. None if each stands alone."""
        return None


def crystal_of(atoms: Atoms) -> Crystal:
    """For the descriptors that need a cell, and data on each element."""
    if not atoms.pbc.all():
        raise LonsdaleError("it is not periodic; only the SFC-M descriptors take molecules")
    if not len(atoms) or not atoms.numbers.all():
        raise LonsdaleError("it is empty, or has an atom of no element")
    if atoms.numbers.max() > LAST:
        raise LonsdaleError(f"there are no data on {chemical_symbols[atoms.numbers.max()]}")
    return checked(Crystal.in_vacuum(atoms, 0.0))


def checked(crystal: Crystal) -> Crystal:
    if not np.isfinite(crystal.fractional).all():
        raise LonsdaleError("a position is not finite")
    return crystal
