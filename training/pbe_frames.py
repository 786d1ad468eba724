"""Draw small carbon frames for `lonsdale label --energy dft`, to refit the built-in potential to PBE.

    python training/pbe_frames.py OUT.extxyz --seed N [--count 10]

They are the distillation's frames, so Cmcm-C24's net and whatever relaxes to it are left out: minima and
steps of relaxations, strained and rattled, here from the built-in potential.
"""

import argparse
from itertools import islice
from pathlib import Path

import ase.io
from distil_carbon import Teachers, frames

from lonsdale.engines.nep.engine import CARBON_POTENTIAL

MOST_ATOMS = 8  # the cost grows with the square
HIGHEST = 2.5  # eV/atom above diamond


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=10)
    args = parser.parse_args()
    teachers = Teachers(CARBON_POTENTIAL, CARBON_POTENTIAL)
    drawn = (frame for frame in frames(teachers, teachers.first, 10**6, args.seed) if frame)
    small = (f.crystal for f in drawn if len(f.forces) <= MOST_ATOMS and f.energy < HIGHEST * len(f.forces))
    # Each minimum comes twice running, and one relaxation's pressure serves many, so most are passed over.
    structures = [crystal.to_atoms() for crystal in islice(small, 0, 9 * args.count, 9)]
    for serial, atoms in enumerate(structures):
        atoms.info["id"] = f"{args.seed}-{serial}"
    ase.io.write(args.out, structures)


if __name__ == "__main__":
    main()
