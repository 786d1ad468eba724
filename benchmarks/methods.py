"""Compare the search methods on the carbon paper's job, at equal time, over ten seeds.

python benchmarks/methods.py [SECONDS]
"""

import sys
import tempfile
from collections import Counter

import numpy as np

import lonsdale
from lonsdale.exploration.settings import METHODS


def main() -> None:
    seconds = float(sys.argv[1]) if sys.argv[1:] else 5.0
    for method in METHODS:
        figures, names = [], Counter[str]()
        for seed in range(100, 110):
            with tempfile.TemporaryDirectory() as folder:
                run = lonsdale.search(
                    "C", folder, maximize="youngs", method=method, seconds=seconds, seed=seed, workers=1
                )
            stiff = sum(atoms.info["youngs_modulus_GPa"] > 800 for atoms in run.structures)
            figures.append((run.summary["candidates"], len(run.structures), stiff))
            names.update(atoms.info["known_as"] for atoms in run.structures if atoms.info["known_as"])
        candidates, distinct, stiff = np.mean(figures, axis=0)
        print(f"{method}: {candidates:.0f} candidates, {distinct:.0f} distinct, {stiff:.0f} above 800 GPa")
        print("  seeds that found", ", ".join(f"{name} {count}" for name, count in names.most_common()))


if __name__ == "__main__":
    main()
