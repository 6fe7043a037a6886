import numpy as np
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import chisquare

from tests.builders import histories
from viewrec.ops.events import Events

baskets = st.lists(st.lists(st.integers(0, 6), unique=True, max_size=6), min_size=1, max_size=5)


@given(baskets)
def test_negatives_are_exactly_the_unseen_items(lists):
    torch.manual_seed(0)
    events = Events(histories(lists, 7))
    for user, seen in enumerate(lists):
        drawn = events.unseen_items(torch.full((200,), user))
        assert set(drawn.tolist()) == set(range(7)) - set(seen)


def test_negatives_are_uniform():
    torch.manual_seed(0)
    drawn = Events(histories([[9, 0, 4, 5]], 10)).unseen_items(torch.zeros(6000, dtype=torch.long))
    assert chisquare(np.bincount(drawn)[[1, 2, 3, 6, 7, 8]]).pvalue > 0.01


def test_the_newest_events_are_kept():
    events = Events(histories([[5, 1, 4, 2], [], [3]], 6))
    spans = events.newest(torch.tensor([2, 1, 0]), limit=3)
    assert events.items[spans.events].tolist() == [3, 1, 4, 2]
    assert spans.owners.tolist() == [0, 2, 2, 2]
    assert spans.places.tolist() == [0, 0, 1, 2]
    assert spans.ages.tolist() == [0, 2, 1, 0]
    earlier = events.newest(torch.tensor([0]), limit=2, ends=torch.tensor([3]))
    assert events.items[earlier.events].tolist() == [1, 4]


@given(baskets, st.lists(st.integers(0, 6), unique=True, min_size=1))
def test_seen_pairs_among_shared_negatives(backend, lists, items):
    # The torch path searches the training pairs, and training refuses data that has none.
    assume(backend == "compiled" or any(lists))
    users = [*range(len(lists)), 0]
    found = Events(histories(lists, 7)).seen_among(torch.tensor(users), torch.tensor(items))
    found = found.nonzero().T if backend == "portable" else found
    assert set(zip(*(side.tolist() for side in found), strict=True)) == {
        (row, column)
        for row, user in enumerate(users)
        for column, item in enumerate(items)
        if item in lists[user]
    }
