"""The NEP energy as a function of its parameters.

The sums over neighbours are linear in features that no parameter touches. So automatic
differentiation runs only from those sums onward, and forces follow by one contraction.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lonsdale.arrays import Floats
from lonsdale.engines.nep.fitting.batches import Batch
from lonsdale.engines.nep.fitting.geometry import BASIS, Geometry
from lonsdale.engines.nep.model import NepModel
from lonsdale.engines.nep.site import FIVE_BODY, four_body
from lonsdale.errors import LonsdaleError

_SATURATED = 30.0  # a bias that holds a neuron at one


class Shape(NamedTuple):
    cutoffs: tuple[float, float] = (5.0, 4.0)  # Å, radial and angular
    channels: int = 8  # radial, and as many angular
    degree: int = 4  # of the highest harmonics
    neurons: int = 48

    @classmethod
    def of(cls, model: NepModel) -> "Shape":
        radial, angular = model.cutoffs[0].tolist()
        neurons = model.biases.shape[1] - (len(model.numbers) > 1)
        return cls((radial, angular), len(model.angular), model.max_degree, neurons)


class Network(torch.nn.Module):
    """Every parameter is a stack of matrices, one for each element."""

    mean: Tensor
    scales: Tensor

    def __init__(self, n_kinds: int, shape: Shape, seed: int) -> None:
        super().__init__()
        self.n_kinds, self.shape, (_, channels, degree, neurons) = n_kinds, shape, shape
        size = channels * (1 + degree + 2)  # of the descriptor
        generator = torch.Generator().manual_seed(seed)

        def random(rows: int, columns: int, size: float) -> Tensor:
            return size * torch.randn(n_kinds, rows, columns, generator=generator)

        # Channel n starts as basis function n, so the first fit is a smooth one.
        smooth = torch.eye(BASIS, channels).repeat(n_kinds, 1)
        self.radial = torch.nn.Parameter(smooth + random(len(smooth), channels, 0.05))
        self.angular = torch.nn.Parameter(smooth + random(len(smooth), channels, 0.05))
        self.inputs = torch.nn.Parameter(random(size, neurons, 0.5 / math.sqrt(size)))
        self.biases = torch.nn.Parameter(random(1, neurons, 0.5))
        self.outputs = torch.nn.Parameter(random(1, neurons, 0.1))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scales", torch.ones(size))

    @torch.no_grad()
    def standardize(self, batches: list[Batch], keep_energies: bool = False) -> None:
        """Centre and scale the descriptors; or only centre them, with biases that make up for it."""
        descriptors = []
        for batch in batches:
            geometry = self.geometry(batch)
            descriptors.append(self._descriptors(batch.kinds[batch.atoms], geometry.sums, geometry.moments))
        joined = torch.cat(descriptors)
        self.mean = joined.mean(0)
        if keep_energies:
            self.biases.sub_((self.mean * self.scales)[None] @ self.inputs * (self.outputs != 0))
        else:
            self.scales = 1 / (joined.std(0, correction=0) + 0.05)

    @torch.no_grad()
    def start_from(self, model: NepModel, references: dict[int, float]) -> dict[int, float]:
        """The way back from `to_model`. Returns the elements' energies that go with these weights."""
        given = Shape.of(model)
        if (
            model.numbers != tuple(references)
            or given[:-1] != self.shape[:-1]
            or not (model.four_body and model.five_body)
            or {model.radial.shape[:2], model.angular.shape[:2]} != {(given.channels, BASIS)}
            or (n_given := given.neurons) > self.shape.neurons
        ):
            raise LonsdaleError(
                "--start must come from fit-potential, with the same elements, cutoffs, channels and degree, "
                "and no more neurons"
            )

        def unshifted(coefficients: Floats) -> Floats:
            result = coefficients.copy()
            result[:, 0] = 2 * result[:, 0] + result[:, 1:].sum(axis=1)
            return result.transpose(2, 3, 1, 0).reshape(self.n_kinds, -1, len(result)) / 2

        self.outputs.zero_()  # any further neurons begin silent
        for tensor, array in (
            (self.radial, unshifted(model.radial)),
            (self.angular, unshifted(model.angular)),
            (self.inputs[..., :n_given], model.input_weights[:, :n_given].swapaxes(1, 2)),
            (self.biases[..., :n_given], model.biases[:, None, :n_given]),
            (self.outputs[..., :n_given], model.output_weights[:, None, :n_given]),
            (self.scales, model.scales),
        ):
            tensor.copy_(torch.tensor(array.copy()))
        energies = model.output_weights[:, n_given:].sum(axis=1) - model.offset
        return dict(zip(references, energies.tolist(), strict=True))

    def geometry(self, batch: Batch) -> Geometry:
        return Geometry(batch, self.n_kinds, self.shape.cutoffs, self.shape.degree)

    def _descriptors(self, kinds: Tensor, sums: Tensor, moments: Tensor) -> Tensor:
        mixed = moments @ self.angular[kinds]  # (a, harmonics, n)
        powers = _by_degree(self.shape.degree, sums.device) @ mixed.square()
        higher = [four_body(*mixed[:, 3:8].unbind(1)), FIVE_BODY * powers[:, 0].square()]
        return torch.cat([(sums @ self.radial[kinds])[:, 0], powers.flatten(1), *higher], dim=1)

    def _activations(self, batch: Batch, geometry: Geometry) -> Tensor:
        """(kinds, s, neurons)"""
        descriptors = self._descriptors(batch.kinds[batch.atoms], geometry.sums, geometry.moments)
        return torch.tanh((descriptors - self.mean) * self.scales @ self.inputs - self.biases)

    @torch.no_grad()
    def features(self, batch: Batch) -> Tensor:
        """(s, kinds · neurons): the derivatives of each site's energy by the output weights."""
        activations = self._activations(batch, self.geometry(batch))
        is_own = torch.nn.functional.one_hot(batch.kinds[batch.atoms], self.n_kinds)
        return (activations.transpose(0, 1) * is_own[..., None]).flatten(1)

    def forward(self, batch: Batch, geometry: Geometry) -> tuple[Tensor, Tensor, Tensor]:
        """Energies (f,), forces (a, 3) and virials (f, 3, 3). The last two are true once made symmetric."""
        inputs = geometry.sums.requires_grad_(), geometry.moments.requires_grad_()
        by_kind = (self._activations(batch, geometry) * self.outputs).sum(2)
        energies = by_kind.gather(0, batch.kinds[None, batch.atoms])[0] * batch.multiplicities
        pulls = geometry.pulls(*torch.autograd.grad(energies.sum(), inputs, create_graph=True))
        forces = torch.zeros_like(batch.forces).index_add(0, batch.atoms, pulls.sum(1))
        forces = forces.index_add(0, batch.others.flatten(), pulls.flatten(0, 1), alpha=-1)
        virials = torch.zeros_like(batch.virials).index_add(0, batch.frames, batch.vectors.mT @ pulls)
        return torch.zeros_like(batch.energies).index_add(0, batch.frames, energies), forces, virials

    def to_model(self, references: dict[int, float], zbl: Floats | None) -> NepModel:
        arrays = {name: tensor.cpu().double().numpy() for name, tensor in self.state_dict().items()}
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
            result = 2 * coefficients.reshape(self.n_kinds, self.n_kinds, BASIS, -1).transpose(3, 2, 0, 1)
            result[:, 0] = (result[:, 0] - result[:, 1:].sum(axis=1)) / 2
            return result

        return NepModel(
            numbers=tuple(references),
            cutoffs=np.tile(self.shape.cutoffs, (self.n_kinds, 1)),
            max_degree=self.shape.degree,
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


@cache
def _by_degree(degree: int, device: torch.device) -> Tensor:
    """(degrees, harmonics): sums the orders of each degree."""
    degrees = torch.arange(1, (degree + 1) ** 2).sqrt().int()
    return (degrees == torch.arange(1, degree + 1)[:, None]).float().to(device)
