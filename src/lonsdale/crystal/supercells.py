"""Supercells. One is a (3, 3) matrix of whole numbers, whose rows are its vectors in the cell's own."""

import numpy as np
from ase.geometry import minkowski_reduce

from lonsdale.arrays import Flags, Floats, Ints
from lonsdale.crystal.cell import Crystal


def n_cells(multiples: Ints) -> int:
    return round(abs(np.linalg.det(multiples)))


def lattice_points(multiples: Ints) -> Ints:
    """(n_cells, 3) the cells of a supercell, the origin first."""
    low, high = np.minimum(multiples, 0).sum(axis=0), np.maximum(multiples, 0).sum(axis=0)
    points = np.indices(high - low + 1).reshape(3, -1).T + low
    inside = points[(np.floor(points @ np.linalg.inv(multiples) + 1e-8) == 0).all(axis=1)]
    return np.asarray(inside[abs(inside).sum(axis=1).argsort(kind="stable")])


def supercell_of(crystal: Crystal, multiples: Ints) -> Crystal:
    """All the atoms of one cell, then those of the next. The first are the crystal's own."""
    cells = lattice_points(multiples)
    fractional = (cells[:, None] + crystal.fractional).reshape(-1, 3) @ np.linalg.inv(multiples)
    return Crystal.of(multiples @ crystal.lattice, fractional, np.tile(crystal.numbers, len(cells)))


def rotations_in(multiples: Ints, rotations: Floats) -> tuple[Floats, Flags]:
    """A cell's rotations in its supercell's coordinates, and which of them the supercell has too."""
    converted = np.linalg.inv(multiples).T @ rotations @ multiples.T
    return converted.round(), np.asarray((abs(converted - converted.round()) < 1e-6).all(axis=(1, 2)))


def rotations_kept(multiples: Ints, rotations: Floats) -> Floats:
    converted, is_kept = rotations_in(multiples, rotations)
    return np.asarray(converted[is_kept])


def smallest_supercell(lattice: Floats, conventional: Ints, rotations: Floats, width: float) -> Ints:
    """Of the primitive or the conventional cell, with all the symmetry and no vector under ``width`` Å."""
    choices = []
    for base in np.eye(3, dtype=np.int64), conventional:
        lengths, aim = np.linalg.norm(base @ lattice, axis=1), width
        while True:
            multiples = np.ceil(aim / lengths).astype(np.int64)[:, None] * base
            if np.linalg.norm(minkowski_reduce(multiples @ lattice)[0], axis=1).min() >= width:
                break
            aim *= 1.05
        if len(rotations_kept(multiples, rotations)) == len(rotations):
            choices.append(multiples)
    return min(choices, key=n_cells)


def nearest_images(lattice: Floats, vectors: Floats) -> tuple[Ints, Floats]:
    """The shortest images of (n, 3) Cartesian vectors, all of them where they tie; and whose each is."""
    short = np.array(minkowski_reduce(lattice)[0])
    wrapped = vectors - (vectors @ np.linalg.inv(short)).round() @ short
    images = wrapped[:, None] + (np.indices((5, 5, 5)).reshape(3, -1).T - 2) @ short
    lengths = np.linalg.norm(images, axis=2)
    owners, chosen = np.nonzero(lengths < lengths.min(axis=1, keepdims=True) + 1e-4)
    return owners, images[owners, chosen]
