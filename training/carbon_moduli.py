"""Rebuild the learned half of the predictor of carbon's moduli, and measure the whole on held-out nets.

    python training/carbon_moduli.py rg2_moduli.extxyz.gz [moduli_baseline.py's folder]

It is tested at DFT's geometries, as `predict` meets them, and at the potential's, as a search does.
"""

import sys
from importlib import import_module
from itertools import compress

import numpy as np
from ase import Atoms
from assemble_carbon import is_tested

import lonsdale
from lonsdale.crystal.cell import Crystal
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.learning import Model
from lonsdale.learning.carbon import MODEL_PATH, TARGETS, CarbonModuli
from lonsdale.learning.model_files import save_model
from lonsdale.optimizer.symmetric import relax_symmetrically


def relaxed(atoms: Atoms) -> Atoms:
    result = relax_symmetrically(NepEngine(), Crystal.from_atoms(atoms), 0.0).crystal.to_atoms()
    result.info = atoms.info
    return result


def trained(pairs: list[tuple[Atoms, Atoms]]) -> Model:
    crystals = [given for given, _ in pairs]
    labels = [[atoms.info[key] for key in TARGETS[:2]] for atoms in crystals]
    return Model(targets=TARGETS[:2], extent="intensive").fit(
        crystals, labels, [a.info["net"] for a in crystals]
    )


def main() -> None:
    pairs = [(atoms, relaxed(atoms)) for atoms in lonsdale.read(sys.argv[1])]
    is_apart = np.array([is_tested(Crystal.from_atoms(given)) for given, _ in pairs])
    known = list(compress(pairs, ~is_apart))
    seen = {given.info["net"] for given, _ in known}  # the file's nets are coarser than our hashes
    tested = [pair for pair in compress(pairs, is_apart) if pair[0].info["net"] not in seen]
    labels, training = (
        np.array([[a.info[key] for key in TARGETS] for a, _ in group]) for group in (tested, known)
    )

    def show(name: str, means: np.ndarray, spreads: np.ndarray | None = None) -> None:
        errors = means - labels[:, : means.shape[1]]
        inside = "" if spreads is None else f"in 90 % {(abs(errors) < 1.645 * spreads).mean(axis=0).round(2)}"
        count = np.isfinite(errors[:, 0]).sum()
        print(f"{name}: {count} rows, RMSE {np.sqrt(np.nanmean(errors**2, axis=0)).round(1)} {inside}")

    show("the mean", np.tile(training.mean(axis=0), (len(labels), 1)))
    if sys.argv[2:]:
        sys.path.append(sys.argv[2])
        peer = import_module("moduli_baseline")
        show("SOAP", peer.fit([a for a, _ in known]).predict(peer.features([a for a, _ in tested])))
    predictor = CarbonModuli(trained(known), NepEngine())
    for place, geometry in enumerate(("DFT's geometry", "the potential's")):
        described = [predictor.describe(pair[place]) for pair in tested]
        show(f"the model alone, at {geometry}", predictor.model.predict([pair[place] for pair in tested]))
        show(f"both, at {geometry}", *predictor.predict(described))
    bulk, shear = np.array([row.tensor for row in described]).T
    show("the tensor alone", np.column_stack([bulk, shear, 9 * bulk * shear / (3 * bulk + shear)]))
    save_model(trained(pairs), MODEL_PATH)


if __name__ == "__main__":
    main()
