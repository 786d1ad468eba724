"""The bond graph of a crystal, and how far it is connected."""

from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Flags, Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.elements import RADII
from lonsdale.crystal.neighbours import Pairs, pairs_within

BOND_SLACK = 0.33  # Å beyond the covalent radii: carbon atoms bond within 1.85 Å


class Graph(NamedTuple):
    """The edges of atom i are rows ``starts[i]`` to ``starts[i + 1]``; each is listed both ways."""

    starts: Ints  # (n_atoms + 1,)
    others: Ints  # (n_edges,)
    shifts: Ints  # (n_edges, 3) the cell in which the other atom lies


class Parts(NamedTuple):
    """The connected parts of a cell's bond graph."""

    labels: Ints  # (n_atoms,) each atom's part
    cells: Ints  # (n_atoms, 3) added to the fractional coordinates, they make each part whole
    dimensions: Ints  # (n_parts,) 0 for a molecule, up to 3 for a framework
    copies: Ints  # (n_parts,) how many interpenetrating frameworks a part stands for, else zero


class Connectivity(NamedTuple):
    dimensions: int  # of the least extended part: 0 for a molecule, up to 3 for a framework
    is_one_net: bool  # every atom of the infinite crystal is joined to every other


def excess_lengths(crystal: Crystal, pairs: Pairs) -> Floats:
    """Å by which each pair exceeds its two covalent radii. The pairs are those of all atoms."""
    radii = RADII[crystal.numbers]
    return pairs.distances - radii[pairs.centres] - radii[pairs.others]


def bond_graph(crystal: Crystal, slack: float = BOND_SLACK) -> Graph:
    pairs = pairs_within(crystal, 2 * RADII[crystal.numbers].max() + slack)
    return graph_of(crystal, pairs, excess_lengths(crystal, pairs) < slack)


def graph_of(crystal: Crystal, pairs: Pairs, chosen: Flags) -> Graph:
    centres, others = pairs.centres[chosen], pairs.others[chosen]
    steps = pairs.vectors[chosen] @ np.linalg.inv(crystal.lattice)
    shifts = np.rint(steps + crystal.fractional[centres] - crystal.fractional[others])
    return Graph(centres.searchsorted(np.arange(len(pairs.starts))), others, shifts.astype(np.int64))


def parts_of(graph: Graph) -> Parts:
    return Parts(*_parts(*graph))


def connectivity(graph: Graph) -> Connectivity:
    parts = parts_of(graph)
    return Connectivity(int(parts.dimensions.min()), len(parts.copies) == 1 and parts.copies[0] == 1)


@kernel
def _parts(starts: Ints, others: Ints, shifts: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    n_atoms = len(starts) - 1
    cells, labels = np.zeros((n_atoms, 3), np.int64), np.full(n_atoms, -1)
    queue, dimensions, copies = (
        np.empty(n_atoms, np.int64),
        np.empty(n_atoms, np.int64),
        np.empty(n_atoms, np.int64),
    )
    part = 0
    for root in range(n_atoms):
        if labels[root] >= 0:
            continue
        # Rows 0 to 2 span the translations that map this part onto itself; row 3 is the next one.
        loops = np.zeros((4, 3), np.int64)
        labels[root], queue[0], head, tail = part, root, 0, 1
        while head < tail:
            atom = queue[head]
            head += 1
            for edge in range(starts[atom], starts[atom + 1]):
                other = others[edge]
                if labels[other] < 0:
                    labels[other], queue[tail], tail = part, other, tail + 1
                    for axis in range(3):
                        cells[other, axis] = cells[atom, axis] + shifts[edge, axis]
                for axis in range(3):
                    loops[3, axis] = cells[atom, axis] + shifts[edge, axis] - cells[other, axis]
                _absorb(loops)
        dimensions[part] = (loops[0, 0] != 0) + (loops[1, 1] != 0) + (loops[2, 2] != 0)
        copies[part] = abs(loops[0, 0] * loops[1, 1] * loops[2, 2])
        part += 1
    return labels, cells, dimensions[:part], copies[:part]


@inner
def _absorb(loops: Ints) -> None:
    """Euclid's algorithm on rows: fold the last into the triangular basis above it."""
    for pivot in range(3):
        while loops[3, pivot]:
            times = loops[pivot, pivot] // loops[3, pivot]
            for axis in range(3):
                remainder = loops[pivot, axis] - times * loops[3, axis]
                loops[pivot, axis], loops[3, axis] = loops[3, axis], remainder
