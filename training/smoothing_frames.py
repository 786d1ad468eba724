"""Relabel the teacher's low frames with a potential fitted to PBE, and keep some of its high ones.

python training/smoothing_frames.py FRAMES.extxyz POTENTIAL OUT.extxyz
"""

import sys
from pathlib import Path

from assemble_carbon import frames_in

from lonsdale.engines.frames import labelled
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.io.writing import write


def main() -> None:
    source, potential, out = map(Path, sys.argv[1:])
    engine, frames = NepEngine(potential), [frame for frame in frames_in(source) if len(frame.forces) <= 14]
    low = [labelled(engine, f.crystal)._replace(weight=0.15) for f in frames if f.energy < len(f.forces)]
    high = [f._replace(weight=f.weight / 4) for f in frames if f.energy > 1.5 * len(f.forces)]
    write(out, [frame.to_atoms() for frame in low[:1500] + high[:800]])


if __name__ == "__main__":
    main()
