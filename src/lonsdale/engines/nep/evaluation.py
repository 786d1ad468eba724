"""A crystal's NEP energy and its derivatives, summed over chosen sites."""

import math

import numpy as np

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.compiled.kernels import helper, inner, kernel
from lonsdale.compiled.lanes import LANES, fma, full, load, total
from lonsdale.compiled.matrices import Matrix, matrix
from lonsdale.crystal.neighbours import (
    ATOM,
    Grid,
    X,
    Y,
    Z,
    build_grid,
    gather,
    is_searchable,
)
from lonsdale.engines.nep import site
from lonsdale.engines.nep.layout import KIND, PULL_X, PULL_Y, PULL_Z, Potential, Workspace


@kernel
def evaluate_many(
    potential: Potential,
    work: Workspace,
    lattices: Floats,
    fractional: Floats,
    numbers: Ints,
    weights: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Energies (m,), gradients (m, n, 3) and virials (m, 3, 3) of m geometries of the same atoms.

    A geometry that cannot be evaluated has an energy of NaN.
    """
    energies = np.empty(len(lattices))
    gradients, virials = np.empty(fractional.shape), np.empty(lattices.shape)
    for index in range(len(lattices)):
        energies[index] = evaluate(
            potential,
            work,
            matrix(lattices[index]),
            fractional[index],
            numbers,
            weights,
            gradients[index],
            virials[index],
        )
    return energies, gradients, virials


@helper
def evaluate(
    potential: Potential,
    work: Workspace,
    lattice: Matrix,
    fractional: Floats,
    numbers: Ints,
    weights: Floats,
    gradient: Floats,
    virial: Floats,
) -> float:
    """Σ weight · site energy in eV, or NaN; sites of zero weight cost nothing.

    Its derivatives by the positions (eV/Å) and by strain (eV) go to ``gradient`` and ``virial``.
    """
    if not is_searchable(lattice, len(numbers), potential.reach):
        return math.nan
    grid = build_grid(lattice, fractional, potential.reach)
    return _sum_sites(potential, work, grid, numbers, weights, gradient, virial)


@inner
def _sum_sites(
    potential: Potential,
    work: Workspace,
    grid: Grid,
    numbers: Ints,
    weights: Floats,
    gradient: Floats,
    virial: Floats,
) -> float:
    for axis in range(3):
        virial[axis, 0] = virial[axis, 1] = virial[axis, 2] = 0.0
    for atom in range(len(numbers)):
        gradient[atom, 0] = gradient[atom, 1] = gradient[atom, 2] = 0.0
    energy = 0.0
    for atom in range(len(numbers)):
        if weights[atom] == 0.0:
            continue
        n_near = gather(grid, atom, work.near)
        if n_near < 0:
            return math.nan
        if len(potential.radial) > 1:
            for index in range(n_near):
                work.near[KIND, index] = potential.kinds[numbers[np.uint32(work.near[ATOM, index])]]
        kind = potential.kinds[numbers[atom]]
        n_close = site.select_close(potential, work, n_near)
        site.radial_descriptors(potential, work, kind, n_near)
        site.angular_descriptors(potential, work, kind, n_close)
        own = site.network_energy(potential, work, kind)
        site.radial_pulls(potential, work, kind, n_near)
        site.angular_pulls(potential, work, n_close)
        if potential.zbl[0, 0, 10] > 0.0:
            own += site.add_repulsion(potential.zbl[kind], work.close, n_close)
        energy += weights[atom] * own
        _scatter(work.near, n_near, atom, weights[atom], gradient, virial)
        _scatter(work.close, n_close, atom, weights[atom], gradient, virial)
    return energy


@inner
def _scatter(
    table: Singles, found: int, centre: int, weight: float, gradient: Floats, virial: Floats
) -> None:
    """Add the pulls on a site's neighbours to the totals. The padding pulls with zero."""
    for axis in range(3):
        summed = with_x = with_y = with_z = full(0.0)
        for start in range(0, found, LANES):
            pull = load(table, (PULL_X + axis, start))
            summed += pull
            with_x = fma(pull, load(table, (X, start)), with_x)
            with_y = fma(pull, load(table, (Y, start)), with_y)
            with_z = fma(pull, load(table, (Z, start)), with_z)
        gradient[centre, axis] -= weight * total(summed)
        virial[0, axis] += weight * total(with_x)
        virial[1, axis] += weight * total(with_y)
        virial[2, axis] += weight * total(with_z)
    for index in range(found):
        other = np.uint32(table[ATOM, index])  # unsigned, to spare the test for a negative index
        gradient[other, 0] += weight * table[PULL_X, index]
        gradient[other, 1] += weight * table[PULL_Y, index]
        gradient[other, 2] += weight * table[PULL_Z, index]
