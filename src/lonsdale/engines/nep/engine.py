"""A NEP4 file as an engine."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from ase.data import chemical_symbols

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.neighbours import MAX_NEIGHBOURS
from lonsdale.engines.engine import Evaluations, Precision
from lonsdale.engines.nep.evaluation import evaluate_many
from lonsdale.engines.nep.layout import Potential, Workspace, lay_out, new_workspace
from lonsdale.engines.nep.model import NepModel, read_model
from lonsdale.errors import LonsdaleError

CARBON_POTENTIAL = Path(__file__).with_name("carbon.txt")
CARBON_PRESSURES = (-20.0, 150.0)  # GPa, within which its training holds
_LAYOUTS_KEPT = 32  # a batch may hold thousands of different sets of elements


def _model_at(path: Path) -> NepModel:
    """Reading takes longer than a small crystal's properties, so a file that has not changed is read once."""
    try:
        state = path.stat()
    except OSError:
        return read_model(path)  # which says what is wrong
    return _remembered(path, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@lru_cache(maxsize=4)
def _remembered(path: Path, *state: int) -> NepModel:
    return read_model(path)


class NepEngine:
    precision = Precision(
        noise=2e-5, force=5e-4, stress=2e-3, max_steps=3000, strain=0.002, displacement=0.005
    )

    def __init__(self, source: Path | NepModel = CARBON_POTENTIAL) -> None:
        self.path = None if isinstance(source, NepModel) else source
        self.model = source if isinstance(source, NepModel) else _model_at(source)
        self._of_thread = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        """For pickling and copying; threads' arrays are made again."""
        return NepEngine, (self.model,), {"path": self.path}

    def require(self, numbers: Sequence[int]) -> None:
        missing = ", ".join(chemical_symbols[z] for z in sorted({*numbers} - {*self.model.numbers}))
        if missing and self.path == CARBON_POTENTIAL:
            raise LonsdaleError(
                f"the built-in potential covers carbon only, not {missing}: "
                "give --potential FILE (NEP4) or --calculator package.module:factory"
            )
        if missing:
            raise LonsdaleError(f"the potential {self.path} does not cover {missing}")

    def prepared(self, numbers: Ints) -> tuple[Potential, Workspace]:
        """The calling thread's arrays for the elements among ``numbers``; zeros are padding."""
        elements = tuple(int(z) + 1 for z in np.flatnonzero(np.bincount(numbers.ravel())[1:]))
        layouts: dict[tuple[int, ...], tuple[Potential, Workspace]] = vars(self._of_thread).setdefault(
            "layouts", {}
        )
        if elements not in layouts:
            self.require(elements)
            if len(layouts) == _LAYOUTS_KEPT:
                layouts.clear()
            potential = lay_out(self.model, elements)
            layouts[elements] = potential, new_workspace(potential, MAX_NEIGHBOURS)
        return layouts[elements]

    def evaluate(
        self, lattices: Floats, fractional: Floats, numbers: Ints, weights: Floats | None = None
    ) -> Evaluations:
        """With ``weights`` (n,), of Σ weight · site energy."""
        weights = np.ones(len(numbers)) if weights is None else weights
        return Evaluations(*evaluate_many(*self.prepared(numbers), lattices, fractional, numbers, weights))
