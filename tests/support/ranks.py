"""Run a training on several ranks without starting Python and importing Lightning anew for each.

The ranks are forked from one warm server, and are given the variables that torchrun would set.
"""

import multiprocessing
import os
import socket
from pathlib import Path

import torch

from support.running import run

_PRELOADED = ["torch._dynamo", "wicexp.training.engine", "wicexp.models.bilm.training", "wicexp.runs.train", "hydra"]
_TIMEOUT_SECONDS = 240


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def train_on_ranks(count, *arguments):
    """Run `wicexp train` on this many ranks, each with one thread, and return rank 0's output."""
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
        pending = [pool.apply_async(_run_rank, (rank, environment, Path.cwd(), arguments)) for rank in range(count)]
        outcomes = [outcome.get(_TIMEOUT_SECONDS) for outcome in pending]
    assert [outcome.code for outcome in outcomes] == [0] * count, outcomes
    assert not any(outcome.out for outcome in outcomes[1:])
    return outcomes[0]


def _run_rank(rank, environment, folder, arguments):
    os.environ.clear()
    os.environ.update(environment, RANK=str(rank), LOCAL_RANK=str(rank))
    os.chdir(folder)
    torch.set_num_threads(1)
    return run("train", *arguments)
