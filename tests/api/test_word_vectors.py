"""The vector that a model gives each word of a sentence."""

import numpy as np
import pytest
from support.made_up import write

import wicexp


def test_word_vectors_give_each_word_its_own_and_still_tell_contexts_apart():
    write("vectors.txt", ["3 2", "the 1 0", "cat 0 1", "dog 1 1"])
    model = wicexp.load("vectors.txt")
    assert model.embed(["the cat"])[0].tolist() == [[1, 0], [0, 1]]
    assert model.embed_word(["the cat"], "cat").tolist() == [[0, 1]]
    assert model.compare("the cat", "dog cat", "cat").score < 0.9


@pytest.mark.parametrize("kind", ["transformer", "biLM"])
def test_embed_sees_the_word_and_agrees_with_embed_word(bert, trained, kind):
    model = wicexp.load(bert) if kind == "transformer" else wicexp.Model(wicexp.load(trained).encoder)
    bank, other = model.embed(["the bank fell .", "the water fell ."])
    assert not np.allclose(bank[1], other[1], atol=1e-3)
    assert model.embed_word(["the bank fell ."], "bank")[0] == pytest.approx(bank[1], abs=1e-5)
