"""Learn silicon from nothing, with Quantum ESPRESSO, and search with what was learnt.

    python examples/silicon.py FOLDER [--workers N]

The same as: lonsdale learn-potential Si --atoms 1-8 --cutoff 20 --k-spacing 0.3 --out FOLDER
Silicon's pseudopotential is soft, so a low cutoff will do.
"""

import argparse

import lonsdale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    learnt = lonsdale.learn_potential(
        "Si",
        args.folder,
        cutoff=20,
        k_spacing=0.3,
        workers=args.workers,
        progress=lambda row: print(row, flush=True),
    )
    print("Converged." if learnt.converged else "Not converged.", "The lowest results:")
    for atoms in learnt.run.structures[:5]:
        print("  {formula}, group {space_group}, {above_lowest_eV_atom:.3f} eV/atom".format(**atoms.info))


if __name__ == "__main__":
    main()
