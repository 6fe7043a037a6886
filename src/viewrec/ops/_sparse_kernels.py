"""CPU kernels for products of a CSR matrix and dense rows.

A dense operand may hold only some nodes' rows, in order: `slots[node]` is the row, or -1 for zeros.
Each output row is summed by one thread in a fixed order, so threads never change a result.
"""

from typing import Any

import numba
import numpy as np

from viewrec.ops._lanes import add_scaled, prefetch, store, zeros
from viewrec.runtime.jit import kernel

Array = np.ndarray
# Threads take turns at this many rows, as neighbouring rows tend to be alike in length.
TURN = 64
LOOK_AHEAD = 16


# Most rows have so few edges that a call would cost a quarter of their time.
@kernel(inline=True)
def _sum_row(total: Any, column: int, edges: Any, matrix: Any, x: Array, slots: Array) -> Any:
    indices, values = matrix
    width = x.shape[1]
    end = np.uint64(len(indices) - 1)
    for edge in range(np.uint64(edges[0]), np.uint64(edges[1])):
        soon: Any = np.intp(np.uint32(indices[min(edge + np.uint64(LOOK_AHEAD), end)]))
        slot: Any = np.intp(np.uint32(indices[edge]))
        weight = values[edge]
        if len(x) < len(slots):
            soon, slot = max(slots[np.uint32(soon)], 0), slots[np.uint32(slot)]
            # A zero weight on row 0 is cheaper than a branch that cannot be predicted.
            slot, weight = max(slot, 0), weight * np.float32(slot >= 0)
        prefetch(total, x, soon * width + column)
        total = add_scaled(total, weight, x, slot * width + column)
    return total


@kernel(parallel=True)
def product(
    indptr: Array,
    indices: Array,
    values: Array,
    rows: Array,
    x: Array,
    x_slots: Array,
    x_scale: float,
    base: Array,
    base_slots: Array,
    base_scale: float,
    out: Array,
    threads: int,
) -> None:
    """`out = (x_scale * matrix @ x + base_scale * base)[rows]`."""
    width = x.shape[1]
    for thread in numba.prange(threads):
        csr = (indices, values)
        for turn in range(np.intp(thread) * TURN, len(rows), threads * TURN):
            for place in range(turn, min(turn + TURN, len(rows))):
                row = rows[place]
                edges = (indptr[row], indptr[row + 1])
                at = place * width
                column = 0
                while column + 64 <= width:
                    store(_sum_row(zeros(64), column, edges, csr, x, x_slots), out, at + column)
                    column += 64
                while column + 16 <= width:
                    store(_sum_row(zeros(16), column, edges, csr, x, x_slots), out, at + column)
                    column += 16
                while column < width:
                    store(_sum_row(zeros(1), column, edges, csr, x, x_slots), out, at + column)
                    column += 1
                slot = base_slots[row] if base_scale != 0 else -1
                if slot >= 0:
                    for j in range(width):
                        out[place, j] = x_scale * out[place, j] + base_scale * base[slot, j]
                elif x_scale != 1:
                    for j in range(width):
                        out[place, j] *= x_scale


@kernel()
def widen(indptr: Array, indices: Array, nodes: Array, size: int) -> tuple[Array, Array]:
    """`nodes` and their neighbours, sorted, and the slots of those."""
    reached = np.zeros(size, np.uint8)
    for node in nodes:
        reached[node] = 1
        for edge in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            reached[np.uint32(indices[edge])] = 1
    found = np.empty(size + 1, np.int32)
    slots = np.empty(size, np.int32)
    count = 0
    for node in range(size):
        found[count] = node
        slots[node] = count if reached[node] else -1
        count += reached[node]
    return found[:count], slots


@kernel(parallel=True, fastmath=True)
def edge_dots(
    indptr: Array, indices: Array, rows: Array, left: Array, right: Array, out: Array, threads: int
) -> None:
    """For each edge of `rows`, the product of that row of `left` and its end's row of `right`."""
    for thread in numba.prange(threads):
        for turn in range(np.intp(thread) * TURN, len(rows), threads * TURN):
            for place in range(turn, min(turn + TURN, len(rows))):
                for edge in range(indptr[rows[place]], indptr[rows[place] + 1]):
                    end = np.uint32(indices[edge])
                    total = np.float32(0)
                    for j in range(left.shape[1]):
                        total += left[place, j] * right[end, j]
                    out[edge] = total
