"""Time the descriptors beside their peers, on one thread.

    python benchmarks/descriptors.py ../shared

Targets: SFC-M3 10 times as fast as plain NumPy, the Voronoi set 20 times as fast as matminer's, and the
default 3 times as fast as DScribe's SOAP.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
import warnings
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from ase import Atoms
from matminer.featurizers import composition, structure
from matminer.featurizers.base import MultipleFeaturizer
from pymatgen.io.ase import AseAtomsAdaptor

import lonsdale
from lonsdale.descriptors import SFCM, LocalEnvironments, VoronoiStatistics


def matminer_273(crystals: list[Atoms]) -> list[Any]:
    parts = [
        composition.Stoichiometry(),
        composition.ElementProperty.from_preset("magpie"),
        composition.ValenceOrbital(props=["frac"]),
        composition.IonProperty(fast=True),
    ]
    featurizer = MultipleFeaturizer(
        [
            structure.SiteStatsFingerprint.from_preset("CoordinationNumber_ward-prb-2017"),
            structure.StructuralHeterogeneity(),
            structure.ChemicalOrdering(),
            structure.MaximumPackingEfficiency(),
            structure.SiteStatsFingerprint.from_preset("LocalPropertyDifference_ward-prb-2017"),
            *map(structure.StructureComposition, parts),
        ]
    )
    start = time.process_time()
    for atoms in crystals:
        featurizer.featurize(AseAtomsAdaptor.get_structure(atoms))
    return [time.process_time() - start]


def seconds(function: Callable[[list[Atoms]], Any], crystals: list[Atoms]) -> float:
    function(crystals[:1] if function is matminer_273 else crystals)  # loads code and tables
    start, result = time.process_time(), function(crystals)
    # Matminer's loading of its tables is not counted.
    return result[0] if function is matminer_273 else time.process_time() - start


def main() -> None:
    warnings.simplefilter("ignore")
    shared = Path(sys.argv[1])
    sys.path.append(str(shared / "peers"))
    sfc, energy, moduli = (import_module(f"{name}_baseline") for name in ("sfc", "energy", "moduli"))
    sets = {
        "CSD-500": (lonsdale.read(shared / "data/molecular/csd500.extxyz.gz")[::3], energy.features),
        "RG2": (lonsdale.read(shared / "data/carbon/rg2_moduli.extxyz.gz")[::4], moduli.features),
    }
    for name, (crystals, soap) in sets.items():
        cases = {
            "sfc-m3": (SFCM(), lambda group: [sfc.sfc_m3(atoms) for atoms in group], crystals),
            "voronoi": (VoronoiStatistics(), matminer_273, crystals[::60]),
            "local": (LocalEnvironments(), soap, crystals),
        }
        for label, (descriptor, peer, chosen) in cases.items():
            ours, theirs = (
                1000 * seconds(f, chosen) / len(chosen) for f in (descriptor.fit(chosen).transform, peer)
            )
            print(f"{name:8} {label:8} {ours:7.2f} ms, peer {theirs:8.1f} ms: {theirs / ours:.1f} times")


if __name__ == "__main__":
    main()
