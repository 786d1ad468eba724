"""The atoms of a crystal inside a large sphere, in double precision, counted by spherical coordinates."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.matrices import Matrix, Vector, determinant, dot, matrix, plus, reciprocal, row
from lonsdale.crystal.cell import reduced

_BLOCK = 512  # points that are binned at a time


class Angles(NamedTuple):
    """Finds an angle's bin from a number in [0, 4] that grows with it, with no inverse trigonometry."""

    guesses: Ints  # the bin at the start of each of many equal steps, none of which holds two edges
    edges: Floats  # (n_bins,) where each bin ends


@cache
def angle_tables(bits: int) -> tuple[Angles, Angles]:
    """For the polar angle, by 2 − 2 cos θ; and for the azimuth, by the way round a square."""
    shares = np.arange(1, 2**bits) / 2**bits
    x, y = np.cos(2 * np.pi * shares), np.sin(2 * np.pi * shares)
    rise = y / (abs(x) + abs(y))
    starts = np.linspace(0, 4, 4**bits + 1)
    polar, around = (
        Angles(edges.searchsorted(starts, "right"), np.append(edges, np.inf))
        for edges in (2 - 2 * np.cos(np.pi * shares), np.where(x < 0, 2 - rise, rise % 4))
    )
    return polar, around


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
    cell: Floats, positions: Floats, starts: Ints, radius: float, polar: Angles, around: Angles, codes: Ints
) -> tuple[Ints, Ints]:
    """The occupied bins' codes, and their counts.

    Atoms ``starts[i]`` to ``starts[i + 1]`` are of the i-th class. A bin's code is the sum of one entry
    from each row of ``codes`` (4, n_bins): by class, shell, polar angle and azimuth.
    """
    lattice, n_bins = reduced(matrix(cell)), codes.shape[1]
    normals, most = reciprocal(lattice), most_images(lattice, radius)
    points, scratch = np.empty((3, most + _BLOCK)), np.empty((3, _BLOCK))
    counts = np.zeros(n_bins**3, np.int32)
    room = 1
    for kind in range(n_bins):
        room += min(n_bins**3, most * (starts[kind + 1] - starts[kind]))
    keys, totals, used = np.empty(room, np.int64), np.empty(room, np.int64), 0
    for kind in range(n_bins):
        if starts[kind] == starts[kind + 1]:
            continue
        found = 0
        for atom in range(starts[kind], starts[kind + 1]):
            found = images_within(lattice, normals, row(positions, atom), radius, points, found)
            if found >= _BLOCK or atom + 1 == starts[kind + 1]:
                for first in range(0, found, _BLOCK):
                    last = min(found, first + _BLOCK)
                    x, y, z = points[0, first:last], points[1, first:last], points[2, first:last]
                    _locate(x, y, z, n_bins / radius, scratch[0], scratch[1], scratch[2])
                    _tally(scratch, last - first, polar, around, counts)
                found = 0
        place = 0
        for shell in range(n_bins):
            for ring in range(n_bins):
                code = codes[0, kind] + codes[1, shell] + codes[2, ring]
                for sector in range(n_bins):
                    keys[used], totals[used] = code + codes[3, sector], counts[place]
                    used += counts[place] > 0
                    counts[place] = 0
                    place += 1
    return keys[:used], totals[:used]


@inner
def _locate(
    xs: Floats, ys: Floats, zs: Floats, scale: float, shells: Floats, downs: Floats, turns: Floats
) -> None:
    """Kept free of branches and lookups, so that it is vectorised."""
    for index in range(len(xs)):
        x, y, z = xs[index], ys[index], zs[index]
        length, taxicab = math.sqrt(x * x + y * y + z * z) + 1e-100, abs(x) + abs(y) + 1e-100
        inverse = 1.0 / (length * taxicab)
        rise = y * length * inverse
        shells[index], downs[index] = length * scale, 2.0 - 2.0 * z * taxicab * inverse
        turns[index] = 2.0 - rise if x < 0 else (rise + 4.0 if y < 0 else rise)


@inner
def _tally(located: Floats, size: int, polar: Angles, around: Angles, counts: np.ndarray) -> None:
    n_bins, steps = len(polar.edges), (len(polar.guesses) - 1) / 4
    for index in range(size):
        down, turn = located[1, index], located[2, index]
        ring, sector = (
            polar.guesses[np.uint32(int(down * steps))],
            around.guesses[np.uint32(int(turn * steps))],
        )
        ring += down >= polar.edges[np.uint32(ring)]
        sector += turn >= around.edges[np.uint32(sector)]
        shell = min(int(located[0, index]), n_bins - 1)
        counts[np.uint32((shell * n_bins + ring) * n_bins + sector)] += 1
