"""Transformers in int8 and bf16."""

import copy

import numpy as np
import pytest
from support.running import SENTENCES, refusal, succeed

import wicexp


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


def test_without_onednn_the_default_int8_gives_way_and_a_typed_one_is_refused(tune, bert, monkeypatch):
    monkeypatch.setattr("torch.backends.mkldnn.is_available", lambda: False)
    command = [*tune, "experiment=sense_tune", f"model_dir={bert}", "model.benchmarks=[]", "trainer.accelerator=cpu"]
    assert "encodes in fp32" in succeed(*command).err
    assert "Give model.precision=32" in refusal(*command, "model.precision=int8")
