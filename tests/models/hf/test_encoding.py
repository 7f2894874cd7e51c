"""The layers that a transformer runs, and the batches that it gets."""

import numpy as np
import torch
from support.running import SENTENCES

import wicexp
from wicexp.nn.batches import batches_of_equal_length


def test_no_layer_runs_past_the_last_one_that_is_read(bert):
    model = wicexp.load(bert)
    ran = []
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
    batches = list(batches_of_equal_length(lengths, 50))
    assert sorted(np.concatenate(batches)) == list(range(300))
    for rows in batches:
        assert len(set(lengths[rows])) == 1
        assert lengths[rows[1:]].sum() <= 50
