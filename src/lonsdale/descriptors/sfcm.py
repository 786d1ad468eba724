"""The SFC-M descriptors of Jasrasaria et al., arXiv:1608.05747 (2016)."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from ase import Atoms
from numpy.typing import ArrayLike
from scipy import sparse

from lonsdale.arrays import Floats, Ints
from lonsdale.compiled.kernels import kernel
from lonsdale.compiled.matrices import applied, dot, matrix, reciprocal, row, times
from lonsdale.crystal.bonds import bond_graph
from lonsdale.crystal.cell import Crystal, reduced
from lonsdale.descriptors.base import Descriptor, checked
from lonsdale.descriptors.morton import morton_encode
from lonsdale.descriptors.orientation import crystal_frame, molecule_frame
from lonsdale.descriptors.sphere import count_sphere
from lonsdale.errors import LonsdaleError

MAX_BITS, MAX_RADIUS, MAX_ATOMS = 8, 200.0, 20_000
# Symmetric crystals have atoms on the bins' very faces, where rounding would decide. Å, in the axes found.
_NUDGE = np.array([7.3e-4, 4.1e-4, 5.9e-4])
_COULOMB_RANGE = (0.0, 2000.0)  # e²/Å, which holds organic cells of up to about 300 atoms
_LONE_PAIRS = np.zeros(119, np.int64)
_LONE_PAIRS[[7, 15, 33]], _LONE_PAIRS[[8, 16, 34, 52]], _LONE_PAIRS[[9, 17, 35, 53]] = 1, 2, 3


class SFCM(Descriptor):
    """The atoms in a sphere, counted by (atomic descriptor, r, θ, φ) along a Morton curve. Rows are sparse.

    ``variant`` is "m1", "m2", "m3", or a function from `Atoms` to one number an atom. ``value_range`` is
    that of the atomic descriptor's bins; a function's is learnt by `fit` unless it is given.
    """

    def __init__(
        self,
        variant: str | Callable[[Atoms], ArrayLike] = "m3",
        radius: float = 60.0,
        bits: int = 4,
        value_range: tuple[float, float] | None = None,
    ) -> None:
        self.variant, self.radius, self.bits, self.value_range = variant, radius, bits, value_range

    def fit(self, structures: Sequence[Atoms], y: object = None) -> Self:
        self._check()
        self.value_range_ = self.value_range
        if callable(self.variant) and self.value_range is None:
            values = np.concatenate([self.atomic_values(atoms) for atoms in structures])
            margin = 1e-6 * math.pi * (np.ptp(values) or 1.0)  # so that round values lie on no edge
            self.value_range_ = values.min() - margin, values.max() + margin / 2
        return self

    def _check(self) -> None:
        if not callable(self.variant) and self.variant not in _VARIANTS:
            raise LonsdaleError(f"variant {self.variant!r}: give 'm1', 'm2', 'm3' or a function of Atoms")
        if self.bits not in range(1, MAX_BITS + 1) or not 0 < self.radius <= MAX_RADIUS:
            raise LonsdaleError(f"SFC-M takes 1 to {MAX_BITS} bits, and a radius of up to {MAX_RADIUS:g} Å")
        if self.value_range is not None and not self.value_range[0] < self.value_range[1]:
            raise LonsdaleError("value_range must rise")

    def atomic_values(self, atoms: Atoms) -> Floats:
        """The atomic descriptor of each atom."""
        return self._values(atoms, self._boxed(atoms))

    def _boxed(self, atoms: Atoms) -> Crystal:
        if not 0 < len(atoms) <= MAX_ATOMS:
            raise LonsdaleError(f"it has {len(atoms)} atoms, and SFC-M takes 1 to {MAX_ATOMS}")
        gap = 0.0 if atoms.pbc.all() else 2 * self.radius + np.ptp(atoms.positions, axis=0).max() + 20
        return checked(Crystal.in_vacuum(atoms, gap))

    def _values(self, atoms: Atoms, crystal: Crystal) -> Floats:
        values = np.asarray(
            self.variant(atoms) if callable(self.variant) else _VARIANTS[self.variant](crystal), float
        )
        if values.shape != (len(atoms),) or not np.isfinite(values).all():
            raise LonsdaleError("the atomic descriptor must be one finite number for each atom")
        return values

    def _shares(self, values: Floats) -> Floats:
        """From 0 to 1 along the atomic descriptor's axis."""
        chosen = getattr(self, "value_range_", self.value_range)
        if chosen is None and callable(self.variant):
            raise LonsdaleError("fit this descriptor first, or give its value_range")
        if chosen is None and self.variant != "m3":
            # With 4 bits, the values to 12 have a bin each, and the rest of the table shares three.
            return np.interp(values, [-0.5, 12.5, 20.5, 54.5, 127.5], [0, 13 / 16, 14 / 16, 15 / 16, 1])
        low, high = chosen or _COULOMB_RANGE
        return (values - low) / (high - low)

    def describe(self, atoms: Atoms) -> tuple[Any, Any]:
        """The occupied bins, in no order, and their counts."""
        self._check()
        crystal, n_bins, radius = self._boxed(atoms), 2**self.bits, float(self.radius)
        centre, axes = crystal_frame(crystal) if atoms.pbc.any() else molecule_frame(crystal, radius)
        classes = np.clip(self._shares(self._values(atoms, crystal)) * n_bins, 0, n_bins - 1).astype(np.int64)
        order = classes.argsort()
        positions = (atoms.positions[order] - centre) @ axes.T - _NUDGE
        starts = classes[order].searchsorted(np.arange(n_bins + 1))
        codes, counts = count_sphere(
            crystal.lattice @ axes.T,
            positions,
            starts,
            radius,
            _axis_codes(self.bits),
        )
        return codes.astype(np.int32 if self.bits < 8 else np.int64), counts

    def stack(self, rows: Iterable[tuple[Any, Any]]) -> sparse.csr_matrix:
        codes, counts = zip((np.empty(0, np.int32), np.empty(0, np.float32)), *rows, strict=True)
        starts = np.cumsum(list(map(len, codes)))
        return sparse.csr_matrix(
            (np.concatenate(counts), np.concatenate(codes), starts), (len(starts) - 1, 16**self.bits)
        )


@cache
def _axis_codes(bits: int) -> Ints:
    """(4, n_bins) what each bin of each axis adds to the Morton code."""
    return morton_encode(np.eye(4, dtype=int)[:, None] * np.arange(2**bits)[:, None], bits)


def _with_sites(crystal: Crystal) -> Floats:
    """The atomic number, plus bonded neighbours and lone pairs."""
    numbers, graph = crystal.numbers, bond_graph(crystal)
    bonds = np.diff(graph.starts)
    is_terminal_oxygen = (numbers == 8) & (bonds == 1)
    oxygens = np.bincount(np.arange(len(bonds)).repeat(bonds), is_terminal_oxygen[graph.others], len(bonds))
    is_oxidised = (numbers == 7) & (bonds == 3) & (oxygens > 0)  # nitro groups and N-oxides have none
    return numbers + bonds + np.clip(4 - bonds, 0, _LONE_PAIRS[numbers]) * ~is_oxidised


@kernel
def _coulomb(cell: Floats, positions: Floats, charges: Floats) -> Floats:
    """Zᵢ Σ Zⱼ / rᵢⱼ over the cell's other atoms, each at its nearest image."""
    lattice, size = reduced(matrix(cell)), len(charges)
    normals, fractional, shifts = reciprocal(lattice), np.empty((3, size)), []
    for step in range(13):  # of half the neighbouring cells, those that may hold a nearer image
        shift = times((step // 9 - 1.0, step // 3 % 3 - 1.0, step % 3 - 1.0), lattice)
        a, b, c = applied(lattice, shift)
        if abs(a) + abs(b) + abs(c) > (1 + 1e-12) * dot(shift, shift):
            shifts.append(shift)
    for atom in range(size):
        fractional[0, atom], fractional[1, atom], fractional[2, atom] = applied(normals, row(positions, atom))
    xs, ys, zs, gains, sums = np.empty(size), np.empty(size), np.empty(size), np.empty(size), np.zeros(size)
    for atom in range(size):
        u, v, w = fractional[0, atom], fractional[1, atom], fractional[2, atom]
        for other in range(atom):
            du, dv, dw = fractional[0, other] - u, fractional[1, other] - v, fractional[2, other] - w
            xs[other], ys[other], zs[other] = times(
                (du - np.rint(du), dv - np.rint(dv), dw - np.rint(dw)), lattice
            )
            gains[other] = 0.0
        for shift in shifts:
            length = dot(shift, shift)
            for other in range(atom):
                gain = 2 * abs(dot((xs[other], ys[other], zs[other]), shift)) - length
                gains[other] = gain if gain > gains[other] else gains[other]
        for other in range(atom):
            squared = xs[other] ** 2 + ys[other] ** 2 + zs[other] ** 2 - gains[other]
            gains[other] = charges[atom] * charges[other] / math.sqrt(squared)
            sums[other] += gains[other]
        for other in range(atom):
            sums[atom] += gains[other]
    return sums


_VARIANTS: dict[str, Callable[[Crystal], ArrayLike]] = {
    "m1": lambda crystal: crystal.numbers,
    "m2": _with_sites,
    "m3": lambda crystal: _coulomb(crystal.lattice, crystal.positions, crystal.numbers.astype(float)),
}
