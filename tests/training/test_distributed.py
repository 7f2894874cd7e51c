"""Training on several ranks. Sums are checked on forked ranks, and signals and launchers on real launches."""

import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
import torch
from support import ranks
from support.ranks import call_on_ranks, free_port, train_on_ranks
from support.running import (
    ROOT,
    TRAIN,
    column,
    ended,
    perplexity,
    results,
    same_weights,
    spawn,
    started,
    wait_for,
    weights,
)
from support.training import train

pytestmark = pytest.mark.slow

FAST_STEP_WITH_EVERYTHING = [
    "trainer.kernel=graph",
    "trainer.precision=32",
    "trainer.accumulate_grad_batches=2",
    "trainer.log_every_n_steps=1",
    "trainer.limit_val_batches=0",
    "data.max_length=15",
    "model=bilm_char",
    "model.filters=[16]",
    "model.characters=8",
    "model.dropout=0.1",
]


def steps_done(folder):
    path = Path(folder, "metrics.csv")
    return len(path.read_text().splitlines()) - 1 if path.exists() else 0


@pytest.mark.parametrize(
    "settings",
    [["model.softmax=full"], ["trainer.kernel=torch", "trainer.accumulate_grad_batches=2"]],
    ids=["full softmax", "plain step"],
)
def test_two_ranks_equal_one_rank_with_twice_the_batch(tiny, settings):
    common = [*tiny, *settings, "trainer.precision=32", "trainer.max_tokens=1000"]
    train(*common, "data.batch_size=8", "run_dir=one")
    train_on_ranks(2, *common, "data.batch_size=4", "run_dir=two")
    torch.testing.assert_close(weights("two"), weights("one"), atol=1e-4, rtol=0)
    one = results("one")[0]["metrics"]
    two = results("two")[0]["metrics"]
    assert two["train/tokens"] == one["train/tokens"]
    assert two["valid/tokens"] == one["valid/tokens"]
    assert two["valid/pseudo_perplexity"] == pytest.approx(one["valid/pseudo_perplexity"], rel=1e-4)


def test_three_ranks_resume_bit_for_bit_and_without_a_warning(tiny):
    arguments = [*tiny, "trainer.max_steps=6", "checkpoint.every_n_steps=3", "trainer.precision=32"]
    messages = train_on_ranks(3, *arguments, "run_dir=whole").err
    assert "warning" not in messages.lower()
    assert "site-packages" not in messages
    train(*arguments, "data.batch_size=24", "run_dir=one")
    assert perplexity("whole") == pytest.approx(perplexity("one"), rel=1e-3)
    shutil.copytree("whole", "run", ignore=shutil.ignore_patterns("model", "results.json", "*6.ckpt"))
    assert "from step 3" in train_on_ranks(3, *arguments, "run_dir=run").err
    assert same_weights("run", "whole")


@pytest.mark.long
def test_two_ranks_stopped_and_killed_at_random_end_with_identical_weights(tiny):
    arguments = [*tiny, "trainer.max_steps=90", "checkpoint.every_n_steps=7", "trainer.log_every_n_steps=1"]
    train_on_ranks(2, *arguments, "run_dir=whole")
    command = [*TRAIN, *arguments, "trainer.devices=2", "task=sample_pairs", "similarity=cosine", "run_dir=run"]
    moments = random.Random(0)
    for send, number in [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGKILL), (os.killpg, signal.SIGINT)]:
        step = steps_done("run") + moments.randint(8, 20)
        with started(command, OMP_NUM_THREADS="1") as process:
            wait_for(lambda step=step: steps_done("run") >= step, process)
            time.sleep(moments.random() / 50)
            send(process.pid, number)
            result = ended(process)
        if number != signal.SIGKILL:
            assert result.code == 128 + number, result.err
            assert result.err.count("Stopped and saved") == 1, result.err
            assert "Traceback" not in result.err
    result = spawn(command, OMP_NUM_THREADS="1")
    assert "from step" in result.err
    assert "site-packages" not in result.err
    assert result.out.count("Saved in") == 1
    assert same_weights("run", "whole")


def test_two_torchrun_nodes_finish_a_run_under_a_time_limit(tiny):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    job = [ROOT / "train.py", *tiny, "trainer.num_nodes=2", "trainer.max_time=00:00:00:02", "trainer.precision=16"]
    with (
        started([*launcher, "--node-rank=0", *job, "run_dir=run"], OMP_NUM_THREADS="1") as first_node,
        started([*launcher, "--node-rank=1", *job, "run_dir=run"], OMP_NUM_THREADS="1") as second_node,
    ):
        first = ended(first_node)
        second = ended(second_node)
    assert (first.code, second.code) == (0, 0), (first, second)
    assert "2 CPU processes" in first.err
    assert not second.out
    assert results("run")[0]["metrics"]["train/seconds"] >= 2


def test_the_fast_step_on_two_ranks_gives_the_plain_steps_losses(tiny):
    arguments = [*tiny, *FAST_STEP_WITH_EVERYTHING, "trainer.max_steps=6"]
    train_on_ranks(2, *arguments, "run_dir=fast")
    train_on_ranks(2, *arguments, "trainer.kernel=torch", "run_dir=plain")
    assert column("fast", "train/loss") == pytest.approx(column("plain", "train/loss"), rel=1e-5)
    torch.testing.assert_close(weights("fast"), weights("plain"), atol=3e-4, rtol=0)
    assert not same_weights("fast", "plain")


def test_the_fast_step_on_two_ranks_ends_with_identical_weights_after_a_kill(tiny):
    arguments = [*tiny, *FAST_STEP_WITH_EVERYTHING, "trainer.max_steps=7", "checkpoint.every_n_steps=3"]
    train_on_ranks(2, *arguments, "run_dir=whole")
    assert -signal.SIGKILL in call_on_ranks(2, ranks.train_until_killed, 5, *arguments, "run_dir=run")
    assert "from step 3" in train_on_ranks(2, *arguments, "run_dir=run").err
    assert same_weights("run", "whole")


def test_a_fast_step_waits_for_one_collective_call_even_when_it_reports(tiny):
    arguments = [*tiny, *FAST_STEP_WITH_EVERYTHING, "trainer.accumulate_grad_batches=1", "trainer.max_steps=30"]
    for steps in call_on_ranks(2, ranks.collectives_in_each_step, *arguments, "run_dir=run"):
        ordinary_steps = steps[1:29]  # The first step has the set-up, and the last has the checkpoint.
        assert [step["waited"] for step in ordinary_steps] == [1] * 28
        assert 0 < sum(step["started"] for step in ordinary_steps) < 6


def test_all_ranks_follow_the_check_of_rank_0(tiny):
    arguments = [*tiny, "trainer.precision=32", "trainer.max_steps=2", "trainer.limit_val_batches=0", "run_dir=run"]
    (first, first_checked), (second, second_checked) = call_on_ranks(2, ranks.train_after_a_failed_check, *arguments)
    assert (first.code, second.code) == (0, 0)
    assert (first_checked, second_checked) == (True, False)
    assert "takes the plain training step" in first.err


def test_ranks_that_chose_different_hardware_stop(tiny):
    first, second = call_on_ranks(2, ranks.train_where_only_rank_1_has_bf16, *tiny, "run_dir=run")
    assert (first.code, second.code) == (1, 1)
    assert "Rank 0 would train on 2 CPU processes, 32-true, but rank 1 on 2 CPU processes, bf16-mixed" in first.err
