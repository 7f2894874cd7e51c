"""The order of the examples, their batches and their negatives."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.running import prepared

from wicexp.data.text.vocabulary import UNK
from wicexp.models.pretraining.datamodule import CorpusDataModule
from wicexp.models.pretraining.negatives import NegativeSampler
from wicexp.nn.batches import batches_by_length, clip_to_vocabulary
from wicexp.training.sampler import ExampleOrder, permute


@given(st.integers(1, 3000), st.integers(0, 99))
def test_permute_is_a_permutation(size, seed):
    assert sorted(permute(np.arange(size), size, [seed])) == list(range(size))


@given(st.lists(st.integers(0, 60)), st.integers(1, 200))
def test_batches_by_length_cover_everything_within_the_budget(lengths, budget):
    batches = list(batches_by_length(np.array(lengths), budget))
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= budget for batch in batches)


def test_an_epoch_repeats_nothing_and_leaves_out_less_than_a_batch(tiny):
    shard = prepared(*tiny).train["text"]
    order = ExampleOrder([shard], [1], 7, seed=0)
    steps = order.steps_per_epoch
    first, second = (
        [i for step in range(e * steps, (e + 1) * steps) for i in order.examples(step)[:, 1]] for e in (0, 1)
    )
    assert len(set(first)) == len(first) > len(shard) - 7
    assert first != second
    assert first != sorted(first)
    assert np.array_equal(ExampleOrder([shard], [1], 7, seed=0).examples(steps + 3), order.examples(steps + 3))
    assert not np.array_equal(ExampleOrder([shard], [1], 7, seed=1).examples(0), order.examples(0))


def test_weights_set_how_often_a_source_is_read(tiny):
    shard = prepared(*tiny).train["text"]
    order = ExampleOrder([shard, shard], [2, 0.5], 1, seed=0)
    seen = Counter(tuple(order.examples(step)[0, :2]) for step in range(order.steps_per_epoch))
    assert [count for (source, _), count in seen.items() if source == 0] == [2] * len(shard)
    assert [count for (source, _), count in seen.items() if source == 1] == [1] * round(len(shard) / 2)


def test_ranks_share_out_each_steps_examples(tiny):
    corpus = prepared(*tiny)
    data = CorpusDataModule(corpus, batch_size=8)
    data.share_between(ranks=3, accumulate=2)
    data.serve(40, None)
    items = [item for rank in range(3) for item in data.training_batches(5, rank)]
    expected = np.concatenate([corpus.train["text"][index] for index in data.order.examples(5)[:, 1]])
    words = np.concatenate([item.vocabulary[item.batch.words].numpy() for item in items])
    assert sorted(words) == sorted(clip_to_vocabulary(expected, len(corpus.vocabulary)))
    assert {(len(item.batch.lengths), item.step_tokens) for item in items} == {(8, len(words))}
    assert all(item.vocabulary.tolist() == items[0].vocabulary.tolist() for item in items)
    assert len(set(items[0].vocabulary.tolist())) == len(items[0].vocabulary)


@pytest.mark.parametrize("size", [10, 150, 500])
def test_negatives_are_drawn_as_often_as_their_correction_says(size):
    sampler = NegativeSampler(np.concatenate([[0] * UNK, 10_000 // np.arange(1, 201)]), size)
    draws = [sampler.sample(draw) for draw in (np.arange(1000) + 0.5) / 1000]
    assert {len(set(draw)) for draw in draws} == {min(size, 200)}
    assert np.bincount(np.concatenate(draws))[UNK:] / 1000 == pytest.approx(np.exp(sampler.log_probs), abs=0.002)
