"""Every kind of model on a CUDA device, against the CPU."""

from pathlib import Path

import numpy as np
import pytest
import torch
from support.elmo_files import options, write_elmo
from support.networks import assert_matches_reference, network
from support.running import QUIET, SENTENCES, TRAIN, perplexity, run, same_weights, spawn, succeed

import wicexp
from wicexp.models.bilm.encoder import full_precision
from wicexp.models.bilm.network import Architecture, BiLM
from wicexp.models.classifier.network import TextCnn
from wicexp.models.pretraining.datamodule import CorpusDataModule
from wicexp.nn.batches import spell_batch
from wicexp.results.provenance import load_provenance
from wicexp.runs.jobs import train_config

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


def word_vectors(model_folder, device):
    return np.concatenate(wicexp.load(model_folder, device).embed(SENTENCES))


def training_losses(run_dir):
    return [loss for _, loss in load_provenance(Path(run_dir, "model")).curves["train/loss"]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("cells", [64, 192])
def test_cudnn_matches_the_reference(cells, dtype):
    with full_precision(torch.device("cuda")):
        assert_matches_reference(network(64, cells), dtype, True, "cuda")


def test_vectors_are_the_same_as_on_the_cpu(trained):
    np.testing.assert_allclose(word_vectors(trained, "cuda"), word_vectors(trained, "cpu"), atol=1e-4)


@pytest.mark.parametrize("precision", ["32", "auto", "16"])
def test_training_follows_the_cpu(tiny, trained, precision):
    arguments = ["trainer.accelerator=cuda", f"trainer.precision={precision}", "task=sample_pairs"]
    succeed("train", *tiny, *arguments, "trainer.max_steps=30", "run_dir=run")
    assert perplexity("run") == pytest.approx(perplexity(trained), rel=0.1)


def test_forward_and_backward_never_wait_for_the_device(tiny):
    config = train_config(tiny)
    corpus = wicexp.prepare(*tiny)
    data = CorpusDataModule(corpus, batch_size=8)
    data.serve(40, None)
    item = data.training_batches(0, 0)[0]
    model = BiLM(Architecture.of(config.model, len(corpus.vocabulary))).cuda()
    batch = item.batch.moved(torch.Tensor.cuda)
    vocabulary = item.vocabulary.cuda()
    log_probs = item.log_probs.cuda()
    torch.cuda.set_sync_debug_mode("error")
    try:
        model.loss(batch, model.tables.rows(vocabulary), log_probs, item.negatives)[0].backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert model.embedding.grad.abs().sum() > 0


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_two_gpus_follow_the_cpu(tiny, trained):
    arguments = ["trainer.accelerator=cuda", "trainer.devices=2", "data.batch_size=4", "trainer.max_steps=30"]
    spawn([*TRAIN, *tiny, *arguments, "run_dir=run"])
    assert perplexity("run") == pytest.approx(perplexity(trained), rel=0.1)


def test_the_character_network_and_the_classifier_agree_with_the_cpu():
    torch.manual_seed(0)
    shape = Architecture(20, "joint", 64, 64, 2, True, dense=64, filters=[(3, 16)])
    batch = spell_batch(["a", "bank", "日本"], np.array([4, 5, 3]), np.array([2, 1]), shape.spell)
    layers = torch.randn(2, 3, 7, 8)
    lengths = torch.tensor([7, 2, 0])
    losses = {
        BiLM(shape): lambda module, device: module.loss(batch.moved(lambda tensor: tensor.to(device)))[0],
        TextCnn(2, 8, [1, 3], 4).eval(): lambda module, device: module(layers.to(device), lengths.to(device)).sum(),
    }
    for module, loss in losses.items():
        gradients = [
            torch.autograd.grad(loss(module.to(device), device), module.parameters()) for device in ("cpu", "cuda")
        ]
        torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-2, check_device=False)


@pytest.mark.parametrize("precision", ["auto", "16"])
@pytest.mark.parametrize("base", ["trained", "bert"])
def test_fine_tuning_lowers_the_loss(request, base, precision):
    arguments = ["experiment=finetune_wic", f"model_dir={request.getfixturevalue(base)}", "task=sample_pairs", *QUIET]
    arguments += [f"trainer.precision={precision}", "optimizer.lr=0.01", "trainer.max_steps=60", "similarity=best"]
    succeed("train", *arguments, "run_dir=run")
    losses = training_losses("run")
    assert losses[-1] < losses[0] - 0.03


@pytest.mark.parametrize("precision", ["32", "auto"])
@pytest.mark.parametrize(
    "variant",
    [[], ["model=bilm_char", "model.dropout=0.1", "trainer.accumulate_grad_batches=2"], ["optimizer=sgd"]],
    ids=["words", "characters", "sgd"],
)
def test_the_default_step_passes_its_check_follows_the_plain_one_and_resumes(tiny, interrupt_at, precision, variant):
    arguments = ["train", *tiny, "trainer.accelerator=cuda", f"trainer.precision={precision}", "trainer.max_steps=50"]
    arguments += ["trainer.val_check_interval=20", *variant]
    succeed(*arguments, "trainer.kernel=torch", "run_dir=plain")
    assert "plain training step" not in succeed(*arguments, "run_dir=whole").err
    assert perplexity("whole") == pytest.approx(perplexity("plain"), rel=0.02)
    interrupt_at(25)
    assert [run(*arguments, "run_dir=resumed").code for _ in range(2)] == [143, 0]
    assert same_weights("resumed", "whole")


def test_elmo_agrees_with_the_cpu(tmp_path):
    path = write_elmo(tmp_path, options())
    np.testing.assert_allclose(word_vectors(path, "cuda"), word_vectors(path, "cpu"), atol=1e-3)


@pytest.mark.parametrize("layers", [0, "all"])
def test_senses_are_learned(bert, made_up, layers):
    arguments = [f"model_dir={bert}", f"data_dir={made_up}", f"model.layers={layers}", "model.benchmarks=[]", *QUIET]
    succeed("train", "experiment=sense_tune", *arguments, "trainer.max_steps=60", "run_dir=run")
    losses = training_losses("run")
    assert losses[-1] < losses[0]
