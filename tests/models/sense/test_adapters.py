"""Sense tuning through low-rank adapters."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support.running import refusal, run, succeed
from support.sense_tuning import MONEY, MUD, RIVER, WORD

import wicexp
from wicexp.models.hf.adapters import attach_adapters, detach_adapters, join_adapters, merge_adapters


@pytest.fixture(scope="module")
def arguments(small, bert):
    settings = ["model.adapter_rank=4", "model.network_lr=0.03", "optimizer.lr=0.01", "model.stores_tagger=true"]
    settings += ["model.swap_rate=0.1", "model.lowercase_rate=0.2", "model.repeats=2", f"model.gloss_encoder={bert}"]
    return ["train", "experiment=sense_tune", *small, f"model_dir={bert}", *settings]


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, arguments):
    folder = tmp_path_factory.mktemp("adapted")
    succeed(*arguments, "trainer.max_steps=150", f"run_dir={folder}")
    return folder


def random_adapters(network):
    attach_adapters(network, [network], rank=2)
    for name, weights in network.named_parameters():
        if name.endswith(".up"):
            weights.data.normal_()


def test_merged_adapters_compute_what_attached_ones_did_and_two_sets_join():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(6, 5), torch.nn.Tanh(), torch.nn.Linear(5, 4))
    original = {name: weights.clone() for name, weights in network.state_dict().items()}
    inputs = torch.randn(3, 6)
    joined = {}
    for _ in range(2):
        random_adapters(network)
        expected = network(inputs)
        adapters = detach_adapters(network)
        assert not torch.allclose(network(inputs), expected, atol=0.01)
        merge_adapters(network, adapters)
        torch.testing.assert_close(network(inputs), expected, atol=0.01, rtol=0)
        joined = join_adapters(joined, adapters)
    network.load_state_dict(original)
    merge_adapters(network, joined)
    torch.testing.assert_close(network(inputs), expected, atol=0.01, rtol=0)


def test_adapters_learn_senses_and_the_folder_keeps_the_base_model_unchanged(adapted, bert):
    model = wicexp.load(adapted)
    assert model.compare(RIVER, MUD, WORD).same
    assert not model.compare(RIVER, MONEY, WORD).same
    assert (adapted / "model/hf/model.safetensors").read_bytes() == (bert / "model.safetensors").read_bytes()
    assert model.encoder.base.digest != wicexp.load(bert).encoder.digest


def test_a_reopened_or_copied_model_gives_the_vectors_of_the_trained_one(arguments):
    trained = wicexp.train(*arguments[1:], "trainer.max_steps=5", "model.layers=1", "run_dir=run").model
    wicexp.load("run").save("copy")
    expected = trained.embed([RIVER], "layers")[0]
    for folder in ("run", "copy"):
        np.testing.assert_allclose(wicexp.load(folder).embed([RIVER], "layers")[0], expected, atol=1e-6)


def test_a_stopped_run_resumes_to_the_same_adapters(arguments, interrupt_at):
    succeed(*arguments, "trainer.max_steps=8", "run_dir=whole")
    interrupt_at(3)
    assert [run(*arguments, "trainer.max_steps=8", "run_dir=resumed").code for _ in range(2)] == [143, 0]
    whole, resumed = (Path(name, "model/adapters.safetensors").read_bytes() for name in ("whole", "resumed"))
    assert whole == resumed


def test_a_stored_tagger_needs_no_semcor(adapted, made_up):
    shutil.copytree(made_up / "wordnet", "data/wordnet")
    model = wicexp.load(adapted)
    definitions = [model.disambiguate(text, WORD, data_dir="data").best.definition for text in (RIVER, MONEY)]
    assert definitions == ["river or water", "money or loan"]


@pytest.mark.parametrize("file", ["adapters.safetensors", "tagger.safetensors"])
def test_a_missing_file_is_named(adapted, file):
    shutil.copytree(adapted / "model", "model")
    Path("model", file).unlink()
    assert file in refusal("compare", "model", RIVER, MUD, "--word", WORD)


def test_only_a_transformer_takes_adapters(small, trained):
    command = ["train", "experiment=sense_tune", *small, f"model_dir={trained}", "model.adapter_rank=4"]
    assert "Only a Hugging Face model takes adapters" in refusal(*command)
