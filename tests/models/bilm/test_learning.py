"""The training steps of a biLM, and what they learn."""

import csv
import json
import random
from pathlib import Path

import pytest
import torch
from support.running import TINY, column, prepared, results, succeed, weights
from support.training import train

from wicexp.models.bilm.optimizer import TableAdam


@pytest.mark.parametrize(("objective", "name"), [("joint", "pseudo_perplexity"), ("separate", "perplexity")])
def test_random_text_of_50_words_cannot_be_predicted(objective, name):
    words = random.Random(0).choices([f"w{number}" for number in range(50)], k=60_000)
    Path("random.txt").write_text(
        "\n\n".join(" ".join(words[start : start + 20]) for start in range(0, len(words), 20))
    )
    arguments = [
        "data.path=random.txt",
        "data.batch_size=32",
        "model.negatives=20",
        "model.cells=64",
        "data.valid_fraction=0.05",
        f"model.objective={objective}",
    ]
    train(*TINY, *arguments, "run_dir=run")
    assert 49 < results("run")[0]["metrics"][f"valid/{name}"] < 53


def test_one_epoch_learns_and_counts_only_real_words(tiny):
    shard = prepared(*tiny).train["text"]
    train(*tiny, "data.batch_size=1", "trainer.max_steps=0", "run_dir=untrained")
    train(*tiny, "data.batch_size=1", "run_dir=run")
    before, after = (results(name)[0]["metrics"] for name in ("untrained", "run"))
    assert (before["train/tokens"], after["train/tokens"], after["train/steps"]) == (0, len(shard.values), len(shard))
    assert after["valid/pseudo_perplexity"] < before["valid/pseudo_perplexity"] / 4


@pytest.mark.slow
def test_kernels_follow_the_loss_curve_of_torch_on_real_text():
    arguments = [*TINY, "data=sample", "trainer.max_steps=60", "trainer.log_every_n_steps=5", "model.negatives=200"]
    arguments.append("trainer.limit_val_batches=0")
    train(*arguments, "trainer.kernel=torch", "trainer.precision=32", "run_dir=torch")
    expected = column("torch", "train/loss")
    assert expected[-1] < 0.9 * expected[0]
    for precision, tolerance in (("32", 1e-4), ("auto", 5e-3)):
        train(*arguments, f"trainer.precision={precision}", f"run_dir=run{precision}")
        assert column(f"run{precision}", "train/loss") == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("setting", ["model.softmax=paper", "model.softmax=full", "trainer.precision=16"])
def test_other_routes_learn(tiny, setting):
    short = ["data.max_length=12", "trainer.max_steps=30", "trainer.limit_val_batches=1"]
    train(*tiny, setting, *short, "trainer.log_every_n_steps=5", "run_dir=run")
    losses = column("run", "train/loss")
    assert losses[-1] < 0.9 * losses[0]


def test_a_step_changes_only_the_rows_that_it_used(tiny):
    for steps in (0, 1):
        train(*tiny, "data.batch_size=1", "model.negatives=5", f"trainer.max_steps={steps}", f"run_dir=run{steps}")
    changed = (weights("run0")["embedding"] != weights("run1")["embedding"]).any(1)
    assert 5 < changed.sum() <= 55 < len(changed)


def test_accumulated_batches_equal_one_large_batch(tiny):
    common = [*tiny, "trainer.max_steps=3", "trainer.precision=32"]
    train(*common, "data.batch_size=12", "run_dir=large")
    train(*common, "data.batch_size=4", "trainer.accumulate_grad_batches=3", "run_dir=small")
    torch.testing.assert_close(weights("small"), weights("large"), atol=1e-4, rtol=0)


def test_clipping_equals_scaling_all_gradients_by_their_joint_norm():
    def two_steps(gradients, limit):
        dense = torch.nn.Parameter(torch.ones(2))
        table = torch.nn.Parameter(torch.ones(3, 1))
        optimizer = TableAdam([dense], 0.1, [(table, 0.1)], 1e-5)
        for value, row in gradients:
            dense.grad = torch.tensor([value, 0.0])
            table.grad = torch.tensor([[0.0], [row], [0.0]]).to_sparse(1)
            optimizer.clip(limit)
            optimizer.step()
        return dense, table

    clipped = two_steps([(30.0, 40.0), (0.3, -0.4)], 1.0)
    torch.testing.assert_close(clipped, two_steps([(0.6, 0.8), (0.3, -0.4)], 100.0))
    assert not any(map(torch.allclose, clipped, two_steps([(30.0, 40.0), (0.3, -0.4)], 100.0)))


def test_metrics_csv_has_each_sources_perplexity(tiny, corpus_folder):
    succeed(
        "train", *tiny, "data=wikipedia_books", f"data.books_path={corpus_folder}", "trainer.max_steps=1", "run_dir=run"
    )
    logged = json.loads(Path("run/results.json").read_text())["results"][0]["metrics"]
    last = list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))[-1]
    assert float(last["valid/pseudo_perplexity_books"]) == logged["valid/pseudo_perplexity_books"]
