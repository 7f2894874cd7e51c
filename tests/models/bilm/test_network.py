"""The BiLM's states, loss and gradients against the plain reference."""

import dataclasses

import numpy as np
import pytest
import torch
from support.networks import NEGATIVES, TOLERANCES, assert_matches_reference, batch, error, network

from wicexp.models.bilm.network import Architecture, BiLM
from wicexp.nn.native.library import cpu_has_bf16, library
from wicexp.runs.jobs import train_config


def require(dtype, native):
    if dtype == torch.bfloat16 and not cpu_has_bf16():
        pytest.skip("the processor has no bf16")
    if native and not library(dtype):
        pytest.skip("the kernels need Linux on x86-64, and g++")


@pytest.mark.parametrize("native", [True, False], ids=["kernels", "torch"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("design", "is_sampled"),
    [
        ((64, 64, "joint", True), True),
        ((64, 192, "joint", False), False),
        ((128, 320, "joint", False), True),
        ((64, 128, "separate", False), True),
        ((64, 64, "separate", True), False),
    ],
    ids=str,
)
def test_states_loss_and_gradients_match_the_reference(design, is_sampled, dtype, native):
    require(dtype, native)
    model = network(*design)
    model.native = native
    assert_matches_reference(model, dtype, is_sampled)


def test_sizes_that_the_kernels_dont_take_still_work():
    assert_matches_reference(network(24, 40), torch.float32, True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("width", "cells"), [(192, 192), (128, 576)])
def test_kernels_agree_with_torch_on_a_large_ragged_batch_whatever_the_threads(width, cells, dtype):
    require(dtype, True)
    random = np.random.default_rng(0)
    model = network(width, cells)
    threads = torch.get_num_threads()
    large = batch([random.integers(3, 150, size) for size in random.integers(1, 30, 67)])

    def gradients(count):
        torch.set_num_threads(count)
        try:
            with torch.autocast("cpu", dtype, enabled=dtype != torch.float32 and model.native):
                loss, _ = model.loss(large, None, torch.zeros(147), NEGATIVES)
            return torch.autograd.grad(loss, list(model.parameters()))
        finally:
            torch.set_num_threads(threads)

    one, two, five = map(gradients, (1, 2, 5))
    assert all(map(torch.equal, one, two))
    assert all(map(torch.equal, one, five))
    model.native = False
    assert max(map(error, one, gradients(threads))) < TOLERANCES[dtype]


def test_predictor_state_ignores_the_target_word_and_the_hidden_state_does_not():
    first, second = (network()(batch([[7, 8, word, 9]], True), ["predictor", "hidden"]) for word in (10, 11))
    assert torch.equal(first["predictor"][2], second["predictor"][2])
    assert error(first["hidden"][2], second["hidden"][2]) > 0.1
    assert min(error(first["predictor"][index], second["predictor"][index]) for index in (1, 3)) > 0.01


@pytest.mark.parametrize(
    ("arguments", "softmax"),
    [
        (["model=bilm_joint"], 100_001 * (512 + 1)),
        (["model=bilm_joint", "model.softmax=paper"], 100_001 * 512),
        (["model=bilm_separate"], 100_001 * (256 + 1)),
    ],
)
def test_paper_preset_has_the_parameters_counted_by_hand(arguments, softmax):
    gates = 4 * 2048 * (256 + 256 + 2)
    projection = 2048 * 256
    with torch.device("meta"):
        model = BiLM(Architecture.of(train_config(arguments).model, 100_004))
    assert sum(map(torch.numel, model.parameters())) == 100_004 * 256 + 4 * (gates + projection) + softmax


def test_the_text_that_digests_hash_for_an_architecture_never_changes():
    architecture = Architecture(10, "joint", 4, 8, 2, softmax_bias=True, filters=[[5, 7]])
    assert architecture.digest_text() == (
        "Architecture(vocabulary_size=10, objective='joint', width=4, cells=8, layers=2, softmax_bias=True, "
        "tied=False, dense=0, filters=((5, 7),), characters=32, character_width=15)"
    )


def test_every_field_of_an_architecture_is_stored():
    stored = Architecture(10, "joint", 4, 8, 2, softmax_bias=True).to_stored()
    assert stored.keys() == {field.name for field in dataclasses.fields(Architecture)}
