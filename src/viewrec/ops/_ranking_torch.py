"""`ranking.rank` in device-neutral torch."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from viewrec.ops.device import block_elements
from viewrec.ops.events import Events
from viewrec.ops.histories import Histories

if TYPE_CHECKING:
    from viewrec.ops.ranking import Ranking, Scorer


def rank_on_device(
    scorer: "Scorer",
    queries: np.ndarray,
    users: np.ndarray,
    seen: Histories,
    wanted: Histories,
    result: "Ranking",
    device: str,
    block: int | None,
) -> None:
    seen_events, wanted_events = Events(seen).to(device), Events(wanted).to(device)
    ranks = torch.zeros_like(wanted_events.items)
    items = torch.tensor(scorer.items, device=device)
    block = block or max(1, block_elements(ranks) // seen.n_items)
    k = min(result.items.shape[1], seen.n_items)
    for start in range(0, len(users), block):
        rows = slice(start, start + block)
        numbers = torch.tensor(users[rows], device=device)
        scores = torch.tensor(queries[users[rows]], device=device) @ items.T
        spans = seen_events.newest(numbers)
        scores[spans.owners, seen_events.items[spans.events]] = -torch.inf
        spans = wanted_events.newest(numbers)
        for events, owners in zip(
            spans.events.split(block), spans.owners.split(block), strict=True
        ):
            own = scores[owners, wanted_events.items[events]]
            ranks[events] = scores[owners].ge_(own[:, None]).sum(1).long()
        if k:
            best, order = _best(scores, k)
            result.scores[rows, :k] = best.cpu().numpy()
            result.items[rows, :k] = order.masked_fill(best.isneginf(), -1).cpu().numpy()
    result.ranks[:] = ranks.cpu().numpy()


def _best(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk` orders equal scores as it likes, so only rows with a tie are sorted whole."""
    best, order = scores.topk(min(k + 1, scores.shape[1]))
    tied = (best[:, 1:] == best[:, :-1]).any(1)
    order[tied] = scores[tied].argsort(dim=1, descending=True, stable=True)[:, : order.shape[1]]
    return best[:, :k], order[:, :k]
