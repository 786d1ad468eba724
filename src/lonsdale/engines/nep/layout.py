"""A potential and its scratch memory, laid out as the kernel reads them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lonsdale.arrays import Floats, Ints, Singles
from lonsdale.compiled.lanes import LANES, ROWS, TILE
from lonsdale.engines.nep.model import NepModel

# Rows of a table of neighbours, after those that the neighbour search fills.
KIND, DISTANCE, PULL_X, PULL_Y, PULL_Z = range(4, 9)


class Potential(NamedTuple):
    """The part of a model that covers some elements. Axes as in `NepModel`, padded with zeros.

    The constant in each basis function (T + 1)/2, and the descriptors' scales, are folded into
    the coefficients and the weights.
    """

    kinds: Ints  # (119,) each atomic number's index t, or −1
    reach: float  # Å, the longest cutoff
    angular_reach: float  # Å, also covers the ZBL term
    radial_cutoffs: Singles  # (t, t) Å
    angular_cutoffs: Singles  # (t, t) Å
    radial: Singles  # (t, t, n to LANES / LANES, k to ROWS, LANES)
    angular: Singles  # (t, t, n to ROWS, k)
    radial_basis: int
    radial_channels: int
    angular_channels: int
    max_degree: int
    four_body: bool
    five_body: bool
    input_weights: Singles  # (t, h to LANES / LANES, d to ROWS, LANES)
    biases: Singles  # (t, h to LANES)
    output_weights: Singles  # (t, h to LANES)
    offset: float
    zbl: Floats  # (t, t, 12): as in the model, then Z·Z e² in eV Å and 1/screening length in 1/Å


class Workspace(NamedTuple):
    """One thread's scratch memory. Axis b counts vectors of neighbours, and y harmonics."""

    near: Singles  # (9, capacity) neighbours within `reach`
    close: Singles  # (9, capacity) those within `angular_reach`
    basis: Singles  # (2, k, LANES) values and slopes
    per_basis: Singles  # (k to ROWS,) sums over neighbours, or derivatives by them
    channels: Singles  # (b, 2, n to ROWS, LANES) angular radial functions, and their slopes
    harmonics: Singles  # (b, y + ROWS, LANES)
    harmonic_weights: Singles  # (y + ROWS, LANES)
    moments: Singles  # (y + ROWS, n to LANES) sums of channel · harmonic
    moment_slopes: Singles  # the energy's derivatives by them
    descriptors: Singles  # (d + LANES,)
    descriptor_slopes: Singles  # the energy's derivatives by them
    neuron_slopes: Singles  # (h to LANES,)


def lay_out(model: NepModel, numbers: Sequence[int]) -> Potential:
    """Take what ``numbers`` need from the model, so that 89 elements cost no more than a few."""
    chosen = [model.numbers.index(number) for number in numbers]
    pairs = np.ix_(chosen, chosen)
    kinds = np.full(119, -1)
    kinds[list(numbers)] = range(len(numbers))
    cutoffs = (model.cutoffs[chosen, None] + model.cutoffs[None, chosen]) / 2
    radial, angular = (_unshifted(c.transpose(2, 3, 0, 1)[pairs]) for c in (model.radial, model.angular))
    zbl = np.zeros((len(chosen), len(chosen), 12))
    if model.zbl is not None:
        charges = np.array(numbers, float)
        zbl[..., :10] = model.zbl[pairs]
        zbl[..., 10] = 14.399645 * np.outer(charges, charges)
        zbl[..., 11] = 2.134563 * np.add.outer(charges**0.23, charges**0.23)
    return Potential(
        kinds=kinds,
        reach=float(max(cutoffs.max(), zbl[..., 1].max())),
        angular_reach=float(max(cutoffs[..., 1].max(), zbl[..., 1].max())),
        radial_cutoffs=_aligned(cutoffs[..., 0]),
        angular_cutoffs=_aligned(cutoffs[..., 1]),
        radial=_in_lanes(radial),
        angular=_aligned(_padded(angular, -2, ROWS)),
        radial_basis=radial.shape[3],
        radial_channels=radial.shape[2],
        angular_channels=angular.shape[2],
        max_degree=model.max_degree,
        four_body=model.four_body,
        five_body=model.five_body,
        input_weights=_in_lanes(model.input_weights[chosen] * model.scales),
        biases=_aligned(_padded(model.biases[chosen], -1, LANES)),
        output_weights=_aligned(_padded(model.output_weights[chosen], -1, LANES)),
        offset=model.offset,
        zbl=zbl,
    )


def new_workspace(potential: Potential, capacity: int) -> Workspace:
    """Room for ``capacity`` neighbours of one atom, a multiple of `TILE`."""
    blocks = capacity // LANES
    row = capacity + TILE + LANES  # off a power of two, or the rows would share cache sets
    harmonics = (potential.max_degree + 1) ** 2 + ROWS
    channels, angular_basis = potential.angular.shape[2:]
    moments = (harmonics, -(-channels // LANES) * LANES)
    descriptors = (potential.input_weights.shape[2] + LANES,)
    shapes = [
        (9, row),
        (9, row),
        (2, max(angular_basis, potential.radial.shape[3]), LANES),
        (potential.radial.shape[3],),
        (blocks + ROWS, 2, channels, LANES),
        (blocks + ROWS, harmonics, LANES),
        (harmonics, LANES),
        moments,
        moments,
        descriptors,
        descriptors,
        (potential.biases.shape[1],),
    ]
    return Workspace(*map(_aligned_zeros, shapes))


def _unshifted(coefficients: Floats) -> Floats:
    """Coefficients of (T_k + 1)/2, as coefficients of T_k."""
    result = coefficients / 2
    result[..., 0] += result.sum(axis=-1)
    return result


def _padded(array: Floats, axis: int, multiple: int) -> Floats:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, -array.shape[axis] % multiple)
    return np.pad(array, widths)


def _in_lanes(matrices: Floats) -> Singles:
    """(…, outputs, inputs) as (…, outputs / LANES, inputs, LANES)."""
    padded = _padded(_padded(matrices, -2, LANES), -1, ROWS)
    return _aligned(padded.reshape(*padded.shape[:-2], -1, LANES, padded.shape[-1]).swapaxes(-1, -2))


def _aligned_zeros(shape: tuple[int, ...]) -> Singles:
    """Starting on a cache line: a vector that straddles two loads at half speed."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    return memory[skip : skip + size].reshape(shape)


def _aligned(array: Floats) -> Singles:
    copy = _aligned_zeros(array.shape)
    copy[...] = array
    return copy
