"""Turn RG2's bulk and shear moduli into frames that `fit-potential` can learn from.

    python training/moduli_frames.py rg2_moduli.extxyz.gz POTENTIAL OUT.extxyz --seed N

Each crystal is relaxed by the potential and strained both ways, with its atoms following. The labels are
the potential's own, plus the stress that its tensor would add if it were scaled to the known moduli.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from assemble_carbon import is_tested

import lonsdale
from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.symmetry import Symmetry, standardize
from lonsdale.engines.frames import Frame, labelled
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.io.writing import write
from lonsdale.optimizer.relaxation import goal_at, relax_one
from lonsdale.properties.harmonic import UNIT_STRAINS, VOIGT, harmonic_response
from lonsdale.properties.moduli import hill_moduli
from lonsdale.units import GPA

_STRAIN = 0.035
_WEIGHT, _STRESS_WEIGHT = 0.01, 300.0  # the forces are only the potential's own, and must not hold it back
_UNIFORM = np.outer([1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0])


def strain_in_a_subgroup(crystal: Crystal, symmetry: Symmetry, rng: np.random.Generator) -> Floats:
    """(3, 3). A shear that keeps one random operation, and so costs fewer sites."""
    turn = symmetry.turns(crystal.lattice)[rng.integers(len(symmetry.rotations))]
    shear = rng.normal(size=(3, 3))
    shear = sum(
        power @ (shear + shear.T) @ power.T for power in (np.linalg.matrix_power(turn, n) for n in range(12))
    )
    shear -= np.trace(shear) / 3 * np.eye(3)
    return np.asarray(shear / (np.linalg.norm(shear) + 1e-9))


def frames_of(
    engine: NepEngine, crystal: Crystal, bulk: float, shear: float, rng: np.random.Generator
) -> Iterator[Frame]:
    crystal, symmetry = standardize(crystal).primitive()
    crystal = relax_one(engine, symmetry.orbits(crystal), goal_at(0, 0.002, 0.02)).crystal
    response = harmonic_response(engine, crystal, symmetry)
    if response is None or not response.is_stable:
        return
    own = hill_moduli(response.elastic)
    factor = np.clip(shear / own.shear, 0.7, 1.4)
    missing = (factor - 1) * response.elastic + np.clip(bulk - factor * own.bulk, -80, 80) * _UNIFORM
    for direction in np.eye(3) / 2.2, strain_in_a_subgroup(crystal, symmetry, rng):
        strain = _STRAIN * direction
        forces = (
            labelled(engine, crystal.strained(strain / 20)).forces
            - labelled(engine, crystal.strained(-strain / 20)).forces
        )
        amounts = np.tensordot(response.modes, 10 * forces, 2) / np.maximum(response.stiffnesses, 1.0)
        moves = np.tensordot(amounts, response.modes, 1)
        stress = missing @ (strain[VOIGT] * [1, 1, 1, 2, 2, 2]) * GPA
        added = np.tensordot(stress * [1, 1, 1, 2, 2, 2], UNIT_STRAINS, 1) * crystal.volume
        for sign in 1, -1:
            moved = standardize(crystal.strained(sign * strain).displaced(sign * moves), 2e-3)
            frame, turn = labelled(engine, moved.primitive()[0]), moved.rotation
            share = len(frame.forces) / len(crystal.numbers)
            virial = frame.virial + sign * share * turn @ added @ turn.T
            yield frame._replace(
                virial=virial, weight=_WEIGHT, energy_weight=0.0, stress_weight=_STRESS_WEIGHT
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "moduli", "potential", "out":
        parser.add_argument(name, type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    engine, rng, frames = NepEngine(args.potential), np.random.default_rng(args.seed), []
    for atoms in lonsdale.read(args.moduli):
        if not is_tested(crystal := Crystal.from_atoms(atoms)):
            frames += frames_of(
                engine, crystal, atoms.info["bulk_modulus_GPa"], atoms.info["shear_modulus_GPa"], rng
            )
    write(args.out, [frame.to_atoms(source="moduli") for frame in frames])


if __name__ == "__main__":
    main()
