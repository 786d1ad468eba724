"""Add batches of PBE frames to training/pbe, drawn with a potential, until it is stopped.

    python training/label_carbon.py POTENTIAL FIRST_SEED [--step 1] [--batches 1000]

Frames are the results of searches at 0 to 110 GPa, strained and rattled. See README.md.
"""

import argparse
import tempfile
from pathlib import Path

import ase.io
import numpy as np
from distil_carbon import HELD_OUT, shaken
from quick_pbe import QuickPbe

import lonsdale
from lonsdale.crystal.cell import Crystal, with_reduced_cell
from lonsdale.crystal.identity import identify
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.symmetry import Symmetry, standardize
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.errors import LonsdaleError
from lonsdale.optimizer.relaxation import goal_at, relax_one

FOLDER = Path(__file__).with_name("pbe")
PRESSURES = (0, 0, 100, 0, 0, 0, 40, 0, 0, 110)  # GPa, one for each batch in turn
_FRAMES = 25  # in a batch
_MOST_ATOMS, _MOST_SITES, _MOST_VOLUME = 20, 10, 200.0  # which set the cost; Å³


def minima(potential: Path, pressure: float, seed: int) -> list[Crystal]:
    """A search's results in random order, but for its three lowest, which would be its holes."""
    is_wide = seed % len(PRESSURES) == 1  # chains and open frameworks lie far up
    with tempfile.TemporaryDirectory() as folder:
        run = lonsdale.search(
            "C",
            folder,
            atoms=(1, 16 if is_wide else 32),
            pressure=pressure,
            window=1.5 if is_wide else 0.65 + pressure / 400,
            generations=4 if is_wide else 30,
            potential=potential,
            seed=seed,
            workers=1,
        )
    found = [standardize(Crystal.from_atoms(atoms)).primitive()[0] for atoms in run.structures]
    order = [0, 1, 2, *np.random.default_rng(seed).permutation(len(found))]
    return [found[index] for index in order if len(found[index].numbers) <= _MOST_ATOMS]


def shaken_in_a_subgroup(crystal: Crystal, rng: np.random.Generator, amount: float) -> Crystal | None:
    """With the least symmetry that leaves few enough sites."""
    if len(crystal.numbers) <= _MOST_SITES:
        return with_reduced_cell(shaken(crystal, rng, amount))
    crystal, whole = standardize(crystal).primitive()
    kept = np.arange(len(whole.images)) == 0
    while len(np.unique(whole.images[kept].min(axis=0))) > _MOST_SITES:
        if kept.all():
            return None
        kept[rng.choice(np.flatnonzero(~kept))] = True
        for _ in range(6):  # close the group
            products = (whole.rotations[kept, None] @ whole.rotations[kept]).reshape(-1, 1, 9)
            kept = (products == whole.rotations.reshape(-1, 9)).all(axis=2).any(axis=0)
    return shaken_within(crystal, Symmetry._make(array[kept] for array in whole), rng, amount)


def shaken_within(crystal: Crystal, part: Symmetry, rng: np.random.Generator, amount: float) -> Crystal:
    orbits, turns = part.orbits(crystal), part.turns(crystal.lattice)
    moves = rng.normal(0, amount, crystal.fractional.shape) @ np.linalg.inv(crystal.lattice)
    moves = (orbits.motions[0] @ moves[part.leaders, :, None])[..., 0]
    strain = (turns @ rng.normal(0, 0.25 * amount, (3, 3)) @ turns.swapaxes(1, 2)).mean(axis=0)
    moved = crystal._replace(fractional=crystal.fractional + moves)
    return with_reduced_cell(moved.strained((strain + strain.T) / 2))


def is_held_out(engine: NepEngine, crystal: Crystal) -> bool:
    end = relax_one(engine, Orbits.without_symmetry(crystal), goal_at(0, 0.1, 1, 60)).crystal
    return HELD_OUT in (identify(crystal).family, identify(end).family)


def label_batch(potential: Path, pbe: QuickPbe, seed: int) -> None:
    rng, pressure = np.random.default_rng(seed), PRESSURES[seed % len(PRESSURES)]
    earlier = (atoms for path in FOLDER.glob("*.extxyz") for atoms in ase.io.iread(path))
    met = {(atoms.info.get("net"), atoms.info.get("pressure_GPa")) for atoms in earlier}
    frames, engine = [], NepEngine(potential)
    for minimum in minima(potential, pressure, seed):
        net = f"n{identify(minimum).family}"
        if (net, pressure) in met or minimum.volume > _MOST_VOLUME:
            continue
        met.add((net, pressure))
        try:
            crystal = shaken_in_a_subgroup(minimum, rng, 0.01 + 0.06 * rng.random())
            if crystal is None or is_held_out(engine, minimum) or is_held_out(engine, crystal):
                continue
            frames.append(pbe.label(crystal).to_atoms())
        except LonsdaleError as error:
            print(error)
            continue
        frames[-1].info = {"id": f"{seed}-{len(frames)}", "net": net, "pressure_GPa": pressure}
        if len(frames) == _FRAMES:
            break
    ase.io.write(FOLDER / f"{seed:03}.extxyz", frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("potential", type=Path)
    parser.add_argument("first", type=int)
    parser.add_argument("--step", type=int, default=1)
    parser.add_argument("--batches", type=int, default=1000)
    args = parser.parse_args()
    pbe = QuickPbe()
    for seed in range(args.first, args.first + args.step * args.batches, args.step):
        if not (FOLDER / f"{seed:03}.extxyz").exists():
            label_batch(args.potential, pbe, seed)


if __name__ == "__main__":
    main()
