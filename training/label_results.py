"""Add a batch of PBE frames to training/pbe: the results of searches that the potential knows least.

    python training/label_results.py POTENTIAL NUMBER RUN... [--frames 100] [--skip FRAMES]

They keep their symmetry, and so cost far less than those of label_carbon.py.
"""

import argparse
from pathlib import Path

import ase.io
import numpy as np
from assemble_carbon import frames_in
from label_carbon import FOLDER, is_held_out, shaken_within
from quick_pbe import QuickPbe

import lonsdale
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import identify
from lonsdale.crystal.symmetry import standardize
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.fitting.novelty import least_known

_MOST_ATOMS, _MOST_VOLUME = 24, 220.0  # Å³
_SHAKE = 0.015  # Å


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("potential", type=Path)
    parser.add_argument("number", type=int)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--skip", type=Path, nargs="*", default=[], help="frames whose nets stay unseen")
    args = parser.parse_args()
    engine, pbe, rng = NepEngine(args.potential), QuickPbe(), np.random.default_rng(args.number)
    seen = [frame.crystal for frame in frames_in(*FOLDER.glob("*.extxyz"))]
    met = {identify(c).family for c in (*seen, *(f.crystal for path in args.skip for f in frames_in(path)))}
    offered, costs = [], []
    for atoms in lonsdale.read([run / "structures.extxyz" for run in args.runs]):
        crystal, symmetry = standardize(Crystal.from_atoms(atoms)).primitive()
        size, family = len(crystal.numbers), identify(crystal).family
        if size <= _MOST_ATOMS and crystal.volume <= _MOST_VOLUME and family not in met:
            met.add(family)
            offered.append((crystal, symmetry))
            costs.append(1 + size * crystal.volume / 1500 + size**2 / len(symmetry.rotations) / 30)
    print(len(offered), "on offer", flush=True)
    frames = []
    for index in least_known(engine.model, seen, [c for c, _ in offered], args.frames, 1 / np.array(costs)):
        crystal = shaken_within(*offered[index], rng, _SHAKE)
        if is_held_out(engine, crystal):
            continue
        try:
            frames.append(pbe.label(crystal).to_atoms(id=f"{args.number}-{len(frames)}", pressure_GPa=0))
        except lonsdale.LonsdaleError as error:
            print(error)
        ase.io.write(FOLDER / f"{args.number:03}.extxyz", frames)


if __name__ == "__main__":
    main()
