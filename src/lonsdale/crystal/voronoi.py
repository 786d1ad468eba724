"""The faces of the Voronoi cells of a crystal's atoms."""

import math
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.matrices import Vector, cross, dot, plus, row, scaled
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.errors import LonsdaleError

_SLIVER = 1e-4  # Å²: a smaller face is an edge or a corner, blurred by rounding
_MOST_CORNERS = 128


class Faces(NamedTuple):
    atoms: Ints  # (n_faces,) whose cell it bounds
    others: Ints  # (n_faces,) the atom beyond it
    distances: Floats  # (n_faces,) Å between the two
    areas: Floats  # (n_faces,) Å²


def voronoi_faces(crystal: Crystal) -> Faces:
    open_atoms, parts = np.arange(len(crystal.numbers)), []
    cutoff = 2.5 * (crystal.volume / len(open_atoms)) ** (1 / 3)
    while len(open_atoms):
        try:
            pairs = pairs_within(crystal, cutoff, open_atoms)
        except LonsdaleError:
            raise LonsdaleError("it has voids too large for a Voronoi tessellation") from None
        centres = pairs.centres
        order = (centres * 2.0 * cutoff + pairs.distances).argsort()
        areas, reaches = _face_areas(pairs.starts, pairs.vectors[order], cutoff)
        # An atom further than twice the furthest corner cannot cut the cell.
        is_closed = 2 * reaches < cutoff
        kept = is_closed[centres] & (areas > _SLIVER)
        parts.append(
            (open_atoms[centres[kept]], pairs.others[order][kept], pairs.distances[order][kept], areas[kept])
        )
        open_atoms, cutoff = open_atoms[~is_closed], 1.4 * cutoff
    return Faces(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _face_areas(starts: Ints, vectors: Floats, size: float) -> tuple[Floats, Floats]:
    """Each bisecting plane, cut by all the others, nearest first. Also each cell's furthest corner."""
    areas, reaches = np.zeros(len(vectors)), np.zeros(len(starts) - 1)
    polygons = np.empty((2, _MOST_CORNERS, 2))
    for atom in range(len(starts) - 1):
        reaches[atom] = np.inf if starts[atom] == starts[atom + 1] else 0.0
        for face in range(starts[atom], starts[atom + 1]):
            normal = row(vectors, face)
            first = _unit(
                cross(
                    normal, (1.0, 0.0, 0.0) if normal[0] ** 2 < 0.5 * dot(normal, normal) else (0.0, 1.0, 0.0)
                )
            )
            second = _unit(cross(normal, first))
            for corner in range(4):
                polygons[0, corner, 0] = size if corner < 2 else -size
                polygons[0, corner, 1] = size if corner in (1, 2) else -size
            side, count = 0, 4
            for other in range(starts[atom], starts[atom + 1]):
                if other == face:
                    continue
                cut = row(vectors, other)
                limit = dot(cut, plus(cut, -1.0, normal)) / 2
                count = _clip(
                    polygons[side], count, dot(cut, first), dot(cut, second), limit, polygons[1 - side]
                )
                side = 1 - side
                if count < 3:
                    break
            for corner in range(count if count >= 3 else 0):
                x, y, after = polygons[side, corner, 0], polygons[side, corner, 1], (corner + 1) % count
                areas[face] += (x * polygons[side, after, 1] - y * polygons[side, after, 0]) / 2
                reaches[atom] = max(reaches[atom], math.sqrt(x * x + y * y + dot(normal, normal) / 4))
    return areas, reaches


@inner
def _unit(vector: Vector) -> Vector:
    return scaled(vector, 1.0 / math.sqrt(dot(vector, vector)))


@inner
def _clip(polygon: Floats, count: int, a: float, b: float, limit: float, out: Floats) -> int:
    """Write into ``out`` the part where a x + b y ≤ limit, and count its corners."""
    kept, x, y = 0, polygon[count - 1, 0], polygon[count - 1, 1]
    excess = a * x + b * y - limit
    for corner in range(min(count, _MOST_CORNERS // 2)):
        next_x, next_y = polygon[corner, 0], polygon[corner, 1]
        next_excess = a * next_x + b * next_y - limit
        if (excess > 0) != (next_excess > 0):
            share = excess / (excess - next_excess)
            out[kept, 0], out[kept, 1] = x + share * (next_x - x), y + share * (next_y - y)
            kept += 1
        if next_excess <= 0:
            out[kept, 0], out[kept, 1] = next_x, next_y
            kept += 1
        x, y, excess = next_x, next_y, next_excess
    return kept
