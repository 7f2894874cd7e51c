"""A user's own loss for sense tuning."""

import math
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support.ranks import train_on_ranks
from support.running import EXAMPLES, refusal, run, succeed

import wicexp
from wicexp.components.component import Component
from wicexp.models.sense.loss import CustomLoss


@pytest.fixture
def settings(small, trained):
    frozen = ["model.layers=0", "model.definitions=0", "model.benchmarks=[]", "trainer.limit_val_batches=0"]
    return [*small, f"model_dir={trained}", *frozen, "trainer.max_steps=6"]


@pytest.fixture
def example(settings, my_module):
    yield ["train", "--config-dir", EXAMPLES / "sense_loss", "experiment=supervised_contrastive", *settings]
    sys.modules.pop("supervised_contrastive", None)


def head(folder):
    return load_file(Path(folder, "model", "head.safetensors"))


def last_checkpoint(folder):
    return torch.load(max(Path(folder, "checkpoints").glob("*.ckpt")), weights_only=True)["state_dict"]


def make_batch(words=2):
    """Words on the first axes of a plane. The first is correct for the candidate on its own axis, the second is not."""
    axes = torch.eye(2)
    return wicexp.SenseBatch(
        vectors=axes[:words].clone().requires_grad_(),
        labels=torch.tensor([0, 0])[:words],
        sense_ids=torch.tensor([50, 50])[:words],
        weights=torch.tensor([1.0, 0.5])[:words],
        uses=[wicexp.Use(("bank",), 0)] * words,
        candidates=axes.clone().requires_grad_(),
        candidate_keys=["river", "money"],
        lemma_mask=torch.tensor([[True, True], [True, False]])[:words],
        supersenses=torch.tensor([45, 0])[:words],
        supersense_vectors=axes,
        supersense_weight=0.3,
    )


def test_the_default_loss_follows_its_formula():
    right = math.log1p(math.exp(-12))
    wrong = 12 + right
    expected = [right + right + 0, 0.5 * (wrong + 0 + 0.3 * wrong)]
    assert wicexp.sense_loss(make_batch()).tolist() == pytest.approx(expected, abs=1e-5)


def test_the_example_adds_its_term_to_the_default_loss(settings, example):
    succeed("train", "experiment=sense_tune", *settings, "run_dir=default")
    succeed(*example, "model.loss.weight=0", "run_dir=without")
    succeed(*example, "run_dir=with")
    torch.testing.assert_close(head("without"), head("default"), rtol=0, atol=0)
    assert not torch.equal(head("with")["linear.weight"], head("default")["linear.weight"])
    assert "supervised_contrastive.Supervised" not in Path("with/model/training.json").read_text()


def test_the_parameters_of_a_loss_learn_and_resume_exactly(example, interrupt_at):
    succeed(*example, "run_dir=whole")
    interrupt_at(3)
    assert run(*example, "run_dir=resumed").code == 143
    succeed(*example, "run_dir=resumed")
    torch.testing.assert_close(last_checkpoint("resumed"), last_checkpoint("whole"), rtol=0, atol=0)
    assert abs(last_checkpoint("whole")["tagged_loss.loss.log_temperature"] - math.log(0.1)) > 1e-3


@pytest.mark.slow
def test_two_devices_train_a_loss_as_one_that_accumulates_their_batches(example):
    _, *arguments = [*example, "model.dropout=0"]
    succeed("train", *arguments, "trainer.accumulate_grad_batches=2", "run_dir=one")
    train_on_ranks(2, *arguments, "run_dir=two")
    torch.testing.assert_close(last_checkpoint("two"), last_checkpoint("one"), rtol=0, atol=1e-3)


def test_a_function_gets_each_word_with_its_sense_among_those_of_its_lemma(settings):
    batches = []

    def recording_loss(batch):
        batches.append(batch)
        return wicexp.sense_loss(batch)

    wicexp.train("experiment=sense_tune", *settings, model={"loss": recording_loss})
    assert len(batches) == 6
    id_of_key = {}
    for batch in batches:
        assert batch.vectors.norm(dim=1).tolist() == pytest.approx([1] * len(batch.uses))
        for word, (words, index) in enumerate(batch.uses):
            key = batch.candidate_keys[batch.labels[word]]
            assert key.startswith(f"{words[index]}%")
            assert batch.lemma_mask[word, batch.labels[word]]
            assert id_of_key.setdefault(key, batch.sense_ids[word]) == batch.sense_ids[word]


def test_a_finished_run_does_not_stand_for_another_loss(settings, my_module):
    default = ["train", "experiment=sense_tune", *settings, "run_dir=run"]
    command = [*default, "model.loss._target_=mine.loss"]
    my_module("def loss(batch):\n    return wicexp.sense_loss(batch)\n")
    succeed(*command)
    assert "model.loss" in refusal(*default)
    my_module("def loss(batch):\n    return 2 * wicexp.sense_loss(batch)\n")
    assert "the loss" in refusal(*command)


def test_a_faulty_loss_ends_the_command_with_one_message(settings, my_module):
    command = ["train", "experiment=sense_tune", *settings, "model.loss._target_=mine.loss"]
    my_module("def loss(batch, margin=0):\n    return wicexp.sense_loss(batch).mean()\n")
    assert "Did you mean model.loss.margin?" in refusal(*command, "model.loss.margn=1")
    assert "The loss loss returned the shape ()" in refusal(*command)


class WithoutForward:
    pass


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda batch: batch.vectors.sum(), r"returned the shape \(\). .* each word of the batch: \(2,\)"),
        (lambda batch: None, "returned NoneType"),
        (lambda batch: batch.vectors.sum(1).detach(), "without gradients"),
        (lambda batch: batch.vectors.sum(1) * math.nan, "NaN or infinite"),
        (WithoutForward, "WithoutForward cannot be called on a batch"),
    ],
)
def test_what_a_loss_returns_is_checked(loss, cause):
    with pytest.raises(wicexp.WicexpError, match=cause):
        CustomLoss(Component.of("model.loss", loss), width=2)(make_batch())


class Projection(torch.nn.Module):
    def __init__(self, width, scale=1):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.full((width,), float(scale)))

    def forward(self, batch):
        assert batch.uses
        return batch.vectors @ self.weights


def scaled_sum(batch, scale):
    return scale * batch.vectors.sum(1)


@pytest.mark.parametrize(
    "loss",
    [partial(Projection, scale=3), Projection(2, scale=3), partial(scaled_sum, scale=3)],
    ids=["class", "object", "function"],
)
def test_a_loss_gets_its_arguments_in_every_form(loss):
    assert CustomLoss(Component.of("model.loss", loss), width=2)(make_batch()).tolist() == [3, 3]


@pytest.mark.parametrize("words", [0, 2])
def test_every_weight_gets_a_gradient_as_several_devices_need(words):
    loss = CustomLoss(Component.of("model.loss", Projection), width=2)
    batch = make_batch(words)
    loss(batch).sum().backward()
    assert batch.candidates.grad is not None
    assert loss.loss.weights.grad is not None
