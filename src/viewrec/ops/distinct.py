"""The distinct numbers of a batch.

The torch path keeps the repeats and marks them, as a GPU would have to stop to count them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from viewrec.ops.device import compiled_on


class Distinct(NamedTuple):
    """Ascending numbers, each of which counts once."""

    values: Tensor
    places: Tensor
    """Where each value stands in the batch."""
    repeats: Tensor | None = None
    """Which values are there only to keep the length fixed."""
    shares: Tensor | None = None
    """Each value's weight in a mean, which is 0 for a repeat."""

    def mean(self, terms: Tensor) -> Tensor:
        return terms.mean() if self.shares is None else terms @ self.shares

    def once(self, rows: Tensor) -> Tensor:
        """The same rows, of which the repeats take no gradient."""
        return rows if self.repeats is None else rows.detach().where(self.repeats[:, None], rows)


def distinct(numbers: Tensor) -> Distinct:
    values, places = numbers.sort(stable=True)
    repeats = values == torch.cat([values[:1] - 1, values[:-1]])
    firsts = ~repeats
    if compiled_on(numbers.device):
        return Distinct(values[firsts], places[firsts])
    return Distinct(values, places, repeats, firsts / firsts.sum())


def merged(numbers: Tensor) -> tuple[Tensor, Tensor]:
    """Numbers to compute a row for, and the row of each given number. It only saves work."""
    if compiled_on(numbers.device):
        return numbers.unique(return_inverse=True)
    return numbers, torch.arange(len(numbers), device=numbers.device)
