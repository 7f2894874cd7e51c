"""Each format of each stored file, spelt out. These must stay readable, so never edit them to make a test pass."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import wicexp
from wicexp.data.corpus.shards import Corpus
from wicexp.origin import load_origin
from wicexp.results import load_results
from wicexp.store import load_similarity
from wicexp.tasks.predictions import load_predictions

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
    assert model.embed(["The bank lends"])[0][1] == pytest.approx(expected, abs=1e-4)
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
    assert load_similarity(Path()).sharpness == 3


def test_record_of_training():
    facts = {"id": "a-9", "name": "bilm_joint", "seed": 1, "corpus": "c", "settings": {"model.width": 2}}
    write("training.json", **facts, metrics={"train/tokens": 9}, curves={"train/loss": [[9, 2.5]]})
    assert (load_origin(Path()).seed, load_origin(Path()).curves) == (1, {"train/loss": [[9, 2.5]]})


def test_predictions():
    pairs = [["bank", "N", [[["a", "bank"], 1], [["banks"], 0]]]]
    dev = {"labels": [True], "log_odds": [[0.5], [-1]], "pairs": pairs, "slices": {"word form": ["different"]}}
    write("predictions.json", splits={"dev": dev})
    answers = load_predictions(Path("predictions.json"))["dev"]
    assert [answers.right(0), answers.right(1)] == [True, False] and answers.pairs[0].uses[0].words == ("a", "bank")
