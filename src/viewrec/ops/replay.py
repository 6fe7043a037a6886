"""A training step as a CUDA graph, since launching kernels one by one takes most of its time."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class _Recording(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    inputs: list[Tensor]
    output: Tensor


class Replayed:
    """Runs `step` once for each shape of its inputs, and after that only its kernels."""

    def __init__(self, step: Callable[..., Tensor]) -> None:
        self._step, self._stream = step, torch.cuda.Stream()
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        # Recordings can share their memory, as each output is copied before the next one runs.
        self._memory = torch.cuda.graph_pool_handle()

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(each.shape for each in inputs)
        if recording := self._recordings.get(shapes):
            torch._foreach_copy_(recording.inputs, inputs)
            recording.graph.replay()
            return recording.output.clone()
        # A real step comes first, since libraries cannot set themselves up during a recording.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            output = self._step(*inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        graph, kept = torch.cuda.CUDAGraph(), [each.clone() for each in inputs]
        with torch.cuda.graph(graph, self._memory, self._stream):
            self._recordings[shapes] = _Recording(graph, kept, self._step(*kept))
        return output
