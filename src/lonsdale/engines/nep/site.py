"""One atom's NEP energy, and its derivative by the vector to each neighbour.

Neighbours lie along the vector lanes. Each stage has a forward half, from geometry to
descriptors, and a backward half that carries the energy's derivative the other way.
"""

import math

from lonsdale.arrays import Floats, Singles
from lonsdale.compiled.kernels import inner
from lonsdale.compiled.lanes import (
    LANES,
    ROWS,
    TILE,
    Lanes,
    clip,
    count,
    fma,
    fold,
    full,
    full_tile,
    keep,
    load,
    load_tile,
    spread,
    sqrt,
    store,
    store_kept,
    store_totals,
    total,
)
from lonsdale.crystal.harmonics import fill_harmonics, harmonics_gradient
from lonsdale.crystal.neighbours import X, Y, Z
from lonsdale.engines.nep.layout import DISTANCE, KIND, PULL_X, PULL_Y, PULL_Z, Potential, Workspace

FIVE_BODY = 7 / 15  # the five-body descriptor over the square of the degree-1 descriptor
_WIGNER = -math.sqrt(2 / 35)  # the 3j symbol (2 2 2; 0 0 0)
_ROOT3 = math.sqrt(3)
_FAR = 1000.0  # Å, where the padding lies


def four_body(m0: Lanes, c1: Lanes, s1: Lanes, c2: Lanes, s2: Lanes) -> Lanes:
    """The cubic invariant of the five moments of degree 2."""
    axial = m0 * (m0 * m0 + 1.5 * (c1 * c1 + s1 * s1) - 3.0 * (c2 * c2 + s2 * s2))
    return _WIGNER * (axial + 3.0 * _ROOT3 * (0.5 * c2 * (c1 * c1 - s1 * s1) + c1 * s1 * s2))


_four_body = inner(four_body)


@inner
def select_close(potential: Potential, work: Workspace, n_near: int) -> int:
    """Pad the near neighbours, measure them, and copy those in angular reach to `close`."""
    near, close = work.near, work.close
    store(near, (X, n_near), full_tile(_FAR))
    store(near, (Y, n_near), full_tile(0.0))
    store(near, (Z, n_near), full_tile(0.0))
    n_close = 0
    for start in range(0, n_near + (-n_near) % TILE, LANES):
        x, y, z = load(near, (X, start)), load(near, (Y, start)), load(near, (Z, start))
        squared = fma(x, x, fma(y, y, z * z))
        store(near, (DISTANCE, start), sqrt(squared))
        inside = squared < potential.angular_reach**2
        for field in range(DISTANCE + 1):
            store_kept(close, (field, n_close), load(near, (field, start)), inside)
        n_close += count(inside)
    for field in (X, Y, Z):
        store(close, (field, n_close), full(0.0))
    store(close, (DISTANCE, n_close), full(_FAR))
    return n_close


@inner
def _envelope(distance: Lanes, cutoff: float, chosen: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """The cutoff function and Chebyshev's variable, each followed by its slope in 1/Å."""
    rest = clip(fma(distance, -1.0 / cutoff, 1.0), 0.0, 1.0)
    # cos²(πr/2r_c) is sin²(angle), and the series of the sine keeps it exact at the cutoff.
    angle = rest * (math.pi / 2)
    square = angle * angle
    sine = fma(square, -1 / 39916800 * 0.9844, 1 / 362880)  # the factor stands in for later terms
    sine = fma(square, fma(square, fma(square, sine, -1 / 5040), 1 / 120), -1 / 6)
    sine = keep(fma(square * sine, angle, angle), chosen)
    cosine = fma(square, fma(square, 1 / 479001600, -1 / 3628800), 1 / 40320)
    cosine = fma(square, fma(square, fma(square, fma(square, cosine, -1 / 720), 1 / 24), -0.5), 1.0)
    slope = sine * cosine * (-math.pi / cutoff)
    return sine * sine, slope, fma(rest + rest, rest, -1.0), rest * (-4.0 / cutoff)


@inner
def radial_descriptors(potential: Potential, work: Workspace, kind: int, n_near: int) -> None:
    n_blocks, n_basis = potential.radial.shape[2:4]
    for block in range(n_blocks):
        store(work.descriptors, block * LANES, full(0.0))
    sums = work.basis[0]
    for other in range(len(potential.radial)):
        present = False
        for start in range(0, n_near, TILE):
            chosen = load_tile(work.near, (KIND, start)) == other
            if chosen == 0:
                continue
            if not present:
                present = True
                for k in range(0, n_basis, ROWS):
                    store(sums, k, full_tile(0.0))
            distance = load_tile(work.near, (DISTANCE, start))
            value, _, x, _ = _envelope(distance, potential.radial_cutoffs[kind, other], chosen)
            before = value * x  # T(−1) = T(1)
            for k in range(potential.radial_basis):
                store(sums, k, load(sums, k) + fold(value))
                before, value = value, fma(x + x, value, before * -1.0)
        if not present:
            continue
        for k in range(0, n_basis, ROWS):
            store_totals(work.per_basis, k, load_tile(sums, k))
        for block in range(n_blocks):
            mixed = _mix(potential.radial[kind, other, block], work.per_basis)
            store(work.descriptors, block * LANES, load(work.descriptors, block * LANES) + mixed)


@inner
def _mix(weights: Singles, inputs: Singles) -> Lanes:
    """Σ_i weights[i, lane] · inputs[i]"""
    mixed = full_tile(0.0)
    for index in range(0, len(weights), ROWS):
        mixed = fma(load_tile(weights, index), spread(inputs, index), mixed)
    return fold(mixed)


@inner
def _unmix(weights: Singles, slopes: Singles, out: Singles) -> None:
    """out[i] = Σ weights[block, i, lane] · slopes[block, lane]: the way back through `_mix`."""
    for index in range(0, weights.shape[1], ROWS):
        summed = full_tile(0.0)
        for block in range(len(weights)):
            summed = fma(load_tile(weights, (block, index)), load(slopes, block * LANES), summed)
        store_totals(out, index, summed)


@inner
def radial_pulls(potential: Potential, work: Workspace, kind: int, n_near: int) -> None:
    near = work.near
    for start in range(0, n_near, TILE):
        store(near, (PULL_Z, start), full_tile(0.0))  # holds dE/dr until the last loop
    for other in range(len(potential.radial)):
        present = False
        for start in range(0, n_near, TILE):
            chosen = load_tile(near, (KIND, start)) == other
            if chosen == 0:
                continue
            if not present:
                present = True
                _unmix(potential.radial[kind, other], work.descriptor_slopes, work.per_basis)
            distance = load_tile(near, (DISTANCE, start))
            cutoff = potential.radial_cutoffs[kind, other]
            envelope, envelope_slope, x, x_slope = _envelope(distance, cutoff, chosen)
            # Clenshaw's recurrence for the series and its derivative.
            value = later = slope = slope_later = full_tile(0.0)
            for k in range(potential.radial_basis - 1, 0, -1):
                slope_later, slope = slope, fma(x + x, slope, value - slope_later)
                later, value = value, fma(x + x, value, work.per_basis[k] - later)
            series = fma(x, value, work.per_basis[0] - later)
            series_slope = fma(x + x, slope, value - (slope_later + slope_later))
            pull = fma(series, envelope_slope, series_slope * x_slope * envelope)
            store(near, (PULL_Z, start), load_tile(near, (PULL_Z, start)) + pull)
    for start in range(0, n_near, LANES):
        pull = load(near, (PULL_Z, start)) / load(near, (DISTANCE, start))
        for axis in range(3):
            store(near, (PULL_X + axis, start), pull * load(near, (X + axis, start)))


@inner
def _fill_channels(potential: Potential, work: Workspace, kind: int, block: int) -> None:
    """The angular radial functions of one vector of neighbours, and their slopes."""
    n_channels, n_basis = potential.angular.shape[2:]
    channels, basis = work.channels[block], work.basis
    distance = load(work.close, (DISTANCE, block * LANES))
    for n in range(0, n_channels, ROWS):
        store(channels, (0, n), full_tile(0.0))
        store(channels, (1, n), full_tile(0.0))
    for other in range(len(potential.angular)):
        chosen = load(work.close, (KIND, block * LANES)) == other
        if chosen == 0:
            continue
        value, slope, x, x_slope = _envelope(distance, potential.angular_cutoffs[kind, other], chosen)
        before, slope_before = value * x, fma(value, x_slope, slope * x)
        for k in range(n_basis):
            store(basis, (0, k), value)
            store(basis, (1, k), slope)
            slope_before, slope = slope, fma(x + x, slope, (x_slope + x_slope) * value - slope_before)
            before, value = value, fma(x + x, value, before * -1.0)
        coefficients = potential.angular[kind, other]
        for n in range(0, n_channels, ROWS):
            values, slopes = load_tile(channels, (0, n)), load_tile(channels, (1, n))
            for k in range(n_basis):
                factors = spread(coefficients, (n, k))
                values = fma(factors, load(basis, (0, k)), values)
                slopes = fma(factors, load(basis, (1, k)), slopes)
            store(channels, (0, n), values)
            store(channels, (1, n), slopes)


@inner
def _directions(close: Singles, start: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Unit vectors to neighbours, and one over their distances."""
    inverse = 1.0 / load(close, (DISTANCE, start))
    x, y, z = load(close, (X, start)), load(close, (Y, start)), load(close, (Z, start))
    return x * inverse, y * inverse, z * inverse, inverse


@inner
def angular_descriptors(potential: Potential, work: Workspace, kind: int, n_close: int) -> None:
    n_blocks = (n_close + LANES - 1) // LANES
    moments, n_channels = work.moments, potential.angular_channels
    for block in range(n_blocks):
        _fill_channels(potential, work, kind, block)
        x, y, z, _ = _directions(work.close, block * LANES)
        fill_harmonics(work.harmonics[block], potential.max_degree, x, y, z)
    # Harmonics go two at a time, to share the loads. An odd one out is paired with zeros.
    for n in range(0, n_channels, ROWS):
        for index in range(1, (potential.max_degree + 1) ** 2, 2):
            first = second = full_tile(0.0)
            for block in range(n_blocks):
                channels = load_tile(work.channels, (block, 0, n))
                first = fma(channels, load(work.harmonics, (block, index)), first)
                second = fma(channels, load(work.harmonics, (block, index + 1)), second)
            store_totals(moments, (index, n), first)
            store_totals(moments, (index + 1, n), second)
    # Each store spills zeros into the descriptors that follow, so they are written in order.
    offset = potential.radial_channels
    for degree in range(1, potential.max_degree + 1):
        for n in range(0, n_channels, LANES):
            power = full(0.0)
            for index in range(degree**2, (degree + 1) ** 2):
                power = fma(load(moments, (index, n)), load(moments, (index, n)), power)
            store(work.descriptors, offset + n, power)
        offset += n_channels
    if potential.four_body:
        for n in range(0, n_channels, LANES):
            m0, c1, s1, c2, s2 = _quadrupoles(moments, n)
            store(work.descriptors, offset + n, _four_body(m0, c1, s1, c2, s2))
        offset += n_channels
    if potential.five_body:
        for n in range(0, n_channels, LANES):
            power = load(work.descriptors, potential.radial_channels + n)
            # The lanes past the last channel meet zero weights.
            store(work.descriptors, offset + n, FIVE_BODY * power * power)


@inner
def _quadrupoles(moments: Singles, n: int) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    m0, c1, s1 = load(moments, (4, n)), load(moments, (5, n)), load(moments, (6, n))
    return m0, c1, s1, load(moments, (7, n)), load(moments, (8, n))


@inner
def _fill_moment_slopes(potential: Potential, work: Workspace) -> None:
    n_channels, first = potential.angular_channels, potential.radial_channels
    moments, out = work.moments, work.moment_slopes
    fourth = first + potential.max_degree * n_channels
    fifth = fourth + potential.four_body * n_channels
    for n in range(0, n_channels, LANES):
        for degree in range(1, potential.max_degree + 1):
            slope = 2.0 * load(work.descriptor_slopes, first + (degree - 1) * n_channels + n)
            if degree == 1 and potential.five_body:
                power = load(work.descriptors, first + n)
                slope = fma(4.0 * FIVE_BODY * power, load(work.descriptor_slopes, fifth + n), slope)
            for index in range(degree**2, (degree + 1) ** 2):
                store(out, (index, n), slope * load(moments, (index, n)))
        if potential.four_body:
            slope = 3.0 * _WIGNER * load(work.descriptor_slopes, fourth + n)
            m0, c1, s1, c2, s2 = _quadrupoles(moments, n)
            gradient = (
                m0 * m0 + 0.5 * (c1 * c1 + s1 * s1) - c2 * c2 - s2 * s2,
                m0 * c1 + _ROOT3 * (c2 * c1 + s1 * s2),
                m0 * s1 + _ROOT3 * (c1 * s2 - c2 * s1),
                0.5 * _ROOT3 * (c1 * c1 - s1 * s1) - 2.0 * m0 * c2,
                _ROOT3 * c1 * s1 - 2.0 * m0 * s2,
            )
            for m in range(5):
                store(out, (4 + m, n), fma(slope, gradient[m], load(out, (4 + m, n))))


@inner
def angular_pulls(potential: Potential, work: Workspace, n_close: int) -> None:
    _fill_moment_slopes(potential, work)
    for block in range((n_close + LANES - 1) // LANES):
        outward = full_tile(0.0)
        for index in range(1, (potential.max_degree + 1) ** 2, ROWS):
            weights = slopes = full_tile(0.0)
            for n in range(potential.angular_channels):
                factors = spread(work.moment_slopes, (index, n))
                weights = fma(factors, load(work.channels, (block, 0, n)), weights)
                slopes = fma(factors, load(work.channels, (block, 1, n)), slopes)
            store(work.harmonic_weights, index, weights)
            outward = fma(slopes, load_tile(work.harmonics, (block, index)), outward)
        start = block * LANES
        x, y, z, inverse = _directions(work.close, start)
        u, v, w = harmonics_gradient(work.harmonic_weights, potential.max_degree, x, y, z)
        along = fold(outward) - fma(u, x, fma(v, y, w * z)) * inverse
        store(work.close, (PULL_X, start), fma(along, x, u * inverse))
        store(work.close, (PULL_Y, start), fma(along, y, v * inverse))
        store(work.close, (PULL_Z, start), fma(along, z, w * inverse))


@inner
def network_energy(potential: Potential, work: Workspace, kind: int) -> float:
    """The energy in eV from `descriptors`; its derivatives go to `descriptor_slopes`."""
    weights = potential.input_weights[kind]
    for block in range(len(weights)):
        store(work.neuron_slopes, block * LANES, _mix(weights[block], work.descriptors))
    energy = -potential.offset
    for start in range(0, len(weights) * LANES, LANES):
        active = _tanh(load(work.neuron_slopes, start) - load(potential.biases, (kind, start)))
        output = load(potential.output_weights, (kind, start))
        energy += total(output * active)
        store(work.neuron_slopes, start, output * fma(active * -1.0, active, 1.0))
    _unmix(weights, work.neuron_slopes, work.descriptor_slopes)
    return energy


@inner
def _tanh(value: Lanes) -> Lanes:
    # Lambert's continued fraction at a quarter of the argument, then two doublings.
    quarter = clip(value, -9.0, 9.0) * 0.25
    square = quarter * quarter
    top = quarter * fma(square, fma(square, fma(square, 1 / 135135, 2 / 715), 5 / 39), 1.0)
    bottom = fma(square, fma(square, fma(square, 4 / 19305, 10 / 429), 6 / 13), 1.0)
    for _ in range(2):
        top, bottom = (top + top) * bottom, fma(top, top, bottom * bottom)
    return top / bottom


@inner
def add_repulsion(zbl: Floats, close: Singles, n_close: int) -> float:
    """Half the screened nuclear repulsion with each neighbour. ``zbl`` is the atom's row."""
    energy = 0.0
    for index in range(n_close):
        terms, distance = zbl[int(close[KIND, index])], close[DISTANCE, index]
        if distance >= terms[1]:
            continue
        screening = screening_slope = 0.0
        for term in range(2, 10, 2):
            decay = terms[term + 1] * terms[11]
            part = terms[term] * math.exp(-decay * distance)
            screening += part
            screening_slope -= decay * part
        rate = math.pi / (terms[1] - terms[0])
        angle = rate * max(0.0, distance - terms[0])
        switch, switch_slope = 0.5 + 0.5 * math.cos(angle), -0.5 * rate * math.sin(angle)
        bare = 0.5 * terms[10] / distance
        energy += bare * screening * switch
        slope = bare * ((screening_slope - screening / distance) * switch + screening * switch_slope)
        for axis in range(3):
            close[PULL_X + axis, index] += slope * close[X + axis, index] / distance
    return energy
