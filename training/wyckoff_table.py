"""Derive the Wyckoff positions of all space groups from their operations.

    python training/wyckoff_table.py

Every position has a generic point on a grid of 24ths. Points with the same stabilizer that are
joined along its free directions, and their images, make one position.
"""

from itertools import product

import gemmi
import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.orbits import tensor_symmetrizer
from lonsdale.crystal.symmetry import operations_of
from lonsdale.crystal.wyckoff import TABLE_PATH, WyckoffTable

STEPS = 24
GRID = np.array(list(product(range(STEPS), repeat=3)))
PLACES = np.array([STEPS**2, STEPS, 1])
SHORT_VECTORS = np.array(list(product(range(-3, 4), repeat=3)))


def primitive_operations(group: int) -> tuple[Floats, Ints, Ints]:
    """The primitive cell in conventional coordinates; its rotations; translations in 24ths."""
    rotations, translations = operations_of(gemmi.find_spacegroup_by_number(group).hall)
    centrings = translations[(rotations == np.eye(3)).all(axis=(1, 2))] % 1
    vectors = sorted((v for c in centrings for v in [c, *(c - np.eye(3))]), key=lambda v: v @ v)
    basis = next(
        np.array(three)
        for three in product([*vectors[1:], *np.eye(3)], repeat=3)
        if abs(np.linalg.det(three) * len(centrings) - 1) < 1e-9
    )
    _, first = np.unique(rotations, axis=0, return_index=True)
    first.sort()
    inverse = np.linalg.inv(basis.T)
    turned = np.rint(inverse @ rotations[first] @ basis.T).astype(int)
    return basis, turned, np.rint(translations[first] @ inverse.T * STEPS).astype(int) % STEPS


def positions(rotations: Ints, translations: Ints) -> list[tuple[Floats, Floats, Ints]]:
    """Origin, projector and orbit-making operations of each position, the general one first."""
    images = (GRID @ rotations.swapaxes(1, 2) + translations[:, None]) % STEPS @ PLACES
    fixed = images == np.arange(len(GRID))
    unseen = np.ones(len(GRID), bool)
    found = []
    while unseen.any():
        point = unseen.argmax()
        projector = rotations[fixed[:, point]].mean(axis=0)
        free = SHORT_VECTORS[np.isclose(SHORT_VECTORS @ projector.T, SHORT_VECTORS).all(axis=1)]
        reached = np.zeros(len(GRID), bool)
        frontier = np.array([point])
        while len(frontier):
            reached[frontier] = True
            frontier = np.unique((GRID[frontier, None] + free) % STEPS @ PLACES)
            frontier = frontier[~reached[frontier]]
        unseen[images[:, reached & (fixed == fixed[:, [point]]).all(axis=0)]] = False
        _, makers = np.unique(images[:, point], return_index=True)
        found.append((GRID[point] / STEPS, projector, np.sort(makers)))
    return sorted(found, key=lambda position: -len(position[2]))


def main() -> None:
    columns: dict[str, list[object]] = {name: [] for name in WyckoffTable._fields}
    columns |= {"first_position": [0, 0], "first_image": [0], "centrings": [1]}
    columns |= {"to_primitive": [np.eye(3)], "symmetrizers": [np.eye(9)]}
    for group in range(1, 231):
        basis, rotations, translations = primitive_operations(group)
        for origin, projector, makers in positions(rotations, translations):
            columns["origins"].append(origin)
            columns["projectors"].append(projector)
            columns["freedoms"].append(round(np.trace(projector)))
            columns["images"].extend(makers + len(columns["rotations"]))
            columns["first_image"].append(len(columns["images"]))
        columns["first_position"].append(len(columns["origins"]))
        columns["centrings"].append(round(1 / np.linalg.det(basis)))
        columns["to_primitive"].append(basis)
        columns["symmetrizers"].append(tensor_symmetrizer(rotations.astype(float)))
        columns["rotations"].extend(rotations.astype(float))
        columns["translations"].extend(translations / STEPS)
    np.savez_compressed(TABLE_PATH, **{name: np.array(rows) for name, rows in columns.items()})
    print(len(columns["origins"]), "positions")


if __name__ == "__main__":
    main()
