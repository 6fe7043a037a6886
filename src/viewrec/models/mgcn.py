"""MGCN (Yu et al., ACM MM 2023): purified modality views, fused as each node's behaviour asks."""

import torch
from torch import Tensor

from viewrec.models.shared.attention import query
from viewrec.models.shared.data import TrainingData
from viewrec.models.shared.multimodal_views import ViewModel, ViewSettings, cosine_graphs


class Settings(ViewSettings):
    pass


class MGCN(ViewModel):
    fixed_steps = True

    def __init__(self, settings: Settings, data: TrainingData) -> None:
        super().__init__(settings, data, cosine_graphs(data))
        self.attention = query(settings.dim, settings.dim, 1)

    def gates(self, items: Tensor | None) -> dict[str, Tensor]:
        """The behaviour-guided purifier."""
        return {
            name: self.purifiers[name](projection(items)).sigmoid()
            for name, projection in self.projections.items()
        }

    def fuse(self, views: dict[str, Tensor], preferences: dict[str, Tensor]) -> Tensor:
        """The behaviour-aware fuser: what the modalities share, and the wanted part of the rest."""
        stacked = torch.stack(list(views.values()))
        shared = (self.attention(stacked).softmax(0) * stacked).sum(0)
        specific = [preferences[name] * (view - shared) for name, view in views.items()]
        return torch.stack([shared, *specific]).mean(0)
