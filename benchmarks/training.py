"""Time the training kernels beside the same formulas in plain torch, on generated data.

    python -m benchmarks.training [--steps 40] [--device cuda]

The baseline, benchmarks/plain.py, propagates over whole graphs with torch's sparse matrices and
uses torch's Adam. Both sides take the paper recipe, batches of 512 and features of the published
widths, at the size of Amazon Sports. An epoch is scaled up from the median of ten runs of steps,
sampling included. It needs only torch, numpy, scipy and numba.
"""

import argparse
import statistics
import time
from itertools import islice

import numpy as np
import scipy.sparse as sp
import torch

from benchmarks import plain
from benchmarks.generated import SIZES
from viewrec.evaluation.evaluator import evaluate
from viewrec.models.catalog import find_model
from viewrec.models.shared.data import TrainingData
from viewrec.ops import device as devices
from viewrec.ops.adam import Adam
from viewrec.ops.histories import Histories
from viewrec.training.steps import Steps

BASELINES = {"lightgcn": plain.LightGCN, "musicrec": plain.MuSICRec}
RUNS = 10


def generate(users, items, reviews):
    """Long-tailed histories, random neighbours and features, and one held-out item a user."""
    rng = np.random.default_rng(0)
    chance = (np.arange(items) + 60.0) ** -0.75
    owners = np.concatenate(
        [np.arange(users).repeat(4), rng.zipf(1.01, reviews - 5 * users) % users]
    )
    pairs = np.unique([owners, rng.choice(items, len(owners), p=chance / chance.sum())], axis=1)
    pairs = rng.permutation(pairs, axis=1)
    held_out = np.isin(np.arange(pairs.shape[1]), np.unique(pairs[0], return_index=True)[1])
    train, valid = (Histories.of(*pairs[:, rows], (users, items)) for rows in (~held_out, held_out))
    widths = {"text": 384, "image": 4096}
    sources = np.arange(items).repeat(9)
    edges = {name: (sources, rng.integers(items, size=len(sources))) for name in widths}
    data = TrainingData(
        train,
        features={name: rng.standard_normal((items, n), np.float32) for name, n in widths.items()},
        knn={
            name: sp.csr_array((np.ones(len(sources)), ends), (items, items))
            for name, ends in edges.items()
        },
        jaccard=sp.csr_array((users, users)),
    )
    return data, valid


def median_seconds(work, inputs, device):
    times = []
    for each in inputs:
        start = time.perf_counter()
        work(each)
        torch.get_device_module(device).synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def epoch_seconds(model, step, count, device):
    batches = model.batches()

    def work(_):
        for batch in islice(batches, count // RUNS):
            step(batch)

    return median_seconds(work, range(RUNS), device) * model.steps() / (count // RUNS)


def plain_evaluation(users, items, seen):
    for start in range(0, len(users), 4096):
        scores = users[start : start + 4096] @ items.T
        scores[seen[start : start + 4096].nonzero()] = -torch.inf
        scores.topk(50)


def compare(name, data, valid, steps, device):
    entry = find_model(name)
    model = entry.model(entry.settings.of("paper"), data).to(device)
    model.begin_epoch()
    with device:
        baseline = BASELINES[name](model, data, sparse=True)
    theirs = torch.optim.Adam(model.parameters())

    def plain_step(batch):
        sum(baseline.losses(batch).values()).backward()
        theirs.step()
        theirs.zero_grad()

    ours, slow = (
        epoch_seconds(model, step, min(steps, model.steps() - 1), device)
        for step in (Steps(model).take, plain_step)
    )
    print(f"{name + ' epoch':18}{ours:9.3f} s{slow:9.3f} s{slow / ours:7.1f}x", flush=True)
    if name == "lightgcn":
        seen, where = data.histories, devices.ranking_device(device)
        with torch.no_grad():
            ours, slow = (
                median_seconds(work, range(3), device)
                for work in (
                    lambda _: evaluate(model.scorer(seen), seen, valid, device=where),
                    lambda _: plain_evaluation(*baseline.vectors(), seen.matrix()),
                )
            )
        print(f"{'evaluation':18}{ours:9.3f} s{slow:9.3f} s{slow / ours:7.1f}x", flush=True)
        bandwidth(model, device)


def bandwidth(model, device):
    """The bytes that each kernel must move in a second, beside a plain pass over as many."""
    table, graph = model.table, model.graph
    optimiser, grad = Adam([table], 0.0), torch.ones_like(table)

    def adam(_):
        table.grad = grad
        optimiser.step()

    block = torch.ones(4, *table.shape, device=device)
    edge_bytes = len(graph.weights) * (table[0].nbytes + 8)
    for name, work, moved in (
        ("in-place add", lambda _: block.add_(1), 2 * block.nbytes),
        ("Adam step", adam, 7 * table.nbytes),
        ("graph product", lambda _: graph(table.detach()), edge_bytes + table.nbytes),
    ):
        print(f"{name:18}{moved / median_seconds(work, range(40), device) / 1e9:9.1f} GB/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    device = devices.choose_device(options.device)
    devices.start(device, 0)
    data, valid = generate(**SIZES["sports"])
    print(f"generated: {len(data.histories.items):,} training pairs\n{'viewrec':>29}{'plain':>11}")
    for name in BASELINES:
        compare(name, data, valid, options.steps, device)


if __name__ == "__main__":
    main()
