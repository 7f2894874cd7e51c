"""Loading a model, and the vectors that it gives."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support.running import SENTENCES, spawn

import wicexp


@pytest.mark.parametrize("state", ["predictor", "hidden"])
def test_a_sentence_has_the_same_vectors_alone_in_any_batch_and_after_a_move(trained, state):
    sentences = [*SENTENCES[:150], "", " ".join(SENTENCES[:20]), "Zyxw"]
    shutil.copytree(trained / "model", "first")
    model = wicexp.load("first")
    alone = [model.embed([sentence], state)[0] for sentence in sentences]
    Path("first").rename("moved here")
    for others in (model.embed(sentences, state), wicexp.load("moved here").embed(sentences[::-1], state)[::-1]):
        for one, other in zip(alone, others, strict=True):
            np.testing.assert_allclose(one, other, atol=1e-5)


def test_one_row_for_each_word(trained):
    model = wicexp.load(trained)
    text, split, empty, none = model.embed(["He didn’t sit.", ["He", "didn’t", "sit", "."], "", []])
    assert [token.text for token in model.tokenize("He didn’t sit.")] == ["he", "did", "n't", "sit", "."]
    assert text.dtype == np.float32
    assert text.shape == (5, 128)
    assert empty.shape == none.shape == (0, 128)
    np.testing.assert_allclose(split, [text[0], text[1:3].mean(0), text[3], text[4]], atol=1e-6)
    assert model.embed([]) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["One."], "list of sentences"),
        ([[None]], r"sentences\[0\]"),
        ([["a", ["b", 1]]], r"\[1\]"),
        ([["a"], "top"], "hidden"),
    ],
)
def test_wrong_arguments_are_named(trained, arguments, cause):
    with pytest.raises(wicexp.WicexpError, match=cause):
        wicexp.load(trained).embed(*arguments)


def test_heavy_libraries_load_only_when_used(trained):
    script = f"""
import sys, wicexp, wicexp.cli.train, wicexp.cli.evaluate
print("torch" in sys.modules)
wicexp.load({str(trained)!r}).embed(["A bank."])
print(sorted({{"pytorch_lightning", "wandb", "sklearn", "gensim", "torch._dynamo"}} & set(sys.modules)))
"""
    assert spawn([sys.executable, "-c", script]).out.split() == ["False", "[]"]
