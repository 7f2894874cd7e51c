"""Transformers in int8 and bf16."""

import copy

import numpy as np
import pytest
import torch
from support.running import SENTENCES, refusal, succeed

import wicexp


@pytest.mark.parametrize(("precision", "dtype"), [("int8", torch.float32), ("bf16", torch.bfloat16)])
def test_vectors_are_near_the_exact_ones_and_have_a_cache_of_their_own(bert, precision, dtype):
    exact = wicexp.load(bert)
    cheap = wicexp.load(bert, precision=precision)
    exact_vectors = np.concatenate(exact.embed(SENTENCES[:30], "hidden"))
    cheap_vectors = np.concatenate(cheap.embed(SENTENCES[:30], "hidden"))
    assert 1e-4 < np.linalg.norm(exact_vectors - cheap_vectors) / np.linalg.norm(exact_vectors) < 0.1
    assert cheap.encoder.network.dtype == dtype
    assert exact.encoder.digest != cheap.encoder.digest


def test_int8_vectors_depend_on_no_batch_and_survive_a_copy(bert):
    model = wicexp.load(bert, precision="int8")
    together = model.embed(SENTENCES[:40], "hidden")
    copied = copy.deepcopy(model)
    for sentence, expected in zip(SENTENCES[:5], together, strict=False):
        np.testing.assert_array_equal(copied.embed([sentence], "hidden")[0], expected)


def test_without_onednn_the_default_int8_gives_way_and_a_typed_one_is_refused(tune, bert, monkeypatch):
    monkeypatch.setattr("torch.backends.mkldnn.is_available", lambda: False)
    command = [*tune, "experiment=sense_tune", f"model_dir={bert}", "model.benchmarks=[]", "trainer.accelerator=cpu"]
    assert "encodes in fp32" in succeed(*command).err
    assert "Give model.precision=32" in refusal(*command, "model.precision=int8")
