"""Dense operators that work in blocks, so that their large intermediates stay in the cache."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from viewrec.ops.device import block_elements, compiled, kernel_arrays

Hidden = tuple[Tensor, Tensor] | Tensor
# Narrower features are cheap to copy.
WIDE = 512


def lookup(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]` for a parameter, with a gradient that holds only those rows."""
    if compiled(table):
        return functional.embedding(rows, table, sparse=table.is_leaf)
    # On a GPU the gradient of `embedding` sorts the rows first, which is slower.
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)


def normalize(rows: Tensor) -> Tensor:
    """Unit length along the last axis. The gradient of torch's own takes twice the passes."""
    return _Normalize.apply(rows)


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        lengths = rows.norm(dim=-1, keepdim=True).clamp_(min=1e-12)
        ctx.save_for_backward(units := rows / lengths, lengths)
        return units

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        units, lengths = ctx.saved_tensors
        out = grad * units
        along = out.sum(-1, keepdim=True)
        return torch.addcmul(grad, units, along, value=-1, out=out).div_(lengths)


def project(features: Tensor, rows: Tensor | None, weight: Tensor) -> Tensor:
    """`features[rows] @ weight` for frozen features."""
    if not compiled(weight) or features.shape[1] < WIDE:
        return (features if rows is None else features.index_select(0, rows)) @ weight
    return _Project.apply(features, torch.arange(len(features)) if rows is None else rows, weight)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, rows: Tensor, weight: Tensor) -> Tensor:
        from viewrec.ops._projection_kernels import ROWS, forward

        ctx.save_for_backward(features, rows)
        return _in_tiles(forward, features, rows, weight, len(rows), ROWS)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from viewrec.ops._projection_kernels import DEPTH, backward

        features, rows = ctx.saved_tensors
        return None, None, _in_tiles(backward, features, rows, grad, features.shape[1], DEPTH)


def _in_tiles(
    kernel: Any, features: Tensor, rows: Tensor, right: Tensor, height: int, block: int
) -> Tensor:
    panels = _panels(right)
    out = right.new_zeros(height + -height % block, len(panels) * panels.shape[2])
    kernel(*kernel_arrays(features, rows, panels, out))
    return out[:height, : right.shape[1]].contiguous()


def log_partition(
    queries: Tensor,
    keys: Tensor,
    *,
    weights: Tensor | None = None,
    own: Tensor | None = None,
    hidden: Hidden | None = None,
) -> Tensor:
    """The mean over queries of `logsumexp(query @ keys.T)`, never holding all the logits.

    Args:
        queries: One row a query.
        keys: One row a key.
        weights: Each query's weight in the mean; they sum to 1.
        own: One more logit for each query.
        hidden: The logits to leave out: their query and key numbers, sorted by query, or a
            mask that broadcasts to all logits.
    """
    if weights is None:
        weights = queries.new_full((len(queries),), 1 / len(queries))
    if own is None:
        own = queries.new_full((len(queries),), -torch.inf)
    return _LogPartition.apply(queries, keys, own, weights, hidden)


class _LogPartition(torch.autograd.Function):
    """The result is one number, so each block's gradient is taken while the block is at hand."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, keys: Tensor, own: Tensor, weights: Tensor, hidden: Hidden | None
    ) -> Tensor:
        partition = _compiled_partition if compiled(queries) else _portable_partition
        totals, *ctx.grads = partition(queries, keys, own, weights, hidden)
        return totals @ weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *(part * grad for part in ctx.grads), None, None


def _compiled_partition(
    queries: Tensor, keys: Tensor, own: Tensor, weights: Tensor, hidden: Hidden | None
) -> tuple[Tensor, ...]:
    from viewrec.ops import _softmax_kernels as kernels

    (count, width), upright = queries.shape, _panels(keys)
    if hidden is None:
        hidden = (torch.empty(0, dtype=torch.long),) * 2
    elif isinstance(hidden, Tensor):
        rows, columns = hidden.expand(count, len(keys)).nonzero().T
        hidden = rows, columns
    full_width = len(upright) * upright.shape[2]
    padded = functional.pad(queries, (0, full_width - width, 0, -count % kernels.BLOCK))
    all_keys = functional.pad(keys, (0, 0, 0, -len(keys) % kernels.WHOLE_TILES))
    threads = min(torch.get_num_threads(), len(padded) // kernels.BLOCK)
    totals, own_grad = weights.new_empty(2, count)
    query_grad = padded.new_empty(padded.shape)
    key_grads = keys.new_zeros(threads, len(all_keys), full_width)
    starts = torch.searchsorted(hidden[0].contiguous(), torch.arange(count + 1))
    inputs = padded, _panels(all_keys.T), upright, own, weights, starts, hidden[1].long()
    kernels.log_partition(*kernel_arrays(*inputs, totals, own_grad, query_grad, key_grads))
    return totals, query_grad[:count, :width], key_grads.sum(0)[: len(keys), :width], own_grad


def _portable_partition(
    queries: Tensor, keys: Tensor, own: Tensor, weights: Tensor, hidden: Hidden | None
) -> tuple[Tensor, ...]:
    totals, key_grad = weights.new_empty(len(queries)), torch.zeros_like(keys)
    query_grad = queries.new_empty(queries.shape)
    # Not -inf, whose softmax is NaN for a query with every key hidden.
    size, lowest = max(128, block_elements(queries) // len(keys)), torch.finfo().min
    for start in range(0, len(queries), size):
        block = slice(start, start + size)
        logits = queries[block] @ keys.T
        if isinstance(hidden, Tensor):
            logits.masked_fill_(hidden.expand(len(queries), -1)[block], lowest)
        elif hidden is not None:
            inside = (hidden[0] >= start) & (hidden[0] < start + size)
            logits[hidden[0][inside] - start, hidden[1][inside]] = lowest
        shares = logits.softmax(1)
        of_keys = logits.amax(1) - shares.amax(1).log_()
        torch.logaddexp(of_keys, own[block], out=totals[block])
        scale = (of_keys - totals[block]).exp_().mul_(weights[block])[:, None]
        torch.mm(shares, keys, out=query_grad[block]).mul_(scale)
        key_grad.addmm_(shares.T, queries[block] * scale)
    return totals, query_grad, key_grad, (own - totals).exp_().mul_(weights)


def _panels(matrix: Tensor) -> Tensor:
    from viewrec.ops._lanes import as_panels

    return torch.from_numpy(as_panels(matrix.detach().numpy()))


def segment_sum(values: Tensor, segments: Tensor, count: int) -> Tensor:
    """The sum of the rows of `values` that belong to each of `count` segments."""
    return values.new_zeros(count, *values.shape[1:]).index_add_(0, segments, values)


def segment_softmax(scores: Tensor, segments: Tensor, count: int) -> Tensor:
    """A softmax within each segment."""
    top = scores.new_zeros(count).scatter_reduce_(
        0, segments, scores.detach(), "amax", include_self=False
    )
    shares = (scores - top.index_select(0, segments)).exp()
    return shares / segment_sum(shares, segments, count).index_select(0, segments)
