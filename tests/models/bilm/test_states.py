"""The expected and context states of a BiLM."""

import numpy as np
import pytest
import torch

import wicexp
from wicexp.data.text.vocabulary import UNK


def test_expected_is_what_the_softmax_reads(trained):
    model = wicexp.load(trained)
    words = ["the", "bank", "was", "closed"]
    assert model.embed([""], "expected")[0].shape == (0, 64)
    weights, bias = model.encoder.network.tables.output
    probabilities = (torch.from_numpy(model.embed([words], "expected")[0][1]) @ weights.T + bias).softmax(0)
    word, probability = model.substitutes(" ".join(words), "bank")[0]
    assert probabilities[model.encoder.vocabulary.ids[word] - UNK].item() == pytest.approx(probability, abs=1e-5)


def test_context_ignores_the_word_itself_the_order_and_unknown_words(trained):
    sentences = [["the", "bank", "water"], ["water", "money", "the", "qqqq"], ["the", "bank", "money"], ["bank"], []]
    first, shuffled, other, alone, empty = wicexp.load(trained).embed(sentences, "context")
    assert first[1] == pytest.approx(shuffled[1], abs=1e-5)
    assert not np.allclose(first[1], other[1], atol=1e-2)
    assert not alone.any()
    assert empty.shape == (0, 64)
