"""Run a training on several ranks without starting Python and importing Lightning anew for each.

The ranks are forked from one warm server, and are given the variables that torchrun would set.
"""

import multiprocessing
import os
import signal
import socket
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import torch
from torch import distributed

from support.running import run
from wicexp.models.bilm.fast import choice
from wicexp.models.bilm.fast.check import StepCheck
from wicexp.models.bilm.fast.step import FastStep
from wicexp.models.bilm.lightning_module import LanguageModel
from wicexp.training import hardware

_PRELOADED = ["torch._dynamo", "wicexp.training.engine", "wicexp.models.bilm.training", "wicexp.runs.train", "hydra"]
_TIMEOUT_SECONDS = 240


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def train_on_ranks(count, *arguments):
    """Run `wicexp train` on this many ranks, each with one thread, and return rank 0's output."""
    outcomes = call_on_ranks(count, run, "train", *arguments)
    assert [outcome.code for outcome in outcomes] == [0] * count, outcomes
    assert not any(outcome.out for outcome in outcomes[1:])
    return outcomes[0]


def call_on_ranks(count, function, *arguments):
    """Call a function of a module in tests/support on this many ranks, and return each rank's result."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    environment = os.environ | {
        "TORCHELASTIC_RUN_ID": "test",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
        "WORLD_SIZE": str(count),
        "LOCAL_WORLD_SIZE": str(count),
        "GROUP_RANK": "0",
    }
    with context.Pool(count, maxtasksperchild=1) as pool:
        calls = [(rank, environment, Path.cwd(), function, arguments) for rank in range(count)]
        pending = [pool.apply_async(_run_rank, call) for call in calls]
        try:
            return [outcome.get(_TIMEOUT_SECONDS) for outcome in pending]
        except Exception:
            # A rank that waits for another ignores the pool's SIGTERM, and would hang the tests.
            for process in multiprocessing.active_children():
                process.kill()
            raise


def _run_rank(rank, environment, folder, function, arguments):
    os.environ.clear()
    os.environ.update(environment, RANK=str(rank), LOCAL_RANK=str(rank))
    os.chdir(folder)
    torch.set_num_threads(1)
    return function(*arguments)


def train_where_only_rank_1_has_bf16(*arguments):
    with patch.object(hardware, "cpu_has_bf16", return_value=os.environ["RANK"] == "1"):
        return run("train", *arguments)


def train_until_killed(step, *arguments):
    """Train in a child process, which gets SIGKILL as it starts this step. Return the child's exit code."""

    def kill_at_the_step(module, *rest):
        if module.global_step == step:
            distributed.barrier()
            os.kill(os.getpid(), signal.SIGKILL)

    child = os.fork()
    if child == 0:
        with patch.object(LanguageModel, "on_train_batch_start", kill_at_the_step):
            os._exit(run("train", *arguments).code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def train_after_a_failed_check(*arguments):
    """Train with a GPU's default, where the check fails. Return the outcome, and whether this rank ran the check."""
    with (
        patch.object(choice, "is_fast_by_default", return_value=True),
        patch.object(StepCheck, "failure", return_value="It failed.") as failure,
        patch.object(FastStep, "add_gradients", side_effect=AssertionError("This rank took the fast step.")),
    ):
        return run("train", *arguments), failure.called


def collectives_in_each_step(*arguments):
    """Train, and return for each step how many collective calls it waited for, and how many it only started."""
    steps = [Counter()]

    def counted(collective):
        def call(*positional, **named):
            steps[-1]["started" if named.get("async_op") else "waited"] += 1
            return collective(*positional, **named)

        return call

    names = ["all_reduce", "all_gather", "barrier", "broadcast", "broadcast_object_list"]
    with (
        patch.multiple(distributed, **{name: counted(getattr(distributed, name)) for name in names}),
        patch.object(LanguageModel, "on_train_batch_end", lambda *_: steps.append(Counter())),
        patch("wicexp.training.control.monotonic", lambda: len(steps) / 50),
    ):
        assert run("train", *arguments).code == 0
    return steps
