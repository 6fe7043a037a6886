"""MuSICRec, from "Sequences as Nodes for Contrastive Multimodal Graph Recommendation".

Equation numbers are the paper's. docs/models/musicrec.md explains the settings.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from viewrec.models.shared.base import Batch, TrainedModel, xavier
from viewrec.models.shared.content import missing_modalities, projections
from viewrec.models.shared.data import TrainingData
from viewrec.models.shared.graphs import fused_knn, user_item_graph
from viewrec.models.shared.losses import info_nce
from viewrec.models.shared.pooling import (
    AttentionPooling,
    RecencyPooling,
    Sequences,
    SinusoidalPooling,
    SpectralPooling,
)
from viewrec.models.shared.settings import (
    Count,
    Dropout,
    Input,
    Positive,
    Share,
    Size,
    TrainedSettings,
    Weight,
)
from viewrec.models.shared.visitors import Encoder
from viewrec.ops.dense import lookup, normalize
from viewrec.ops.distinct import distinct
from viewrec.ops.events import Events
from viewrec.ops.graph import Graph, last_layer, mean_of_layers
from viewrec.ops.matrices import bipartite, normalised
from viewrec.ops.noise import dropout

MIXES = {"mean": mean_of_layers, "last": last_layer}


class Settings(TrainedSettings):
    lambda_u: Weight = 0.01
    lambda_i: Weight = 0.01
    lambda_sv: Weight = 0.0
    lambda_mm: Weight = 0.001
    tau: Positive = 0.3
    contrast_size: Size = 512
    user_vector: Literal["id", "sequence"] = "id"
    id_dropout: Dropout = 0.0

    ui_layers: Count = 3
    ui_output: Literal["mean", "last"] = "mean"

    sequence_graph: bool = True
    si_layers: Count = 2
    pooling: Literal["attention", "sinusoidal", "recency"] = "attention"
    attention_width: Size = 32
    max_length: Size = 50

    multimodal: bool = True
    mm_layers: Count = 1
    mm_output: Literal["mean", "last"] = "last"
    mm_first: bool = False
    symmetric_knn: bool = False
    alpha_v: Share = 0.1
    alpha_seed: Weight = 0.01
    alpha_mm: Weight = 1.0
    feature_rank: Count = 0

    tuned = {
        "user_vector": "sequence",
        "pooling": "recency",
        "id_dropout": 0.4,
        "ui_layers": 2,
        "mm_layers": 3,
        "mm_output": "mean",
        "mm_first": True,
        "symmetric_knn": True,
        "feature_rank": 128,
        "lambda_mm": 0.0,
        "alpha_seed": 2.0,
    }

    def needs(self) -> set[Input]:
        if self.sequence_graph:
            return {"order", "jaccard"}
        return {"order"} if self.user_vector == "sequence" else set()

    def uses(self) -> set[Input]:
        if not self.multimodal:
            return set()
        return {"knn", "features"} if self.alpha_seed or self.lambda_mm else {"knn"}


class MuSICRec(TrainedModel):
    settings: Settings
    item_nodes: Tensor
    si_cache: Tensor
    """What each node of the SI graph last started from."""
    fixed_steps = True

    def __init__(self, settings: Settings, data: TrainingData) -> None:
        super().__init__(settings, data)
        s, links = settings, data.histories.matrix()
        self.items = self.id_table(self.n_items)
        if s.user_vector == "id":
            self.users = self.id_table(self.n_users)
            self.ui_graph = user_item_graph(data)
        else:
            self.to_users, self.to_items = Graph(normalised(links)), Graph(normalised(links).T)

        self.contrasts = s.sequence_graph and bool(s.lambda_u or s.lambda_i or s.lambda_sv)
        if self.contrasts or s.user_vector == "sequence":
            self.pool = self.new_pooling()
        if self.contrasts:
            self.si_graph = Graph(normalised(bipartite(links, among_rows=data.jaccard)))  # Eq 12
            self.register_buffer("item_nodes", self.n_users + torch.arange(self.n_items), False)
            self.register_buffer("si_cache", torch.zeros(self.si_graph.shape[0], s.dim), False)
            if s.lambda_sv:
                self.spectral_pool = SpectralPooling(s.dim, s.attention_width, s.max_length)

        self.has_mm = bool(data.knn)
        if self.has_mm:
            self.mm_graph = Graph(fused_knn(data, s.alpha_v, symmetric=s.symmetric_knn))  # Eq 18
        self.projections = projections(data, s.dim, s.feature_rank)
        if len(self.projections) == 2 and s.alpha_seed:
            self.gate = xavier(s.dim, 1)
        for name, what in (("knn", "graph"), ("features", "features")):
            if name in s.uses():
                self.notes += missing_modalities(what, getattr(data, name))

    def new_pooling(self) -> nn.Module:
        s = self.settings
        if s.pooling == "attention":
            return AttentionPooling(s.dim, s.attention_width, s.max_length)
        if s.pooling == "sinusoidal":
            return SinusoidalPooling(s.dim, s.max_length)
        return RecencyPooling(s.max_length)

    def content_mix(self, ids: Tensor, items: Tensor | None) -> Tensor:
        """Eq 16, 19 and 20. An item with one modality takes all of that one."""
        units = {name: normalize(each(items)) for name, each in self.projections.items()}
        if len(units) == 1:
            return units.popitem()[1]
        text, image = (self.projections[name].has(items) for name in ("text", "image"))
        beta = torch.where(text & image, torch.sigmoid(ids @ self.gate), image.to(ids.dtype))
        return torch.lerp(units["text"], units["image"], beta)

    def mm_branch(self, ids: Tensor, items: Tensor | None) -> Tensor:
        """Eq 21-22. Only the neighbours of `items` are projected."""
        s = self.settings
        near = self.mm_graph.reach(items, s.mm_layers)
        seed = ids if near is None else lookup(ids, near)
        if self.projections and s.alpha_seed:
            seed = seed + s.alpha_seed * self.content_mix(seed, near)
        mix = [s.alpha_mm * weight for weight in MIXES[s.mm_output](s.mm_layers)]
        return self.mm_graph.propagate(seed, mix, items, at=near)

    def ui_branch(self, ids: Tensor, batch: Batch | None) -> tuple[Tensor, Tensor]:
        """Eq 4-7."""
        s = self.settings
        if s.user_vector == "id":
            start, nodes = torch.cat([self.users, ids]), self.nodes(batch) if batch else None
            rows = self.ui_graph.propagate(start, MIXES[s.ui_output](s.ui_layers), nodes)
            return self.sides(rows, batch)
        # With no user table, odd layers reach only users and even ones only items.
        users, layer, total = self.to_users(ids), ids, ids
        for trip in range(s.ui_layers // 2):
            layer = self.to_items(self.to_users(layer) if trip else users)
            total = total + layer
        return users, total if s.ui_output == "mean" else layer

    def fused(self, batch: Batch | None = None) -> tuple[Tensor, Tensor]:
        """The users' UI vectors and the items of Eq 23, for the batch or for all."""
        s = self.settings
        ids = dropout(self.items, s.id_dropout, self.training)
        if self.has_mm and s.mm_first:
            return self.ui_branch(self.mm_branch(ids, None), batch)
        users, items = self.ui_branch(ids, batch)
        if self.has_mm:
            items = items + self.mm_branch(ids, batch.candidates if batch else None)
        return users, items

    def pooled(self, pool: nn.Module, table: Tensor, users: Tensor, events: Events) -> Tensor:
        """Eq 8-10."""
        return pool(table, Sequences.newest(events, users, self.settings.max_length))

    def all_pooled(self, table: Tensor, events: Events) -> Tensor:
        blocks = torch.arange(events.n_users, device=table.device).split(4096)
        return torch.cat([self.pooled(self.pool, table, users, events) for users in blocks])

    @torch.no_grad()
    def begin_epoch(self) -> None:
        if self.contrasts:
            self.si_cache[: self.n_users] = self.all_pooled(self.items, self.events)

    def contrast(self, batch: Batch, ui_users: Tensor, candidates: Tensor) -> dict[str, Tensor]:
        """Eq 13-15, 26 and 27, on the distinct users and positives that the batch starts with."""
        s = self.settings
        users, items = (distinct(side[: s.contrast_size]) for side in (batch.users, batch.items))
        fresh = self.pooled(self.pool, self.items, users.values, self.events)
        si = self.si_graph.propagate(
            torch.cat([users.once(fresh), self.items]),
            last_layer(s.si_layers),
            torch.cat([users.values, self.n_users + items.values]),
            at=torch.cat([users.values, self.item_nodes]),
            others=self.si_cache,
        )
        si_users, si_items = si.split([len(users.values), len(items.values)])
        ui_users = ui_users.index_select(0, users.places)
        ui_items = candidates.index_select(0, items.places)
        losses = {
            "us": s.lambda_u * info_nce(ui_users, si_users, s.tau, users),
            "is": s.lambda_i * info_nce(ui_items, si_items, s.tau, items),
        }
        if s.lambda_sv:
            views = fresh, self.pooled(self.spectral_pool, self.items, users.values, self.events)
            both_ways = info_nce(*views, s.tau, users) + info_nce(*views[::-1], s.tau, users)
            losses["sv"] = s.lambda_sv * both_ways / 2
        return losses

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Eq 25, 28 and 29."""
        s = self.settings
        if s.user_vector == "id":
            ui_users, candidates = self.fused(batch)
            users = ui_users
        else:
            ui_users, table = self.fused()
            ui_users = ui_users.index_select(0, batch.users)
            users = self.pool(table, Sequences.around(self.events, batch.events, s.max_length))
            candidates = table.index_select(0, batch.candidates)
        losses = {"ranking": self.ranking_loss(batch, users, candidates)}
        if self.contrasts:
            losses |= self.contrast(batch, ui_users, candidates)
        if s.lambda_mm:
            for name, projection in self.projections.items():
                content = normalize(projection(batch.candidates))
                losses[f"mm_{name}"] = s.lambda_mm * self.ranking_loss(batch, users, content)
        return losses

    def vectors(self, events: Events) -> tuple[Tensor, Tensor]:
        """The two sides of Eq 24."""
        users, items = self.fused()
        if self.settings.user_vector == "sequence":
            users = self.all_pooled(items, events)
        return users, items

    @torch.no_grad()
    def visitor_encoder(self) -> Encoder | None:
        s = self.settings
        if s.user_vector == "id" or not isinstance(self.pool, RecencyPooling):
            return None
        shares = self.pool.scores[s.max_length + 1 :].softmax(0)
        return self.pooling_encoder(self.eval().fused()[1], pad(shares, (0, 1)))
