"""The batches that a model on a corpus is given."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import wicexp

EXAMPLES = st.lists(st.lists(st.integers(3, 99), min_size=1, max_size=9), min_size=1, max_size=6)


@given(EXAMPLES)
def test_a_padded_batch_has_each_example_in_its_own_row_in_order(examples):
    words = [word for example in examples for word in example]
    padded = wicexp.make_batch(words, [len(example) for example in examples]).padded()
    length = max(len(example) for example in examples)
    padding = wicexp.Vocabulary([]).pad_id
    assert padded.ids.tolist() == [example + [padding] * (length - len(example)) for example in examples]
    assert torch.equal(padded.mask, padded.ids != padding)


def test_a_padded_batch_stays_on_its_device_and_reads_no_value():
    batch = wicexp.make_batch([5, 6, 7], [1, 2]).moved(lambda tensor: tensor.to("meta"))
    ids, mask = batch.padded()
    assert (ids.device.type, mask.device.type) == ("meta", "meta")
    assert ids.shape == mask.shape == (2, 2)


def test_the_padded_rows_of_a_step_are_examples_of_the_corpus(tiny):
    corpus = wicexp.prepare(*tiny)
    data = wicexp.CorpusDataModule(corpus, batch_size=8)
    (item,) = data.training_batches(3, 0)
    ids, mask = item.batch.padded()
    rows = [row[is_word].tolist() for row, is_word in zip(ids, mask, strict=True)]
    assert rows == [corpus.train["text"][index].tolist() for index in data.order.examples(3)[:, 1]]


@pytest.mark.parametrize("ranks", [1, 3, 200])
def test_no_validation_batch_is_empty_and_only_marked_ones_repeat_a_word(tiny, ranks):
    corpus = wicexp.prepare(*tiny)
    data = wicexp.CorpusDataModule(corpus)
    items = [item for rank in range(ranks) for item in data.validation_batches(rank, ranks)]
    assert len(items) == ranks * len(data.validation_batches())
    assert all(len(item.batch.words) for item in items)
    assert any(item.is_repeat for item in items) == (ranks == 200)
    words = sum(len(item.batch.words) for item in items if not item.is_repeat)
    assert words == len(corpus.valid["text"].values)
