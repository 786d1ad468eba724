"""Join all of carbon's labels on one scale, with diamond at zero.

    python training/assemble_carbon.py DATA OUT_FOLDER

DATA holds rg2_moduli.extxyz.gz and carbon24.extxyz.gz. Writes train.extxyz and test.extxyz. See README.md.
"""

import argparse
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from distil_carbon import HELD_OUT
from label_anchors import SPACINGS, sheets
from scipy.interpolate import CubicHermiteSpline, CubicSpline

import lonsdale
from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal, with_reduced_cell
from lonsdale.crystal.identity import identify
from lonsdale.crystal.known import name_of
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.symmetry import standardize
from lonsdale.engines.frames import Frame
from lonsdale.io.writing import write
from lonsdale.units import GPA

HERE = Path(__file__).parent
_DECAYS = np.array([2.0, 4.0])  # 1/Å, of the two pair terms that correct the quick settings
_CARBON24_PRESSURE = 10 * GPA


def frames_in(*paths: Path) -> list[Frame]:
    return [Frame.from_atoms(atoms) for atoms in lonsdale.read(list(paths), check=False)]


def is_tested(crystal: Crystal) -> bool:
    """A fifth of all nets, by their hashes. RG2's among them are in no training frame."""
    identity = identify(crystal)
    return identity.is_net and zlib.crc32(identity.family.encode()) % 5 == 0 and not name_of(identity)


def correction_terms(crystal: Crystal) -> Floats:
    """(labels, 4): the energy per atom, forces and virial per atom of each term."""
    size, pairs = len(crystal.numbers), pairs_within(crystal, 4.0)
    values = np.exp(-np.outer(pairs.distances - 1.5, _DECAYS))
    pulls = (pairs.vectors / pairs.distances[:, None])[..., None] * (-_DECAYS * values)[:, None]
    forces = np.zeros((size, 3, len(_DECAYS)))
    np.add.at(forces, pairs.centres, 2 * pulls)
    virial = np.einsum("pi,pjt->ijt", pairs.vectors, pulls).reshape(9, -1) / size
    terms = np.vstack([values.sum(axis=0) / size, forces.reshape(3 * size, -1), virial])
    constant, pulay = np.zeros((2, len(terms)))  # a finite basis adds a pressure that the energies lack
    constant[0], pulay[-9:] = 1, np.eye(3).ravel()
    return np.column_stack([terms, constant, pulay])


def flat(frame: Frame) -> Floats:
    size = len(frame.forces)
    return np.concatenate([[frame.energy / size], frame.forces.ravel(), frame.virial.ravel() / size])


def corrected(frames: list[Frame]) -> list[Frame]:
    """From the quick settings toward the converged ones."""
    quick, converged = (frames_in(HERE / f"calibration/{name}.extxyz") for name in ("quick", "converged"))
    weights = np.concatenate([[10, *[1] * frame.forces.size, *[2] * 9] for frame in quick])
    terms = np.vstack([correction_terms(frame.crystal) for frame in quick])
    gaps = np.concatenate([flat(b) - flat(a) for a, b in zip(quick, converged, strict=True)])
    factors = np.linalg.lstsq(terms * weights[:, None], gaps * weights, rcond=None)[0]
    result = []
    for frame in frames:
        labels, size = flat(frame) + correction_terms(frame.crystal) @ factors, len(frame.forces)
        forces, virial = labels[1:-9].reshape(-1, 3), size * labels[-9:].reshape(3, 3)
        result.append(Frame(frame.crystal, size * labels[0], forces, virial))
    return result


def stackings(labelled: list[Frame]) -> Iterator[Frame]:
    """Graphite at any spacing and slide: PBE's Bernal and eclipsed sheets, and one Fourier term between.

    PBE holds the sheets by 2 meV/atom, less than any fit resolves. So Bernal's gain 13 more at 3.7 Å, and
    eclipsed ones, whose real binding is the weaker, half of that.
    """
    spacings, rng = np.array(SPACINGS), np.random.default_rng(0)
    energies = np.reshape([frame.energy for frame in labelled], (2, -1)).T
    slopes = np.reshape([frame.virial[2, 2] for frame in labelled], (2, -1)).T / spacings[:, None]
    reach, depths = (5.0 - spacings[:, None]) / 1.3, 4 * 0.013 * np.array([1, 0.5])
    curves = CubicHermiteSpline(
        spacings, energies - depths * reach**1.5, slopes + depths * 1.5 * reach**0.5 / 1.3
    )
    in_plane = CubicSpline(spacings, [frame.virial[0, 0] for frame in labelled[: len(spacings)]])
    for spacing in [*np.linspace(2.6, 4.7, 22), *rng.uniform(3.4, 4.4, 34)]:
        slide = rng.choice([1, 1, 0, 0, rng.uniform(0.6, 1.4), rng.uniform(0, 1.5)])
        phases = 2 * np.pi / 3 * np.array([1, 1, 2])  # for each of the three shortest reciprocal vectors
        eclipse = (1.5 + np.cos(phases * slide).sum()) / 4.5
        mix, forces = np.array([1 - eclipse, eclipse]), np.zeros((4, 3))
        pull = (
            (phases * np.sin(phases * slide)).sum() / 4.5 * np.diff(curves(spacing))[0] / 1.424
        )  # Å a slide
        forces[:, 1] = pull / 2 * np.array([-1, -1, 1, 1])
        virial = np.diag([in_plane(spacing), in_plane(spacing), spacing * curves(spacing, 1) @ mix])
        yield Frame(sheets(spacing, slide), float(curves(spacing) @ mix), forces, virial)


def rg2(data: Path) -> Iterator[Frame]:
    for atoms in lonsdale.read(data / "rg2_moduli.extxyz.gz"):
        crystal = with_reduced_cell(standardize(Crystal.from_atoms(atoms)).primitive()[0])
        yield Frame(crystal, 0.0, 0 * crystal.fractional, np.zeros((3, 3)), 0.4, 0.0)


def carbon24(data: Path, diamond_volume: float, diamond_energy: float) -> Iterator[Frame]:
    """Its pseudopotential makes bonds 0.8 % short, so it is scaled until its diamond is ours."""
    by_net: dict[str, list[tuple[Crystal, float]]] = {}
    for atoms in lonsdale.read(data / "carbon24.extxyz.gz"):
        crystal = Crystal.from_atoms(atoms)
        energy = atoms.info["energy_per_atom_eV"] - _CARBON24_PRESSURE * crystal.volume / len(atoms)
        identity = identify(crystal)
        by_net.setdefault(name_of(identity) or identity.family, []).append((crystal, energy))
    volume, zero = np.median([(c.volume / len(c.numbers), e) for c, e in by_net["diamond"]], axis=0)
    stretch = (diamond_volume / volume) ** (1 / 3) - 1
    for members in by_net.values():
        for crystal, energy in members[:3]:
            size, virial = len(crystal.numbers), -_CARBON24_PRESSURE * crystal.volume * np.eye(3)
            crystal = standardize(crystal.strained(stretch * np.eye(3)), 0.003).primitive()[0]
            share = len(crystal.numbers) / size
            energy = len(crystal.numbers) * (energy - zero + diamond_energy)
            yield Frame(with_reduced_cell(crystal), energy, 0 * crystal.fractional, share * virial, 0.3, 2.0)


def distilled(work: Path) -> Iterator[Frame]:
    """The teacher's frames keep the potential sane where no PBE frame is, and count for little."""
    rng = np.random.default_rng(0)
    for frame in frames_in(*sorted(work.glob("round?.extxyz"))):
        above = frame.energy / len(frame.forces)
        if above > 1.0 and rng.random() < 0.06:
            yield frame._replace(weight=0.25 * frame.weight)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    diamonds, stacks = (corrected(frames_in(HERE / f"pbe/{name}.extxyz")) for name in ("diamond", "graphite"))
    drawn = corrected(frames_in(*sorted((HERE / "pbe").glob("[0-9]*.extxyz"))))
    states = np.array([(f.crystal.volume, f.energy, -np.trace(f.virial) / 3) for f in diamonds[2:8]]) / 2
    volume_at = np.polynomial.Polynomial.fit(states[:, 2] / states[:, 0], states[:, 0], 3)
    energy_at = np.polynomial.Polynomial.fit(states[:, 0], states[:, 1], 3)
    zero, volume = energy_at(volume_at(0.0)), volume_at(_CARBON24_PRESSURE)

    def own(frames: list[Frame], weight: float, energy_weight: float = 1.0) -> list[Frame]:
        return [
            Frame(f.crystal, f.energy - zero * len(f.forces), *f[2:4], weight, energy_weight) for f in frames
        ]

    # Each source, with how often an epoch shows it.
    sources = {
        "pbe": (
            [f._replace(weight=1.5 / (1 + (f.energy / len(f.forces)) ** 2)) for f in own(drawn, 1.0, 4.5)],
            4,
        ),
        "diamond": ([f._replace(stress_weight=4.0) for f in own(diamonds, 3.0, 3.0)], 3),
        "t-carbon": (own(corrected(frames_in(HERE / "pbe/t-carbon.extxyz")), 2.0, 2.0), 3),
        "graphite": (own(list(stackings(stacks)), 1.5, 50.0), 3),
        "rg2": (list(rg2(args.data)), 1),
        "carbon24": (list(carbon24(args.data, volume, energy_at(volume) - zero)), 1),
        "distilled": (list(distilled(HERE / "work")), 1),
    }
    barred = {identify(f.crystal).family for f in sources["rg2"][0] if is_tested(f.crystal)}
    train, test = [], []
    for source, (frames, repeats) in sources.items():
        for serial, frame in enumerate(frames):
            if (family := identify(frame.crystal).family) == HELD_OUT:
                continue
            # Of our own costly frames, only those with one of RG2's tested nets are given up.
            is_apart = family in barred or (source == "carbon24" and is_tested(frame.crystal))
            copies = [
                frame.to_atoms(id=f"{source}-{serial}-{copy}", source=source) for copy in range(repeats)
            ]
            (test if is_apart else train).extend(copies[: 1 if is_apart else None])
        print(source, len(frames))
    write(args.out / "train.extxyz", train)
    write(args.out / "test.extxyz", test)


if __name__ == "__main__":
    main()
