"""What a NEP needs of a batch's neighbours. No parameter touches it, so it can be computed once."""

import math
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from lonsdale.crystal.harmonics import harmonics_of
from lonsdale.engines.nep.fitting.batches import Batch

BASIS = 12  # functions of the distance


class Geometry:
    """Sums over neighbours of the basis, and of the basis times harmonics, and the way back."""

    def __init__(self, batch: Batch, n_kinds: int, cutoffs: tuple[float, float], degree: int) -> None:
        distances = batch.vectors.norm(dim=2)
        self.units = batch.vectors / distances[..., None]
        kinds = batch.kinds[batch.others]
        radial, radial_slopes = _basis(distances, kinds, n_kinds, cutoffs[0])
        self.sums, self.radial_slopes = radial.sum(2)[:, None], radial_slopes.contiguous()

        close, units = (
            distances[:, : batch.n_close],
            self.units[:, : batch.n_close].permute(2, 0, 1).contiguous(),
        )
        basis, slopes = _basis(close, kinds[:, : batch.n_close], n_kinds, cutoffs[1])
        polynomials = _polynomials(degree, close.device)
        monomials = close.new_ones(polynomials.shape[2], *close.shape)
        for index, (parent, axis) in enumerate(_parents(degree), 1):
            torch.mul(monomials[parent], units[axis], out=monomials[index])
        table = (polynomials @ monomials.flatten(1)).unflatten(2, close.shape)  # (4, harmonics, s, j)
        self.moments = table[0].transpose(0, 1) @ basis.mT  # (s, harmonics, kinds · k)
        table[1:] -= (table[1:] * units[:, None]).sum(0) * units[:, None]  # the part across each bond
        self.table = table.permute(2, 1, 0, 3).flatten(2)  # (s, harmonics, 4 · j)
        self.factors = torch.cat([slopes, *3 * [basis / close[:, None]]], dim=2)  # (s, kinds · k, 4 · j)

    @property
    def n_bytes(self) -> int:
        return sum(tensor.nbytes for tensor in vars(self).values())

    def pulls(self, by_sums: Tensor, by_moments: Tensor) -> Tensor:
        """(s, j, 3): the derivative of each site's energy by the vector to each neighbour."""
        parts = (by_moments.mT @ self.table * self.factors).sum(1).unflatten(1, (4, -1))
        parts = torch.nn.functional.pad(parts, (0, self.units.shape[1] - parts.shape[2])).mT
        return ((by_sums @ self.radial_slopes).mT + parts[..., :1]) * self.units + parts[..., 1:]


def _basis(distances: Tensor, kinds: Tensor, n_kinds: int, cutoff: float) -> tuple[Tensor, Tensor]:
    """(s, kinds · k, j): Chebyshev polynomials times the cutoff function, and their slopes."""
    rest = (1 - distances / cutoff).clamp(min=0)
    twice_x, twice_slope = 4 * rest * rest - 2, -8 * rest / cutoff
    values, slopes = distances.new_empty(2, BASIS, *distances.shape)
    values[0], slopes[0] = (
        0.5 - 0.5 * torch.cos(math.pi * rest),
        -0.5 * math.pi / cutoff * torch.sin(math.pi * rest),
    )
    for k in range(1, BASIS):
        torch.mul(twice_x, values[k - 1], out=values[k])
        torch.mul(twice_x, slopes[k - 1], out=slopes[k]).addcmul_(twice_slope, values[k - 1])
        for table in (values, slopes):
            table[k].sub_(table[k - 2]) if k > 1 else table[k].mul_(0.5)
    if n_kinds > 1:
        chosen = (kinds == torch.arange(n_kinds, device=kinds.device)[:, None, None])[:, None]
        values, slopes = (values * chosen).flatten(0, 1), (slopes * chosen).flatten(0, 1)
    return values.transpose(0, 1), slopes.transpose(0, 1)


@cache
def _powers(degree: int) -> list[tuple[int, ...]]:
    return [powers for powers in product(range(degree + 1), repeat=3) if sum(powers) <= degree]


def _lowered(powers: tuple[int, ...], axis: int, degree: int) -> int:
    return _powers(degree).index(tuple(power - (place == axis) for place, power in enumerate(powers)))


@cache
def _parents(degree: int) -> list[tuple[int, int]]:
    """For each monomial but the constant, an earlier one and the coordinate to multiply it by."""
    with_axes = ((powers, int(np.argmax(powers))) for powers in _powers(degree)[1:])
    return [(_lowered(powers, axis, degree), axis) for powers, axis in with_axes]


@cache
def _polynomials(degree: int, device: torch.device) -> Tensor:
    """(4, harmonics, monomials): the kernel's harmonics in x, y and z, then their derivatives."""
    points = np.random.default_rng(0).normal(size=(2000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    monomials = (points[:, None] ** np.array(_powers(degree))).prod(axis=2)
    table = np.zeros((4, (degree + 1) ** 2 - 1, monomials.shape[1]))
    table[0] = np.linalg.lstsq(monomials, harmonics_of(points, degree)[:, 1:], rcond=1e-8)[0].T
    for (index, powers), axis in product(enumerate(_powers(degree)), range(3)):
        if powers[axis]:
            table[1 + axis, :, _lowered(powers, axis, degree)] = powers[axis] * table[0, :, index]
    return torch.from_numpy(table).float().to(device)
