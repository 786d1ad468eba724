"""Dispersion, density of states, and whether a crystal is stable throughout the zone."""

from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.supercells import n_cells, smallest_supercell
from lonsdale.crystal.symmetry import Symmetry
from lonsdale.crystal.zone import ZonePath, band_path, irreducible_mesh, mesh_size
from lonsdale.engines.engine import Engine
from lonsdale.engines.espresso.engine import EspressoEngine
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.errors import LonsdaleError
from lonsdale.properties.dynamics import Dynamics
from lonsdale.properties.force_constants import exact_constants, supercell_constants

MAX_ATOMS = 500  # in the primitive cell
MAX_SUPERCELL_ATOMS = 20_000
MESH_SPACING, _PATH_SPACING = 0.16, 0.05  # 1/Å
_WIDTHS = (7.0, 10.0, 14.0, 20.0)  # Å, of the supercells that are tried in turn
_GROWTH_ENDS, _DFT_GROWTH_ENDS = 2500, 250  # atoms
# As shares of the highest frequency:
_CONVERGED = 0.01  # the change from one supercell to the next
_NOISE, _ACOUSTIC_NOISE = 0.0025, 0.007
_SMEARING = 0.01
_LEAST_SCALE = 1.0  # THz, which stands for the highest frequency where atoms barely touch
_NEAR_GAMMA = 0.13  # of a reciprocal vector


class Phonons(NamedTuple):
    dynamics: Dynamics
    path: ZonePath
    dispersion: Floats  # (n_points, 3 n_atoms) THz along the path
    density: Floats  # (n_bins, 2) THz, and states per THz and primitive cell
    lowest: float  # THz, over the mesh and the path; an imaginary frequency is negative
    lowest_at: Floats  # (3,) its wave vector
    is_stable: bool
    supercell_atoms: int | None = None  # None if the force constants are exact
    change: float | None = None  # THz, the most that a frequency differs from the supercell before

    @property
    def highest(self) -> float:
        return float(self.dispersion.max())

    @property
    def is_converged(self) -> bool:
        return self.supercell_atoms is None or (
            self.change is not None and self.change <= _CONVERGED * max(self.highest, -self.lowest)
        )


def phonons_of(
    engine: Engine,
    crystal: Crystal,
    symmetry: Symmetry,
    conventional: Ints,
    is_elastically_stable: bool,
    repeats: Ints | None = None,
) -> Phonons:
    """Of a relaxed primitive cell. ``repeats`` (3,) of the ``conventional`` cell fix the supercell."""
    n_atoms = len(crystal.numbers)
    if n_atoms > MAX_ATOMS:
        raise LonsdaleError(f"its primitive cell has {n_atoms} atoms, and phonons take at most {MAX_ATOMS}")
    path = band_path(crystal, _PATH_SPACING)
    size = mesh_size(crystal.lattice, MESH_SPACING, symmetry.rotations)
    mesh, weights = irreducible_mesh(size + size % 2, symmetry.rotations)  # even, to reach the zone's faces

    def judged(dynamics: Dynamics) -> Phonons:
        points = np.vstack([mesh, path.points])
        frequencies = dynamics.frequencies(points)
        # Noise in the force constants counts for most where the true frequency tends to zero. There the
        # elastic tensor knows better.
        noise = np.full(frequencies.shape, _NOISE)
        if is_elastically_stable:
            noise[(abs(points - points.round()) < _NEAR_GAMMA).all(axis=1), :3] = _ACOUSTIC_NOISE
        is_stable = bool((frequencies > -noise * max(abs(frequencies).max(), _LEAST_SCALE)).all())
        softest, density = frequencies[:, 0].argmin(), _density(frequencies[: len(mesh)], weights)
        lowest = float(frequencies[softest, 0])
        return Phonons(dynamics, path, frequencies[len(mesh) :], density, lowest, points[softest], is_stable)

    def in_supercell(multiples: Ints) -> Phonons:
        if (count := n_atoms * n_cells(multiples)) > MAX_SUPERCELL_ATOMS:
            raise LonsdaleError(
                f"its supercell has {count} atoms, and may have at most {MAX_SUPERCELL_ATOMS}"
            )
        constants = supercell_constants(engine, crystal, symmetry, multiples)
        return judged(Dynamics(constants))._replace(supercell_atoms=count)

    if repeats is not None:
        return in_supercell(repeats[:, None] * conventional)
    if isinstance(engine, NepEngine):
        return judged(Dynamics(exact_constants(engine, crystal, symmetry)))
    first, *others = (
        smallest_supercell(crystal.lattice, conventional, symmetry.rotations, w) for w in _WIDTHS
    )
    result = in_supercell(first)
    for multiples in others:
        count = n_atoms * n_cells(multiples)
        if count > (_DFT_GROWTH_ENDS if isinstance(engine, EspressoEngine) else _GROWTH_ENDS):
            break
        if count == result.supercell_atoms:
            continue
        before, result = result, in_supercell(multiples)
        result = result._replace(change=float(abs(result.dispersion - before.dispersion).max()))
        if result.is_converged and result.is_stable == before.is_stable:
            break
    return result


def _density(frequencies: Floats, weights: Ints) -> Floats:
    """Gaussian smearing of a fine histogram."""
    width = _SMEARING * max(abs(frequencies).max(), _LEAST_SCALE)
    edges = np.arange(frequencies.min() - 4.125 * width, frequencies.max() + 4.5 * width, width / 4)
    counts = np.histogram(frequencies, edges, weights=np.broadcast_to(weights[:, None], frequencies.shape))[0]
    bell = np.exp(-0.5 * np.linspace(-4, 4, 33) ** 2)
    states = np.convolve(counts, bell / bell.sum(), "same") / (weights.sum() * width / 4)
    return np.column_stack([edges[:-1] + width / 8, states])
