"""Each format of each stored file, spelt out. These must stay readable, so never edit them to make a test pass."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import wicexp
from wicexp.data.corpus.shards import Corpus
from wicexp.models.store import load_similarity
from wicexp.results.predictions import load_predictions
from wicexp.results.provenance import load_provenance
from wicexp.results.records import load_results

VOCABULARY = "<PAD>\n<START>\n<END>\n<UNK>\nthe\nbank\n"


def write(name, /, **content):
    Path(name).write_text(json.dumps({"format": 1, **content}))


def test_model_folder():
    architecture = {"vocabulary_size": 6, "objective": "joint", "width": 2, "cells": 3, "layers": 2}
    architecture |= {"softmax_bias": True, "tied": False}
    tokenizer = {"version": 1, "lowercase": True}
    write("config.json", encoder="bilm", architecture=architecture, tokenizer=tokenizer, max_length=50)
    write("similarity.json", state="hidden", kind="weighted", threshold=0.5, weights=[1, 2, 3, 4], C=0.2)
    Path("vocab.txt").write_text(VOCABULARY)
    lstm = {"weight_ih": (12, 2), "weight_hh": (12, 2), "bias_ih": (12,), "bias_hh": (12,), "weight_hr": (2, 3)}
    shapes = {"embedding": (6, 2), "softmax": (3, 4), "bias": (3, 1)}
    for prefix in ("0.forwards", "0.backwards", "1.forwards", "1.backwards"):
        shapes |= {f"layers.{prefix}.{name}_l0": shape for name, shape in lstm.items()}
    random = np.random.RandomState(0)
    save_file({name: random.randn(*shape).astype(np.float32) for name, shape in shapes.items()}, "model.safetensors")
    model = wicexp.load(".")
    expected = [-0.12061, 0.58289, -0.69087, -0.87667]  # From reference.states.
    assert model.embed(["The bank lends"], "predictor")[0][1] == pytest.approx(expected, abs=1e-4)
    assert model.similarity.scores(np.ones((1, 2, 4))) == [10]


def test_shards():
    write("corpus.json", settings={"lowercase": True}, sources={"text": {}}, counts=[0, 0, 0, 1, 1, 1], digest="")
    Path("vocab.txt").write_text(VOCABULARY)
    for name, values in {"text.train": np.array([4, 5, 6], "<u4"), "text.valid": np.array([5], "<u4")}.items():
        values.tofile(f"{name}.values")
        np.array([0, len(values)], "<i8").tofile(f"{name}.offsets")
    Path("rare.values").write_text("lends")
    np.array([0, 5], "<i8").tofile("rare.offsets")
    corpus = Corpus(Path())
    assert list(map(corpus.spelling, corpus.train["text"][0])) == ["the", "bank", "lends"]


def test_results():
    lm = {"task": "lm", "params": {"objective": "joint"}, "metrics": {"train/tokens": 9}}
    write("results.json", results=[lm, {"task": "wic", "params": {"C": 0.2}, "chosen": True, "metrics": {"dev/n": 6}}])
    records = load_results(Path("results.json"))
    assert [(record.chosen, record.metrics) for record in records] == [(False, lm["metrics"]), (True, {"dev/n": 6})]


def test_calibrated_similarity():
    write("similarity.json", format=2, state="hidden", kind="dot", threshold=0.5, weights=None, C=None, sharpness=3.0)
    assert load_similarity(Path()).platt_slope == 3


def test_record_of_training():
    fingerprints = {"id": "a-9", "name": "bilm_joint", "seed": 1, "corpus": "c", "settings": {"model.width": 2}}
    write("training.json", **fingerprints, metrics={"train/tokens": 9}, curves={"train/loss": [[9, 2.5]]})
    provenance = load_provenance(Path())
    assert provenance.seed == 1
    assert provenance.curves == {"train/loss": [[9, 2.5]]}


def test_predictions():
    pairs = [["bank", "N", [[["a", "bank"], 1], [["banks"], 0]]]]
    dev = {"labels": [True], "log_odds": [[0.5], [-1]], "pairs": pairs, "slices": {"word form": ["different"]}}
    write("predictions.json", splits={"dev": dev})
    answers = load_predictions(Path("predictions.json"))["dev"]
    assert [answers.right(0), answers.right(1)] == [True, False]
    assert answers.pairs[0].uses[0].words == ("a", "bank")


def test_static_model_with_a_classifier():
    write(
        "config.json",
        format=2,
        encoder="static",
        random_unknowns=True,
        tokenizer={"version": 1, "lowercase": True, "ptb": True},
    )
    write("classifier.json", labels=["neg", "pos"], shape={"layers": 1, "width": 2, "spans": [1], "filters": 1})
    Path("vocab.txt").write_text(VOCABULARY)
    save_file({"vectors": np.array([[0, 0]] * 4 + [[0, 3], [3, 0]], np.float32)}, "model.safetensors")
    weights = {"mix.s": [0], "mix.gamma": 1, "mean": [[0, 0]], "whitening": np.eye(2), "usual": [1]}
    weights |= {
        "convolutions.0.weight": [[[1], [0]]],
        "convolutions.0.bias": [0],
        "dense.weight": [[1]],
        "dense.bias": [0],
    }
    save_file({name: np.array(value, np.float32) for name, value in weights.items()}, "classifier.safetensors")
    model = wicexp.load(".")
    assert model.classify(["The, bank", "the"]) == [
        ("pos", pytest.approx(0.8808, abs=1e-4)),
        ("neg", pytest.approx(0.7311, abs=1e-4)),
    ]
    assert model.embed(["lends"], "hidden")[0][0] == pytest.approx([3.40165, 2.00467], abs=1e-4)


def test_character_model():
    architecture = {
        "vocabulary_size": 6,
        "objective": "joint",
        "width": 1,
        "cells": 1,
        "layers": 1,
        "softmax_bias": False,
    }
    architecture |= {"tied": False, "dense": 2, "filters": [[2, 3]], "characters": 6, "character_width": 2}
    tokenizer = {"version": 1, "lowercase": True, "ptb": False}
    write("config.json", format=2, encoder="bilm", architecture=architecture, tokenizer=tokenizer, max_length=50)
    Path("vocab.txt").write_text(VOCABULARY)
    shapes = {"softmax": (3, 2), "cnn.characters": (324, 2)}
    linear = {
        "dense": (2, 2),
        "cnn.convolutions.0": (3, 4),
        "cnn.highway.gate": (3, 3),
        "cnn.highway.transform": (3, 3),
    }
    for name, shape in (linear | {"cnn.projection": (1, 3)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for name in (f"layers.0.{way}.{{}}_{part}_l0" for way in ("forwards", "backwards") for part in ("ih", "hh")):
        shapes |= {name.format("weight"): (4, 1), name.format("bias"): (4,)}
    random = np.random.RandomState(0)
    save_file(
        {name: random.randn(*shape).astype(np.float32) / 2 for name, shape in shapes.items()}, "model.safetensors"
    )
    assert wicexp.load(".").embed(["Embankments 日本"], "layer0")[0][:, 0] == pytest.approx(
        [-0.72442, -0.62176], abs=1e-4
    )


def test_lemmatised_model_with_a_combination():
    tokenizer = {"version": 1, "lowercase": True, "ptb": False, "lemmatize": True}
    write("config.json", format=3, encoder="static", random_unknowns=False, tokenizer=tokenizer)
    Path("vocab.txt").write_text(VOCABULARY)
    save_file({"vectors": np.array([[0, 0]] * 4 + [[0, 3], [4, 9]], np.float32)}, "model.safetensors")
    fitted = {"threshold": 1.0, "weights": [1, 2, 25, 50, 1, -1], "C": 0.001, "sharpness": 0.1}
    moments = {"hidden": [[1, 1], [1, 2]]}
    write("similarity.json", format=3, state="all", kind="best", **fitted, clues=["hidden"], moments=moments)
    # Both standardised vectors are (3, 4). The score is 1 + 2, then 9 + 32, then 3 - 4.
    verdict = wicexp.load(".").compare("The banks.", "A bank.", "bank")
    assert verdict.probability == pytest.approx(1 / (1 + np.exp(-0.1 * (43 - 1))))


def test_users_own_model(my_module):
    my_module("""
    class Scaled(wicexp.TorchEncoder):
        def forward(self, ids, mask):
            return self.network.scale * self.network.embedding(ids)

    class Mine(torch.nn.Module):
        def __init__(self, corpus, scale):
            super().__init__()
            self.corpus, self.scale, self.embedding = corpus, scale, torch.nn.Embedding(len(corpus.vocabulary), 2)

        def encoder(self):
            return Scaled(self, self.corpus.vocabulary, self.corpus.tokenizer)
    """)
    wicexp.register("models", "mine", "mine.Mine")
    module = {"arguments": {"scale": 2}, "arguments_in_file": {}, "vocabulary_size": 6, "sample": {}}
    entry = {"format": 1, "name": "mine", "module": module}
    write("config.json", format=4, encoder="user model", tokenizer={"version": 1, "lowercase": True}, user_model=entry)
    Path("vocab.txt").write_text(VOCABULARY)
    save_file({"embedding.weight": np.array([[0, 0]] * 4 + [[0, 3], [4, 9]], np.float32)}, "model.safetensors")
    assert wicexp.load(".").embed(["The bank"])[0].tolist() == [[0, 6], [8, 18]]
