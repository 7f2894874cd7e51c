"""Models that read lemmas."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.running import SENTENCES, prepared, run

import wicexp
from wicexp.data.text.lemmas import LemmaTokenizer
from wicexp.data.text.tokenizer import Tokenizer


@given(st.text() | st.sampled_from(SENTENCES))
def test_lemmas_keep_the_tokens_and_their_spans(text):
    lemmas = LemmaTokenizer().tokenize(text)
    plain = Tokenizer().tokenize(text)
    assert [token[1:] for token in lemmas] == [token[1:] for token in plain]
    assert LemmaTokenizer().words(text) == [token.text for token in lemmas]


def test_a_lemmatised_model_sees_no_inflection_in_its_corpus_or_its_tasks(tiny, trained):
    assert run("train", *tiny, "data.lemmatize=true", "trainer.max_steps=2", "run_dir=run").code == 0
    lemmatised = wicexp.load("run")
    plain = wicexp.load(trained)
    assert "was" not in lemmatised.encoder.vocabulary.ids
    assert "was" in prepared(*tiny).vocabulary.ids
    for model, is_alike in ((lemmatised, True), (plain, False)):
        first, second = model.embed(["The banks were closed.", ["the", "bank", "is", "closing", "."]], "hidden")
        assert np.allclose(first, second, atol=1e-5) == is_alike
