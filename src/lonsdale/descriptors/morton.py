"""Morton's Z-order curve, in any number of dimensions."""

import numpy as np
from numpy.typing import ArrayLike

from lonsdale.arrays import Ints
from lonsdale.errors import LonsdaleError


def morton_encode(cells: ArrayLike, bits: int) -> Ints:
    """The places on the curve of (…, n_dimensions) cells, whose coordinates run from 0 to 2^bits − 1.

    The bits are interleaved, the first dimension's lowest. Codes of over 63 bits are Python's integers.
    """
    cells = np.asarray(cells)
    if cells.dtype.kind not in "iu" or cells.min(initial=0) < 0 or int(cells.max(initial=0)) >> bits:
        raise LonsdaleError(f"with {bits} bits, coordinates are whole numbers from 0 to {2**bits - 1}")
    dimensions = cells.shape[-1]
    cells = cells.astype(_kind(dimensions, bits))
    return np.asarray(
        sum(
            (cells[..., axis] >> bit & 1) << (bit * dimensions + axis)
            for bit in range(bits)
            for axis in range(dimensions)
        )
    )


def morton_decode(codes: ArrayLike, dimensions: int, bits: int) -> Ints:
    """The (…, dimensions) cells at places on the curve."""
    codes = np.asarray(codes, _kind(dimensions, bits))
    if codes.min(initial=0) < 0 or int(codes.max(initial=0)) >> (dimensions * bits):
        raise LonsdaleError(f"a code lies outside the curve of {dimensions} dimensions and {bits} bits")
    columns = [
        sum((codes >> (bit * dimensions + axis) & 1) << bit for bit in range(bits))
        for axis in range(dimensions)
    ]
    return np.stack(columns, axis=-1).astype(np.int64)


def _kind(dimensions: int, bits: int) -> type:
    return np.int64 if dimensions * bits < 64 else object
