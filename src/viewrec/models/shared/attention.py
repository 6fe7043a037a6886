"""Attention over a node's neighbours, and over the graphs that give it a vector each."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from viewrec.models.shared.base import xavier
from viewrec.ops.neighbours import Neighbours


def query(dim: int, width: int, outputs: int) -> nn.Module:
    """Attention logits from one hidden layer."""
    return nn.Sequential(nn.Linear(dim, width), nn.Tanh(), nn.Linear(width, outputs, bias=False))


class NodeAttention(nn.Module):
    """ELU of the neighbours' mean, weighted in each head by softmax LeakyReLU(aᵀ[own ‖ their])."""

    def __init__(self, dim: int, heads: int, slope: float) -> None:
        super().__init__()
        self.slope = slope
        self.own, self.theirs = xavier(heads, dim // heads), xavier(heads, dim // heads)

    def forward(self, neighbours: Neighbours, rows: Tensor, own: Tensor, values: Tensor) -> Tensor:
        left, right = (
            (x @ torch.block_diag(*vectors).T)[..., None]
            for x, vectors in ((own, self.own), (values, self.theirs))
        )
        return elu(neighbours.attend(rows, left, right, values, self.slope))


class SemanticAttention(nn.Module):
    """Mix views of the same nodes by the softmax of their mean qᵀ tanh(Wz + b)."""

    def __init__(self, count: int, dim: int, width: int) -> None:
        super().__init__()
        if count > 1:
            self.score = query(dim, width, 1)

    def forward(self, views: Sequence[Tensor]) -> Tensor:
        if len(views) == 1:
            return views[0]
        weights = torch.stack([self.score(view).mean() for view in views]).softmax(0)
        return torch.tensordot(weights, torch.stack([*views]), 1)
