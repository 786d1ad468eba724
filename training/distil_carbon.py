"""Label carbon frames with a teacher potential, for `lonsdale fit-potential`.

    python training/distil_carbon.py TEACHER SECOND OUT.extxyz [--student FILE] [--seed N]

Frames are relaxation steps and minima of random crystals, strained and rattled. They are relaxed
by the teacher, or by a student whose own mistakes are then labelled. See README.md.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import ase.io
import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.identity import identify
from lonsdale.crystal.known import family_of
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.orbits import Orbits
from lonsdale.crystal.supercells import supercell_of
from lonsdale.crystal.wyckoff import Sites, expand
from lonsdale.engines.frames import Frame, labelled
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.exploration.draws import fill_with_draws
from lonsdale.exploration.space import make_space
from lonsdale.optimizer.relaxation import goal_at, relax_batch, relax_one
from lonsdale.optimizer.stepper import CONVERGED

HELD_OUT = family_of("Cmcm-C24")  # finding it is the test, so it is never learnt
BATCH = 200
DIAMOND = Crystal.of(1.785 * (1 - np.eye(3)), [[0, 0, 0], [0.25, 0.25, 0.25]], [6, 6])


class Teachers:
    """The teacher, and a second opinion where the teacher has holes. Diamond is at zero."""

    def __init__(self, first: Path, second: Path) -> None:
        self.first, self.second = NepEngine(first), NepEngine(second)
        self.zeros = {e: labelled(e, DIAMOND).energy / 2 for e in (self.first, self.second)}

    def _ask(self, engine: NepEngine, crystal: Crystal) -> Frame:
        frame = labelled(engine, crystal)
        return frame._replace(energy=frame.energy - self.zeros[engine] * len(crystal.numbers))

    def label(self, crystal: Crystal) -> Frame | None:
        pairs = pairs_within(crystal, 1.85)
        shortest = pairs.distances.min(initial=2.0)
        if shortest < 0.85 or crystal.volume < 3.6 * len(crystal.numbers):
            return None
        frame = self._ask(self.first, crystal)
        # Every hole of the teacher has an atom with five neighbours, or two atoms jammed together.
        if np.diff(pairs.starts).max() > 4 or shortest < 1.1:
            other = self._ask(self.second, crystal)
            frame = max(frame, other, key=lambda frame: frame.energy)._replace(weight=0.4)
        elif (np.diff(pairs.starts) == 3).all():
            frame = with_registry(frame, pairs.vectors)
        above = frame.energy / len(crystal.numbers)
        if above > 12 or abs(frame.forces).max() > 150:
            return None
        return frame._replace(weight=frame.weight * min(1.5, 1.2 / max(above, 0.1)))


def with_registry(frame: Frame, bonds: Floats) -> Frame:
    """Where the bonds lie in flat sheets, add a cost for atoms that eclipse those of the next sheet.

    The teacher has AA and Bernal graphite level. This raises AA by about 10 meV/atom and leaves
    Bernal's stacking, the real one, where it was.
    """
    spreads, axes = np.linalg.eigh(bonds.T @ bonds / len(bonds))
    if spreads[0] > 0.25**2:
        return frame
    pairs, normal = pairs_within(frame.crystal, 6.5), axes[:, 0]
    heights = pairs.vectors @ normal
    across = pairs.vectors - np.outer(heights, normal)
    energy, slopes = 0.0, np.zeros_like(across)
    for amplitude, width in (0.024, 0.8), (-0.0054, 1.6):  # eV and Å; the two cancel for Bernal's
        terms = amplitude * np.exp(-(across**2).sum(axis=1) / width**2 - 1.5 * (abs(heights) - 3.35))
        terms *= abs(heights) > 2.0
        energy += terms.sum() / 2
        slopes -= terms[:, None] * (2 * across / width**2 + 1.5 * np.outer(np.sign(heights), normal))
    forces = frame.forces.copy()
    np.add.at(forces, pairs.centres, slopes)
    return frame._replace(
        energy=frame.energy + energy, forces=forces, virial=frame.virial + pairs.vectors.T @ slopes / 2
    )


def stacking(rng: np.random.Generator) -> Crystal:
    """Two sheets of graphene at any spacing, each slid anywhere from AA through Bernal's and beyond."""
    spacing = rng.choice([rng.uniform(3.1, 3.6), rng.uniform(2.6, 5.5)])
    first, second = (np.array([1, 2, 0]) / 3 * rng.choice([0, 1, -1, 3 * rng.random()]) for _ in range(2))
    lattice = np.array([[2.464, 0, 0], [-1.232, 2.134, 0], [0, 0, 2 * spacing]])
    sheet = np.array([[0, 0, 0], [1 / 3, 2 / 3, 0]]) @ lattice
    positions = np.vstack([sheet, sheet + first @ lattice + lattice[2] / 2])
    lattice[2] += (first + second) @ lattice
    return Crystal.of(lattice, positions @ np.linalg.inv(lattice), [6] * 4)


def shaken(crystal: Crystal, rng: np.random.Generator, amount: float) -> Crystal:
    """Rattled by ``amount`` Å and strained alike. A tiny cell is doubled first."""
    while len(crystal.numbers) < 5 and rng.random() < 0.7:
        repeats = np.ones(3, int)
        repeats[rng.integers(3)] = 2
        crystal = supercell_of(crystal, np.diag(repeats))
    return crystal.rattled(rng, amount)


def frames(teachers: Teachers, relaxer: NepEngine, candidates: int, seed: int) -> Iterator[Frame | None]:
    rng = np.random.default_rng(seed)
    met: dict[tuple[str, int], int] = {}

    def is_held_out(crystal: Crystal) -> bool:
        return crystal.volume > 3.6 * len(crystal.numbers) and identify(crystal).family == HELD_OUT

    def unless_held_out(crystal: Crystal) -> Frame | None:
        frame = teachers.label(crystal)
        if frame is None or is_held_out(crystal):
            return None
        ends = relax_one(teachers.first, Orbits.without_symmetry(crystal), goal_at(0, 0.1, 1, 60))
        return None if ends.status == CONVERGED and is_held_out(ends.crystal) else frame

    for _ in range(candidates // BATCH):
        pressure = rng.choice([0.0, 0.0, 0.0, rng.uniform(0, 50), rng.uniform(30, 160)])
        most = int(rng.choice([12, 24, 40]))
        sites = Sites.empty(BATCH, most)
        fill_with_draws(sites, make_space([{6: 1}], (1, most), pressure), rng.integers(2**32, size=BATCH))
        midway, ends = expand(sites), expand(sites)
        relax_batch(relaxer, midway, goal_at(pressure, max_steps=int(25 ** rng.random())))
        outcomes = relax_batch(relaxer, ends, goal_at(pressure))
        for index in range(BATCH):
            end = ends.crystal(index)
            frame = teachers.label(end) if outcomes.statuses[index] == CONVERGED else None
            if frame is not None and is_held_out(end):
                continue
            # A relaxer's mistakes are worth more than its successes.
            error = np.inf
            if frame is not None:
                own = labelled(relaxer, end).energy - teachers.zeros.get(relaxer, 0.0) * len(end.numbers)
                error = abs(own - frame.energy) / len(end.numbers)
            if rng.random() < (0.5 if error > 0.3 else 0.05):
                yield unless_held_out(shaken(midway.crystal(index), rng, 0.06 * rng.random()))
            if frame is None:
                continue
            above = frame.energy / len(end.numbers)
            key = (identify(end).family, round(pressure / 40))
            times = met[key] = met.get(key, 0) + 1
            odds = min(1.0, 0.03 + (0.5 / max(above - 0.003 * pressure, 0.1)) ** 4 + 3 * error)
            if rng.random() < odds / times**0.7:
                yield unless_held_out(shaken(end, rng, 0.01 * rng.random()))
                yield unless_held_out(shaken(end, rng, 0.12 * rng.random() ** 1.5))


def anchors(teachers: Teachers, count: int, seed: int) -> Iterator[Frame | None]:
    """Every result is read against diamond's stiffness and graphite's energy."""
    rng = np.random.default_rng([seed, 1])
    for _ in range(count):
        for crystal, amount in (DIAMOND, 0.06), (stacking(rng), 0.02), (stacking(rng), 0.0):
            frame = teachers.label(shaken(crystal, rng, amount * rng.random()))
            yield frame and frame._replace(weight=3.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("teacher", "second", "out", "--student"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--candidates", type=int, default=40_000)
    parser.add_argument(
        "--anchors", type=int, default=400, help="frames of diamond; twice as many of graphite"
    )
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    teachers = Teachers(args.teacher, args.second)
    relaxer = NepEngine(args.student) if args.student else teachers.first
    drawn = frames(teachers, relaxer, args.candidates, args.seed)
    fixed = anchors(teachers, args.anchors, args.seed)
    kept = [frame.to_atoms() for frame in (*drawn, *fixed) if frame]
    ase.io.write(args.out, kept)
    print(f"{len(kept)} frames, {sum(map(len, kept))} atoms")


if __name__ == "__main__":
    main()
