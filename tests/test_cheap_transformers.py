"""int8 and bf16, stopping at the last layer that is read, and batches without padding."""

import copy

import numpy as np
import pytest
import torch
from support import SENTENCES

import wicexp
from wicexp.nn.batches import of_equal_length


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_vectors_are_near_the_exact_ones_and_have_a_cache_of_their_own(bert, precision):
    exact, cheap = wicexp.load(bert), wicexp.load(bert, precision=precision)
    first, second = (np.concatenate(model.embed(SENTENCES[:30], "hidden")) for model in (exact, cheap))
    assert 1e-4 < np.linalg.norm(first - second) / np.linalg.norm(first) < 0.1
    assert exact.encoder.digest != cheap.encoder.digest


def test_int8_vectors_depend_on_no_batch_and_survive_a_copy(bert):
    model = wicexp.load(bert, precision="int8")
    together, twin = model.embed(SENTENCES[:40], "hidden"), copy.deepcopy(model)
    for sentence, expected in zip(SENTENCES[:5], together, strict=False):
        np.testing.assert_array_equal(twin.embed([sentence], "hidden")[0], expected)


def test_no_layer_runs_past_the_last_one_that_is_read(bert):
    model, ran = wicexp.load(bert), []
    whole = model.embed(SENTENCES[:1], "layers")[0]
    for number, block in enumerate(model.encoder.network.encoder.layer):
        block.register_forward_hook(lambda *_, number=number: ran.append(number))
    for depth in range(3):
        ran.clear()
        np.testing.assert_array_equal(model.embed(SENTENCES[:1], f"layer{depth}")[0], whole[depth])
        assert ran == list(range(depth))


def test_tuning_is_seen_by_the_next_encoding(bert):
    model = wicexp.load(bert)
    before = model.embed(SENTENCES[:1] * 20, "hidden")[0]
    with torch.no_grad():
        model.encoder.tunable().layers[0].output.dense.weight.mul_(2)
    assert abs(model.embed(SENTENCES[:1] * 20, "hidden")[0] - before).max() > 0.01


def test_batches_have_one_length_each_and_keep_to_their_budget():
    lengths = np.random.default_rng(0).integers(1, 12, 300)
    batches = list(of_equal_length(lengths, 50))
    assert sorted(np.concatenate(batches)) == list(range(300))
    assert all(len(set(lengths[rows])) == 1 and lengths[rows[1:]].sum() <= 50 for rows in batches)
