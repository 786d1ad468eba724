"""Crystals labelled with energies, forces and stresses, and an engine's errors on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators.singlepoint import SinglePointCalculator

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import fractions_of
from lonsdale.engines.engine import Engine, evaluate_crystals
from lonsdale.errors import LonsdaleError
from lonsdale.units import GPA


class Frame(NamedTuple):
    crystal: Crystal
    energy: float  # eV
    forces: Floats  # (n, 3) eV/Å
    virial: Floats | None  # (3, 3) eV, stress times volume
    weight: float = 1.0
    energy_weight: float = 1.0  # times `weight`; zero where the energy is unknown
    stress_weight: float = 1.0  # likewise

    @classmethod
    def from_atoms(cls, atoms: Atoms) -> "Frame":
        labels = {} if atoms.calc is None else atoms.calc.results
        if missing := [key for key in ("energy", "forces") if key not in labels]:
            raise LonsdaleError(f"the frame has no {' or '.join(missing)}")
        crystal, virial = Crystal.from_atoms(atoms), None
        try:
            if "stress" in labels:
                virial = atoms.get_stress(voigt=False) * crystal.volume
            elif "virial" in atoms.info:  # GPUMD's key, of the opposite sign
                virial = -np.reshape(atoms.info["virial"], (3, 3)).astype(float)
            weights = [float(atoms.info.get(key, 1)) for key in cls._fields[4:]]
        except (ValueError, TypeError):
            raise LonsdaleError("its virial must be nine numbers, and each weight one") from None
        # Forces are the derivatives of the free energy, where smearing makes the two differ.
        frame = cls(crystal, labels.get("free_energy", labels["energy"]), labels["forces"], virial, *weights)
        if not all(np.isfinite(label).all() for label in frame[1:] if label is not None):
            raise LonsdaleError("a label is not finite")
        if min(weights) < 0:
            raise LonsdaleError("a weight is negative")
        return frame

    def to_atoms(self, **info: object) -> Atoms:
        atoms = self.crystal.to_atoms()
        stress = None if self.virial is None else (self.virial + self.virial.T) / 2 / self.crystal.volume
        atoms.calc = SinglePointCalculator(atoms, energy=self.energy, forces=self.forces, stress=stress)
        weights = dict(zip(self._fields[4:], self[4:], strict=True))
        atoms.info = info | {key: round(value, 4) for key, value in weights.items() if value != 1}
        return atoms


class Errors(NamedTuple):
    """Root mean squares; NaN for a label that no frame has."""

    energy_meV_atom: float
    force_eV_A: float
    stress_GPa: float


def labelled(engine: Engine, crystal: Crystal) -> Frame:
    (energy,), (gradient,), (virial,) = evaluate_crystals(engine, [crystal])
    return Frame(crystal, float(energy), -gradient, virial)


def guesses_for(engine: Engine, frames: Sequence[Frame]) -> list[Frame]:
    """The frames with the engine's labels in place of those that they have."""
    found = (labelled(engine, frame.crystal) for frame in frames)
    return [
        frame._replace(
            energy=own.energy, forces=own.forces, virial=None if frame.virial is None else own.virial
        )
        for frame, own in zip(frames, found, strict=True)
    ]


def residuals(engine: Engine, frames: Sequence[Frame]) -> list[Frame]:
    """The frames' labels less the engine's."""
    return [
        frame._replace(
            energy=frame.energy - own.energy,
            forces=frame.forces - own.forces,
            virial=None if frame.virial is None or own.virial is None else frame.virial - own.virial,
        )
        for frame, own in zip(frames, guesses_for(engine, frames), strict=True)
    ]


def columns_of(frames: Sequence[Frame]) -> list[Floats]:
    """Every label, in the order and units of `Errors`."""
    columns: tuple[list[Any], ...] = (
        [[1000 * f.energy / len(f.forces)] for f in frames if f.energy_weight],
        [frame.forces.ravel() for frame in frames],
        [f.virial.ravel() / f.crystal.volume / GPA for f in frames if f.virial is not None],
    )
    return [np.concatenate(column or [[np.nan]]) for column in columns]


def root_mean_squares(frames: Sequence[Frame]) -> Errors:
    return Errors(*(float(np.sqrt(np.mean(column**2))) for column in columns_of(frames)))


def element_energies(frames: Sequence[Frame]) -> dict[int, float]:
    """eV for each element, by rising atomic number, whose sums best match the energies."""
    shares = np.array([fractions_of(frame.crystal.numbers) for frame in frames])
    elements, known = np.flatnonzero(shares.any(axis=0)), [f.energy_weight > 0 for f in frames]
    energies = np.array([frame.energy / len(frame.forces) for frame in frames])[known]
    if not len(energies):
        raise LonsdaleError("no frame has an energy that counts: every energy_weight is zero")
    # Measured from the mean, so that elements which always occur together share it equally.
    fitted = np.linalg.lstsq(shares[known][:, elements], energies - energies.mean(), rcond=1e-8)[0]
    return dict(zip(elements.tolist(), (fitted + energies.mean()).tolist(), strict=True))


def less_elements(frames: Sequence[Frame], energies: dict[int, float]) -> list[Frame]:
    return [f._replace(energy=f.energy - sum(map(energies.__getitem__, f.crystal.numbers))) for f in frames]
