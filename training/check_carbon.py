"""Check a search's results, made with the built-in potential, against Quantum ESPRESSO.

    python training/check_carbon.py RUN [--lowest 20 | --sample 100] [--rattle 0.03] [--converged]

A sample is of results with a net that no labelled frame has. DFT is done at the potential's geometry, and
enthalpies are taken against diamond on both sides. Without --converged, the settings are those of the labels;
the lowest results are large, and get only an energy on fewer k-points, which is enough to find a hole.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from assemble_carbon import corrected, frames_in
from distil_carbon import DIAMOND
from label_carbon import shaken_in_a_subgroup
from quick_pbe import WORK, QuickPbe
from wave_vectors import wave_vectors

import lonsdale
from lonsdale.crystal.cell import Crystal, with_reduced_cell
from lonsdale.crystal.identity import identify
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.symmetry import standardize
from lonsdale.engines.frames import Frame, labelled, residuals, root_mean_squares
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.optimizer.symmetric import relax_symmetrically
from lonsdale.workflows.first_principles import DftOptions

_HOLE_WIDTH = 10.5  # Å, of the supercell that the k-points stand for


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    for name in "--lowest", "--sample":
        parser.add_argument(name, type=int)
    parser.add_argument(
        "--most-atoms", type=int, default=20, help="in the primitive cell of a sampled result"
    )
    parser.add_argument("--rattle", type=float, default=0.0, help="Å, in a subgroup")
    parser.add_argument("--converged", action="store_true")
    args = parser.parse_args()
    pressure = json.loads((args.run / "summary.json").read_text())["settings"]["pressure_GPa"]
    engine, quick, rng = NepEngine(), QuickPbe(), np.random.default_rng(0)
    full = DftOptions(None, None, None, None).engine(WORK / "dft", 1, lambda: None)

    def missed(crystal: Crystal, width: float | None = None) -> Frame:
        """DFT less the potential."""
        points = None if width is None else wave_vectors(crystal.lattice, width)
        if args.converged:
            return residuals(engine, [labelled(full, crystal)])[0]
        frame = residuals(engine, corrected([quick.label(crystal, points, is_rough=bool(args.lowest))]))[0]
        return frame._replace(forces=np.nan * frame.forces, virial=None) if args.lowest else frame

    zero = missed(relax_symmetrically(engine, DIAMOND, pressure).crystal, 18.0).energy / 2
    results = sorted(
        lonsdale.read(args.run / "structures.extxyz"), key=lambda atoms: atoms.info["enthalpy_eV_atom"]
    )
    seen = (
        {identify(frame.crystal).family for frame in frames_in(WORK / "train.extxyz")}
        if args.sample
        else set()
    )
    kinds: dict[str, list[Frame]] = {"all": [], "sp3": [], "others": []}
    for index in rng.permutation(len(results)) if args.sample else range(args.lowest):
        crystal = with_reduced_cell(standardize(Crystal.from_atoms(results[index])).primitive()[0])
        if args.sample and (len(crystal.numbers) > args.most_atoms or identify(crystal).family in seen):
            continue
        if (moved := shaken_in_a_subgroup(crystal, rng, args.rattle) if args.rattle else crystal) is None:
            continue
        frame = missed(moved, _HOLE_WIDTH if args.lowest else None)
        frame = frame._replace(energy=frame.energy - zero * len(frame.forces))
        kind = "sp3" if (np.diff(pairs_within(crystal, 1.85).starts) == 4).all() else "others"
        print(
            results[index].info["id"],
            kind,
            f"{1000 * frame.energy / len(frame.forces):+.0f} meV/atom, {frame.forces.std():.2f} eV/Å",
            flush=True,
        )
        for name in "all", kind:
            kinds[name].append(frame)
        if len(kinds["all"]) == args.sample:
            break
    for name, frames in kinds.items():
        if frames:
            deepest = max(1000 * frame.energy / len(frame.forces) for frame in frames)
            print(
                name,
                len(frames),
                "RMSE {:.1f} meV/atom, {:.3f} eV/Å, {:.2f} GPa;".format(*root_mean_squares(frames)),
                f"at most {deepest:.0f} meV/atom below DFT",
            )


if __name__ == "__main__":
    main()
