"""Descents to subgroups: a crystal in a supercell, with some of its symmetry let go."""

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.supercells import lattice_points, rotations_in, supercell_of
from lonsdale.crystal.symmetry import Symmetry

_GENERATORS_TRIED = 8


def random_supercell(n_cells: int, rng: np.random.Generator) -> Ints:
    """In Hermite's normal form, in which each supercell has just one matrix."""
    sides = []
    for _ in range(2):
        divisors = [d for d in range(1, n_cells + 1) if n_cells % d == 0]
        sides.append(divisors[rng.integers(len(divisors))])
        n_cells //= sides[-1]
    diagonal = rng.permutation([*sides, n_cells])
    return np.diag(diagonal) + np.tril(rng.integers(diagonal, size=(3, 3)), -1)


def descend(
    crystal: Crystal, symmetry: Symmetry, multiples: Ints, order: float, rng: np.random.Generator
) -> tuple[Crystal, Symmetry]:
    """The supercell of a primitive cell, with a random group of about ``order`` operations or more.

    The group has no pure translation, so the supercell is its primitive cell.
    """
    inverse, cells = np.linalg.inv(multiples), lattice_points(multiples)
    rotations, is_kept = rotations_in(multiples, symmetry.rotations)
    usable = np.flatnonzero(is_kept)
    generators: list[Floats] = []
    group = [np.eye(4)]
    for operation, cell in zip(
        rng.choice(usable, _GENERATORS_TRIED), rng.integers(len(cells), size=_GENERATORS_TRIED), strict=True
    ):
        if len(group) >= min(order, len(usable)):
            break
        added = np.eye(4)
        added[:3, :3] = rotations[operation]
        added[:3, 3] = (symmetry.translations[operation] + cells[cell]) @ inverse
        if closed := _generated([*generators, added]):
            generators, group = [*generators, added], closed
    supercell, matrices = supercell_of(crystal, multiples), np.array(group)
    return supercell, Symmetry.of(supercell, matrices[:, :3, :3], matrices[:, :3, 3])


def _generated(generators: list[Floats]) -> list[Floats] | None:
    """The group of these Seitz matrices; None if it has a translation that the lattice lacks."""
    members = [np.eye(4)]
    by_rotation = {members[0][:3, :3].tobytes(): members[0]}
    for member in members:
        for generator in generators:
            product = member @ generator + 0.0
            known = by_rotation.setdefault(product[:3, :3].tobytes(), product)
            if known is product:
                members.append(product)
            elif any(abs(step - round(step)) > 1e-4 for step in (known[:3, 3] - product[:3, 3]).tolist()):
                return None
    return members
