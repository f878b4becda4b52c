"""Linear algebra on eight cells at once, one in each lane of the processor's vector registers.

A pair of conditions makes matrices so small that LAPACK would spend its time on being called.
Here every array has a last axis of `N_LANES` cells, and a `Lanes` value holds one number for each.
It adds, subtracts, multiplies and divides, also with a plain number on its right.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import get_item_pointer, get_or_insert_function, unpack_tuple
from numba.extending import intrinsic, models, overload, register_model

from skneuro._types import Floats

N_LANES = 8
TILE = 4  # matrices are worked on in squares of this side, so their sides are multiples of it

_VECTOR = ir.VectorType(ir.DoubleType(), N_LANES)


class Lanes(types.Type):
    """The numba type of `N_LANES` floats."""


_LANES = Lanes("Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, _VECTOR)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read ``array[index]`` of a C-ordered array. `index` is a tuple for all axes but the last."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), typ=_VECTOR, align=8)

    return _LANES(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write ``array[index] = value``."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        vector = _as_vectors(context, builder, signature.args[2:], args[2:])[0]
        builder.store(vector, _address(context, builder, signature, args), align=8)

    return types.void(array, index, value), emit


@intrinsic
def lanes(typing: Any, number: Any) -> Any:
    """Put one number into every lane."""
    return _LANES(number), _lane_by_lane(lambda builder, vector: vector)


@intrinsic
def if_above(typing: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Return ``np.where(value > limit, then, otherwise)``."""

    def choose(builder: ir.IRBuilder, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", value, limit), then, otherwise)

    return _LANES(value, limit, then, otherwise), _lane_by_lane(choose)


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    """Take the square root in each lane."""

    def root(builder: ir.IRBuilder, vector: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{N_LANES}f64")
        return builder.call(function, [vector])

    return _LANES(value), _lane_by_lane(root)


def _define(operations: tuple[Any, Any], instruction: Any) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        fused = _lane_by_lane(lambda *args: instruction(*args, flags=("contract",)))
        return _LANES(left, right), fused

    for operation in operations:
        overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == _LANES else None)


_define((operator.add, operator.iadd), ir.IRBuilder.fadd)
_define((operator.sub, operator.isub), ir.IRBuilder.fsub)
_define((operator.mul, operator.imul), ir.IRBuilder.fmul)
_define((operator.truediv, operator.itruediv), ir.IRBuilder.fdiv)


def _lane_by_lane(emit_vector: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        return emit_vector(builder, *_as_vectors(context, builder, signature.args, args))

    return emit


def _as_vectors(context: Any, builder: ir.IRBuilder, kinds: Any, values: Any) -> list[Any]:
    """Repeat each plain number over the lanes."""
    vectors, index = [], ir.IntType(32)
    for kind, value in zip(kinds, values, strict=True):
        vector = value
        if kind != _LANES:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_VECTOR(None), number, index(0))
            vector = builder.shuffle_vector(first, first, ir.VectorType(index, N_LANES)(None))
        vectors.append(vector)
    return vectors


def _address(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
    kind, index_kinds = signature.args[:2]
    if kind.layout != "C" or kind.dtype != types.float64 or kind.ndim != len(index_kinds) + 1:
        raise TypeError(f"Lanes need a C-ordered float64 array and a full index; got {kind}.")
    indices = [
        context.cast(builder, value, own, types.intp)
        for value, own in zip(unpack_tuple(builder, args[1]), index_kinds, strict=True)
    ]
    array = context.make_array(kind)(context, builder, args[0])
    first_lane = [*indices, context.get_constant(types.intp, 0)]
    pointer = get_item_pointer(context, builder, kind, array, first_lane)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@njit(inline="always")
def _add_multiples(sums: Any, factor: Any, values: Any) -> Any:
    a, b, c, d = values
    return sums[0] + factor * a, sums[1] + factor * b, sums[2] + factor * c, sums[3] + factor * d


@njit(inline="always")
def _column(rows: Floats, first: int, k: int) -> Any:
    return (
        load(rows, (first, k)),
        load(rows, (first + 1, k)),
        load(rows, (first + 2, k)),
        load(rows, (first + 3, k)),
    )


@njit(inline="always")
def _tile_of_products(rows: Floats, top: int, left: int, length: int) -> Any:
    """Multiply four rows from `top` by four from `left`, with the 16 sums held in registers."""
    zero = lanes(0)
    first = second = third = fourth = (zero, zero, zero, zero)
    for k in range(length):
        factors, values = _column(rows, top, k), _column(rows, left, k)
        first = _add_multiples(first, factors[0], values)
        second = _add_multiples(second, factors[1], values)
        third = _add_multiples(third, factors[2], values)
        fourth = _add_multiples(fourth, factors[3], values)
    return first, second, third, fourth


@njit(inline="always")
def whole_tiles(n: int) -> int:
    """Round up to a multiple of `TILE`."""
    return (n + TILE - 1) // TILE * TILE


@njit
def scratch(n_rows: int, n_columns: int) -> Floats:
    """Make an array that starts on a cache line, with rows that fall into different cache sets."""
    shape = (whole_tiles(n_rows), whole_tiles(n_columns) + 1, N_LANES)
    size = shape[0] * shape[1] * N_LANES
    memory = np.empty(size + N_LANES)
    start = N_LANES - np.intp(memory.ctypes.data) // 8 % N_LANES
    return memory[start : start + size].reshape(shape)


@njit
def inner_products(rows: Floats, n: int, length: int, out: Floats) -> None:
    """Write the lower triangle of ``rows[:n, :length] @ rows[:n, :length].T``.

    Both arrays need room for ``whole_tiles(n)`` rows, and the spare ones of `rows` become 0.
    """
    for i in range(n, whole_tiles(n)):
        for k in range(length):
            store(rows, (i, k), 0)
    for top in range(0, n, TILE):
        for left in range(0, top + 1, TILE):
            products = _tile_of_products(rows, top, left, length)
            for i in range(TILE):
                for j in range(TILE):
                    store(out, (top + i, left + j), products[i][j])


@njit
def cholesky_solve(matrix: Floats, n: int, vector: Floats) -> None:
    """Solve ``matrix[:n, :n] @ x = vector[:n]`` in place, from the lower triangle.

    `matrix` needs room for ``whole_tiles(n)`` rows and columns. It ends up as the Cholesky factor,
    with the reciprocals on its diagonal.
    """
    for i in range(n, whole_tiles(n)):
        for j in range(whole_tiles(n)):
            store(matrix, (i, j), i == j)
    for left in range(0, n, TILE):
        for top in range(left, n, TILE):
            products = _tile_of_products(matrix, top, left, left)
            for j in range(TILE):
                for i in range(TILE):
                    row, column = top + i, left + j
                    value = load(matrix, (row, column)) - products[i][j]
                    for k in range(j):
                        value -= load(matrix, (row, left + k)) * load(matrix, (column, left + k))
                    if row > column:
                        store(matrix, (row, column), value * load(matrix, (column, column)))
                    elif row == column:
                        store(matrix, (row, column), lanes(1) / sqrt(value))
    for i in range(n):
        value = load(vector, (i,))
        for k in range(i):
            value -= load(matrix, (i, k)) * load(vector, (k,))
        store(vector, (i,), value * load(matrix, (i, i)))
    for i in range(n - 1, -1, -1):
        value = load(vector, (i,)) * load(matrix, (i, i))
        store(vector, (i,), value)
        for k in range(i):
            store(vector, (k,), load(vector, (k,)) - load(matrix, (i, k)) * value)
