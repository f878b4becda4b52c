"""A numba type for a few short rows of float32 that stay in the processor's vector registers.

The compiler will not vectorise a loop that reads and writes a dozen rows, because they might
overlap. A tile states the vectors outright, and LLVM maps them to whatever the processor has.
A tile adds, subtracts, multiplies and divides with a tile or a number on its right.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import (
    alloca_once_value,
    for_range,
    get_item_pointer,
    pack_array,
    unpack_tuple,
)
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

# Columns in a tile. numba keeps the kernels of each kind of processor apart.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8

_ROW, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)
_INDEX = ir.IntType(64)
_FUSED = ("contract", "nsz")  # allows multiply-adds, and dropping "+ 0"; NaN still propagates


class Tile(types.Type):
    """The type of `n_rows` by `LANES` numbers."""

    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows
        super().__init__(f"Tile({n_rows})")


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(_ROW, tile.n_rows))


@intrinsic
def load(typing: Any, matrix: Any, rows: Any, column: Any) -> Any:
    """Read a tile from contiguous rows. `rows` is a tuple; past the end means the last row."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args)
        return pack_array(builder, [_load_row(builder, at) for at in addresses])

    return Tile(len(rows))(matrix, rows, column), emit


@intrinsic
def store(typing: Any, matrix: Any, rows: Any, column: Any, tile: Any) -> Any:
    """Write a tile where `load` would read it."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        addresses = _addresses(context, builder, signature, args)
        for at, row in zip(addresses, unpack_tuple(builder, args[3]), strict=True):
            builder.store(row, builder.bitcast(at, _ROW.as_pointer()), align=4)

    return types.void(matrix, rows, column, tile), emit


@intrinsic
def combine(typing: Any, matrix: Any, tile: Any) -> Any:
    """Return ``matrix @ tile``. In a constant tuple of tuples, zeros and ones cost nothing."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        rows, sums = unpack_tuple(builder, args[1]), []
        for factors in unpack_tuple(builder, args[0]):
            total = _ROW(None)
            for factor, row in zip(unpack_tuple(builder, factors), rows, strict=True):
                term = builder.fmul(_repeat(builder, factor), row, flags=_FUSED)
                is_zero = builder.fcmp_ordered("==", factor, factor.type(0))
                total = builder.select(is_zero, total, builder.fadd(total, term, flags=_FUSED))
            sums.append(total)
        return pack_array(builder, sums)

    return Tile(len(matrix))(matrix, tile), emit


@intrinsic
def product(typing: Any, matrix: Any, rows: Any, panel: Any) -> Any:
    """Return the left and the right tile of ``matrix[rows, :len(panel)] @ panel``.

    `matrix` may have any strides. `panel` is C-ordered, with ``2 * LANES`` columns.
    """
    halves = types.UniTuple(Tile(len(rows)), 2)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        left, right = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 2)
        )
        own_rows = _clipped(context, builder, signature, args)
        sums = [[alloca_once_value(builder, _ROW(None)) for _ in own_rows] for _ in range(2)]
        with for_range(builder, unpack_tuple(builder, right.shape)[0]) as step:
            pair = builder.gep(right.data, [builder.mul(step.index, _INDEX(2 * LANES))])
            vectors = [_load_row(builder, builder.gep(pair, [_INDEX(at)])) for at in (0, LANES)]
            for row, *totals in zip(own_rows, *sums, strict=True):
                at = get_item_pointer(context, builder, matrix, left, [row, step.index])
                factor = _repeat(builder, builder.load(at))
                for total, vector in zip(totals, vectors, strict=True):
                    term = builder.fmul(factor, vector, flags=_FUSED)
                    builder.store(builder.fadd(builder.load(total), term, flags=_FUSED), total)
        tiles = [pack_array(builder, [builder.load(total) for total in half]) for half in sums]
        return context.make_tuple(builder, halves, tiles)

    return halves(matrix, rows, panel), emit


@intrinsic
def if_below(typing: Any, tile: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Return ``np.where(tile < limit, then, otherwise)``."""

    def choose(builder: ir.IRBuilder, row: Any, limit: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", row, limit), then, otherwise)

    return tile(tile, limit, then, otherwise), _row_by_row(choose)


@intrinsic
def to_exponent(typing: Any, tile: Any) -> Any:
    """Shift the lowest bits of each number into the place of its exponent."""

    def shift(builder: ir.IRBuilder, row: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(row, _INTEGERS), _INTEGERS(23)), _ROW)

    return tile(tile), _row_by_row(shift)


def _define(operation: Any, instruction: Any) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return left(left, right), _row_by_row(lambda *args: instruction(*args, flags=_FUSED))

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Tile) else None)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)


def _row_by_row(emit_row: Callable[..., Any]) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        n_rows = signature.return_type.n_rows
        operands = [
            unpack_tuple(builder, value)
            if isinstance(kind, Tile)
            else [_repeat(builder, context.cast(builder, value, kind, types.float32))] * n_rows
            for kind, value in zip(signature.args, args, strict=True)
        ]
        return pack_array(builder, [emit_row(builder, *x) for x in zip(*operands, strict=True)])

    return emit


def _clipped(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> list[Any]:
    """List the rows of the second argument, with those past the first's end made its last."""
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    last, rows = builder.sub(unpack_tuple(builder, matrix.shape)[0], _INDEX(1)), []
    for row in unpack_tuple(builder, args[1]):
        row = context.cast(builder, row, signature.args[1].dtype, types.intp)
        rows.append(builder.select(builder.icmp_signed("<", row, last), row, last))
    return rows


def _addresses(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> list[Any]:
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    return [
        get_item_pointer(context, builder, signature.args[0], matrix, [row, args[2]])
        for row in _clipped(context, builder, signature, args)
    ]


def _load_row(builder: ir.IRBuilder, address: Any) -> Any:
    return builder.load(builder.bitcast(address, _ROW.as_pointer()), typ=_ROW, align=4)


def _repeat(builder: ir.IRBuilder, number: Any) -> Any:
    row = builder.insert_element(_ROW(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(row, row, _INTEGERS(None))
