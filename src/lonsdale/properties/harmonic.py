"""Second derivatives of the energy: force constants at Γ, and the elastic tensor."""

from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.symmetry import Symmetry
from lonsdale.engines.engine import Engine
from lonsdale.units import GPA

_DISPLACEMENT = 0.005  # Å
_STRAIN = 0.002
_VOIGT = ((0, 1, 2, 1, 0, 0), (0, 1, 2, 2, 2, 1))
# (6, 3, 3) the strain tensor of each unit Voigt strain
UNIT_STRAINS = np.zeros((6, 3, 3))
UNIT_STRAINS[range(6), *_VOIGT] += 0.5
UNIT_STRAINS[range(6), *_VOIGT[::-1]] += 0.5


class Harmonic(NamedTuple):
    stiffnesses: Floats  # (3n − 3,) eV/Å², ascending eigenvalues of the force constants
    modes: Floats  # (3n − 3, n, 3) their unit eigenvectors; rigid translations are left out
    elastic: Floats  # (6, 6) GPa, relaxed-ion; under pressure, the stress–strain coefficients


def harmonic_response(engine: Engine, crystal: Crystal, symmetry: Symmetry) -> Harmonic | None:
    """By central differences about a relaxed crystal; None if the engine fails there."""
    n_atoms = len(crystal.numbers)
    leaders = np.unique(symmetry.leaders)
    inverse = np.linalg.inv(crystal.lattice)
    n_probes = 6 + 3 * len(leaders)
    strains, shifts = np.zeros((n_probes, 3, 3)), np.zeros((n_probes, n_atoms, 3))
    strains[:6] = _STRAIN * crystal.lattice @ UNIT_STRAINS
    shifts[range(6, n_probes), leaders.repeat(3)] = np.tile(_DISPLACEMENT * inverse, (len(leaders), 1))
    lattices = crystal.lattice + np.concatenate([strains, -strains])
    fractional = crystal.fractional + np.concatenate([shifts, -shifts])
    energies, gradients, virials = engine.evaluate(lattices, fractional, crystal.numbers)
    if not np.isfinite(energies).all():
        return None
    stresses = virials[:, *_VOIGT] / abs(np.linalg.det(lattices))[:, None]
    clamped = (stresses[:6] - stresses[n_probes:][:6]) / (2 * _STRAIN)
    changes = gradients[:n_probes] - gradients[n_probes:]

    # Each atom's rows are its leader's, turned and renumbered by an operation.
    operations = symmetry.from_leader
    turns = crystal.lattice.T @ symmetry.rotations[operations] @ inverse.T
    rows = (changes[6:] / (2 * _DISPLACEMENT)).reshape(len(leaders), 3, -1)
    left = (turns @ rows[leaders.searchsorted(symmetry.leaders)]).reshape(n_atoms, -1, 3)
    turned = (left @ turns.swapaxes(1, 2)).reshape(n_atoms, 3, n_atoms, 3)
    blocks = np.empty_like(turned)
    blocks[np.arange(n_atoms)[:, None], :, symmetry.images[operations]] = turned.swapaxes(1, 2)
    constants = blocks.reshape(3 * n_atoms, -1)

    # The three translations are made the stiffest modes, and then cut off.
    translations = np.tile(np.eye(3), (n_atoms, n_atoms)) / n_atoms
    values, vectors = np.linalg.eigh((constants + constants.T) / 2 + 1e5 * translations)
    stiffnesses, modes = values[:-3], vectors.T[:-3]
    coupling = modes @ changes[:6].reshape(6, -1).T / (2 * _STRAIN)
    softening = coupling.T / np.maximum(abs(stiffnesses), 1e-3) @ coupling / crystal.volume
    elastic = ((clamped + clamped.T) / 2 - softening) / GPA
    return Harmonic(stiffnesses, modes.reshape(len(modes), n_atoms, 3), elastic)
