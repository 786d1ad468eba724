"""Hash the nets of the known carbons.

    python training/known_nets.py ../shared/data/carbon

Diamond's polytypes and BC8 are built here; the others come from the files of that folder.
"""

import json
import sys
from pathlib import Path

import numpy as np
from ase.spacegroup import crystal as from_wyckoff

from lonsdale import read
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import identify
from lonsdale.crystal.known import CATALOGUE_PATH, NAMES_PATH

COLLECTIONS = {
    "SACADA": "sacada/sacada.extxyz.gz",
    "RG2": "rg2_moduli.extxyz.gz",
    "Carbon-24": "carbon24.extxyz.gz",
}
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
    data = Path(sys.argv[1])
    crystals = {
        atoms.info["name"]: Crystal.from_atoms(atoms) for atoms in read(data / "named_allotropes.extxyz")
    }
    crystals |= {name: polytype(stacking) for name, stacking in STACKINGS.items()}
    crystals["BC8"] = Crystal.from_atoms(from_wyckoff("C", [3 * [0.094]], spacegroup=206, cellpar=4.48))
    families = {name: identify(crystal).family for name, crystal in crystals.items()}
    NAMES_PATH.write_text(json.dumps(families, indent=1) + "\n")

    listed: dict[str, str] = {}
    for source, file in COLLECTIONS.items():
        for atoms in read(data / file):
            identity = identify(Crystal.from_atoms(atoms))
            if identity.is_net and identity.family not in families.values():
                number = atoms.info.get("sacada_id")
                listed.setdefault(
                    identity.family, f"SACADA {number}" if number else f"{source} {atoms.info['id']}"
                )
    assert len(set(listed.values())) == len(listed)
    CATALOGUE_PATH.write_text(json.dumps({name: family for family, name in listed.items()}, indent=0) + "\n")


if __name__ == "__main__":
    main()
