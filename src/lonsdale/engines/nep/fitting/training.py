"""Fit a potential to frames."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lonsdale.crystal.elements import RADII
from lonsdale.engines.frames import Frame, residuals
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.fitting.batches import Batch, make_batches
from lonsdale.engines.nep.fitting.network import Network
from lonsdale.engines.nep.fitting.soap import Soap
from lonsdale.engines.nep.model import NepModel, universal_zbl
from lonsdale.errors import LonsdaleError

_PEAK_RATE, _RESTART_RATE = 0.004, 0.001
_ENERGY_WEIGHT, _VIRIAL_WEIGHT = 3.0, 0.7  # per eV/atom, beside forces in eV/Å


def train(
    frames: Sequence[Frame],
    references: dict[int, float],
    cutoffs: tuple[float, float],
    neurons: int,
    steps: int,
    seed: int,
    progress: Callable[[int], None],
    earlier: NepModel | None = None,
) -> NepModel:
    """``references`` holds an energy in eV for each element, by rising atomic number."""
    network = Network(len(references), cutoffs, neurons, seed)
    if earlier is not None:
        references = network.start_from(earlier, references)
    # The repulsion ends short of any bond, and keeps atoms apart where no frame has been.
    reach = round(1.45 * float(RADII[list(references)].min()), 2)
    zbl = universal_zbl(len(references), reach / 2, reach)
    start = network.to_model(references, zbl)
    repulsion = replace(start, output_weights=0 * start.output_weights, offset=0.0)
    rng = np.random.default_rng(seed)
    shuffled = [frames[index] for index in rng.permutation(len(frames))]
    batches = list(make_batches(residuals(NepEngine(repulsion), shuffled), references, cutoffs))
    network.standardize(batches[:100], keep_energies=earlier is not None)
    parameters = list(network.parameters())
    optimizer, peak_rate = Soap(parameters), _PEAK_RATE if earlier is None else _RESTART_RATE
    for step in range(steps):
        if step % len(batches) == 0:
            order = rng.permutation(len(batches))
        loss = _loss(network, batches[order[step % len(batches)]])
        if not math.isfinite(loss.item()):
            raise LonsdaleError("the fit diverged, and no potential was written; check the labels")
        gradients = torch.autograd.grad(loss, parameters)
        optimizer.step(gradients, peak_rate * min((step + 1) / 200, 1 - step / steps))
        progress(step + 1)
    return network.to_model(references, zbl)


def _loss(network: Network, batch: Batch) -> Tensor:
    """Lengths of errors, not their squares, so that a few wild frames do not rule the fit."""
    energies, forces, virials = network(batch)
    energy = _length((energies - batch.energies)[:, None] / batch.sizes[:, None], 0.003)
    virial = _length((virials - batch.virials).flatten(1) / batch.sizes[:, None], 0.02)
    force = _length(forces - batch.forces, 0.02) / (1 + batch.forces.norm(dim=1) / 10)
    of_frames = _ENERGY_WEIGHT * energy + _VIRIAL_WEIGHT * batch.has_virial * virial
    return (batch.weights * of_frames).mean() + (batch.weights[batch.frames] * force).mean()


def _length(errors: Tensor, floor: float) -> Tensor:
    return (errors.square().sum(1) + floor**2).sqrt()
