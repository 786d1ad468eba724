"""Small deformations of a symmetric crystal, of which a slow engine sees only the distinct ones."""

import numpy as np

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.symmetry import Symmetry
from lonsdale.engines.engine import Engine, Evaluations
from lonsdale.engines.nep.engine import NepEngine


def evaluate_probes(
    engine: Engine, crystal: Crystal, symmetry: Symmetry, strains: Floats, displacements: Floats
) -> Evaluations:
    """Of the crystal under each of m (3, 3) strains and (n_atoms, 3) Cartesian displacements."""
    lattices = crystal.lattice + crystal.lattice @ strains
    fractional = crystal.fractional + displacements @ np.linalg.inv(crystal.lattice)
    if isinstance(engine, NepEngine):  # it evaluates faster than probes can be compared
        return engine.evaluate(lattices, fractional, crystal.numbers)

    # A probe is known by its strain and by the moves of the atoms that it moves.
    def key(strain: Floats, atoms: Floats, moves: Floats) -> bytes:
        return (
            np.concatenate([strain.ravel(), np.sort(atoms), moves[atoms.argsort()].ravel()]).round(7) + 0.0
        ).tobytes()

    turns = symmetry.turns(crystal.lattice)
    distinct: list[int] = []
    origins, known = [], dict[bytes, tuple[int, int]]()
    for index, (strain, moves) in enumerate(zip(strains, displacements, strict=True)):
        moved = np.flatnonzero(moves.any(axis=1))
        own = key(strain, moved.astype(float), moves[moved])
        if own not in known:
            for operation, turn in enumerate(turns):
                images = symmetry.images[operation, moved].astype(float)
                known.setdefault(
                    key(turn @ strain @ turn.T, images, moves[moved] @ turn.T), (len(distinct), operation)
                )
            known[own] = len(distinct), 0  # the identity comes first
            distinct.append(index)
        origins.append(known[own])
    sources, operations = np.array(origins).T
    found, turns = (
        engine.evaluate(lattices[distinct], fractional[distinct], crystal.numbers),
        turns[operations],
    )
    gradients = np.empty_like(fractional)
    gradients[np.arange(len(sources))[:, None], symmetry.images[operations]] = (
        found.gradients[sources] @ turns.mT
    )
    return Evaluations(found.energies[sources], gradients, turns @ found.virials[sources] @ turns.mT)
