"""The gradient steps of an epoch."""

import torch
from torch import Tensor
from tqdm import tqdm

from viewrec.models.shared.base import Batch, TrainedModel
from viewrec.ops.adam import Adam
from viewrec.ops.device import fast_products
from viewrec.ops.replay import Replay
from viewrec.runtime.errors import TrainingError


class Steps:
    def __init__(self, model: TrainedModel) -> None:
        s, self.model = model.settings, model
        self.optimiser = Adam(model.parameters(), s.learning_rate, s.weight_decay, s.averaging)
        self._names: list[str] = []
        self._replay = Replay() if model.targets.is_cuda and has_fixed_steps(type(model)) else None

    def take(self, batch: Batch) -> Tensor:
        """Learn from one batch. Returns the terms of its loss."""
        return self._replay(self._step, *batch) if self._replay else self._step(*batch)

    def epoch(self, number: int) -> dict[str, float]:
        """One pass over the training pairs. Returns the mean of each term of the loss."""
        model = self.model.train()
        model.begin_epoch()
        batches = tqdm(model.batches(), f"epoch {number}", model.steps(), leave=False, disable=None)
        values = torch.stack([self.take(batch) for batch in batches]).double()
        # Checked once an epoch, as reading a value makes a GPU wait.
        if len(broken := values.isfinite().logical_not().nonzero()):
            step, term = broken[0].tolist()
            raise TrainingError(
                f"the loss term '{self._names[term]}' of {type(model).__name__} became "
                f"{values[step, term]} in epoch {number}. "
                "Lower learning_rate or that term's weight."
            )
        return dict(zip(self._names, values.mean(0).tolist(), strict=True))

    def _step(self, *batch: Tensor) -> Tensor:
        with fast_products():
            losses = self.model.losses(Batch(*batch))
            self._names, terms = list(losses), torch.stack(list(losses.values()))
            terms.sum().backward()
        self.optimiser.step()
        return terms.detach()


def has_fixed_steps(model: type[TrainedModel]) -> bool:
    """A subclass may do what its base does not, so the promise is not inherited."""
    return bool(vars(model).get("fixed_steps"))
