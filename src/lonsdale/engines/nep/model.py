"""A NEP4 potential and GPUMD's text file of it.

The equations are those of Fan et al., J. Chem. Phys. 157, 114801 (2022), with one network for
each element.
"""

import gzip
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ase.data import atomic_numbers, chemical_symbols

from lonsdale.arrays import Floats
from lonsdale.crystal.cell import Crystal
from lonsdale.crystal.neighbours import pairs_within
from lonsdale.errors import LonsdaleError

MAX_FILE_BYTES = 256_000_000  # NEP89 has 16 MB
MAX_CUTOFF = 15.0  # Å
# Amplitude and decay of each of the four terms of the universal screening function.
_UNIVERSAL_ZBL = (0.18175, 3.1998, 0.50986, 0.94229, 0.28022, 0.4029, 0.02817, 0.20162)


@dataclass(frozen=True, slots=True, eq=False)
class NepModel:
    """Axes: t an element, h a neuron, d a descriptor, n a radial channel, k a basis function."""

    numbers: tuple[int, ...]  # (t,) atomic numbers
    cutoffs: Floats  # (t, 2) Å, radial and angular; a pair takes the mean of its two
    max_degree: int  # of the three-body terms
    four_body: bool
    five_body: bool
    input_weights: Floats  # (t, h, d)
    biases: Floats  # (t, h), subtracted
    output_weights: Floats  # (t, h)
    offset: float  # eV, subtracted from each atom's energy
    radial: Floats  # (n, k, t, t)
    angular: Floats  # (n, k, t, t)
    scales: Floats  # (d,), multiplying the descriptors
    zbl: Floats | None  # (t, t, 10): inner and outer radius in Å, then four amplitudes and decays


def universal_zbl(n_elements: int, inner: float, outer: float) -> Floats:
    return np.tile([inner, outer, *_UNIVERSAL_ZBL], (n_elements, n_elements, 1))


def read_model(path: Path) -> NepModel:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise LonsdaleError(f"it is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
        return _parse(content.decode("utf-8-sig", "replace").replace("\r", "\n"))
    except OSError as error:
        raise LonsdaleError(f"{path}: {error.strerror or error}") from None
    except (EOFError, zlib.error):
        raise LonsdaleError(f"{path}: the compressed potential is truncated or damaged") from None
    except LonsdaleError as error:
        raise LonsdaleError(f"{path}: {error}") from None


def _parse(text: str) -> NepModel:
    kind = (text[:1000].split() or [""])[0].lower()
    if kind not in ("nep4", "nep4_zbl"):
        found = f"a {kind} file" if kind.startswith("nep") and kind.isprintable() else "something else"
        raise LonsdaleError(f"not a NEP4 potential (nep4 or nep4_zbl) but {found}")
    keys = ["zbl"] * (kind == "nep4_zbl") + ["cutoff", "n_max", "basis_size", "l_max", "ANN"]
    lines = []
    for _ in range(len(keys) + 1):
        line, _, text = text.lstrip().partition("\n")
        lines.append(line.split())
    header: dict[str, list[float]] = {}
    for key, fields in zip(keys, lines[1:], strict=True):
        if len(fields) < (2 if key == "l_max" else 3) or fields[0].lower() != key.lower():
            raise LonsdaleError(f"the header is truncated or damaged: no whole '{key}' line")
        header[key] = _numbers(fields[1:], f"the '{key}' line").tolist()
    symbols = [symbol.capitalize() for symbol in lines[0][2:]]
    if unknown := [symbol for symbol in symbols if not atomic_numbers.get(symbol)]:
        raise LonsdaleError(f"unknown element {unknown[0]} on its first line")
    if lines[0][1:2] != [str(len(set(symbols)))] or len(set(symbols)) != len(symbols) or not symbols:
        raise LonsdaleError("the first line must give the number of elements, then each one once")
    return _assemble(tuple(atomic_numbers[symbol] for symbol in symbols), header, text)


def _numbers(fields: list[str], where: str) -> Floats:
    try:
        values = np.array(fields, dtype=np.float64)
    except ValueError:
        raise LonsdaleError(f"truncated or damaged: something in {where} is not a number") from None
    if not np.isfinite(values).all():
        raise LonsdaleError(f"a value in {where} is not finite")
    return values


def _assemble(numbers: tuple[int, ...], header: dict[str, list[float]], body: str) -> NepModel:
    n_types = len(numbers)
    n_radial, n_angular = (int(value) + 1 for value in header["n_max"][:2])
    k_radial, k_angular = (int(value) + 1 for value in header["basis_size"][:2])
    degree, four, five, *further = (int(value) for value in [*header["l_max"], 0, 0])
    neurons, second_layer = (int(value) for value in header["ANN"][:2])
    if any(further) or second_layer or any(header.get("zbl", [])[2:]):
        raise LonsdaleError(
            "it uses descriptors beyond q222 and q1111, a second hidden layer or a ZBL cutoff "
            "by element, which Lonsdale does not support"
        )
    if min(n_radial, n_angular, k_radial, k_angular, neurons) < 1 or not 1 + bool(four) <= degree <= 8:
        raise LonsdaleError("the header is damaged: n_max, basis_size, l_max or ANN is out of range")
    # The radii, once or for each element, are followed by two counts of neighbours.
    radii = header["cutoff"][: 2 * n_types if len(header["cutoff"]) == 2 * n_types + 2 else 2]
    if len(header["cutoff"]) - len(radii) not in (0, 2) or not 0 < min(radii) <= max(radii) <= MAX_CUTOFF:
        raise LonsdaleError(f"the 'cutoff' line must hold radii between 0 and {MAX_CUTOFF:g} Å")
    size = n_radial + n_angular * (degree + bool(four) + bool(five))
    own_zbl = header.get("zbl", [1.0])[:2] == [0.0, 0.0]  # a table then ends the file
    lengths = [
        n_types * neurons * (size + 2),
        1,
        n_radial * k_radial * n_types**2,
        n_angular * k_angular * n_types**2,
        size,
        own_zbl * 5 * n_types * (n_types + 1),
    ]
    fields = body.split()
    values = _numbers(fields, "the parameters")
    if len(values) != sum(lengths):
        state = "truncated" if len(values) < sum(lengths) else "damaged"
        raise LonsdaleError(f"{state}: {len(values)} parameters where its header needs {sum(lengths)}")
    if (
        "e" in fields[-2].lower()
        and len(fields[-1].lstrip("-")) < len(fields[-2].lstrip("-"))
        and body[-1] != "\n"
    ):
        raise LonsdaleError("truncated: the file ends in the middle of its last parameter")
    networks, offset, radial, angular, scales, table = np.split(values, np.cumsum(lengths)[:-1])
    networks = networks.reshape(n_types, -1)
    zbl = universal_zbl(n_types, *header["zbl"][:2]) if "zbl" in header else None
    if zbl is not None and own_zbl:
        upper = np.triu_indices(n_types)
        zbl[upper] = zbl[upper[::-1]] = table.reshape(-1, 10)
    return NepModel(
        numbers=numbers,
        cutoffs=np.broadcast_to(np.reshape(radii, (-1, 2)), (n_types, 2)),
        max_degree=degree,
        four_body=bool(four),
        five_body=bool(five),
        input_weights=networks[:, : neurons * size].reshape(n_types, neurons, size),
        biases=networks[:, neurons * size : -neurons],
        output_weights=networks[:, -neurons:],
        offset=float(offset[0]),
        radial=radial.reshape(n_radial, k_radial, n_types, n_types),
        angular=angular.reshape(n_angular, k_angular, n_types, n_types),
        scales=scales,
        zbl=zbl,
    )


def format_model(model: NepModel, crystals: Sequence[Crystal]) -> str:
    """The file's text, for a model with one pair of cutoffs and the universal ZBL, if any.

    GPUMD sizes its neighbour lists from the file, which leaves room to spare in ``crystals``.
    """
    most_neighbours = [
        int(1.25 * max(np.diff(pairs_within(crystal, radius).starts).max() for crystal in crystals)) + 1
        for radius in model.cutoffs[0]
    ]
    symbols = " ".join(chemical_symbols[number] for number in model.numbers)
    lines = [f"nep4{'' if model.zbl is None else '_zbl'} {len(model.numbers)} {symbols}"]
    if model.zbl is not None:
        lines.append("zbl {:g} {:g}".format(*model.zbl[0, 0, :2]))
    lines += [
        "cutoff {:g} {:g} {} {}".format(*model.cutoffs[0], *most_neighbours),
        f"n_max {len(model.radial) - 1} {len(model.angular) - 1}",
        f"basis_size {model.radial.shape[1] - 1} {model.angular.shape[1] - 1}",
        f"l_max {model.max_degree} {2 * model.four_body} {int(model.five_body)}",
        f"ANN {model.biases.shape[1]} 0",
    ]
    flat_inputs = model.input_weights.reshape(len(model.numbers), -1)
    networks = np.hstack([flat_inputs, model.biases, model.output_weights])
    parts = (networks, [model.offset], model.radial, model.angular, model.scales)
    lines += [f"{value:15.7e}" for part in parts for value in np.ravel(part)]
    return "\n".join(lines) + "\n"
