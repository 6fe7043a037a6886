"""Dense operators that work in blocks, so that their large intermediates stay in the cache."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from viewrec.ops.device import block_elements, compiled, kernel_arrays

Pairs = tuple[Tensor, Tensor]
# Narrower features are cheap to copy.
WIDE = 512


def lookup(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]` for a parameter, with a gradient that holds only those rows."""
    return functional.embedding(rows, table, sparse=table.is_cpu and table.is_leaf)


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
    hidden: Pairs | None = None,
) -> Tensor:
    """The mean over queries of `logsumexp(query @ keys.T)`, never holding all the logits.

    Args:
        queries: One row a query.
        keys: One row a key.
        weights: Each query's weight in the mean; they sum to 1.
        own: One more logit for each query.
        hidden: Query and key numbers, sorted by query, of the logits to leave out.
    """
    if weights is None:
        weights = queries.new_full((len(queries),), 1 / len(queries))
    if own is None:
        own = queries.new_full((len(queries),), -torch.inf)
    if hidden is None:
        hidden = (torch.empty(0, dtype=torch.long, device=queries.device),) * 2
    return _LogPartition.apply(queries, keys, own, weights, hidden)


class _LogPartition(torch.autograd.Function):
    """The result is one number, so each block's gradient is taken while the block is at hand."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, keys: Tensor, own: Tensor, weights: Tensor, hidden: Pairs
    ) -> Tensor:
        partition = _compiled_partition if compiled(queries) else _portable_partition
        totals, *ctx.grads = partition(queries, keys, own, weights, hidden)
        return totals @ weights

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *(part * grad for part in ctx.grads), None, None


def _compiled_partition(
    queries: Tensor, keys: Tensor, own: Tensor, weights: Tensor, hidden: Pairs
) -> tuple[Tensor, ...]:
    from viewrec.ops import _softmax_kernels as kernels

    (count, width), upright = queries.shape, _panels(keys)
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
    queries: Tensor, keys: Tensor, own: Tensor, weights: Tensor, hidden: Pairs
) -> tuple[Tensor, ...]:
    totals, own_grad = weights.new_empty(2, len(queries))
    query_grad, key_grad = queries.new_empty(queries.shape), torch.zeros_like(keys)
    size = max(128, block_elements(queries) // len(keys))
    starts = torch.arange(0, len(queries) + size, size, device=queries.device)
    cuts = torch.searchsorted(hidden[0], starts).tolist() if len(hidden[0]) else None
    for number, start in enumerate(range(0, len(queries), size)):
        block = slice(start, start + size)
        logits = queries[block] @ keys.T
        if cuts:
            rows, columns = (numbers[cuts[number] : cuts[number + 1]] for numbers in hidden)
            logits[rows - start, columns] = -torch.inf
        top = torch.maximum(logits.amax(1), own[block])
        own_share = (own[block] - top).exp()
        total = logits.sub_(top[:, None]).exp_().sum(1) + own_share
        totals[block], scale = total.log() + top, weights[block] / total
        own_grad[block] = own_share * scale
        torch.mm(logits, keys, out=query_grad[block]).mul_(scale[:, None])
        key_grad.addmm_(logits.T, queries[block] * scale[:, None])
    return totals, query_grad, key_grad, own_grad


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
