"""Hash the nets of the named carbon allotropes.

    python training/known_nets.py ../shared/data/carbon/named_allotropes.extxyz

Diamond's polytypes and BC8 are built here; the others come from the file, by its `name` key.
"""

import json
import sys

import numpy as np
from ase.spacegroup import crystal as from_wyckoff

from lonsdale import read
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import identify
from lonsdale.crystal.known import NAMES_PATH

STACKINGS = {
    "4H-diamond": "ABCB",
    "6H-diamond": "ABCACB",
    "8H-diamond": "ABCABACB",
    "9R-diamond": "ABABCBCAC",
    "15R-diamond": "ABCBACABACBCACB",
}


def polytype(stacking: str) -> Crystal:
    height = 2.06 * len(stacking)
    lattice = [[2.52, 0, 0], [-1.26, 1.26 * np.sqrt(3), 0], [0, 0, height]]
    fractional = [
        ("ABC".index(letter) / 3, -"ABC".index(letter) / 3, (layer + rise) / len(stacking))
        for layer, letter in enumerate(stacking)
        for rise in (0, 0.75)
    ]
    return Crystal.of(lattice, fractional, [6] * len(fractional))


def main() -> None:
    crystals = {atoms.info["name"]: Crystal.from_atoms(atoms) for atoms in read(sys.argv[1])}
    crystals |= {name: polytype(stacking) for name, stacking in STACKINGS.items()}
    crystals["BC8"] = Crystal.from_atoms(from_wyckoff("C", [3 * [0.094]], spacegroup=206, cellpar=4.48))
    families = {name: identify(crystal).family for name, crystal in crystals.items()}
    NAMES_PATH.write_text(json.dumps(families, indent=1) + "\n")


if __name__ == "__main__":
    main()
