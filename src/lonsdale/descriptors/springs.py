"""The elastic tensor of a covalent framework, taken as springs along its bonds and between them.

It is a feature, not a prediction: it knows how a net carries load, which no local average does.
"""

import math

import numpy as np

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.lanes import LANES, fma, full, keep, load, store, total
from lonsdale.compiled.matrices import Vector, cross, dot, plus, row, scaled
from lonsdale.crystal.bonds import Graph

MOST_BONDS = 6
# Of carbon: eV/Å² for a single bond; eV/rad² for an angle; eV for a three-bonded atom leaving its plane.
_STRETCH, _BEND, _PUCKER = 31.0, 6.0, 4.0
_TETHER = 0.002  # eV/Å², which holds floppy modes
_MOST_STEPS, _RESIDUAL, _ROUNDING = 300, 1e-5, 1e-7


@kernel
def spring_tensor(starts: Ints, others: Ints, shifts: Ints, bonds: Floats, radii: Floats) -> Floats:
    """(6, 6) eV: volume times the relaxed-ion tensor of a `Graph`. ``bonds`` is (n_edges, 3) Å."""
    graph, n_atoms = Graph(starts, others, shifts), len(radii)
    stiffness = np.zeros((n_atoms, 3 * MOST_BONDS, 3 * MOST_BONDS), np.float32)
    gradient = np.zeros(3 * MOST_BONDS)
    for atom in range(n_atoms):
        _add_springs(graph, bonds, radii, atom, gradient, stiffness[atom])
    affine = np.zeros((3 * len(bonds), LANES), np.float32)  # each bond's change, a strain to a lane
    for edge in range(len(bonds)):
        for axis in range(3):
            affine[3 * edge + axis, axis] = bonds[edge, axis]
            for other in range(3):
                if other != axis:
                    affine[3 * edge + axis, 6 - axis - other] = bonds[edge, other] / 2
    changes, tensions = np.zeros_like(affine), np.zeros_like(affine)
    moves, pulls = np.zeros((3 * n_atoms, LANES), np.float32), np.zeros((3 * n_atoms, LANES), np.float32)
    _respond(graph, stiffness, affine, tensions, pulls)
    tensor = np.zeros((6, 6))
    _add_products(affine, tensions, tensor)
    _relax(graph, stiffness, pulls.copy(), pulls.copy(), pulls.copy(), changes, tensions, moves)
    _add_products(moves, pulls, tensor)
    return tensor


@inner
def _add_products(left: Singles, right: Singles, tensor: Floats) -> None:
    for line in range(len(left)):
        for i in range(6):
            for j in range(6):
                tensor[i, j] += left[line, i] * right[line, j]


@inner
def _add_springs(
    graph: Graph, bonds: Floats, radii: Floats, atom: int, gradient: Floats, stiffness: Singles
) -> None:
    """The energy of one atom's springs, as a quadratic form in the changes of its bonds."""
    first, count = graph.starts[atom], graph.starts[atom + 1] - graph.starts[atom]
    for one in range(count):
        unit, length = _direction(bonds, first + one)
        single = radii[atom] + radii[graph.others[first + one]]
        _put(gradient, one, unit)
        # Shorter bonds are stiffer, and so are those of smaller atoms. Each is listed at both ends.
        _add_term(gradient, _STRETCH / 2 * (single / length) ** 6 * (1.52 / single) ** 2.3, stiffness)
        for two in range(one):
            other, other_length = _direction(bonds, first + two)
            cosine = dot(unit, other)
            _put(gradient, one, scaled(plus(other, -cosine, unit), 1 / length))
            _put(gradient, two, scaled(plus(unit, -cosine, other), 1 / other_length))
            _add_term(gradient, _BEND / max(1 - cosine * cosine, 0.1), stiffness)
    if count == 3:
        for one in range(3):
            unit, length = _direction(bonds, first + one)
            normal = cross(
                _direction(bonds, first + (one + 1) % 3)[0], _direction(bonds, first + (one + 2) % 3)[0]
            )
            _put(gradient, one, scaled(plus(normal, -dot(normal, unit), unit), 1 / length))
        _add_term(gradient, _PUCKER, stiffness)


@inner
def _direction(bonds: Floats, edge: int) -> tuple[Vector, float]:
    length = max(math.sqrt(dot(row(bonds, edge), row(bonds, edge))), 0.3)
    return scaled(row(bonds, edge), 1 / length), length


@inner
def _put(gradient: Floats, bond: int, value: Vector) -> None:
    gradient[3 * bond], gradient[3 * bond + 1], gradient[3 * bond + 2] = value


@inner
def _add_term(gradient: Floats, constant: float, stiffness: Singles) -> None:
    """Adds constant · gradient ⊗ gradient, and clears the gradient."""
    for i in range(len(gradient)):
        if gradient[i] != 0.0:
            for j in range(len(gradient)):
                stiffness[i, j] += constant * gradient[i] * gradient[j]
    for i in range(len(gradient)):
        gradient[i] = 0.0


@inner
def _respond(graph: Graph, stiffness: Singles, changes: Singles, tensions: Singles, pulls: Singles) -> None:
    """From the bonds' changes, the energy's derivatives by the bonds and by the atoms."""
    for line in range(len(pulls)):
        store(pulls, line, full(0.0))
    for atom in range(len(stiffness)):
        first, size = 3 * graph.starts[atom], 3 * (graph.starts[atom + 1] - graph.starts[atom])
        for i in range(size):
            tension = full(0.0)
            for j in range(size):
                tension = fma(stiffness[atom, i, j], load(changes, first + j), tension)
            store(tensions, first + i, tension)
            far, near = 3 * graph.others[(first + i) // 3] + i % 3, 3 * atom + i % 3
            store(pulls, far, load(pulls, far) + tension)
            store(pulls, near, load(pulls, near) - tension)


@inner
def _relax(
    graph: Graph,
    stiffness: Singles,
    residual: Singles,
    direction: Singles,
    response: Singles,
    changes: Singles,
    tensions: Singles,
    moves: Singles,
) -> None:
    """Conjugate gradients, from the energy's gradient in ``residual`` and ``direction`` to the ``moves``."""
    squared = full(1e-12)
    for line in range(len(moves)):
        squared = fma(load(residual, line), load(residual, line), squared)
    for _ in range(_MOST_STEPS):
        if total(squared) < _RESIDUAL * len(moves):
            return
        for atom in range(len(stiffness)):
            for edge in range(graph.starts[atom], graph.starts[atom + 1]):
                for axis in range(3):
                    change = load(direction, 3 * graph.others[edge] + axis) - load(direction, 3 * atom + axis)
                    store(changes, 3 * edge + axis, change)
        _respond(graph, stiffness, changes, tensions, response)
        curvature = full(1e-12)
        for line in range(len(moves)):
            store(response, line, fma(_TETHER, load(direction, line), load(response, line)))
            curvature = fma(load(direction, line), load(response, line), curvature)
        # A strain that has converged waits for the rest: what is left of it is rounding, and would blow up.
        step = keep(squared / curvature, (full(_ROUNDING) < squared) & (full(0.0) < curvature))
        before, squared = squared, full(1e-12)
        for line in range(len(moves)):
            store(moves, line, load(moves, line) - step * load(direction, line))
            left = load(residual, line) - step * load(response, line)
            store(residual, line, left)
            squared = fma(left, left, squared)
        for line in range(len(moves)):
            store(direction, line, fma(squared / before, load(direction, line), load(residual, line)))
