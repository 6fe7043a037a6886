"""Load and run an encoder, and refuse one whose weights are partly random."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from viewrec.features.checkpoint import Checkpoint, loading
from viewrec.runtime.errors import SettingsError

GPU_FEEDERS = 4
# cuDNN's attention plans anew for each shape, and nearly every batch of texts has a new one.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def load_trained(
    checkpoint: Checkpoint, load: Callable[[], Any], probe: Callable[[Any], torch.Tensor]
) -> Any:
    """Load a model twice: weights that its files lack are drawn anew, which changes `probe`."""
    # This check replaces the library's report, which also warns of weights that are never used.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with loading(checkpoint.setting, checkpoint.name), torch.no_grad():
        first = probe(load().float().eval())
        model = load().float().eval()
        second = probe(model)
    if not torch.allclose(first, second, atol=1e-6, equal_nan=True):
        raise SettingsError(
            f"{checkpoint.setting}: {checkpoint.name!r} lacks some of the weights that it would "
            "use, so its vectors would be partly random. Choose another encoder."
        )
    return model


def run_batches(
    encode: Callable[[Any], torch.Tensor], batches: list[Any], device: torch.device
) -> np.ndarray:
    """Give each thread whole batches, so that none waits for another at every operation."""
    on_gpu = device.type == "cuda"
    halved = on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)

    def run(batch: Any) -> np.ndarray:
        with torch.inference_mode(), torch.autocast(device.type, torch.bfloat16, enabled=halved):
            # The result may be a view of every token's vector, which must not be kept.
            return encode(batch).float().cpu().numpy().copy()

    threads = torch.get_num_threads()
    workers = min(threads, GPU_FEEDERS) if on_gpu else threads
    try:
        with (
            sdpa_kernel(ATTENTION),
            ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool,
        ):
            return np.concatenate(list(pool.map(run, batches)))
    finally:
        torch.set_num_threads(threads)
