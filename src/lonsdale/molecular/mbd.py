"""MBD@rsSCS, in atomic units: Ambrosetti et al., J. Chem. Phys. 140, 18A508 (2014)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from ase.data import atomic_numbers, chemical_symbols
from scipy import linalg, sparse, special

from lonsdale.arrays import Floats, Ints
from lonsdale.crystal.cell import Crystal, with_reduced_cell
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.crystal.zone import mesh_size, plane_waves, vectors_within
from lonsdale.errors import LonsdaleError
from lonsdale.units import BOHR, HARTREE

MAX_ATOMS = 2000
_BETA, _STEEPNESS = 0.83, 6.0  # for PBE
SPACING = 0.3  # 1/Å between wave vectors
_SHORT_RANGE, _REACH = 3.9, 4.5  # where the damping has ended, in its radii; and the Ewald sum's Gaussians
# A free atom's polarisability, C₆ and radius. Tkatchenko and Scheffler, Phys. Rev. Lett. 102, 073005 (2009).
_TABLE = """H 4.5 6.5 3.1, He 1.38 1.46 2.65, Li 164.2 1387 4.16, Be 38 214 4.17, B 21 99.5 3.89,
    C 12 46.6 3.59,
    N 7.4 24.2 3.34, O 5.4 15.6 3.19, F 3.8 9.52 3.04, Ne 2.67 6.38 2.91, Na 162.7 1556 3.73,
    Mg 71 627 4.27,
    Al 60 528 4.33, Si 37 305 4.2, P 25 185 4.01, S 19.6 134 3.86, Cl 15 94.6 3.71, Ar 11.1 64.3 3.55,
    Ge 41 354 4.2, As 29 246 4.11, Se 25 210 4.04, Br 20 162 3.93, Kr 16.8 129.6 3.82, Te 37.65 396 4.22,
    I 35 385 4.17, Xe 27.3 285.9 4.08"""
FREE_ATOMS = {
    atomic_numbers[symbol]: list(map(float, rest)) for symbol, *rest in map(str.split, _TABLE.split(","))
}
_CATASTROPHE = "its atoms polarise one another without bound, so it has no MBD energy"


class _Pairs(NamedTuple):
    """Each pair once: its first atom's number is not below its second's."""

    firsts: Ints
    seconds: Ints
    cells: Ints  # (n_pairs, 3) of the second
    vectors: Floats
    distances: Floats

    def where(self, chosen: np.ndarray) -> "_Pairs":
        return _Pairs(*(column[chosen] for column in self))

    def adder(self, n_atoms: int) -> sparse.csc_array:
        """Sums values by their two atoms. An atom's pairs with its own images count half."""
        weights, rows = 1 - 0.5 * (self.firsts == self.seconds), self.firsts * n_atoms + self.seconds
        return sparse.csc_array((weights, rows, np.arange(len(rows) + 1)), (n_atoms**2, len(rows)))

    def tensors(self, isotropic: Floats, directed: Floats) -> Floats:
        """(n_pairs, 9) isotropic · 1 − directed · r ⊗ r"""
        result = (self.vectors[:, :, None] * (self.vectors * -directed[:, None])[:, None]).reshape(-1, 9)
        result[:, ::4] += isotropic[:, None]
        return result


def mbd_energy(crystal: Crystal, ratios: Floats, is_periodic: bool = True, mesh: Ints | None = None) -> float:
    """eV per cell, from each atom's Hirshfeld volume ratio. ``mesh`` (3,) replaces the converged one."""
    if missing := sorted(set(crystal.numbers.tolist()) - set(FREE_ATOMS)):
        raise LonsdaleError(f"MBD has no data on {', '.join(chemical_symbols[z] for z in missing)}")
    if len(ratios) > MAX_ATOMS:
        raise LonsdaleError(f"it has {len(ratios)} atoms, and MBD takes at most {MAX_ATOMS}")
    if is_periodic and mesh is None:
        crystal = with_reduced_cell(crystal)
        mesh = mesh_size(crystal.lattice, SPACING)
    alphas, c6, radii = np.array([FREE_ATOMS[z] for z in crystal.numbers.tolist()]).T * [
        ratios,
        ratios**2,
        np.cbrt(ratios),
    ]
    cutoff = _SHORT_RANGE * 2 * _BETA * radii.max()
    pairs = _pairs(crystal, cutoff if is_periodic else None)
    screened, c6 = _screened(pairs, alphas, 4 * c6 / (3 * alphas**2), radii)
    frequencies = 4 * c6 / (3 * screened**2)
    weakening = _short_range_share(pairs, radii * np.cbrt(screened / alphas))
    if mesh is None or not is_periodic:
        bare = (1 - weakening) / pairs.distances**3
        couplings = iter(
            [(1.0, _matrix(pairs.adder(len(alphas)) @ pairs.tensors(bare, 3 * bare / pairs.distances**2)))]
        )
    else:
        couplings = _periodic_couplings(crystal, pairs, weakening, _REACH / cutoff, mesh)
    scales, energy = (frequencies * np.sqrt(screened)).repeat(3), -1.5 * frequencies.sum()
    for weight, coupling in couplings:
        coupling *= np.outer(scales, scales)
        coupling.flat[:: len(scales) + 1] += frequencies.repeat(3) ** 2
        if (squares := np.linalg.eigvalsh(coupling))[0] <= 0:
            raise LonsdaleError(_CATASTROPHE)
        energy += weight * np.sqrt(squares).sum() / 2
    return float(energy * HARTREE)


def _pairs(crystal: Crystal, cutoff: float | None) -> _Pairs:
    """Within ``cutoff`` bohr; or all those of a molecule."""
    if cutoff is None:
        firsts, seconds = np.tril_indices(len(crystal.numbers), -1)
        cells = np.zeros((len(firsts), 3), np.int64)
    else:
        found = pairs_within(crystal, cutoff * BOHR)
        is_half = found.others <= (centres := found.centres)
        firsts, seconds = centres[is_half], found.others[is_half]
        steps = found.vectors[is_half] @ np.linalg.inv(crystal.lattice)
        cells = (steps + crystal.fractional[firsts] - crystal.fractional[seconds]).round().astype(np.int64)
    vectors = (crystal.fractional[seconds] + cells - crystal.fractional[firsts]) @ crystal.lattice / BOHR
    return _Pairs(firsts, seconds, cells, vectors, np.sqrt(np.vecdot(vectors, vectors)))


def _short_range_share(pairs: _Pairs, radii: Floats) -> Floats:
    return np.asarray(
        special.expit(
            _STEEPNESS * (1 - pairs.distances / (_BETA * (radii[pairs.firsts] + radii[pairs.seconds])))
        )
    )


def _matrix(blocks: np.ndarray) -> np.ndarray:
    """The Hermitian (3n, 3n) matrix, from (n², 9) blocks that hold each pair once."""
    size = round(len(blocks) ** 0.5)
    half = blocks.reshape(size, size, 3, 3).swapaxes(1, 2).reshape(3 * size, -1)
    return np.asarray(half + half.conj().T)


def _screened(pairs: _Pairs, alphas: Floats, frequencies: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Each atom's static polarisability and C₆, among its close neighbours."""
    size, shares = len(alphas), _short_range_share(pairs, radii)
    bare = shares / pairs.distances**3
    far = _matrix(pairs.adder(size) @ pairs.tensors(bare, 3 * bare / pairs.distances**2))
    nodes, weights = np.polynomial.legendre.leggauss(15)
    results, fields = [], np.tile(np.eye(3), (size, 1))
    for frequency in (0.0, *(0.6 * (1 + nodes) / (1 - nodes))):  # rising, so the Gaussians only shrink
        dynamic = alphas / (1 + (frequency / frequencies) ** 2)
        widths = np.cbrt(np.sqrt(2 / np.pi) * dynamic / 3)
        scaled = pairs.distances / np.hypot(widths[pairs.firsts], widths[pairs.seconds])
        # What Gaussian dipoles lack of point ones.
        pairs, bare, scaled = pairs.where(scaled < 5), bare[scaled < 5], scaled[scaled < 5]
        bell = 2 / np.sqrt(np.pi) * scaled * np.exp(-(scaled**2))
        lost = -bare * (special.erfc(scaled) + bell)
        matrix = far + _matrix(
            pairs.adder(size)
            @ pairs.tensors(lost, (3 * lost - 2 * bare * scaled**2 * bell) / pairs.distances**2)
        )
        matrix.flat[:: 3 * size + 1] += 1 / dynamic.repeat(3)
        _, dipoles, failed = linalg.lapack.dposv(matrix.T, fields, overwrite_a=True)
        results.append(dipoles.reshape(size, 9)[:, ::4].mean(axis=1))
        if failed or results[0].min() <= 0:
            raise LonsdaleError(_CATASTROPHE)
    return results[0], 3 / np.pi * (1.2 * weights / (1 - nodes) ** 2) @ np.square(results[1:])


def _periodic_couplings(
    crystal: Crystal, pairs: _Pairs, weakening: Floats, gamma: float, mesh: Ints
) -> Iterator[tuple[float, np.ndarray]]:
    """Each point's weight and long-range dipole matrix, by Ewald's sum, on a mesh that avoids Γ."""
    size, scaled, cubes = len(crystal.numbers), gamma * pairs.distances, pairs.distances**3
    bell = 2 / np.sqrt(np.pi) * scaled * np.exp(-(scaled**2))
    isotropic = (special.erfc(scaled) + bell - weakening) / cubes
    tensors = pairs.tensors(isotropic, (3 * isotropic + 2 * scaled**2 * bell / cubes) / pairs.distances**2)
    adder, reciprocal = pairs.adder(size), 2 * np.pi * BOHR * np.linalg.inv(crystal.lattice).T
    points = (np.indices(mesh.tolist()).reshape(3, -1).T + 0.5) / mesh
    cells = vectors_within(reciprocal, 2 * gamma * _REACH + np.linalg.norm(reciprocal, axis=1).sum() / 2)
    waves, weights = plane_waves(cells, crystal.fractional), adder.data.astype(complex)
    # The second half of the mesh mirrors the first.
    for index, point in enumerate(points[: (len(points) + 1) // 2]):
        point = point - point.round()
        adder.data = weights * plane_waves(pairs.cells, point[None])[:, 0]
        coupling = _matrix(adder @ tensors)
        vectors = (cells + point) @ reciprocal
        is_near = (squares := np.vecdot(vectors, vectors)) < (2 * gamma * _REACH) ** 2
        sizes = np.sqrt(
            4
            * np.pi
            * BOHR**3
            / crystal.volume
            * np.exp(-squares[is_near] / (4 * gamma**2))
            / squares[is_near]
        )
        phases = waves[is_near] * np.exp(2j * np.pi * crystal.fractional @ point)
        fields = (phases[:, :, None] * (vectors[is_near] * sizes[:, None])[:, None]).reshape(-1, 3 * size)
        coupling += fields.T @ fields.conj()
        coupling.flat[:: 3 * size + 1] -= 4 * gamma**3 / (3 * np.sqrt(np.pi))
        yield (1 if 2 * index + 1 == len(points) else 2) / len(points), coupling
