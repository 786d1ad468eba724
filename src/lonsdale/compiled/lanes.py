"""Single-precision vectors for kernels, as wide as the processor's registers.

A value of type `Lanes` is one register of `LANES` numbers. A `Tile` is `ROWS` registers that
advance together, which hides the latency of one long chain of multiply-adds. Arithmetic mixes
tiles, lanes and scalars, repeating the smaller operand. A comparison gives an integer with one
bit for each number. Nothing here checks bounds: callers pad their arrays to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import llvmlite.binding
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any
Tile: TypeAlias = Any


def _has_avx512() -> bool:
    features = numba.config.CPU_FEATURES
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    return "+avx512f" in features


LANES = 16 if _has_avx512() else 8
ROWS = 4
TILE = ROWS * LANES

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_REGISTER = ir.VectorType(ir.FloatType(), LANES)
_MASK = ir.VectorType(ir.IntType(1), LANES)


class _Registers(types.Type):
    def __init__(self, rows: int) -> None:
        self.rows = rows
        super().__init__(name=f"Registers{rows}")


@register_model(_Registers)
class _RegistersModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Registers) -> None:
        super().__init__(manager, kind, ir.ArrayType(_REGISTER, kind.rows))


_LANES, _TILE = _Registers(1), _Registers(ROWS)


def _widest(*kinds: Any) -> _Registers:
    return _Registers(max(kind.rows for kind in kinds if isinstance(kind, _Registers)))


def _pick(builder: Any, first: Any, second: Any, indices: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_I32, len(indices)), indices)
    return builder.shuffle_vector(first, second, order)


def _splat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    return _pick(builder, builder.insert_element(empty, scalar, _I32(0)), empty, [0] * LANES)


def _rows(context: Any, builder: Any, kind: Any, value: Any, count: int) -> list[Any]:
    if isinstance(kind, _Registers):
        return [builder.extract_value(value, row % kind.rows) for row in range(count)]
    return [_splat(builder, context.cast(builder, value, kind, types.float32))] * count


def _call(builder: Any, name: str, *operands: Any) -> Any:
    signature = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _address(context: Any, builder: Any, signature: Any, args: Any, step: int = 0) -> Any:
    """Pointer to ``args[0][args[1]]``, with missing indices zero and ``step`` added to the first."""
    array_kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        given = zip(cgutils.unpack_tuple(builder, args[1]), index_kind, strict=True)
    else:
        given = zip([args[1]], [index_kind], strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    index += [_I64(0)] * (array_kind.ndim - len(index))
    index[0] = builder.add(index[0], _I64(step))
    array = context.make_array(array_kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, array_kind, array, index)


def _read(builder: Any, pointer: Any, kind: Any, row: int = 0) -> Any:
    pointer = builder.bitcast(builder.gep(pointer, [_I64(row * LANES)]), kind.as_pointer())
    return builder.load(pointer, align=4)


def _write(builder: Any, pointer: Any, value: Any, row: int = 0) -> None:
    pointer = builder.bitcast(builder.gep(pointer, [_I64(row * LANES)]), value.type.as_pointer())
    builder.store(value, pointer, align=4)


def _mask(builder: Any, bits: Any, row: int = 0) -> Any:
    shifted = builder.lshr(bits, _I64(row * LANES))
    return builder.bitcast(builder.trunc(shifted, ir.IntType(LANES)), _MASK)


def _rowwise(build: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        count = _widest(*signature.args).rows
        operands = [
            _rows(context, builder, kind, value, count)
            for kind, value in zip(signature.args, args, strict=True)
        ]
        rows = [build(builder, *row) for row in zip(*operands, strict=True)]
        if isinstance(signature.return_type, _Registers):
            return cgutils.pack_array(builder, rows)
        bits = _I64(0)
        for number, row in enumerate(rows):
            part = builder.zext(builder.bitcast(row, ir.IntType(LANES)), _I64)
            bits = builder.or_(bits, builder.shl(part, _I64(number * LANES)))
        return bits

    return generate


def _define_operator(symbol: Any, build: Callable[..., Any], result: Any = None) -> None:
    @type_callable(symbol)
    def _(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            if isinstance(left, _Registers) or isinstance(right, _Registers):
                return result or _widest(left, right)
            return None

        return typer

    for pair in (_Registers, _Registers), (_Registers, types.Number), (types.Number, _Registers):
        lower_builtin(symbol, *pair)(_rowwise(build))


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _prefix in "", "i":
        _define_operator(getattr(operator, _prefix + _name), getattr(ir.IRBuilder, _instruction))
_define_operator(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), types.int64)
_define_operator(operator.eq, lambda builder, a, b: builder.fcmp_ordered("==", a, b), types.int64)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, in one instruction where the processor has it."""
    name = f"llvm.fmuladd.v{LANES}f32"
    return _widest(a, b, c)(a, b, c), _rowwise(lambda builder, *row: _call(builder, name, *row))


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return a(a), _rowwise(lambda builder, row: _call(builder, f"llvm.sqrt.v{LANES}f32", row))


@intrinsic
def clip(_: Any, a: Any, low: Any, high: Any) -> Any:
    def build(builder: Any, row: Any, low: Any, high: Any) -> Any:
        row = builder.select(builder.fcmp_ordered("<", row, low), low, row)
        return builder.select(builder.fcmp_ordered(">", row, high), high, row)

    return a(a, low, high), _rowwise(build)


@intrinsic
def keep(_: Any, a: Any, bits: Any) -> Any:
    """``a`` where ``bits`` are set, zero elsewhere."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rows = [
            builder.select(_mask(builder, args[1], number), row, ir.Constant(_REGISTER, None))
            for number, row in enumerate(_rows(context, builder, a, args[0], a.rows))
        ]
        return cgutils.pack_array(builder, rows)

    return a(a, types.int64), generate


def _filler(kind: _Registers) -> Any:
    def fill(_: Any, scalar: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return cgutils.pack_array(builder, _rows(context, builder, scalar, args[0], kind.rows))

        return kind(scalar), generate

    return intrinsic(fill)


def _loader(kind: _Registers) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer = _address(context, builder, signature, args)
            rows = [_read(builder, pointer, _REGISTER, row) for row in range(kind.rows)]
            return cgutils.pack_array(builder, rows)

        return kind(array, index), generate

    return intrinsic(load)


full, full_tile = _filler(_LANES), _filler(_TILE)  # (scalar)
load, load_tile = _loader(_LANES), _loader(_TILE)  # (array, index): consecutive numbers


@intrinsic
def load_minus(_: Any, array: Any, index: Any, origin: Any) -> Any:
    """Doubles less ``origin``, rounded only then: a bond is as exact in a large cell as a small."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _address(context, builder, signature, args)
        doubles = _read(builder, pointer, ir.VectorType(ir.DoubleType(), LANES))
        row = builder.fptrunc(builder.fsub(doubles, _splat(builder, args[2])), _REGISTER)
        return cgutils.pack_array(builder, [row])

    return _LANES(array, index, types.float64), generate


@intrinsic
def spread(_: Any, array: Any, index: Any) -> Any:
    """A tile whose row r repeats the element r places after ``index`` along the first axis."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointers = [_address(context, builder, signature, args, row) for row in range(ROWS)]
        return cgutils.pack_array(builder, [_splat(builder, builder.load(p)) for p in pointers])

    return _TILE(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _address(context, builder, signature, args)
        for number, row in enumerate(_rows(context, builder, value, args[2], value.rows)):
            _write(builder, pointer, row, number)

    return types.void(array, index, value), generate


def _compress(builder: Any, row: Any, bits: Any) -> Any:
    if LANES == 16:
        name = f"llvm.experimental.vector.compress.v{LANES}f32"
        return _call(builder, name, row, _mask(builder, bits), ir.Constant(_REGISTER, None))
    # Without a compress instruction, look up the order of the lanes and permute them.
    orders = bytes(lane for mask in range(256) for lane in sorted(range(8), key=lambda i: ~mask >> i & 1))
    table = builder.module.globals.get("lane_orders") or cgutils.global_constant(
        builder, "lane_orders", cgutils.make_bytearray(orders)
    )
    entry = builder.gep(table, [_I64(0), builder.mul(bits, _I64(8))])
    order = builder.load(builder.bitcast(entry, ir.VectorType(ir.IntType(8), 8).as_pointer()), align=1)
    order = builder.zext(order, ir.VectorType(_I32, 8))
    packed = row
    for lane in map(_I32, range(8)):
        source = builder.extract_element(row, builder.extract_element(order, lane))
        packed = builder.insert_element(packed, source, lane)
    return packed


@intrinsic
def store_kept(_: Any, array: Any, index: Any, value: Any, bits: Any) -> Any:
    """Store the lanes whose bits are set, packed together. A whole vector is overwritten."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        packed = _compress(builder, builder.extract_value(args[2], 0), args[3])
        _write(builder, _address(context, builder, signature, args), packed)

    return types.void(array, index, _LANES, types.int64), generate


@intrinsic
def count(_: Any, bits: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


def _row_totals(builder: Any, rows: list[Any]) -> Any:
    """A vector of each row's sum. Rows are merged in pairs, so that shuffles are shared."""
    run, width = LANES, LANES  # numbers left of each row; numbers in each vector
    while run > 1:
        run //= 2
        if len(rows) == 1:
            rows, width = rows * 2, width // 2
        low = [i // run * 2 * run + i % run for i in range(width)]
        rows = [
            builder.fadd(_pick(builder, a, b, low), _pick(builder, a, b, [i + run for i in low]))
            for a, b in zip(rows[::2], rows[1::2], strict=True)
        ]
    return rows[0]


@intrinsic
def store_totals(_: Any, array: Any, index: Any, tile: Any) -> Any:
    """Store the sums of a tile's rows as `ROWS` consecutive numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        totals = _row_totals(builder, _rows(context, builder, tile, args[2], ROWS))
        _write(builder, _address(context, builder, signature, args), totals)

    return types.void(array, index, _TILE), generate


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        totals = _row_totals(builder, [builder.extract_value(args[0], 0)])
        return builder.extract_element(totals, _I32(0))

    return types.float32(_LANES), generate


@intrinsic
def fold(_: Any, tile: Any) -> Any:
    """The sum of a tile's rows."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c, d = _rows(context, builder, tile, args[0], ROWS)
        return cgutils.pack_array(builder, [builder.fadd(builder.fadd(a, b), builder.fadd(c, d))])

    return _LANES(_TILE), generate
