"""The atoms of a crystal inside a large sphere, counted by spherical coordinates."""

import math

import numpy as np

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.compiled.kernels import helper, inner, kernel
from lonsdale.compiled.matrices import (
    Matrix,
    Vector,
    applied,
    determinant,
    dot,
    matrix,
    plus,
    reciprocal,
    row,
    set_row,
    times,
)
from lonsdale.crystal.cell import reduced

_OUTSIDE, _UNSURE = 0, -1  # a point's place; the others are its bin plus one
_FLOAT = np.float32


@inner
def most_images(lattice: Matrix, radius: float) -> int:
    """A bound on how many copies of one atom a sphere holds."""
    a, b, c = lattice
    margin = (math.sqrt(dot(a, a)) + math.sqrt(dot(b, b)) + math.sqrt(dot(c, c))) / 2
    return int(4.2 * (radius + margin) ** 3 / abs(determinant(lattice))) + 1


@inner
def images_within(
    lattice: Matrix, normals: Matrix, point: Vector, radius: float, out: Floats, found: int
) -> int:
    """Append to ``out`` (3, m) the copies of a point within ``radius`` of the origin. Returns its count."""
    a, b, c = lattice
    u, reach_u = dot(point, normals[0]), radius * math.sqrt(dot(normals[0], normals[0]))
    inverse = 1.0 / dot(c, c)
    across = plus(b, -dot(b, c) * inverse, c)
    inverse_across, height = 1.0 / dot(across, across), 1.0 / dot(normals[0], normals[0])
    for i in range(math.ceil(-reach_u - u), math.floor(reach_u - u) + 1):
        plane = plus(point, float(i), a)
        v = dot(plane, across) * inverse_across
        reach_v = math.sqrt(max(0.0, radius * radius - (u + i) ** 2 * height) * inverse_across)
        for j in range(math.ceil(-reach_v - v), math.floor(reach_v - v) + 1):
            line = plus(plane, float(j), b)
            w = dot(line, c) * inverse
            reach_w = math.sqrt(max(0.0, (radius * radius - dot(line, line)) * inverse + w * w))
            for k in range(math.ceil(-reach_w - w), math.floor(reach_w - w) + 1):
                place = np.uint64(found)
                out[0, place], out[1, place], out[2, place] = plus(line, float(k), c)
                found += 1
    return found


@kernel
def count_sphere(
    cell: Floats, positions: Floats, starts: Ints, radius: float, codes: Ints
) -> tuple[Ints, Singles]:
    """The occupied bins' codes, and their counts.

    Atoms ``starts[i]`` to ``starts[i + 1]`` are of the i-th class. A bin's code is the sum of one entry
    from each row of ``codes`` (4, n_bins): by class, shell, polar angle and azimuth.
    """
    lattice, n_bins = reduced(matrix(cell)), codes.shape[1]
    normals, homes, furthest = reciprocal(lattice), np.empty_like(positions), 0.0
    for atom in range(len(positions)):
        u, v, w = applied(normals, row(positions, atom))
        set_row(
            homes,
            atom,
            plus(row(positions, atom), -1.0, times((np.rint(u), np.rint(v), np.rint(w)), lattice)),
        )
        furthest = max(furthest, math.sqrt(dot(row(homes, atom), row(homes, atom))))
    shifts, ends = _shifts_by_length(lattice, radius + furthest)
    rough, places = shifts.astype(np.float32), np.empty(shifts.shape[1], np.int32)
    counts, room = np.zeros(n_bins**3 + 1, np.int32), 1
    for kind in range(n_bins):
        room += min(n_bins**3, len(places) * (starts[kind + 1] - starts[kind]))
    keys, totals, used = np.empty(room, np.int64), np.empty(room, np.float32), 0
    for kind in range(n_bins):
        for atom in range(starts[kind], starts[kind + 1]):
            home = row(homes, atom)
            size = ends[int(radius + math.sqrt(dot(home, home)))]
            _place_roughly(
                rough[0], rough[1], rough[2], home, radius, radius + furthest, n_bins, places[:size]
            )
            _tally(places[:size], shifts, home, radius, n_bins, counts)
        if starts[kind] < starts[kind + 1]:
            used = _collect(counts, codes, kind, keys, totals, used)
    return keys[:used], totals[:used]


@helper
def _shifts_by_length(lattice: Matrix, reach: float) -> tuple[Floats, Ints]:
    """(3, m) lattice vectors, and for each whole number of Å how many are shorter than the next."""
    found = np.empty((3, most_images(lattice, reach)))
    size = images_within(lattice, reciprocal(lattice), (0.0, 0.0, 0.0), reach, found, 0)
    lengths, ends = np.empty(size, np.int64), np.zeros(int(reach) + 2, np.int64)
    for index in range(size):
        lengths[index] = min(int(math.sqrt(dot(column(found, index), column(found, index)))), int(reach))
        ends[lengths[index] + 1] += 1
    for length in range(1, len(ends)):
        ends[length] += ends[length - 1]
    ordered = np.empty((3, size))
    for index in range(size):
        place = ends[lengths[index]]
        ordered[0, place], ordered[1, place], ordered[2, place] = column(found, index)
        ends[lengths[index]] += 1
    return ordered, ends


@inner
def column(points: Floats, index: int) -> Vector:
    return points[0, index], points[1, index], points[2, index]


@inner
def _half_turns(y: np.float32, x: np.float32) -> np.float32:
    """atan2(y, x) / π for y ≥ 0, to 4e-6, by Abramowitz and Stegun's 4.4.47."""
    is_steep = y > abs(x)
    ratio = (abs(x) if is_steep else y) / (y if is_steep else abs(x))
    square = ratio * ratio
    series = _FLOAT(0.1801410) + square * (_FLOAT(-0.0851330) + square * _FLOAT(0.0208351))
    angle = (
        ratio * _FLOAT(1 / math.pi) * (_FLOAT(0.9998660) + square * (_FLOAT(-0.3302995) + square * series))
    )
    angle = _FLOAT(0.5) - angle if is_steep else angle
    return _FLOAT(1) - angle if x < _FLOAT(0) else angle


@inner
def _place_roughly(
    xs: Singles,
    ys: Singles,
    zs: Singles,
    home: Vector,
    radius: float,
    reach: float,
    n_bins: int,
    places: np.ndarray,
) -> None:
    """In single precision, which is vectorised. A point too near a bin's face to be sure of is marked."""
    a, b, c = _FLOAT(home[0]), _FLOAT(home[1]), _FLOAT(home[2])
    bins, per_length, half = _FLOAT(n_bins), _FLOAT(n_bins / radius), _FLOAT(0.5)
    doubt, rounding = _FLOAT(6e-6 * n_bins), _FLOAT(3e-7 * reach * n_bins)
    for index in range(len(places)):
        x, y, z = xs[index] + a, ys[index] + b, zs[index] + c
        across = np.sqrt(x * x + y * y)
        shell, ring = np.sqrt(x * x + y * y + z * z) * per_length, _half_turns(across, z) * bins
        sector = _half_turns(abs(y), x) * bins * half
        sector = bins - sector if y < _FLOAT(0) else sector
        i, j, k = np.floor(shell), np.floor(ring), np.floor(sector)
        off_centre = max(abs(shell - i - half), abs(ring - j - half), abs(sector - k - half))
        is_sure = (half - doubt - off_centre) * min(across, _FLOAT(radius)) > rounding
        place = (i * bins + j) * bins + k if shell < bins else _FLOAT(_OUTSIDE - 1)
        places[index] = np.int32(place if is_sure else _FLOAT(_UNSURE - 1)) + np.int32(1)


@inner
def _tally(
    places: np.ndarray, shifts: Floats, home: Vector, radius: float, n_bins: int, counts: np.ndarray
) -> None:
    for index in range(len(places)):
        place = places[index]
        if place == _UNSURE:
            x, y, z = plus(home, 1.0, column(shifts, index))
            shell = int(math.sqrt(x * x + y * y + z * z) / radius * n_bins)
            ring = min(int(math.atan2(math.hypot(x, y), z) / math.pi * n_bins), n_bins - 1)
            sector = min(int(math.atan2(y, x) / (2 * math.pi) % 1.0 * n_bins), n_bins - 1)
            place = (shell * n_bins + ring) * n_bins + sector + 1 if shell < n_bins else _OUTSIDE
        counts[np.uint32(place)] += 1


@inner
def _collect(counts: np.ndarray, codes: Ints, kind: int, keys: Ints, totals: Singles, used: int) -> int:
    """Moves the counts that are not zero to the end of the results, and returns their new length."""
    place, end = np.uint64(1), np.uint64(used)
    for shell in range(codes.shape[1]):
        for ring in range(codes.shape[1]):
            code = codes[0, kind] + codes[1, shell] + codes[2, ring]
            for sector in range(codes.shape[1]):
                count, counts[place] = counts[place], 0
                keys[end], totals[end] = code + codes[3, sector], count
                end, place = end + np.uint64(count > 0), place + np.uint64(1)
    return int(np.int64(end))
