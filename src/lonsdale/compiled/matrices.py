"""Three-vectors and 3 × 3 matrices as tuples, which kernels keep in registers."""

from typing import TypeAlias

from lonsdale.arrays import Floats
from lonsdale.compiled.kernels import inner

Vector: TypeAlias = tuple[float, float, float]
Matrix: TypeAlias = tuple[Vector, Vector, Vector]  # rows

IDENTITY: Matrix = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@inner
def row(array: Floats, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@inner
def set_row(array: Floats, index: int, value: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = value


@inner
def matrix(array: Floats) -> Matrix:
    return row(array, 0), row(array, 1), row(array, 2)


@inner
def set_matrix(array: Floats, value: Matrix) -> None:
    for index in range(3):
        set_row(array, index, value[index])


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inner
def plus(a: Vector, factor: float, b: Vector) -> Vector:
    """a + factor · b"""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inner
def times(a: Vector, m: Matrix) -> Vector:
    """The row vector ``a @ m``."""
    return plus(plus(scaled(m[0], a[0]), a[1], m[1]), a[2], m[2])


@inner
def applied(m: Matrix, a: Vector) -> Vector:
    """The column vector ``m @ a``."""
    return dot(m[0], a), dot(m[1], a), dot(m[2], a)


@inner
def product(a: Matrix, b: Matrix) -> Matrix:
    return times(a[0], b), times(a[1], b), times(a[2], b)


@inner
def transposed(m: Matrix) -> Matrix:
    return (m[0][0], m[1][0], m[2][0]), (m[0][1], m[1][1], m[2][1]), (m[0][2], m[1][2], m[2][2])


@inner
def determinant(m: Matrix) -> float:
    return dot(m[0], cross(m[1], m[2]))


@inner
def reciprocal(m: Matrix) -> Matrix:
    """The inverse, transposed. For a lattice, row i is normal to the faces that vector i joins."""
    factor = 1.0 / determinant(m)
    return (
        scaled(cross(m[1], m[2]), factor),
        scaled(cross(m[2], m[0]), factor),
        scaled(cross(m[0], m[1]), factor),
    )
