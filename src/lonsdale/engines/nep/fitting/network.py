"""The NEP energy as a function of its parameters.

The sums over neighbours are linear in features that no parameter touches. So automatic
differentiation runs only from those sums onward, and forces follow by one contraction.
"""

import math
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor

from lonsdale.arrays import Floats
from lonsdale.crystal.harmonics import harmonics_of
from lonsdale.engines.nep.fitting.batches import Batch
from lonsdale.engines.nep.model import NepModel
from lonsdale.engines.nep.site import FIVE_BODY, four_body
from lonsdale.errors import LonsdaleError

_DEGREE = 4
_CHANNELS = 8
_BASIS = 12
_SIZE = _CHANNELS * (1 + _DEGREE + 2)  # of the descriptor
_POWERS = [p for p in product(range(_DEGREE + 1), repeat=3) if sum(p) <= _DEGREE]
_SATURATED = 30.0  # a bias that holds a neuron at one


class Network(torch.nn.Module):
    """Every parameter is a stack of matrices, one for each element."""

    mean: Tensor
    scales: Tensor

    def __init__(self, n_kinds: int, cutoffs: tuple[float, float], neurons: int, seed: int) -> None:
        super().__init__()
        self.n_kinds, self.cutoffs = n_kinds, cutoffs
        generator = torch.Generator().manual_seed(seed)

        def random(rows: int, columns: int, size: float) -> Tensor:
            return size * torch.randn(n_kinds, rows, columns, generator=generator)

        # Channel n starts as basis function n, so the first fit is a smooth one.
        smooth = torch.eye(_BASIS, _CHANNELS).repeat(n_kinds, 1)
        self.radial = torch.nn.Parameter(smooth + random(len(smooth), _CHANNELS, 0.05))
        self.angular = torch.nn.Parameter(smooth + random(len(smooth), _CHANNELS, 0.05))
        self.inputs = torch.nn.Parameter(random(_SIZE, neurons, 0.5 / math.sqrt(_SIZE)))
        self.biases = torch.nn.Parameter(random(1, neurons, 0.5))
        self.outputs = torch.nn.Parameter(random(1, neurons, 0.1))
        self.register_buffer("mean", torch.zeros(_SIZE))
        self.register_buffer("scales", torch.ones(_SIZE))

    @torch.no_grad()
    def standardize(self, batches: list[Batch], keep_energies: bool = False) -> None:
        """Centre and scale the descriptors; or only centre them, with biases that make up for it."""
        descriptors = []
        for batch in batches:
            geometry = _Geometry(batch, self.n_kinds, self.cutoffs)
            descriptors.append(self._descriptors(batch.kinds, geometry.sums, geometry.moments))
        joined = torch.cat(descriptors)
        self.mean = joined.mean(0)
        if keep_energies:
            self.biases.sub_((self.mean * self.scales)[None] @ self.inputs)
        else:
            self.scales = 1 / (joined.std(0, correction=0) + 0.05)

    @torch.no_grad()
    def start_from(self, model: NepModel, references: dict[int, float]) -> dict[int, float]:
        """The way back from `to_model`. Returns the elements' energies that go with these weights."""
        own = self.to_model(references, None)
        fields = ("numbers", "max_degree", "four_body", "five_body")
        if (
            any(getattr(own, name) != getattr(model, name) for name in fields)
            or any(
                getattr(own, name).shape != getattr(model, name).shape
                for name in ("input_weights", "radial", "angular")
            )
            or not np.allclose(own.cutoffs, model.cutoffs)
        ):
            raise LonsdaleError(
                "--start must come from fit-potential, with the same elements, cutoffs and neurons"
            )

        def unshifted(coefficients: Floats) -> Floats:
            result = coefficients.copy()
            result[:, 0] = 2 * result[:, 0] + result[:, 1:].sum(axis=1)
            return result.transpose(2, 3, 1, 0).reshape(self.n_kinds, -1, _CHANNELS) / 2

        neurons = self.biases.shape[2]
        inputs = model.input_weights[:, :neurons]
        arrays = {
            "radial": unshifted(model.radial),
            "angular": unshifted(model.angular),
            "inputs": inputs.swapaxes(1, 2),
            "biases": model.biases[:, None, :neurons],
            "outputs": model.output_weights[:, None, :neurons],
            "mean": np.zeros(_SIZE),
            "scales": model.scales,
        }
        self.load_state_dict({name: torch.tensor(array.copy()) for name, array in arrays.items()})
        energies = model.output_weights[:, neurons:].sum(axis=1) - model.offset
        return dict(zip(references, energies.tolist(), strict=True))

    def _descriptors(self, kinds: Tensor, sums: Tensor, moments: Tensor) -> Tensor:
        mixed = moments @ self.angular[kinds]  # (a, harmonics, n)
        powers = _by_degree() @ mixed.square()
        higher = [four_body(*mixed[:, 3:8].unbind(1)), FIVE_BODY * powers[:, 0].square()]
        return torch.cat([(sums @ self.radial[kinds])[:, 0], powers.flatten(1), *higher], dim=1)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Energies (f,), forces (a, 3) and virials (f, 3, 3)."""
        geometry = _Geometry(batch, self.n_kinds, self.cutoffs)
        sums, moments = geometry.sums.requires_grad_(), geometry.moments.requires_grad_()
        descriptors = (self._descriptors(batch.kinds, sums, moments) - self.mean) * self.scales
        by_kind = (torch.tanh(descriptors @ self.inputs - self.biases) * self.outputs).sum(2)
        energies = by_kind.gather(0, batch.kinds[None])[0]
        pulls = geometry.pulls(*torch.autograd.grad(energies.sum(), (sums, moments), create_graph=True))
        forces = pulls.sum(1).index_add(0, batch.others.flatten(), pulls.flatten(0, 1), alpha=-1)
        virials = torch.zeros_like(batch.virials).index_add(0, batch.frames, batch.vectors.mT @ pulls)
        return torch.zeros_like(batch.energies).index_add(0, batch.frames, energies), forces, virials

    def to_model(self, references: dict[int, float], zbl: Floats | None) -> NepModel:
        arrays = {name: tensor.double().numpy() for name, tensor in self.state_dict().items()}
        inputs, outputs = arrays["inputs"].swapaxes(1, 2), arrays["outputs"][:, 0]
        biases = arrays["biases"][:, 0] + inputs @ (arrays["mean"] * arrays["scales"])
        energies = np.array(list(references.values()))
        if self.n_kinds > 1:
            # The format has one energy offset. A neuron that is always on carries each element's.
            inputs = np.pad(inputs, ((0, 0), (0, 1), (0, 0)))
            biases = np.pad(biases, ((0, 0), (0, 1)), constant_values=-_SATURATED)
            outputs = np.column_stack([outputs, energies - energies.mean()])

        def shifted(coefficients: Floats) -> Floats:
            """Coefficients of T_k as coefficients of (T_k + 1)/2."""
            result = 2 * coefficients.reshape(self.n_kinds, self.n_kinds, _BASIS, -1).transpose(3, 2, 0, 1)
            result[:, 0] = (result[:, 0] - result[:, 1:].sum(axis=1)) / 2
            return result

        return NepModel(
            numbers=tuple(references),
            cutoffs=np.tile(self.cutoffs, (self.n_kinds, 1)),
            max_degree=_DEGREE,
            four_body=True,
            five_body=True,
            input_weights=inputs,
            biases=biases,
            output_weights=outputs,
            offset=-energies.mean(),
            radial=shifted(arrays["radial"]),
            angular=shifted(arrays["angular"]),
            scales=arrays["scales"],
            zbl=zbl,
        )


class _Geometry:
    """Sums over neighbours of the basis, and of the basis times harmonics, and the way back."""

    def __init__(self, batch: Batch, n_kinds: int, cutoffs: tuple[float, float]) -> None:
        distances = batch.vectors.norm(dim=2)
        self.units = batch.vectors / distances[..., None]
        kinds = batch.kinds[batch.others]
        radial, self.radial_slopes = _basis(distances, kinds, n_kinds, cutoffs[0])
        self.sums = radial.sum(2)[:, None]  # (a, 1, kinds · k)

        self.n_close = batch.n_close
        close = distances[:, : self.n_close]
        self.basis, self.slopes = _basis(close, kinds[:, : self.n_close], n_kinds, cutoffs[1])
        units = self.units[:, : self.n_close].permute(2, 0, 1).contiguous()
        self.close_units, self.close = units, close
        monomials = torch.empty(len(_POWERS), *close.shape)
        monomials[0] = 1
        for index, (parent, axis) in enumerate(_parents(), 1):
            torch.mul(monomials[parent], units[axis], out=monomials[index])
        self.monomials = monomials.transpose(0, 1)  # (a, monomials, j)
        self.moments = _polynomials()[0] @ (self.monomials @ self.basis.mT)  # (a, harmonics, kinds · k)

    def pulls(self, by_sums: Tensor, by_moments: Tensor) -> Tensor:
        """(a, j, 3): the derivative of each atom's energy by the vector to each neighbour."""
        weights = torch.einsum("chm,ahk->ackm", _polynomials(), by_moments)
        series = (weights.flatten(1, 2) @ self.monomials).unflatten(1, (4, -1))  # (a, 4, kinds · k, j)
        factors = torch.stack([self.slopes, *3 * [self.basis / self.close[:, None]]], dim=1)
        outward, across = (series * factors).sum(2).split([1, 3], dim=1)
        units = self.close_units.transpose(0, 1)
        angular = across + (outward - (across * units).sum(1, keepdim=True)) * units
        padding = (0, 0, 0, self.units.shape[1] - self.n_close)
        radial = (by_sums @ self.radial_slopes).mT * self.units
        return radial + torch.nn.functional.pad(angular.mT, padding)


def _basis(distances: Tensor, kinds: Tensor, n_kinds: int, cutoff: float) -> tuple[Tensor, Tensor]:
    """(a, kinds · k, j): Chebyshev polynomials times the cutoff function, and their slopes."""
    rest = (1 - distances / cutoff).clamp(min=0)
    twice_x, twice_slope = 4 * rest * rest - 2, -8 * rest / cutoff
    values, slopes = torch.empty(2, _BASIS, *distances.shape)
    values[0], slopes[0] = (
        0.5 - 0.5 * torch.cos(math.pi * rest),
        -0.5 * math.pi / cutoff * torch.sin(math.pi * rest),
    )
    for k in range(1, _BASIS):
        torch.mul(twice_x, values[k - 1], out=values[k])
        torch.mul(twice_x, slopes[k - 1], out=slopes[k]).addcmul_(twice_slope, values[k - 1])
        for table in (values, slopes):
            table[k].sub_(table[k - 2]) if k > 1 else table[k].mul_(0.5)
    if n_kinds > 1:
        chosen = (kinds == torch.arange(n_kinds)[:, None, None])[:, None]
        values, slopes = (values * chosen).flatten(0, 1), (slopes * chosen).flatten(0, 1)
    return values.transpose(0, 1), slopes.transpose(0, 1)


def _lowered(powers: tuple[int, ...], axis: int) -> int:
    return _POWERS.index(tuple(power - (place == axis) for place, power in enumerate(powers)))


@cache
def _parents() -> list[tuple[int, int]]:
    """For each monomial but the constant, an earlier one and the coordinate to multiply it by."""
    axes = [int(np.argmax(powers)) for powers in _POWERS[1:]]
    return [(_lowered(powers, axis), axis) for powers, axis in zip(_POWERS[1:], axes, strict=True)]


@cache
def _polynomials() -> Tensor:
    """(4, harmonics, monomials): the kernel's harmonics in x, y and z, then their derivatives."""
    points = np.random.default_rng(0).normal(size=(2000, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    monomials = (points[:, None] ** np.array(_POWERS)).prod(axis=2)
    table = np.zeros((4, (_DEGREE + 1) ** 2 - 1, len(_POWERS)))
    table[0] = np.linalg.lstsq(monomials, harmonics_of(points, _DEGREE)[:, 1:], rcond=1e-8)[0].T
    for (index, powers), axis in product(enumerate(_POWERS), range(3)):
        if powers[axis]:
            table[1 + axis, :, _lowered(powers, axis)] = powers[axis] * table[0, :, index]
    return torch.from_numpy(table).float()


@cache
def _by_degree() -> Tensor:
    """(degrees, harmonics): sums the orders of each degree."""
    degrees = torch.arange(1, (_DEGREE + 1) ** 2).sqrt().int()
    return (degrees == torch.arange(1, _DEGREE + 1)[:, None]).float()
