"""Fit a potential to frames."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lonsdale.crystal.elements import RADII
from lonsdale.engines.frames import Frame, less_elements, residuals
from lonsdale.engines.nep.engine import NepEngine
from lonsdale.engines.nep.fitting.batches import Batch, make_batches
from lonsdale.engines.nep.fitting.geometry import Geometry
from lonsdale.engines.nep.fitting.network import Network, Shape
from lonsdale.engines.nep.fitting.soap import Soap
from lonsdale.engines.nep.model import NepModel, universal_zbl
from lonsdale.errors import LonsdaleError
from lonsdale.io.files import replacing

_PEAK_RATE, _RESTART_RATE = 0.004, 0.0015
_ENERGY_WEIGHT, _VIRIAL_WEIGHT = 3.0, 0.7  # per eV/atom, beside forces in eV/Å
_KEPT_BYTES = 2e9  # of geometry, which is otherwise computed at every step
_CHECKPOINT_SECONDS = 20.0
_DIVERGED = "the fit diverged, and no potential was written; check the labels"


class Plan(NamedTuple):
    shape: Shape
    steps: int
    seed: int
    earlier: NepModel | None = None  # to go on from


def train(
    frames: Sequence[Frame],
    references: dict[int, float],
    plan: Plan,
    progress: Callable[[int], None] = lambda _: None,
    checkpoint: Path | None = None,
) -> NepModel:
    """``references`` holds an energy in eV for each element, by rising atomic number.

    The state is kept in ``checkpoint`` now and then, and taken from there if the file exists.
    """
    shape, steps, seed, earlier = plan
    network = Network(len(references), shape, seed)
    if earlier is not None:
        references = network.start_from(earlier, references)
    # The repulsion ends short of any bond, and keeps atoms apart where no frame has been.
    reach = round(1.45 * float(RADII[list(references)].min()), 2)
    zbl = universal_zbl(len(references), reach / 2, reach)
    start = network.to_model(references, zbl)
    repulsion = NepEngine(replace(start, output_weights=0 * start.output_weights, offset=0.0))
    shuffled = [frames[index] for index in np.random.default_rng(seed).permutation(len(frames))]
    batches = list(
        make_batches(
            less_elements(residuals(repulsion, shuffled), references), list(references), shape.cutoffs
        )
    )
    network.standardize(batches[:100], keep_energies=earlier is not None)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    parameters, batches = list(network.to(device).parameters()), [batch.to(device) for batch in batches]
    optimizer, peak_rate = Soap(parameters), _PEAK_RATE if earlier is None else _RESTART_RATE
    first_loss, saved, order = _mean_loss(network, batches), time.monotonic(), None
    if checkpoint is not None and checkpoint.exists():
        _restore(optimizer, checkpoint)
    kept, room = dict[int, Geometry](), _KEPT_BYTES
    for step in range(optimizer.steps, steps):
        epoch, place = divmod(step, len(batches))
        if order is None or place == 0:
            order = np.random.default_rng([seed, epoch]).permutation(len(batches))
        index = int(order[place])
        geometry = kept.get(index) or network.geometry(batches[index])
        if index not in kept and (room := room - geometry.n_bytes) > 0:
            kept[index] = geometry
        loss = loss_of(network, batches[index], geometry)
        if not math.isfinite(loss.item()):
            raise LonsdaleError(_DIVERGED)
        optimizer.step(
            torch.autograd.grad(loss, parameters), peak_rate * min((step + 1) / 200, 1 - step / steps)
        )
        if checkpoint is not None and time.monotonic() > saved + _CHECKPOINT_SECONDS:
            with replacing(checkpoint) as temporary:
                np.savez(temporary, optimizer.steps, *(t.detach().cpu().numpy() for t in optimizer.tensors()))
            saved = time.monotonic()
        progress(step + 1)
    if not _mean_loss(network, batches) < 3 * first_loss:
        raise LonsdaleError(_DIVERGED)
    return network.to_model(references, zbl)


@torch.no_grad()
def _restore(optimizer: Soap, checkpoint: Path) -> None:
    with np.load(checkpoint) as stored:
        steps, *arrays = stored.values()
    optimizer.steps = int(steps)
    for tensor, array in zip(optimizer.tensors(), arrays, strict=True):
        tensor.copy_(torch.from_numpy(array))


def _mean_loss(network: Network, batches: list[Batch]) -> float:
    return float(np.mean([loss_of(network, batch, network.geometry(batch)).item() for batch in batches[:10]]))


def loss_of(network: Network, batch: Batch, geometry: Geometry) -> Tensor:
    """Lengths of errors, not their squares, so that a few wild frames do not rule the fit."""
    energies, forces, virials = network(batch, geometry)
    energy = _length((energies - batch.energies)[:, None] / batch.sizes[:, None], 0.01)
    virial = _length(batch.symmetrized(virials - batch.virials) / batch.sizes[:, None], 0.04)
    force = _length(batch.on_sites(forces - batch.forces), 0.1) / (
        1 + batch.forces[batch.atoms].norm(dim=1) / 10
    )
    of_frames = (
        _ENERGY_WEIGHT * batch.energy_weights * energy + _VIRIAL_WEIGHT * batch.stress_weights * virial
    )
    return (batch.weights * of_frames).mean() + (batch.weights[batch.frames] * force).mean()


def _length(errors: Tensor, floor: float) -> Tensor:
    return (errors.square().sum(1) + floor**2).sqrt()
