"""Encode texts with a sentence-transformers model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.util import batch_to_device

from viewrec.features.checkpoint import Checkpoint
from viewrec.features.inference import load_trained, run_batches
from viewrec.ops.device import choose_device

BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
"""On a CPU a batch is fastest while its activations stay in the cache."""


class TextEncoder:
    """Gives the vectors of `SentenceTransformer.encode`, from batches with almost no padding."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        def load() -> Any:
            model = SentenceTransformer(
                checkpoint.name, revision=checkpoint.revision, device="cpu", trust_remote_code=False
            )
            # Without tokenizer files, transformers makes up one to which every word is unknown.
            vocabulary = set(model.tokenizer.get_vocab())
            if vocabulary <= set(getattr(model.tokenizer, "all_special_tokens", [])):
                raise ValueError("it has no vocabulary")
            return model

        self.device = choose_device(device)
        self.model = load_trained(checkpoint, load, lambda model: _encode(model, ["a red cup"]))
        self.model.to(self.device)

    def __call__(self, texts: list[str]) -> np.ndarray:
        model = self.model
        features = model.preprocess(texts, prompt=model.prompts.get(model.default_prompt_name))
        if (mask := features.get("attention_mask")) is None:  # Static models do not pad.
            return run_batches(partial(_encode, model), [texts], self.device)

        def encode(rows: np.ndarray) -> torch.Tensor:
            used = mask[rows].any(0)
            cut = {
                name: each[rows][:, used] if getattr(each, "shape", None) == mask.shape else each
                for name, each in features.items()
            }
            vectors = model(batch_to_device(cut, self.device))["sentence_embedding"]
            return vectors[:, : model.truncate_dim]

        batches = list(_batches(mask.sum(dim=1).numpy(), BATCH_TOKENS[self.device.type]))
        return run_batches(encode, batches, self.device)[np.concatenate(batches).argsort()]


def _encode(model: Any, texts: list[str]) -> torch.Tensor:
    return model.encode(
        texts, batch_size=len(texts), convert_to_tensor=True, show_progress_bar=False
    )


def _batches(lengths: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    """Rows from long to short, in runs that take about `tokens` tokens once padded."""
    rows = np.argsort(-lengths, kind="stable")
    while len(rows):
        batch, rows = np.split(rows, [1 + tokens // max(lengths[rows[0]], 1)])
        yield batch
