"""Wave vectors in the Brillouin zone: meshes, and paths between its special points.

Wave vectors are rows of fractional coordinates of the reciprocal cell. Spacings are in 1/Å, with 2π.
"""

import warnings
from typing import NamedTuple

import numpy as np
import seekpath
from seekpath.hpkot import EdgeCaseWarning

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal

# Where two conventions for a path meet, either will do.
warnings.filterwarnings("ignore", category=EdgeCaseWarning)
_GREEK = {"GAMMA": "Γ", "DELTA": "Δ", "LAMBDA": "Λ", "SIGMA": "Σ"}
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉", "_")


class ZonePath(NamedTuple):
    points: Floats  # (n, 3)
    distances: Floats  # (n,) 1/Å along the path; where it jumps, two points share a distance
    labels: list[str]  # (n,) empty between the special points


def reciprocal_lattice(lattice: Floats) -> Floats:
    return np.asarray(2 * np.pi * np.linalg.inv(lattice).T)


def vectors_within(lattice: Floats, radius: float) -> Ints:
    """(n, 3) the lattice's vectors that are shorter than ``radius``, as multiples of its own."""
    reach = (radius * np.linalg.norm(np.linalg.inv(lattice), axis=0)).astype(int)
    cells = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    return np.asarray(cells[np.linalg.norm(cells @ lattice, axis=1) < radius])


def mesh_size(lattice: Floats, spacing: float, rotations: Floats | None = None) -> Ints:
    """(3,) divisions of a mesh through Γ that is at least this fine, and that ``rotations`` keep."""
    lengths = np.linalg.norm(reciprocal_lattice(lattice), axis=1)
    size = np.ceil(lengths / spacing - 1e-6).astype(np.int64)
    if rotations is not None:
        mixed = np.linalg.matrix_power(abs(rotations).sum(axis=0), 2) > 0
        size = (mixed * size).max(axis=1)
    return np.asarray(size)


def laue_group(rotations: Floats) -> Floats:
    """The rotations of rows of wave vectors, time reversal included."""
    if (np.trace(rotations, axis1=1, axis2=2) == -3).any():
        return rotations
    return np.concatenate([rotations, -rotations])


def irreducible_mesh(size: Ints, rotations: Floats) -> tuple[Floats, Ints]:
    """One point of each star, and how many points of the mesh it stands for. Γ is the first."""
    points, firsts = np.indices(size.tolist()).reshape(3, -1).T, np.arange(size.prod())
    for rotation in laue_group(rotations).astype(np.int64):
        kept = np.ravel_multi_index((points @ rotation).T, size.tolist(), mode="wrap") >= firsts
        points, firsts = points[kept], firsts[kept]
    stabilizers = ((points @ laue_group(rotations) - points) % size == 0).all(axis=2).sum(axis=0)
    return (points / size + 0.5) % 1.0 - 0.5, len(laue_group(rotations)) // stabilizers


def special_segments(crystal: Crystal) -> tuple[list[tuple[str, str]], dict[str, Floats]]:
    """Of an exactly symmetric primitive cell, after Hinuma et al., Comput. Mater. Sci. 128, 140 (2017)."""
    found = seekpath.get_path_orig_cell(tuple(crystal), symprec=1e-3)
    return found["path"], {name: np.array(point) for name, point in found["point_coords"].items()}


def band_path(crystal: Crystal, spacing: float) -> ZonePath:
    segments, special = special_segments(crystal)
    reciprocal = reciprocal_lattice(crystal.lattice)
    points, distances, labels, travelled, last = [], [], [], 0.0, ""
    for start, end in segments:
        length = float(np.linalg.norm((special[end] - special[start]) @ reciprocal))
        steps = max(1, int(np.ceil(length / spacing)))
        for step in range(start == last, steps + 1):
            points.append(special[start] + (special[end] - special[start]) * step / steps)
            distances.append(travelled + length * (step / steps))
            labels.append(_label({0: start, steps: end}.get(step, "")))
        travelled, last = travelled + length, end
    return ZonePath(np.array(points), np.array(distances), labels)


def _label(name: str) -> str:
    letter, _, number = name.partition("_")
    return _GREEK.get(letter, letter) + number.translate(_SUBSCRIPTS)


def plane_waves(cells: Ints, fractional: Floats) -> np.ndarray:
    """(n_cells, n_points) exp(2πi cell · point), from one table for each axis."""
    most = int(abs(cells).max(initial=0))
    along = np.exp(2j * np.pi * np.arange(-most, most + 1)[:, None] * fractional.T[:, None])
    return np.asarray(
        along[0, cells[:, 0] + most] * along[1, cells[:, 1] + most] * along[2, cells[:, 2] + most]
    )
