"""Fixed-width float32 vectors for numba.

LLVM keeps a sum of rows in registers only when it knows their width, which a numba loop over a
row's length does not tell it. These vectors compile to whatever SIMD the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from viewrec.runtime.jit import kernel

TILE_ROWS, TILE_COLUMNS = 6, 16


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _vector(lanes.width))


def _vector(width: int) -> Any:
    return ir.VectorType(ir.FloatType(), width)


def _address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


@intrinsic(prefer_literal=True)
def zeros(typing: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return ir.Constant(_vector(width.literal_value), None)

    return Lanes(width.literal_value)(width), generate


@intrinsic
def add_scaled(typing: Any, total: Any, scale: Any, array: Any, offset: Any) -> Any:
    """`total + scale * array.flat[offset : offset + width]`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _vector(total.width)
        address = _address(context, builder, array, args[2], args[3])
        row = builder.load(builder.bitcast(address, vector.as_pointer()), align=4)
        first = builder.insert_element(ir.Constant(vector, None), args[1], cgutils.int32_t(0))
        lane_zero = ir.Constant(ir.VectorType(cgutils.int32_t, total.width), None)
        scales = builder.shuffle_vector(first, first, lane_zero)
        # A product and a sum that are only allowed to fuse would round differently in each caller.
        kind, name = ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{total.width}f32"
        fused = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(fused, [scales, row, args[0]])

    return total(total, types.float32, array, types.intp), generate


@intrinsic
def store(typing: Any, total: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset : offset + width] = total`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[1], args[2])
        builder.store(args[0], builder.bitcast(address, args[0].type.as_pointer()), align=4)

    return types.none(total, array, types.intp), generate


@intrinsic
def prefetch(typing: Any, like: Any, array: Any, offset: Any) -> Any:
    """Start loading what `add_scaled(like, ..., array, offset)` would read."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        start = _address(context, builder, array, args[1], args[2])
        for line in range(0, like.width, 16):
            address = builder.bitcast(builder.gep(start, [word(line)]), cgutils.voidptr_t)
            builder.call(hint, [address, word(0), word(3), word(1)])

    return types.none(like, array, types.intp), generate


def as_panels(matrix: np.ndarray) -> np.ndarray:
    """The right side of a product as `multiply_tile` reads it: in strips of columns a tile wide."""
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % TILE_COLUMNS)))
    return np.ascontiguousarray(padded.reshape(len(matrix), -1, TILE_COLUMNS).swapaxes(0, 1))


@kernel()
def multiply_tile(left: Any, right: Any, depth: int, target: Any, add: bool) -> None:
    """One tile of a matrix product, summed in registers and then stored or added.

    `left` is a flat array, where the tile starts, and the steps to its next row and column. `right`
    is an array and where `depth` rows of a tile's width start. `target` is a matrix and a place.
    """
    (x, start, down, along), (panels, at), (out, to) = left, right, target
    a = b = c = d = e = f = zeros(16)
    for j in range(depth):
        place, row = start + j * along, at + j * TILE_COLUMNS
        a = add_scaled(a, x[np.uint64(place)], panels, row)
        b = add_scaled(b, x[np.uint64(place + down)], panels, row)
        c = add_scaled(c, x[np.uint64(place + 2 * down)], panels, row)
        d = add_scaled(d, x[np.uint64(place + 3 * down)], panels, row)
        e = add_scaled(e, x[np.uint64(place + 4 * down)], panels, row)
        f = add_scaled(f, x[np.uint64(place + 5 * down)], panels, row)
    for total in (a, b, c, d, e, f):
        store(add_scaled(total, np.float32(1), out, to) if add else total, out, to)
        to += out.shape[1]
