"""Force constants by finite displacements, as a list of pairs of atoms in the infinite crystal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.supercells import nearest_images, rotations_kept, supercell_of
from lonsdale.crystal.symmetry import Symmetry
from lonsdale.engines.engine import Engine, Evaluations
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.errors import LonsdaleError
from lonsdale.properties.probes import evaluate_probes

_DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3)])
_OBLIQUE = (
    np.array([[6, 10, 15], [15, 6, -10], [10, -15, 6]]) / 19
)  # at right angles, and along no symmetry element
_NEP_DISPLACEMENT = 0.01  # Å: soft modes are small differences, and need more than single precision's least


class ForceConstants(NamedTuple):
    """Each pair is listed both ways, and the two blocks are transposes but for numerical error."""

    crystal: Crystal
    firsts: Ints  # (n_pairs,) the atom that moves
    seconds: Ints  # (n_pairs,) the atom that feels it
    cells: Ints  # (n_pairs, 3) where the second lies, when the first is in the cell at the origin
    blocks: Floats  # (n_pairs, 3, 3) eV/Å²


class _Row(NamedTuple):
    """The pairs of one first atom."""

    seconds: Ints
    separations: Floats  # (n_pairs, 3) fractional
    blocks: Floats


def exact_constants(engine: NepEngine, crystal: Crystal, symmetry: Symmetry) -> ForceConstants:
    """Those of an infinite supercell.

    Moving an atom changes only the sites within one cutoff, and those feel only the atoms within two.
    """
    reach = engine.prepared(crystal.numbers)[0].reach + 2 * _NEP_DISPLACEMENT
    inverse, turns, box = np.linalg.inv(crystal.lattice), symmetry.turns(crystal.lattice), 5.5 * reach

    def row_of(atom: int) -> _Row:
        pairs = pairs_within(crystal, 2 * reach, np.array([atom]))
        seconds, offsets = (
            np.append(atom, pairs.others),
            (crystal.fractional - crystal.fractional[atom]) % 1.0,
        )
        separations = np.vstack([np.zeros(3), pairs.vectors @ inverse])
        separations = offsets[seconds] + (separations - offsets[seconds]).round()  # in double precision
        # Only directions that the site's symmetry does not supply are probed.
        site = np.flatnonzero(symmetry.images[:, atom] == atom)
        count = next(
            n
            for n in (1, 2, 3)
            if np.linalg.svd((_OBLIQUE[:n] @ turns[site].mT).reshape(-1, 3))[1][2:].sum() > 0.5
        )
        clusters = np.tile(separations @ crystal.lattice, (2 * count, 1, 1))
        clusters[:, 0] = _NEP_DISPLACEMENT * np.concatenate([_OBLIQUE[:count], -_OBLIQUE[:count]])
        weights, boxes = np.append(1.0, pairs.distances < reach), np.tile(box * np.eye(3), (2 * count, 1, 1))
        found = engine.evaluate(boxes, clusters / box + 0.5, crystal.numbers[seconds], weights)
        probed = _derivatives(found, _NEP_DISPLACEMENT).swapaxes(0, 1)

        # Least squares over the site's copies of the probes.
        directions = _OBLIQUE[:count] @ turns[site].mT
        solver = np.linalg.pinv(directions.reshape(-1, 3)).T.reshape(directions.shape)
        half = int(abs(separations).max()) + 3
        # Rounding may leave out the copy of a neighbour at the very edge. The force there is nil.
        places = np.full((len(offsets), *[2 * half + 1] * 3), -1)
        places[seconds, *(separations - offsets[seconds] + half).round().astype(int).T] = range(len(seconds))
        responses = np.zeros((len(site), count, len(seconds) + 1, 3))
        for response, operation in zip(responses, site, strict=True):
            images = symmetry.images[operation, seconds]
            cells = (
                (separations @ symmetry.rotations[operation].T - offsets[images] + half).round().astype(int)
            )
            response[:, places[images, *cells.T]] = probed @ turns[operation].T
        blocks = np.tensordot(solver, responses[:, :, :-1], ((0, 1), (0, 1))).swapaxes(0, 1)
        return _Row(seconds, separations, blocks)

    return _from_leaders(crystal, symmetry, row_of)


def supercell_constants(
    engine: Engine, crystal: Crystal, symmetry: Symmetry, multiples: Ints
) -> ForceConstants:
    """In the supercell ``multiples @ lattice``. A pair's constant is shared among its nearest images."""
    supercell = supercell_of(crystal, multiples)
    seconds = np.arange(len(supercell.numbers)) % len(crystal.numbers)
    step = engine.precision.displacement

    def row_of(atom: int) -> _Row:
        rotations = rotations_kept(multiples, symmetry.rotations[symmetry.images[:, atom] == atom])
        centre = supercell.fractional[atom]
        site = Symmetry.of(supercell, rotations, centre - rotations @ centre)
        moves = np.zeros((6, len(seconds), 3))
        moves[:, atom] = step * _DIRECTIONS
        blocks = _derivatives(evaluate_probes(engine, supercell, site, np.zeros((6, 3, 3)), moves), step)
        blocks[atom] -= blocks.sum(axis=0)  # some programs leave a net force
        owners, vectors = nearest_images(supercell.lattice, supercell.positions - supercell.positions[atom])
        shared = blocks[owners] / np.bincount(owners)[owners, None, None]
        return _Row(seconds[owners], vectors @ np.linalg.inv(crystal.lattice), shared)

    return _from_leaders(crystal, symmetry, row_of)


def _derivatives(found: Evaluations, step: float) -> Floats:
    if not np.isfinite(found.energies).all():
        raise LonsdaleError("its forces could not be evaluated with an atom displaced")
    return np.subtract(*np.split(found.gradients, 2)).swapaxes(0, 1) / (2 * step)


def _from_leaders(crystal: Crystal, symmetry: Symmetry, row_of: Callable[[int], _Row]) -> ForceConstants:
    leaders, turns = symmetry.leaders.tolist(), symmetry.turns(crystal.lattice)
    rows = {leader: row_of(leader) for leader in sorted(set(leaders))}
    parts = []
    for atom, (leader, operation) in enumerate(zip(leaders, symmetry.from_leader, strict=True)):
        row, turn = rows[leader], turns[operation]
        seconds = symmetry.images[operation, row.seconds]
        ends = crystal.fractional[atom] + row.separations @ symmetry.rotations[operation].T
        cells = (ends - crystal.fractional[seconds]).round().astype(np.int64)
        blocks = (row.blocks.reshape(-1, 9) @ np.kron(turn, turn).T).reshape(-1, 3, 3)
        parts.append((np.full(len(seconds), atom), seconds, cells, blocks))
    return ForceConstants(crystal, *map(np.concatenate, zip(*parts, strict=True)))
