"""From a folder of CIFs to a ranking: select, label, train and screen.

    python examples/screening.py FOLDER [--cifs CIFS]

Without CIFs, the example makes up its own. A third of them stand in for candidates that have no label yet.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import made_up

import lonsdale

TARGET = "lattice_energy_kJ_mol"


def despite_faults(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Real folders hold files that cannot be used. They are named, and the rest go on."""
    try:
        return function(*arguments, overwrite=True, **options)
    except lonsdale.BatchError as error:
        print(error)
        return error.result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cifs", type=Path)
    args = parser.parse_args()
    cifs, selected = args.cifs or args.folder / "made_up.cif", args.folder / "selected.extxyz"
    if not args.cifs:
        lonsdale.convert(made_up.molecular_crystals(60), cifs, overwrite=True)
    unwanted = "disorder,errors,missing-coordinates,polymers,ions"
    despite_faults(lonsdale.select, cifs, selected, elements="C,H,N,O", exclude=unwanted, unique=True)
    crystals = lonsdale.read(selected)
    known, candidates = [atoms for i, atoms in enumerate(crystals) if i % 3], crystals[::3]

    # The fast multipoles; leave the option out for the paper's B3LYP.
    fast = {"energy": "lattice,ewald", "multipoles": "gfn2", "force_field": "fit"}
    labelled = despite_faults(lonsdale.label, known, args.folder / "labelled.extxyz", **fast)
    training = despite_faults(lonsdale.train, labelled, args.folder / "lattice.model", target=TARGET)
    print(f"{len(labelled)} labelled. MAE in kJ/mol:")
    for name, errors in training.errors[TARGET].items():
        print(f"  {name}: {errors.mae:.2f}")
    best = despite_faults(
        lonsdale.screen, candidates, args.folder / "best.extxyz", model=training.model, lowest=True
    )
    print(f"The best {len(best)} of {len(candidates)} candidates, predicted and then computed:")
    for atoms in despite_faults(lonsdale.label, best, **fast):
        predicted, spread = (atoms.info[f"predicted_{TARGET}{ending}"] for ending in ("", "_std"))
        print(f"  {atoms.info['id']}: {predicted:.1f} ± {spread:.1f}, {atoms.info[TARGET]:.1f}")


if __name__ == "__main__":
    main()
