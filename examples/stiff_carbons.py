"""Search for stiff carbons that are not in the catalogue, and check three of them with DFT.

    python examples/stiff_carbons.py FOLDER [--no-dft] [--workers N]

Diamond's polytypes are passed over. To keep DFT short, only results with a small primitive cell and at least
orthorhombic symmetry are taken. They have wide gaps, so a coarse mesh of k-points serves.
"""

import argparse
from pathlib import Path

import spglib
from ase import Atoms

import lonsdale

MOST_ATOMS, LOWEST_GROUP = 12, 16
POLYTYPES = 0.06  # eV/atom above diamond, within which they all lie
SHOWN = ("n_atoms", "space_group", "above_reference_eV_atom", "bulk_modulus_GPa", "shear_modulus_GPa")


def is_cheap(atoms: Atoms) -> bool:
    *_, numbers = spglib.find_primitive((atoms.cell[:], atoms.get_scaled_positions(), atoms.numbers), 0.01)
    return len(numbers) <= MOST_ATOMS and atoms.info["space_group"] >= LOWEST_GROUP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--no-dft", action="store_true")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    found = lonsdale.search(
        "C",
        args.folder / "search",
        atoms="1-24",
        maximize="youngs",
        generations=100,
        seed=1,
        workers=args.workers,
    ).structures
    diamond = next(atoms for atoms in found if atoms.info["known_as"] == "diamond")
    floor = diamond.info["enthalpy_eV_atom"] + POLYTYPES
    unlisted = [atoms for atoms in found if not atoms.info["known_as"] and is_cheap(atoms)]
    chosen = [atoms for atoms in unlisted if atoms.info["enthalpy_eV_atom"] > floor][:3]
    levels = {"potential": {"phonons": True}, "dft": {"dft": True, "k_spacing": 0.5}}
    for level, options in list(levels.items())[: 2 - args.no_dft]:
        print(level, "id", *SHOWN, "youngs_modulus_GPa", "stable")
        for result in lonsdale.verify(
            chosen, args.folder / level, reference=diamond, workers=args.workers, **options
        ):
            row = result.row
            is_stable = (
                row["mechanically_stable"] and row.get("dynamically_stable", True) and not row["net_changed"]
            )
            print(" ", row["id"], *map(row.get, SHOWN), row["youngs_modulus_GPa"], is_stable, flush=True)


if __name__ == "__main__":
    main()
