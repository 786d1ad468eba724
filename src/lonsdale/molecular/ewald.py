"""The energy of the charges and dipoles of a crystal's molecules, by Ewald's sum."""

import math

import numpy as np

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import inner, kernel
from lonsdale.compiled.matrices import Vector, applied, dot, matrix, plus, reciprocal, row, times
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.zone import plane_waves, vectors_within
from lonsdale.errors import LonsdaleError
from lonsdale.units import BOHR, HARTREE

_REACH = 4.2  # both sums stop where their Gaussians are exp(−reach²)
_WAVES_AT_ONCE = 2000


def ewald_energies(sites: Crystal, molecules: Ints, multipoles: Floats) -> tuple[Floats, float]:
    """eV per cell: charge–charge, charge–dipole and dipole–dipole between molecules; the first within.

    Each molecule must be in one piece. The crystal's boundary is a conductor.
    """
    charges, dipoles = multipoles[:, 0].copy(), np.ascontiguousarray(BOHR * multipoles[:, [2, 3, 1]])
    if abs(charges.sum()) > 1e-2:
        raise LonsdaleError(f"its cell has a charge of {charges.sum():+.2f}")
    cutoff = 1.7 * (sites.volume / len(charges)) ** (1 / 3) * len(charges) ** (1 / 6)  # balances the two sums
    alpha, pairs = _REACH / cutoff, pairs_within(sites, cutoff)
    screened, bare = _direct_sums(
        sites.lattice, sites.positions, *pairs[:3], molecules, charges, dipoles, alpha
    )
    own = (
        alpha
        / np.sqrt(np.pi)
        * np.array([charges @ charges, 0, 2 * alpha**2 / 3 * np.vdot(dipoles, dipoles)])
    )
    energies = np.array(screened) - bare - own

    reciprocal_lattice = 2 * np.pi * np.linalg.inv(sites.lattice).T
    cells = vectors_within(reciprocal_lattice, 2 * alpha * _REACH)
    cells = cells[cells @ [1e8, 1e4, 1] > 0]  # the others mirror these
    for chunk in np.array_split(cells, len(cells) // _WAVES_AT_ONCE + 1):
        waves, factors = (
            chunk @ reciprocal_lattice,
            plane_waves(chunk, sites.fractional) @ np.c_[charges, dipoles],
        )
        of_charges, of_dipoles, squares = (
            factors[:, 0],
            1j * np.vecdot(waves, factors[:, 1:]),
            np.vecdot(waves, waves),
        )
        products = [abs(of_charges) ** 2, 2 * (of_charges.conj() * of_dipoles).real, abs(of_dipoles) ** 2]
        energies += products @ (4 * np.pi / sites.volume * np.exp(-squares / (4 * alpha**2)) / squares)
    return energies * HARTREE * BOHR, bare[0] * HARTREE * BOHR


@kernel
def _direct_sums(
    cell: Floats,
    positions: Floats,
    starts: Ints,
    others: Ints,
    vectors: Floats,
    molecules: Ints,
    charges: Floats,
    dipoles: Floats,
    alpha: float,
) -> tuple[Vector, Vector]:
    """The three energies of the screened pairs, and of the bare pairs within molecules."""
    lattice, screened, bare = matrix(cell), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
    normals = reciprocal(lattice)
    for site in range(len(positions)):
        for pair in range(starts[site], starts[site + 1]):
            other = others[pair]
            if other >= site:
                apart = plus(row(positions, other), -1.0, row(positions, site))
                u, v, w = applied(normals, plus(row(vectors, pair), -1.0, apart))
                apart = plus(
                    apart, 1.0, times((np.rint(u), np.rint(v), np.rint(w)), lattice)
                )  # in double precision
                screened = plus(
                    screened,
                    0.5 if other == site else 1.0,
                    _pair(apart, alpha, charges, dipoles, site, other),
                )
        for other in range(site):
            if molecules[other] == molecules[site]:
                apart = plus(row(positions, other), -1.0, row(positions, site))
                bare = plus(bare, 1.0, _pair(apart, 0.0, charges, dipoles, site, other))
    return screened, bare


@inner
def _pair(apart: Vector, alpha: float, charges: Floats, dipoles: Floats, site: int, other: int) -> Vector:
    squared = dot(apart, apart)
    bell = 2 * alpha / math.sqrt(math.pi) * math.exp(-alpha * alpha * squared)
    zeroth = math.erfc(alpha * math.sqrt(squared)) / math.sqrt(squared)
    first = (zeroth + bell) / squared
    second = (3 * first + 2 * alpha * alpha * bell) / squared
    ours, theirs = dot(row(dipoles, site), apart), dot(row(dipoles, other), apart)
    return (
        charges[site] * charges[other] * zeroth,
        (charges[other] * ours - charges[site] * theirs) * first,
        dot(row(dipoles, site), row(dipoles, other)) * first - ours * theirs * second,
    )
