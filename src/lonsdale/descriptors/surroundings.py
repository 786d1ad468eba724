"""The kernels of the local descriptor: histograms of distances between kinds of atom, and power spectra."""

import math
from typing import Any, NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.lanes import LANES, fma, full, load, sqrt, store, total
from lonsdale.compiled.matrices import Vector, dot, matrix, plus, row, scaled, set_row, times
from lonsdale.crystal.bonds import Graph, Parts
from lonsdale.crystal.harmonics import fill_harmonics
from lonsdale.crystal.neighbours import (
    ATOM,
    MAX_NEIGHBOURS,
    X,
    Y,
    Z,
    build_grid,
    gather,
    is_searchable,
    neighbour_vector,
)

CUTOFF, CONTACT = 9.0, 4.5  # Å
STEP = 0.05  # Å between the nodes of a histogram
NODES = np.arange(int(CUTOFF / STEP) + 3) * STEP
N_NODES, N_CONTACT_NODES = len(NODES), int(CONTACT / STEP) + 2
BETWEEN, WITHIN, BONDS, ANGLES, TORSIONS = range(5)  # the histograms
MAX_DEGREE, N_ORDERS = 6, 4  # of the power spectrum, and of a contact's direction
_MOST_BONDS = 4  # of an atom whose angles and torsions mean something
_DAMPING = 0.23  # 1/Å


def _coulomb_table() -> tuple[Floats, float]:
    """Wolf's sum with a shifted force, less 1/r: a smooth function. And a charge's potential on itself."""
    radii = np.maximum(NODES, 1e-9)
    edge = math.erfc(_DAMPING * CUTOFF) / CUTOFF
    slope = (edge + 2 * _DAMPING / math.sqrt(math.pi) * math.exp(-((_DAMPING * CUTOFF) ** 2))) / CUTOFF
    table = -np.array([math.erf(_DAMPING * r) for r in radii]) / radii - edge + slope * (radii - CUTOFF)
    return table, float(table[0])


_SCREENING, _SELF = _coulomb_table()


class Sums(NamedTuple):
    """Over the atoms of the cell."""

    histograms: Floats  # (5, n_kinds, n_kinds, N_NODES), each pair shared between its two nodes
    directions: Floats  # (n_kinds, n_kinds, N_CONTACT_NODES, N_ORDERS) contacts, by their angles to the bonds
    potentials: Floats  # (n_atoms,) e/Å, from the charges of other molecules
    spectrum: Floats  # (MAX_DEGREE + 1, n_radial, n_radial)
    bonds: Floats  # (n_edges, 3) Å


@kernel
def survey(
    cell: Floats,
    fractional: Floats,
    kinds: Ints,
    charges: Floats,
    radial: Singles,
    records: Any,
) -> bool:
    """Fills the `Sums`; False if the cell is too dense. ``radial`` is the spectrum's basis at the nodes.

    ``records`` is a `Graph`, its `Parts` and the `Sums` as plain tuples, which Numba takes in far faster.
    """
    graph, parts, sums = Graph(*records[0]), Parts(*records[1]), Sums(*records[2])
    lattice, n_atoms = matrix(cell), len(kinds)
    if not is_searchable(lattice, n_atoms, CUTOFF):
        return False
    whole = np.empty((n_atoms, 3))
    for atom in range(n_atoms):
        set_row(whole, atom, times(plus(row(fractional, atom), 1.0, _whole(parts.cells, atom)), lattice))
        for edge in range(graph.starts[atom], graph.starts[atom + 1]):
            end = plus(row(fractional, graph.others[edge]), 1.0, _whole(graph.shifts, edge))
            set_row(sums.bonds, edge, times(plus(end, -1.0, row(fractional, atom)), lattice))
    grid = build_grid(lattice, fractional, CUTOFF)
    table = np.zeros((5, MAX_NEIGHBOURS + LANES), np.float32)
    near = np.zeros((3 + radial.shape[1], MAX_NEIGHBOURS + LANES), np.float32)
    harmonics = np.empty(((MAX_DEGREE + 1) ** 2, LANES), np.float32)
    moments = np.empty((len(harmonics), radial.shape[1], LANES), np.float32)
    totals = np.empty(radial.shape[1])
    for atom in range(n_atoms):
        found = gather(grid, atom, table)
        if found < 0:
            return False
        _add_paths(atom, kinds, graph, sums)
        n_near = _add_pairs(atom, table, found, kinds, charges, whole, graph, parts, radial, near, sums)
        _add_spectrum(near, n_near, harmonics, moments, totals, sums.spectrum)
    return True


@inner
def _whole(numbers: Ints, index: int) -> Vector:
    return float(numbers[index, 0]), float(numbers[index, 1]), float(numbers[index, 2])


@inner
def _count(histograms: Floats, which: int, first: int, second: int, vector: Vector) -> None:
    place = min(math.sqrt(dot(vector, vector)), CUTOFF) / STEP
    node = int(place)
    histograms[which, first, second, node] += 1 + node - place
    histograms[which, first, second, node + 1] += place - node


@inner
def _add_paths(atom: int, kinds: Ints, graph: Graph, sums: Sums) -> None:
    """The ends of the paths of one, two and three bonds."""
    starts, others, own = graph.starts, graph.others, kinds[atom]
    for first in range(starts[atom], starts[atom + 1]):
        one, second_atom = row(sums.bonds, first), others[first]
        _count(sums.histograms, BONDS, own, kinds[second_atom], one)
        if starts[second_atom + 1] - starts[second_atom] > _MOST_BONDS:
            continue
        for second in range(starts[second_atom], starts[second_atom + 1]):
            two, third_atom = plus(one, 1.0, row(sums.bonds, second)), others[second]
            if dot(two, two) < 0.01:
                continue
            _count(sums.histograms, ANGLES, own, kinds[third_atom], two)
            if starts[third_atom + 1] - starts[third_atom] > _MOST_BONDS:
                continue
            for third in range(starts[third_atom], starts[third_atom + 1]):
                three = plus(two, 1.0, row(sums.bonds, third))
                back = plus(three, -1.0, one)
                if dot(back, back) > 0.01:
                    _count(sums.histograms, TORSIONS, own, kinds[others[third]], three)


@inner
def _add_pairs(
    atom: int,
    table: Singles,
    found: int,
    kinds: Ints,
    charges: Floats,
    whole: Floats,
    graph: Graph,
    parts: Parts,
    radial: Singles,
    near: Singles,
    sums: Sums,
) -> int:
    """Also lists in ``near`` the direction and the radial basis of each close neighbour, and counts them."""
    for start in range(0, found, LANES):
        x, y, z = load(table, (X, start)), load(table, (Y, start)), load(table, (Z, start))
        store(table, (4, start), sqrt(fma(x, x, fma(y, y, z * z))))
    own, part, n_near = kinds[atom], parts.labels[atom], 0
    is_molecule, potential = parts.dimensions[part] == 0, _SELF * charges[atom]
    histograms = sums.histograms
    for index in range(found):
        other, distance = np.uint32(table[ATOM, index]), max(np.float64(table[4, index]), 1e-3)
        place = distance * (1 / STEP)
        node = np.uint32(int(place))
        share, kind, is_within = place - node, np.uint32(kinds[other]), parts.labels[other] == part
        if not is_molecule:  # which layers or chains are one part depends on the cell
            is_within = parts.dimensions[parts.labels[other]] > 0
        elif is_within:
            apart = plus(
                plus(row(whole, int(other)), -1.0, row(whole, atom)), -1.0, neighbour_vector(table, index)
            )
            is_within = dot(apart, apart) < 0.01
        histograms[np.uint32(is_within), own, kind, node] += 1 - share
        histograms[np.uint32(is_within), own, kind, node + np.uint32(1)] += share
        screening = _SCREENING[node] + share * (_SCREENING[node + np.uint32(1)] - _SCREENING[node])
        potential += charges[other] * (screening + (0.0 if is_within else 1 / distance))
        if distance >= CONTACT:
            continue
        unit = scaled(neighbour_vector(table, index), 1 / distance)
        near[0, n_near], near[1, n_near], near[2, n_near] = unit
        for shell in range(radial.shape[1]):
            near[3 + shell, n_near] = radial[node, shell] + share * (
                radial[node + 1, shell] - radial[node, shell]
            )
        n_near += 1
        if not is_within:
            first = second = third = fourth = 0.0
            for edge in range(graph.starts[atom], graph.starts[atom + 1]):
                bond = row(sums.bonds, edge)
                c = dot(bond, unit) / math.sqrt(dot(bond, bond))
                first, second = first + 3 * c, second + 7.5 * c * c - 2.5  # (2l + 1) Pₗ(c)
                third, fourth = (
                    third + (17.5 * c * c - 10.5) * c,
                    fourth + (39.375 * c * c - 33.75) * c * c + 3.375,
                )
            for order, value in enumerate((first, second, third, fourth)):
                sums.directions[own, kind, node, order] += (1 - share) * value
                sums.directions[own, kind, node + 1, order] += share * value
    sums.potentials[atom] = potential
    for line in range(len(near)):
        store(near, (line, n_near), full(0.0))
    return n_near


@inner
def _add_spectrum(
    near: Singles, n_near: int, harmonics: Singles, moments: Singles, totals: Floats, spectrum: Floats
) -> None:
    n_radial = moments.shape[1]
    for start in range(0, n_near, LANES):
        fill_harmonics(
            harmonics, MAX_DEGREE, load(near, (0, start)), load(near, (1, start)), load(near, (2, start))
        )
        for shell in range(n_radial):
            weight = load(near, (3 + shell, start))
            for line in range(len(harmonics)):
                before = load(moments, (line, shell)) if start else full(0.0)
                store(moments, (line, shell), fma(weight, load(harmonics, line), before))
    for degree in range(MAX_DEGREE + 1 if n_near else 0):
        for line in range(degree**2, (degree + 1) ** 2):
            for shell in range(n_radial):
                totals[shell] = total(load(moments, (line, shell)))
            for shell in range(n_radial):
                for other in range(shell + 1):
                    spectrum[degree, shell, other] += totals[shell] * totals[other]
