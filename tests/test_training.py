import errno
import json
import random
import shutil
import signal
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from support import TINY, column, prepared, refusal, results, run, same_weights, snapshot, succeed, weights

from wicexp.training.bilm.module import LanguageModel
from wicexp.training.optimizer import TableAdam


def train(*arguments):
    return succeed("train", *arguments)


def checkpoints(folder):
    return sorted(Path(folder, "checkpoints").iterdir())


@pytest.mark.parametrize(("objective", "name"), [("joint", "pseudo_perplexity"), ("separate", "perplexity")])
def test_random_text_of_50_words_cannot_be_predicted(objective, name):
    words = random.Random(0).choices([f"w{number}" for number in range(50)], k=120_000)
    Path("random.txt").write_text("\n\n".join(" ".join(words[at : at + 20]) for at in range(0, len(words), 20)))
    arguments = ["data.path=random.txt", "data.batch_size=32", "model.negatives=20", f"model.objective={objective}"]
    train(*TINY, *arguments, "run_dir=run")
    assert 49 < results("run")[0]["metrics"][f"valid/{name}"] < 53


def test_one_epoch_learns_and_counts_only_real_words(tiny):
    shard = prepared(*tiny).train["text"]
    train(*tiny, "data.batch_size=1", "trainer.max_steps=0", "run_dir=untrained")
    train(*tiny, "data.batch_size=1", "run_dir=run")
    before, after = (results(name)[0]["metrics"] for name in ("untrained", "run"))
    assert (before["train/tokens"], after["train/tokens"], after["train/steps"]) == (0, len(shard.values), len(shard))
    assert after["valid/pseudo_perplexity"] < before["valid/pseudo_perplexity"] / 4


def test_kernels_follow_the_loss_curve_of_torch_on_real_text():
    arguments = [*TINY, "data=sample", "trainer.max_steps=60", "trainer.log_every_n_steps=5", "model.negatives=200"]
    train(*arguments, "trainer.kernel=torch", "trainer.precision=32", "run_dir=torch")
    expected = column("torch", "train/loss")
    assert expected[-1] < 0.9 * expected[0]
    for precision, tolerance in (("32", 1e-4), ("auto", 5e-3)):
        train(*arguments, f"trainer.precision={precision}", f"run_dir=run{precision}")
        assert column(f"run{precision}", "train/loss") == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("setting", ["model.softmax=paper", "model.softmax=full", "trainer.precision=16"])
def test_other_routes_learn(tiny, setting):
    train(*tiny, setting, "trainer.max_steps=20", "trainer.log_every_n_steps=5", "run_dir=run")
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
        dense, table = torch.nn.Parameter(torch.ones(2)), torch.nn.Parameter(torch.ones(3, 1))
        optimizer = TableAdam([dense], 0.1, [(table, 0.1)], 1e-5)
        for value, row in gradients:
            dense.grad, table.grad = torch.tensor([value, 0.0]), torch.tensor([[0.0], [row], [0.0]]).to_sparse(1)
            optimizer.clip(limit)
            optimizer.step()
        return dense, table

    clipped = two_steps([(30.0, 40.0), (0.3, -0.4)], 1.0)
    torch.testing.assert_close(clipped, two_steps([(0.6, 0.8), (0.3, -0.4)], 100.0))
    assert not any(map(torch.allclose, clipped, two_steps([(30.0, 40.0), (0.3, -0.4)], 100.0)))


@pytest.mark.parametrize("setting", ["seed=0", "trainer.accumulate_grad_batches=2", "trainer.precision=16"])
def test_resumed_run_ends_with_the_same_weights(tiny, interrupt_at, setting):
    arguments = [*tiny, setting, "trainer.max_steps=12", "trainer.log_every_n_steps=1", "trainer.val_check_interval=4"]
    train(*arguments, "run_dir=whole")
    interrupt_at(5)
    stopped = run("train", *arguments, "run_dir=run")
    assert stopped.code == 143 and "saved at step" in stopped.err and not Path("run/model").exists()
    assert "Going on from step" in train(*arguments, "run_dir=run").err
    assert same_weights("run", "whole") and column("run", "train/loss") == column("whole", "train/loss")


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:90_000] + b"\1\2\3\4" + b[90_004:]])
def test_damaged_newest_checkpoint_falls_back_to_the_one_before(tiny, interrupt_at, damage):
    arguments = [*tiny, "trainer.max_steps=10", "checkpoint.every_n_steps=2", "trainer.log_every_n_steps=1"]
    train(*arguments, "run_dir=whole")
    interrupt_at(7)
    run("train", *arguments, "run_dir=run")
    _, newest = checkpoints("run")
    newest.write_bytes(damage(newest.read_bytes()))
    messages = train(*arguments, "run_dir=run").err
    assert f"{newest} is damaged" in messages and "from step 6" in messages
    assert same_weights("run", "whole") and column("run", "train/loss") == column("whole", "train/loss")


def test_signal_during_the_last_validation_stops_the_run_and_loses_nothing(tiny, monkeypatch):
    arguments = [*tiny, "trainer.max_steps=4", "run_dir=run"]
    with monkeypatch.context() as patch:
        patch.setattr(LanguageModel, "on_validation_epoch_start", lambda _: signal.raise_signal(signal.SIGTERM))
        assert run("train", *arguments).code == 143
    assert "from step 4" in train(*arguments).err
    assert results("run")[0]["metrics"]["train/steps"] == 4 and len(column("run", "train/loss")) == 1


def test_full_disk_stops_the_run_and_keeps_the_last_checkpoint(tiny, monkeypatch):
    arguments, save = [*tiny, "trainer.max_steps=8", "checkpoint.every_n_steps=2", "run_dir=run"], torch.save

    def filling(content, file):
        if content["global_step"] > 4:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(content, file)

    with monkeypatch.context() as patch:
        patch.setattr(torch, "save", filling)
        message = refusal("train", *arguments)
    assert "No space left" in message and str(checkpoints("run")[-1]) in message and len(checkpoints("run")) == 2
    assert "from step 4" in train(*arguments).err


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(tiny, monkeypatch):
    def poison(self, *rest):
        if self.global_step == 4:
            self.network.layers[0].forwards.weight_hh_l0.data[0, 0] = float("nan")

    monkeypatch.setattr(LanguageModel, "on_train_batch_start", poison)
    message = refusal("train", *tiny, "trainer.max_steps=20", "checkpoint.every_n_steps=2", "run_dir=run")
    assert "NaN" in message and "step-000000004.ckpt" in message and not Path("run/model").exists()
    state = torch.load(checkpoints("run")[-1], weights_only=True)["state_dict"]
    assert all(tensor.isfinite().all() for tensor in state.values())


def test_schedule_follows_a_time_limit_and_time_spent_counts(tiny, interrupt_at, monkeypatch):
    ticks = iter(range(10_000))
    monkeypatch.setattr("wicexp.training.control.monotonic", lambda: next(ticks))
    arguments = [*tiny, "trainer.max_time=00:00:00:40", "trainer.log_every_n_steps=1", "run_dir=run"]
    interrupt_at(25)
    run("train", *arguments)
    train(*arguments)
    rates = column("run", "train/lr")
    assert column("run", "train/seconds") == list(range(1, 41))
    assert rates[0] < max(rates) and rates[5:] == sorted(rates[5:], reverse=True) and rates[-1] < max(rates) / 10


def test_longer_limit_extends_a_run_with_a_new_schedule(tiny):
    arguments = [*tiny, "trainer.log_every_n_steps=1", "run_dir=run"]
    train(*arguments, "trainer.max_steps=10")
    assert "from step 10" in train(*arguments, "trainer.max_steps=30").err
    rates = column("run", "train/lr")
    assert len(rates) == results("run")[0]["metrics"]["train/steps"] == 30 and rates[10] > 5 * rates[9]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("seed=1", "seed was 0 and is now 1"),
        ("model.cells=256", "model.cells was 128"),
        ("data.min_count=2", "data.min_count"),
        ("similarity=dot", "similarity was all"),
        ("trainer.max_steps=10", "trainer.max_steps was 30 and is now 10"),
        ("trainer.max_time=00:00:01:00", "trainer.max_time"),
    ],
)
def test_finished_run_is_never_overwritten_by_another(tiny, trained, change, cause):
    before = snapshot(trained)
    assert cause in refusal("train", *tiny, "task=sample_pairs", "trainer.max_steps=30", f"run_dir={trained}", change)
    assert snapshot(trained) == before


def test_repeating_a_finished_run_shows_its_results(tiny, trained):
    before = snapshot(trained)
    result = train(*tiny, "task=sample_pairs", "trainer.max_steps=30", f"run_dir={trained}")
    assert "already finished" in result.out and "predictor" in result.out and snapshot(trained) == before


def test_changed_corpus_is_refused(corpus_folder):
    shutil.copytree(corpus_folder, "corpus")
    arguments = [*TINY, "data.path=corpus", "trainer.max_steps=1", "run_dir=run"]
    train(*arguments)
    Path("corpus/new.txt").write_text("One more line.")
    assert "the corpus has changed" in refusal("train", *arguments)


def test_foreign_or_busy_folder_is_refused(tiny):
    Path("foreign/model").mkdir(parents=True)
    assert "already holds model" in refusal("train", *tiny, "run_dir=foreign")
    Path("busy").mkdir()
    with FileLock("busy/.lock"):
        assert "Another job is running" in refusal("train", *tiny, "run_dir=busy")


def test_a_run_from_before_a_key_existed_had_its_default(trained, tiny):
    shutil.copytree(trained, "old")
    state = json.loads(Path("old/run.json").read_text())
    del state["settings"]["model.dropout"], state["checksums"]
    Path("old/run.json").write_text(json.dumps(state))
    command = ["train", *tiny, "task=sample_pairs", "trainer.max_steps=30", "run_dir=old"]
    assert "already finished" in run(*command).out and "model.dropout was 0.0" in refusal(*command, "model.dropout=0.3")
