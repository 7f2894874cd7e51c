"""word2vec and other static vectors as encoders."""

import gzip
import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from support.running import ON_SAMPLE, QUIET, prepared, refusal, results, same_weights, succeed

import wicexp
from wicexp.models.static.encoder import StaticEncoder

WORDS = ["the", "bank", "café"]
VECTORS = np.random.default_rng(0).normal(size=(3, 8)).astype(np.float32)


@pytest.fixture
def word2vec(corpus_folder):
    return ["model=word2vec", "model.width=16", "data=text", f"data.path={corpus_folder}", "data.batch_size=50", *QUIET]


def test_word2vec_trains_on_the_same_tokens_and_is_scored_like_any_encoder(word2vec):
    succeed("train", *word2vec, "run_dir=run")
    model = wicexp.load("run")
    assert model.encoder.vocabulary.tokens == prepared(*word2vec).vocabulary.tokens
    assert len(results("run")) == 7
    (hidden,) = model.embed(["the bank fell"], "hidden")
    (context,) = model.embed(["the bank fell"], "predictor")
    assert context[1] == pytest.approx((hidden[0] + hidden[2]) / 2, abs=1e-6)
    assert np.abs(hidden).max() > 1 / 16
    assert "cannot predict words" in refusal("substitutes", "run", "the bank", "--word", "bank")


def test_word2vec_resumes_where_it_stopped(word2vec):
    command = [
        "train",
        *word2vec,
        "task=none",
        "trainer.max_steps=6",
        "checkpoint.every_n_steps=3",
        "trainer.deterministic=true",
    ]
    succeed(*command, "run_dir=whole")
    shutil.copytree("whole", "run", ignore=shutil.ignore_patterns("model", "results.json", "*6.ckpt"))
    assert "from step 3" in succeed(*command, "run_dir=run").err
    assert same_weights("run", "whole")


def test_unknown_words_can_have_fixed_vectors_of_their_own(word2vec):
    succeed("train", *word2vec, "task=none", "trainer.max_steps=1", "model.random_unknowns=true", "run_dir=run")
    (vectors,) = wicexp.load("run").embed(["blorf blorg blorf"], "hidden")
    assert np.array_equal(vectors[0], vectors[2])
    assert not np.allclose(vectors[0], vectors[1])


@pytest.mark.parametrize("kind", ["text", "binary", "glove", "gzip"])
def test_existing_vector_files_are_encoders(kind):
    vectors = KeyedVectors(8)
    vectors.add_vectors(WORDS, VECTORS)
    vectors.save_word2vec_format("vectors", binary=kind in ("binary", "gzip"), write_header=kind != "glove")
    if kind == "glove":
        Path("vectors").write_bytes(Path("vectors").read_bytes() + b". . . " + b"1 " * 8 + b"\r\n")
    if kind == "gzip":
        Path("vectors").write_bytes(gzip.compress(Path("vectors").read_bytes()))
    expected = np.vstack([VECTORS, VECTORS.mean(0)])
    assert wicexp.load("vectors").embed(["The bank café lends"], "hidden")[0] == pytest.approx(expected, abs=1e-6)
    succeed("evaluate", "model_dir=vectors", "state=hidden", "similarity=cosine", *ON_SAMPLE, "run_dir=run")
    Path("vectors").unlink()
    assert wicexp.load("run").embed(["The bank café lends"], "hidden")[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("a 1 2\nb 1\n", "line 2"), ("3 2\na 1 2\n", "cut short"), ("Dear Sir,\n", "line 1"), ("", "no word")],
)
def test_a_bad_vector_file_is_refused(content, cause):
    Path("vectors").write_text(content)
    assert cause in refusal("evaluate", "model_dir=vectors")


def test_the_digest_keeps_its_stored_encoding():
    vocabulary = wicexp.Vocabulary(WORDS)
    vectors = np.ones((len(vocabulary), 2), np.float32)
    description = f"(Tokenizer(lowercase=True), False, {vocabulary.tokens!r})"
    expected = hashlib.sha256(description.encode() + vectors.tobytes()).hexdigest()
    assert StaticEncoder(vectors, vocabulary, wicexp.Tokenizer()).digest == expected
