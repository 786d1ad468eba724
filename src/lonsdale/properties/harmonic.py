"""Second derivatives of the energy: force constants at Γ, and the elastic tensor."""

from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.symmetry import Symmetry
from lonsdale.engines.engine import Engine
from lonsdale.properties.probes import evaluate_probes
from lonsdale.units import GPA

SOFTEST_MODE = -0.005  # eV/Å²: finite differences are no better
SOFTEST_STRAIN = 0.02  # GPa: anything softer is no solid
VOIGT = ((0, 1, 2, 1, 0, 0), (0, 1, 2, 2, 2, 1))
# (6, 3, 3) the strain tensor of each unit Voigt strain
UNIT_STRAINS = np.zeros((6, 3, 3))
UNIT_STRAINS[range(6), *VOIGT] += 0.5
UNIT_STRAINS[range(6), *VOIGT[::-1]] += 0.5


class Harmonic(NamedTuple):
    stiffnesses: Floats  # (3n − 3,) eV/Å², ascending eigenvalues of the force constants
    modes: Floats  # (3n − 3, n, 3) their unit eigenvectors; rigid translations are left out
    elastic: Floats  # (6, 6) GPa, relaxed-ion; under pressure, the stress–strain coefficients

    @property
    def is_stable(self) -> bool:
        """Born's criterion, at any pressure; and no atom would rather move."""
        is_stiff = np.linalg.eigvalsh(self.elastic)[0] >= SOFTEST_STRAIN
        return bool(is_stiff and self.stiffnesses.min(initial=0.0) >= SOFTEST_MODE)


def harmonic_response(engine: Engine, crystal: Crystal, symmetry: Symmetry) -> Harmonic | None:
    """By central differences about a relaxed crystal; None if the engine fails there."""
    n_atoms = len(crystal.numbers)
    leaders = np.unique(symmetry.leaders)
    strain, displacement = engine.precision.strain, engine.precision.displacement
    n_probes = 6 + 3 * len(leaders)
    strains, shifts = np.zeros((n_probes, 3, 3)), np.zeros((n_probes, n_atoms, 3))
    strains[:6] = strain * UNIT_STRAINS
    shifts[range(6, n_probes), leaders.repeat(3)] = np.tile(displacement * np.eye(3), (len(leaders), 1))
    strains, shifts = np.concatenate([strains, -strains]), np.concatenate([shifts, -shifts])
    energies, gradients, virials = evaluate_probes(engine, crystal, symmetry, strains, shifts)
    if not np.isfinite(energies).all():
        return None
    stresses = virials[:, *VOIGT] / (crystal.volume * np.linalg.det(np.eye(3) + strains))[:, None]
    clamped = (stresses[:6] - stresses[n_probes:][:6]) / (2 * strain)
    changes = gradients[:n_probes] - gradients[n_probes:]

    # Each atom's rows are its leader's, turned and renumbered by an operation.
    operations = symmetry.from_leader
    turns = symmetry.turns(crystal.lattice)[operations]
    rows = (changes[6:] / (2 * displacement)).reshape(len(leaders), 3, -1)
    left = (turns @ rows[leaders.searchsorted(symmetry.leaders)]).reshape(n_atoms, -1, 3)
    turned = (left @ turns.swapaxes(1, 2)).reshape(n_atoms, 3, n_atoms, 3)
    blocks = np.empty_like(turned)
    blocks[np.arange(n_atoms)[:, None], :, symmetry.images[operations]] = turned.swapaxes(1, 2)
    constants = blocks.reshape(3 * n_atoms, -1)

    # The three translations are made the stiffest modes, and then cut off.
    translations = np.tile(np.eye(3), (n_atoms, n_atoms)) / n_atoms
    values, vectors = np.linalg.eigh((constants + constants.T) / 2 + 1e5 * translations)
    stiffnesses, modes = values[:-3], vectors.T[:-3]
    coupling = modes @ changes[:6].reshape(6, -1).T / (2 * strain)
    springs = np.where(stiffnesses < SOFTEST_MODE, stiffnesses, np.maximum(abs(stiffnesses), 1e-3))
    softening = coupling.T / springs @ coupling / crystal.volume
    elastic = ((clamped + clamped.T) / 2 - softening) / GPA
    return Harmonic(stiffnesses, modes.reshape(len(modes), n_atoms, 3), elastic)
