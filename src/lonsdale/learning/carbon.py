"""Carbon's moduli in PBE at 0 GPa: a learned model and the potential's tensor, weighed by their errors.

Near its training data the model is the better. Far from them its variance grows, and the tensor takes over.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms

from lonsdale.arrays import Floats
from lonsdale.crystal.bonds import bond_graph
from lonsdale.crystal.cell import Crystal
from lonsdale.descriptors.base import crystal_of
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.errors import LonsdaleError
from lonsdale.learning.model import Model
from lonsdale.learning.model_files import load_model
from lonsdale.optimizer.relaxation import goal_at, relax_one
from lonsdale.optimizer.stepper import CONVERGED
from lonsdale.optimizer.symmetric import standard_within_limits
from lonsdale.properties.harmonic import harmonic_response
from lonsdale.properties.moduli import hill_moduli

MODEL_PATH = Path(__file__).with_name("carbon_moduli.model")
TARGETS = ["bulk_modulus_GPa", "shear_modulus_GPa", "youngs_modulus_GPa"]
_MOST_ATOMS = 300  # in the primitive cell; the tensor's cost grows with their square
# The tensor's usual error: GPa, plus a share of the modulus for sp³ nets and for the rest.
_FLOOR, _SP3_SHARE, _OTHER_SHARE = 5.0, 0.02, 0.06
_AT_HOME = 35.0  # GPa: a model that is surer than this is believed when the two disagree
_WIDENING, _CORRELATION = 1.45, 0.4  # the two sources' errors are not independent, nor are those of B and G


class Described(NamedTuple):
    features: Any
    tensor: Floats  # (2,) GPa, bulk and shear; NaN where the potential has no stable tensor
    is_sp3: bool


class CarbonModuli:
    def __init__(self, model: Model, engine: NepEngine) -> None:
        """``model`` predicts the first two of `TARGETS`."""
        self.model, self.engine = model, engine

    def describe(self, atoms: Atoms, elastic: Floats | None = None) -> Described:
        """``elastic`` spares the work, for a minimum of the potential. Safe to call from several threads."""
        if (atoms.numbers != 6).any():
            raise LonsdaleError(
                "the built-in model covers carbon only; give --model FILE from `lonsdale train`"
            )
        features, crystal = self.model.describe(atoms), crystal_of(atoms)
        elastic = self._elastic(crystal) if elastic is None else elastic
        tensor = np.full(2, np.nan) if elastic is None else np.array(hill_moduli(elastic)[:2])
        return Described(features, tensor, bool((np.diff(bond_graph(crystal).starts) == 4).all()))

    def _elastic(self, crystal: Crystal) -> Floats | None:
        try:
            crystal, symmetry = standard_within_limits(crystal).primitive()
        except LonsdaleError:
            return None
        if len(crystal.numbers) > _MOST_ATOMS:
            return None
        crystal, status, _ = relax_one(self.engine, symmetry.orbits(crystal), goal_at(0, 0.002, 0.02, 1000))
        response = harmonic_response(self.engine, crystal, symmetry) if status == CONVERGED else None
        # A soft mode that the symmetry hides is no fault here: DFT's labels were made under symmetry too.
        if response is None or (values := np.linalg.eigh(response.elastic)).eigenvalues[0] < -5:
            return None
        return np.asarray(values.eigenvectors * values.eigenvalues.clip(0.02) @ values.eigenvectors.T)

    def predict(self, described: Iterable[Described]) -> tuple[Floats, Floats]:
        """Means and standard deviations, (n, 3) GPa each."""
        features, tensors, is_sp3 = zip(*described, strict=True)
        means, spreads = self.model.predict_rows(self.model.rows(features))
        gaps = np.nan_to_num(tensors - means)
        usual = (_FLOOR + np.where(is_sp3, _SP3_SHARE, _OTHER_SHARE)[:, None] * tensors) ** 2
        # The tensor's errors have a long tail, from nets close to buckling.
        excess = (gaps**2 - spreads**2 - usual).clip(0) * np.exp(-((spreads / _AT_HOME) ** 4))
        trust = np.nan_to_num(spreads**2 / (spreads**2 + usual + excess))
        bulk, shear = (means + trust * gaps).clip(0.1).T
        spreads = _WIDENING * spreads * np.sqrt(1 - trust)
        youngs = 9 * bulk * shear / (3 * bulk + shear)
        parts = spreads * np.column_stack([1 / (9 * bulk**2), 1 / (3 * shear**2)]) * youngs[:, None] ** 2
        of_youngs = np.sqrt((parts**2).sum(axis=1) + 2 * _CORRELATION * parts.prod(axis=1))
        return np.column_stack([bulk, shear, youngs]), np.column_stack([spreads, of_youngs])

    def answers(self, described: Iterable[Described]) -> list[dict[str, float]]:
        keys = [name + ending for name in TARGETS for ending in ("", "_std")]
        table = np.dstack(self.predict(described)).reshape(-1, len(keys)).round(1)
        return [dict(zip(keys, row, strict=True)) for row in table.tolist()]


@cache
def carbon_moduli() -> CarbonModuli:
    return CarbonModuli(load_model(MODEL_PATH), NepEngine())
