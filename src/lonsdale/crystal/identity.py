"""Whether two crystals are the same, whatever their cells, origins and atom orders.

One covalent framework is known by its net. Anything else (layers, chains, molecules, metals,
salts, interpenetrating nets) is known by its distances as well.
"""

import math
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Flags, Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.crystal.bonds import Graph, bond_graph, connectivity
from lonsdale.crystal.cell import Crystal, hill_formula
from lonsdale.crystal.neighbours import pairs_within

_MOST_COVALENT_BONDS = 4
_SHELLS = 12
_ENOUGH_ATOMS = 900  # the walk ends with the shell that passes this many
_TABLE = 1 << 13  # slots in the set of visited atoms
_NEIGHBOURS = 64  # in the geometric fingerprint: in graphite they reach the adjacent layers
SAME_DISTANCES = 0.015  # largest relative difference


class Identity(NamedTuple):
    family: str  # the net's hash where bonds are covalent, else the reduced formula
    distances: Floats  # Å; empty where the net says everything
    is_net: bool = False  # one framework, or a stack of layers: its family is what people name

    @classmethod
    def from_json(cls, family: str, distances: list[float], is_net: bool) -> "Identity":
        return cls(family, np.array(distances), is_net)

    def matches(self, other: "Identity", tolerance: float = SAME_DISTANCES) -> bool:
        if self.family != other.family or self.distances.shape != other.distances.shape:
            return False
        return bool(are_close(self.distances, other.distances, tolerance))


def are_close(first: Floats, second: Floats, tolerance: float = SAME_DISTANCES) -> Flags:
    """Whether fingerprints, along the last axis, are those of one structure."""
    return np.asarray((abs(first - second) <= tolerance * (first + second) / 2).all(axis=-1))


def identify(crystal: Crystal, leaders: Ints | None = None) -> Identity:
    """``leaders`` gives each atom's symmetry-equivalent representative, which only saves time."""
    sizes = np.ones(len(crystal.numbers), np.int64) if leaders is None else np.bincount(leaders)
    centres = np.flatnonzero(sizes)
    graph, is_layered = bond_graph(crystal), False
    if (graph.starts[1:] - graph.starts[:-1]).max() > _MOST_COVALENT_BONDS:
        counts = np.bincount(crystal.numbers)
        family = hill_formula(np.repeat(np.arange(len(counts)), counts // np.gcd.reduce(counts)))
    else:
        family = _net_hash(graph, crystal.numbers, centres, sizes[centres])
        dimensions, is_one_net = connectivity(graph)
        if is_one_net:
            return Identity(family, np.empty(0), True)
        is_layered = dimensions == 2
    return Identity(family, _mean_distances(crystal, centres, sizes[centres]), is_layered)


def _net_hash(graph: Graph, numbers: Ints, centres: Ints, sizes: Ints) -> str:
    """The kinds of atom, by their coordination sequences, and their proportions."""
    kinds: dict[int, int] = {}
    for kind, size in zip(_walk(*graph, numbers, centres).tolist(), sizes.tolist(), strict=True):
        kinds[kind] = kinds.get(kind, 0) + size
    common = math.gcd(*kinds.values())
    return f"{sum(kind * (size // common) for kind, size in kinds.items()) % 2**64:016x}"


@kernel
def _walk(starts: Ints, others: Ints, shifts: Ints, numbers: Ints, centres: Ints) -> Ints:
    """A hash for each centre of its shells: their atoms, elements and numbers of shortest paths.

    The paths tell apart nets with equal coordination sequences but different rings.
    """
    # An atom of the infinite crystal is one integer: its index, then 14 bits for each axis.
    steps = np.empty(len(others), np.int64)
    for atom in range(len(starts) - 1):
        for edge in range(starts[atom], starts[atom + 1]):
            cell = (shifts[edge, 0] << 28) + (shifts[edge, 1] << 14) + shifts[edge, 2]
            steps[edge] = others[edge] - atom + (cell << 20)
    table = np.zeros(_TABLE, np.int16)  # places in `visited`, plus one
    visited, paths = np.empty(_TABLE // 2, np.int64), np.empty(_TABLE // 2, np.int64)
    slots = np.empty(_TABLE // 2, np.int64)
    hashes = np.empty(len(centres), np.int64)
    for place in range(len(centres)):
        visited[0], paths[0], slots[0] = centres[place], 1, _slot(centres[place])
        table[slots[0]] = 1
        begin, end, digest = 0, 1, _mixed(numbers[centres[place]])
        for _ in range(_SHELLS):
            tail = end
            for member in range(begin, end):
                atom = visited[member] & 0xFFFFF
                for edge in range(starts[atom], starts[atom + 1]):
                    target = visited[member] + steps[edge]
                    slot = _slot(target)
                    while table[slot] and visited[table[slot] - 1] != target:
                        slot = (slot + 1) & (_TABLE - 1)
                    if not table[slot]:
                        visited[tail], paths[tail], slots[tail] = target, 0, slot
                        table[slot] = tail = tail + 1
                    if table[slot] > end:
                        paths[table[slot] - 1] += paths[member]
            for member in range(end, tail):
                digest += _mixed(paths[member] * 128 + numbers[visited[member] & 0xFFFFF])
            begin, end, digest = end, tail, _mixed(digest)
            if end > _ENOUGH_ATOMS:
                break
        hashes[place] = digest
        for member in range(end):
            table[slots[member]] = 0
    return hashes


@inner
def _slot(value: int) -> int:
    return (value * 0x5851F42D4C957F2D >> 40) & (_TABLE - 1)


@inner
def _mixed(value: int) -> int:
    value = (value + 0x14057B7EF767814F) * 0x5851F42D4C957F2D
    value = (value ^ (value >> 31)) * 0x2545F4914F6CDD1D
    return value ^ (value >> 29)


def geometric_identity(crystal: Crystal) -> Identity:
    """As `identify`, but one net at two different strains is two structures."""
    found, n_atoms = identify(crystal), len(crystal.numbers)
    if len(found.distances):
        return found
    return found._replace(distances=_mean_distances(crystal, np.arange(n_atoms), np.ones(n_atoms, np.int64)))


def _mean_distances(crystal: Crystal, centres: Ints, sizes: Ints) -> Floats:
    """For each pair of elements, the mean distance to the first, second, … nearest neighbour.

    These are the average minimum distances of Widdowson et al., MATCH 87, 529 (2022).
    """
    counts = np.bincount(crystal.numbers)
    elements = np.flatnonzero(counts)
    wanted = -(-_NEIGHBOURS * counts[elements] // len(crystal.numbers))
    cutoff = 0.72 * (_NEIGHBOURS * crystal.volume / len(crystal.numbers)) ** (1 / 3)
    while True:
        pairs = pairs_within(crystal, cutoff, centres)
        groups = pairs.centres * len(elements) + elements.searchsorted(crystal.numbers[pairs.others])
        found = np.bincount(groups, minlength=len(centres) * len(elements))
        if (found.reshape(len(centres), -1) >= wanted).all():
            break
        cutoff *= 1.25
    ordered = np.sort(groups * 1000.0 + pairs.distances) % 1000.0
    firsts = (found.cumsum() - found).reshape(len(centres), -1)
    nearest = np.hstack([ordered[firsts[:, [e]] + np.arange(k)] for e, k in enumerate(wanted)])
    shares = (crystal.numbers[centres] == elements[:, None]) * sizes / counts[elements, None]
    return np.asarray(shares @ nearest).ravel()
