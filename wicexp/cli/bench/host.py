"""The host's share of the fast step. A GPU can be no faster than the Python that feeds it."""

from dataclasses import replace
from pathlib import Path
from statistics import median
from time import perf_counter
from unittest.mock import patch

import numpy as np

from wicexp.cli.bench.measure import Measurement, processor
from wicexp.cli.bench.train import train_in_temporary_folder, without_limits
from wicexp.config.schema import TrainConfig
from wicexp.models.bilm.fast.step import FastStep
from wicexp.nn.cuda_graphs import CudaGraphs, Function
from wicexp.training.hardware import Hardware
from wicexp.training.processes import run_in_subprocess

_DEFAULT_STEPS = 5000
_TIMED_STRETCHES = 50


def bench_host(config: TrainConfig, shards: Path) -> Measurement:
    """Run the engine of `wicexp train`, validations included, with the GPUs' work replaced by no-ops.

    That work is the graphs and the all-reduce of the gradients.
    """
    return run_in_subprocess("The benchmark", _time_host, config, shards)


def _time_host(config: TrainConfig, shards: Path) -> Measurement:
    """Time the run in stretches of steps, and take the median, which leaves out the validations. All ranks run this."""
    steps = config.trainer.max_steps or _DEFAULT_STEPS
    trainer = replace(without_limits(config.trainer), kernel="graph", max_steps=steps, limit_val_batches=1)
    captured: list[Function] = []
    report_steps = [0]
    report_times = [perf_counter()]

    def skip_work(graphs: CudaGraphs, function: Function) -> Function:
        captured.append(function)
        return lambda: None

    def on_report(step: int, metrics: dict[str, float]) -> None:
        if "train/loss" in metrics and step - report_steps[-1] >= steps / _TIMED_STRETCHES:
            report_steps.append(step)
            report_times.append(perf_counter())

    with (
        patch.object(CudaGraphs, "run_and_capture", skip_work),
        patch.object(FastStep, "sum_over_ranks", lambda step, sums: None),
    ):
        train_in_temporary_folder(config, shards, on_report, trainer)
    return {
        "model": config.model.name,
        "hardware": processor(),
        "ranks": Hardware.choose(trainer).ranks,
        "batch_size": config.data.batch_size,
        "steps": steps,
        "seconds_per_step": median(np.diff(report_times) / np.diff(report_steps)),
        "captures": len(captured),
    }
