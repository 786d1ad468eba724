"""Repulsion and dispersion between molecules: A exp(−B r) − C / r⁶, in kJ/mol and Å."""

import math
from typing import NamedTuple

import numpy as np
from ase.data import chemical_symbols

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.lanes import LANES, Lanes, clip, fma, full, keep, load, sqrt, store, total
from lonsdale.compiled.matrices import dot, matrix, plus, row
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import ATOM, MAX_NEIGHBOURS, X, Y, Z, build_grid, gather, is_searchable
from lonsdale.errors import LonsdaleError

_FADE_FROM, _CUTOFF = 15.0, 17.0  # Å, as in DMACRYS


class ForceField(NamedTuple):
    parameters: dict[str, tuple[float, float, float]]  # A, B and C by atom type
    foreshortening: float  # Å by which a hydrogen's site lies nearer its neighbour than its nucleus does


FORCE_FIELDS = {
    # Williams, J. Comput. Chem. 22, 1154 (2001).
    "w99": ForceField(
        {
            "H on C": (12681.0, 3.56, 278.39),
            "H of an alcohol": (361.3, 3.56, 0.0),
            "H of a carboxyl": (115.7, 3.56, 0.0),
            "H on N": (765.0, 3.56, 0.0),
            "C with 2 bonds": (103243.1, 3.6, 1435.2),
            "C with 3 bonds": (270384.2, 3.6, 1701.86),
            "C with 4 bonds": (131581.3, 3.6, 978.44),
            "N in a triple bond": (96356.6, 3.48, 1407.68),
            "N without H": (102377.0, 3.48, 1398.26),
            "N with one H": (191950.1, 3.48, 2376.74),
            "N with several H": (405372.8, 3.48, 5630.26),
            "O with 1 bond": (241060.9, 3.96, 1260.83),
            "O with 2 bonds": (284645.3, 3.96, 1285.97),
        },
        0.1,
    ),
    # Coombes, Price, Willock and Leslie, J. Phys. Chem. 100, 7352 (1996).
    "fit": ForceField(
        {
            "H on C": (11971.1, 3.74, 136.4),
            "H": (5029.6, 4.66, 21.5),
            "C": (369746.0, 3.6, 2439.82),
            "N": (254531.1, 3.78, 1378.41),
            "O": (230066.0, 3.96, 1123.6),
            "F": (363727.9, 4.16, 844.01),
            "S": (401037.0, 3.3007, 5790.7),
            "Cl": (924682.0, 3.51, 7740.54),
        },
        0.0,
    ),
}


def atom_types(numbers: Ints, neighbours: list[list[int]]) -> list[str]:
    """Williams's, from the bonds. Each begins with its element."""

    def count(atom: int, number: int) -> int:
        return sum(numbers[other] == number for other in neighbours[atom])

    def is_carbonyl(atom: int) -> bool:
        return numbers[atom] == 6 and any(
            numbers[o] == 8 and len(neighbours[o]) == 1 for o in neighbours[atom]
        )

    def name(atom: int) -> str:
        symbol, bonds = chemical_symbols[numbers[atom]], len(neighbours[atom])
        if symbol == "H" and bonds == 1:
            (host,) = neighbours[atom]
            if numbers[host] != 8:
                return f"H on {chemical_symbols[numbers[host]]}"
            if count(host, 1) > 1:
                return "H of water"
            return "H of a carboxyl" if any(map(is_carbonyl, neighbours[host])) else "H of an alcohol"
        if symbol == "N":
            return (
                "N in a triple bond"
                if bonds == 1
                else ("N without H", "N with one H", "N with several H")[min(count(atom, 1), 2)]
            )
        return f"{symbol} with {bonds} bond{'s' * (bonds != 1)}"

    return list(map(name, range(len(numbers))))


def parameters_of(types: list[str], name: str) -> Floats:
    """(n_atoms, 3). FIT has one entry for most elements."""

    def find(kind: str, field: str) -> tuple[float, float, float] | None:
        table = FORCE_FIELDS[field].parameters
        return table.get(kind) or table.get(kind.split()[0])

    if missing := sorted({kind for kind in types if find(kind, name) is None}):
        hint = "; --force-field fit has" * all(find(kind, "fit") for kind in types)
        raise LonsdaleError(f"{name.upper()} has no parameters for {', '.join(missing)}{hint}")
    return np.array([find(kind, name) for kind in types])


def repulsion_dispersion(sites: Crystal, molecules: Ints, parameters: Floats) -> float:
    """kJ/mol of cells. Each molecule must be in one piece."""
    factors = np.column_stack([np.sqrt(parameters[:, 0]), parameters[:, 1] / 2, np.sqrt(parameters[:, 2])])
    energy = _pair_sum(
        sites.lattice, sites.fractional, sites.positions, molecules, factors.astype(np.float32)
    )
    if not math.isfinite(energy):
        raise LonsdaleError("the cell is flat or impossibly dense")
    return energy


@kernel
def _pair_sum(
    cell: Floats, fractional: Floats, positions: Floats, molecules: Ints, factors: np.ndarray
) -> float:
    if not is_searchable(matrix(cell), len(fractional), _CUTOFF):
        return math.nan
    grid, energy = build_grid(matrix(cell), fractional, _CUTOFF), 0.0
    table = np.zeros((7, MAX_NEIGHBOURS + LANES), np.float32)
    for site in range(len(fractional)):
        found = gather(grid, site, table)
        if found < 0:
            return math.nan
        _look_up(site, found, positions, molecules, factors, table)
        energy += _site_sum(site, found, factors, table) / 2
    return energy


@inner
def _look_up(
    site: int, found: int, positions: Floats, molecules: Ints, factors: np.ndarray, table: np.ndarray
) -> None:
    """Each neighbour's three factors. One of the same molecule is moved past the cutoff."""
    for index in range(found):
        other = np.uint32(table[ATOM, index])
        table[4, index], table[5, index], table[6, index] = (
            factors[other, 0],
            factors[other, 1],
            factors[other, 2],
        )
        if molecules[other] == molecules[site]:
            x, y, z = plus(row(positions, int(other)), -1.0, row(positions, site))
            apart = (x - table[X, index], y - table[Y, index], z - table[Z, index])
            if dot(apart, apart) < 0.01:
                table[X, index] = 2 * _CUTOFF
    store(table, (X, found), full(2 * _CUTOFF))


@inner
def _site_sum(site: int, found: int, factors: np.ndarray, table: np.ndarray) -> float:
    summed = full(0.0)
    for start in range(0, found, LANES):
        x, y, z = load(table, (X, start)), load(table, (Y, start)), load(table, (Z, start))
        squared = fma(x, x, fma(y, y, z * z))
        distance = sqrt(squared)
        repulsion = (
            factors[site, 0]
            * load(table, (4, start))
            * _decay((factors[site, 1] + load(table, (5, start))) * distance)
        )
        dispersion = factors[site, 2] * load(table, (6, start)) / (squared * squared * squared)
        left = clip((_CUTOFF - distance) * (1 / (_CUTOFF - _FADE_FROM)), 0.0, 1.0)
        summed += keep((repulsion - dispersion) * left * left * (3.0 - 2.0 * left), distance < _CUTOFF)
    return total(summed)


@inner
def _decay(exponent: Lanes) -> Lanes:
    """exp(−x) to a few parts in a million, by a series at x/16. Past 32 nothing is left to matter."""
    small = clip(exponent, 0.0, 32.0) * (1 / 16)
    series = full(1.0)
    for order in range(12, 0, -1):
        series = fma(series, small * (1 / order), 1.0)
    series = 1.0 / series
    for _ in range(4):
        series = series * series
    return series
