"""That the benchmarks count the right things. No test here asserts a speed."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from support.elmo_files import options, write_elmo
from support.running import run

import wicexp
from wicexp.cli.bench import device, everything, host, learning, prepare, pretrained, train
from wicexp.cli.bench.plain import PlainBiLM, padded, plain_elmo
from wicexp.data.text.vocabulary import UNK
from wicexp.models.bilm.lightning_module import LanguageModel
from wicexp.models.bilm.network import Architecture, BiLM
from wicexp.models.elmo.shapes import published_shape
from wicexp.nn.batches import make_batch
from wicexp.runs.inputs import prepare_corpus
from wicexp.runs.jobs import train_config


def test_paper_network_costs_138_mflop_a_token():
    assert train.flops_per_token(train_config(["model=bilm_joint"]).model, 100_004) // 10**6 == 138


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_plain_baseline_is_the_same_network(tiny):
    config = train_config([*tiny, "model=bilm_joint"]).model
    sentences = [[5, 6, 7, 8], [9], [4, 5]]
    ours = BiLM(Architecture.of(config, 10))
    plain = PlainBiLM(config, 10)
    ours.embedding.data *= 20
    ours.softmax.data *= 50
    plain.embedding.weight.data = ours.embedding.data
    lstms = torch.nn.ModuleList(lstm for layer in ours.layers for lstm in (layer.forwards, layer.backwards))
    plain.lstms.load_state_dict(lstms.state_dict())
    plain.output.weight.data[UNK:] = ours.softmax.data
    plain.output.bias.data[UNK:] = 0
    plain.output.bias.data[:UNK] = -1e9
    loss, words = ours.loss(make_batch(np.concatenate(sentences), [4, 1, 2]))
    for sample in (None, torch.arange(UNK, 10)):
        torch.testing.assert_close(plain.loss(padded(sentences), sample, torch.zeros(10)), loss / words)


@pytest.mark.parametrize("what", ["train", "encode"])
def test_speed_is_reported_as_a_table_and_as_json(tiny, monkeypatch, what):
    monkeypatch.setattr("wicexp.training.control.monotonic", count().__next__)  # A second a step.
    for module in (train, device):
        monkeypatch.setattr(module, "in_fresh_process", lambda work, *arguments: (work(*arguments), 10**9))
    result = run("bench", what, "--seconds=2", "--json=speed.json", "model=bilm_joint", *tiny, "task=sample_pairs")
    (report,) = json.loads(Path("speed.json").read_text())["results"]
    rows = report["rows"]
    assert len(rows) == (4 if what == "train" else 3)
    assert result.code == 0
    for row in rows.values():
        assert f"{row['tokens_per_s']:,.0f}" in result.out


def test_the_ratio_says_how_many_times_as_fast_wicexp_is():
    rows = {"wicexp": {"tokens_per_s": 600, "matrix_flops_per_s": {"mean": 12_000}}, "plain": {"tokens_per_s": 200}}
    rows = device.with_limit(rows, flops_per_token=10)["rows"]
    assert {name: row["ratio"] for name, row in rows.items()} == {"wicexp": 1, "plain": 3, "limit": 0.5}


@pytest.mark.long
def test_repeated_corpus_has_the_copies_and_new_words(tiny, monkeypatch):
    monkeypatch.setattr(prepare, "_STEPS", 2)
    assert run("bench", "prepare", "--repeat=3", "--json=speed.json", *tiny).code == 0
    once, thrice = json.loads(Path("speed.json").read_text())["results"][0]["rows"]
    assert thrice["tokens"] == 3 * once["tokens"] + 2 * (once["tokens"] // 100)
    assert once["peak_bytes"] > 10**7


def test_plain_elmo_is_the_same_network(tmp_path):
    model = wicexp.load(write_elmo(tmp_path, options()))
    sentences = [("a", "bank", "fell"), ("so",)]
    with torch.no_grad():
        plain = plain_elmo(model.encoder.network, sentences)
    ours = torch.from_numpy(model.embed(sentences, "layer2")[0])
    torch.testing.assert_close(torch.cat([plain[0, 1:4, 0], plain[1, 1:4, 0].flip(0)], 1), ours, atol=1e-4, rtol=0)


def test_a_learning_curve_counts_the_time_of_training_alone(tiny, monkeypatch):
    waits = []
    monkeypatch.setattr(LanguageModel, "on_after_backward", _after(LanguageModel.on_after_backward, waits, 1))
    monkeypatch.setattr(LanguageModel, "validation_metrics", _after(LanguageModel.validation_metrics, waits, 100))
    monkeypatch.setattr("wicexp.training.control.monotonic", lambda: sum(waits))
    monkeypatch.setattr(learning, "clock", lambda device: sum(waits))
    config = train_config(tiny)
    curve = learning.learning_curve(config, prepare_corpus(config).folder, 24)["curve"]
    assert [(point["step"], point["seconds"]) for point in curve] == [(step, step) for step in range(2, 25, 2)]
    assert waits.count(100) == 12
    assert curve[-1]["perplexity"] < curve[0]["perplexity"]


def _after(method, waits, seconds):
    return lambda *arguments: waits.append(seconds) or method(*arguments)


@pytest.mark.slow
def test_everything_is_checked_and_timed_and_a_fault_costs_only_its_part(tiny, monkeypatch):
    monkeypatch.setattr("wicexp.training.control.monotonic", count().__next__)
    monkeypatch.setattr(learning, "clock", lambda device: 0)
    monkeypatch.setattr(everything, "_BERT", "absent")
    monkeypatch.setattr(host, "_DEFAULT_STEPS", 40)
    monkeypatch.setattr(host, "run_in_subprocess", lambda what, work, *arguments: work(*arguments))
    monkeypatch.setattr(pretrained, "published_shape", lambda size: replace(published_shape(size), cells=128))
    for module in (train, device, everything):
        monkeypatch.setattr(module, "in_fresh_process", lambda work, *arguments: (work(*arguments), 10**9))
    result = run("bench", "all", "--seconds=2", "--json=all.json", *tiny, "task=sample_pairs")
    parts = {part["part"]: part for part in json.loads(Path("all.json").read_text())["results"]}
    assert result.code == 1
    assert "These parts failed: transformer." in result.err
    assert parts["check"]["passed"]
    assert parts["host"]["steps"] == 40
    assert 2 <= parts["host"]["captures"] <= 7
    assert list(parts["characters"]["rows"]) == ["wicexp", "plain_step", "limit"]
    assert parts["learning"]["runs"]["plain step"]["seconds"] > 0
    assert parts["elmo"]["flops_per_token"] == 2 * 4 * 128 * 128 * 8
