"""Label the frames that are not drawn at random: python training/label_anchors.py

- pbe/diamond.extxyz and pbe/graphite.extxyz, since every result is read against these two;
- pbe/t-carbon.extxyz;
- calibration/*.extxyz, the same frames at the quick and the converged settings.
"""

from pathlib import Path

import ase.io
import numpy as np
from ase.spacegroup import crystal as from_wyckoff
from distil_carbon import DIAMOND, shaken
from quick_pbe import WORK, QuickPbe
from wave_vectors import wave_vectors

from lonsdale.crystal.cell import Crystal
from lonsdale.engines.frames import Frame, labelled
from lonsdale.workflows.first_principles import DftOptions

HERE = Path(__file__).parent
SPACINGS = (2.6, 2.9, 3.2, 3.5, 3.8, 4.2, 4.7)  # Å


def squeezed(factor: float) -> Crystal:
    return DIAMOND.strained((factor - 1) * np.eye(3))


def diamonds() -> list[Crystal]:
    """Uniform and single strains, for the elastic constants, then rattles."""
    rng, shear = np.random.default_rng(0), 1 - np.eye(3)
    crystals = [squeezed(factor) for factor in (0.91, 0.93, 0.95, 0.97, 0.99, 1.0, 1.01, 1.03)]
    for size in -0.04, -0.015, 0.015, 0.04:
        crystals += [DIAMOND.strained(np.diag([0, 0, size])), DIAMOND.strained(shear * size / 2)]
        crystals.append(DIAMOND.displaced(np.outer([0, size], np.ones(3))))
    return crystals + [shaken(squeezed(factor), rng, 0.05) for factor in (1.0, 1.0, 1.0, 0.945)]


def sheets(spacing: float, slide: float, side: float = 2.467) -> Crystal:
    """Two of graphene. A ``slide`` of 0 is AA stacking, and of 1 Bernal's."""
    lattice = np.diag([side, side, 2 * spacing])
    lattice[1, :2] = -side / 2, side * 0.75**0.5
    sheet = np.array([[0, 0, 0], [1 / 3, 2 / 3, 0]])
    return Crystal.of(lattice, [sheet, sheet + np.array([slide / 3, 2 * slide / 3, 0.5])], [6] * 4)


def tetrahedra() -> list[Crystal]:
    """T-carbon, since few drawn frames have three-membered rings."""
    atoms = from_wyckoff("C", [3 * [0.0706]], spacegroup=227, cellpar=7.52, primitive_cell=True)
    crystal, rng = Crystal.from_atoms(atoms), np.random.default_rng(0)
    strains = [
        size * shape
        for size in (-0.025, 0.025)
        for shape in (np.eye(3) / 2, np.diag([1, 0, 0]), 1 - np.eye(3))
    ]
    return [crystal, *map(crystal.strained, strains), shaken(crystal, rng, 0.03), shaken(crystal, rng, 0.05)]


def write(path: Path, frames: list[Frame]) -> None:
    ase.io.write(path, [frame.to_atoms(id=f"{path.stem}-{serial}") for serial, frame in enumerate(frames)])


def main() -> None:
    quick, converged = QuickPbe(), DftOptions(None, None, None, None).engine(WORK / "dft", 1, lambda: None)

    def finely(crystal: Crystal) -> Frame:
        return quick.label(crystal, wave_vectors(crystal.lattice, 18.0))

    write(HERE / "pbe/diamond.extxyz", list(map(finely, diamonds())))
    write(HERE / "pbe/t-carbon.extxyz", list(map(quick.label, tetrahedra())))
    # One mesh for all, so that its error drops out of the differences.
    stacks = [sheets(spacing, slide) for slide in (1, 0) for spacing in SPACINGS]
    write(HERE / "pbe/graphite.extxyz", [quick.label(stack, np.array([11.0, 11, 3])) for stack in stacks])

    path = HERE / "calibration/converged.extxyz"
    frames = [Frame.from_atoms(atoms) for atoms in ase.io.read(path, ":10")]
    simple = [*map(squeezed, (0.92, 0.96, 1.0, 1.03)), sheets(3.5, 1), sheets(2.9, 1, 2.4)]
    frames += [labelled(converged, crystal) for crystal in simple]
    write(path, frames)
    write(HERE / "calibration/quick.extxyz", [finely(frame.crystal) for frame in frames])


if __name__ == "__main__":
    main()
