"""Real processes, since Lightning starts its ranks by repeating the command line."""

import os
import random
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import pytest
import torch
from support.running import (
    ROOT,
    TRAIN,
    ended,
    perplexity,
    results,
    run,
    same_weights,
    spawn,
    started,
    wait_for,
    weights,
)


def steps_done(folder):
    path = Path(folder, "metrics.csv")
    return len(path.read_text().splitlines()) - 1 if path.exists() else 0


@pytest.mark.parametrize(
    "settings",
    [["model.softmax=full"], ["trainer.kernel=torch", "trainer.accumulate_grad_batches=2"]],
    ids=["full softmax", "the GPU route"],
)
def test_two_ranks_equal_one_rank_with_twice_the_batch(tiny, settings):
    common = [*tiny, *settings, "trainer.precision=32", "trainer.max_steps=3", "task=sample_pairs"]
    run("train", *common, "data.batch_size=8", "run_dir=one")
    result = spawn([*TRAIN, *common, "data.batch_size=4", "trainer.devices=2", "run_dir=two"])
    assert result.out.count("Saved in") == 1 and "site-packages" not in result.err
    torch.testing.assert_close(weights("two"), weights("one"), atol=1e-4, rtol=0)
    one, two = (results(name)[0]["metrics"] for name in ("one", "two"))
    assert (two["train/tokens"], two["valid/tokens"]) == (one["train/tokens"], one["valid/tokens"])
    assert two["valid/pseudo_perplexity"] == pytest.approx(one["valid/pseudo_perplexity"], rel=1e-4)


def test_two_ranks_stopped_and_killed_at_random_end_with_identical_weights(tiny):
    command = [*TRAIN, *tiny, "trainer.devices=2", "trainer.max_steps=90", "checkpoint.every_n_steps=7"]
    command.append("trainer.log_every_n_steps=1")
    spawn([*command, "run_dir=whole"])
    moments = random.Random(0)
    for stop, number in ((os.kill, signal.SIGTERM), (os.killpg, signal.SIGKILL), (os.killpg, signal.SIGINT)):
        step = steps_done("run") + moments.randint(8, 25)
        with started([*command, "run_dir=run"]) as process:
            wait_for(lambda step=step: steps_done("run") >= step, process)
            time.sleep(moments.random() / 50)
            stop(process.pid, number)
            result = ended(process)
        if number != signal.SIGKILL:
            assert result.code == 128 + number and result.err.count("Stopped and saved") == 1, result.err
            assert "Traceback" not in result.err
    assert "Going on from step" in spawn([*command, "run_dir=run"]).err
    assert same_weights("run", "whole")


def test_three_ranks_resume_bit_for_bit_and_without_a_warning(tiny):
    arguments = [*tiny, "trainer.max_steps=6", "checkpoint.every_n_steps=3", "trainer.precision=32"]
    command = [*TRAIN, *arguments, "trainer.devices=3"]
    messages = spawn([*command, "run_dir=whole"]).err
    assert "warning" not in messages.lower() and "site-packages" not in messages
    run("train", *arguments, "data.batch_size=24", "run_dir=one")
    assert perplexity("whole") == pytest.approx(perplexity("one"), rel=1e-3)
    shutil.copytree("whole", "run", ignore=shutil.ignore_patterns("model", "results.json", "*6.ckpt"))
    assert "from step 3" in spawn([*command, "run_dir=run"]).err
    assert same_weights("run", "whole")


def test_two_torchrun_nodes_finish_a_run_under_a_time_limit(tiny):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    job = [ROOT / "train.py", *tiny, "trainer.num_nodes=2", "trainer.max_time=00:00:00:02", "trainer.precision=16"]
    nodes = [[*launcher, f"--node-rank={rank}", *job, "run_dir=run"] for rank in (0, 1)]
    with started(nodes[0], OMP_NUM_THREADS="1") as first, started(nodes[1], OMP_NUM_THREADS="1") as second:
        outcomes = ended(first), ended(second)
    assert [outcome.code for outcome in outcomes] == [0, 0], outcomes
    assert "2 CPU processes" in outcomes[0].err and not outcomes[1].out
    assert results("run")[0]["metrics"]["train/seconds"] >= 2
