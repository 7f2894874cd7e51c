"""Every way to run a training step on this device: checked against the plain one, and timed to a fixed perplexity."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from wicexp.cli.bench.device import clock
from wicexp.cli.bench.train import bilm
from wicexp.config.schema import TrainConfig
from wicexp.data.corpus.shards import Corpus
from wicexp.models.bilm.training import BiLMTraining
from wicexp.training.engine import Engine
from wicexp.training.hardware import Hardware

_TOLERANCE = 0.02
"""Of the loss, as a share. bf16 stays well within it."""
_VALIDATIONS = 12
_VALIDATION_BATCHES = 4
"""The same ones each time, so that all points of a curve can be compared."""


def trained(config: TrainConfig, shards: Path, listener: Any, **settings: Any) -> None:
    """With the trainer of `train.py`, in a folder that is thrown away."""
    limits: dict[str, Any] = {
        "max_time": None,
        "max_steps": None,
        "max_epochs": None,
        "max_tokens": None,
        "enable_progress_bar": False,
    }
    config = replace(config, trainer=replace(config.trainer, **limits | settings))
    training = BiLMTraining(bilm(config), config.training_context(), Corpus(shards))
    with tempfile.TemporaryDirectory() as folder:
        Engine(training, config.engine, Hardware.choose(config.trainer), Path(folder)).run(None, [listener])


def check_kernels(config: TrainConfig, shards: Path, steps: int) -> dict[str, Any]:
    """Each kernel's largest gap from the losses of plain PyTorch in fp32, over the same steps."""

    def losses(**settings: Any) -> list[float]:
        found: list[float] = []
        quiet = {"max_steps": steps, "limit_val_batches": 0, "log_every_n_steps": 1}
        trained(config, shards, lambda _, metrics: found.append(metrics["train/loss"]), **quiet, **settings)
        return found

    plain, gaps = losses(kernel="torch", precision="32"), {}
    for kernel in ("auto", "graph"):
        gaps[kernel] = max(abs(ours / theirs - 1) for ours, theirs in zip(losses(kernel=kernel), plain, strict=True))
    return {"steps": steps, "largest_gaps": gaps, "passed": all(gap < _TOLERANCE for gap in gaps.values())}


def learning_curve(config: TrainConfig, shards: Path, seconds: int) -> dict[str, Any]:
    """The validation's perplexity by the seconds spent on training, in as many steps as should last so long."""
    steps_per_s, tokens_per_s = _warm_speed(config, shards, max(2, seconds // 5))
    every = max(1, round(steps_per_s * seconds / _VALIDATIONS))
    device, points = Hardware.choose(config.trainer).accelerator, []
    spent = reported_at = validating = 0.0

    def note(step: int, metrics: dict[str, float]) -> None:
        """A report of the training comes just before each validation."""
        nonlocal spent, reported_at, validating
        if "train/seconds" in metrics:
            spent, reported_at = metrics["train/seconds"] - validating, clock(device)
        elif name := next((name for name in metrics if name.endswith("perplexity")), None):
            validating += clock(device) - reported_at
            points.append({"step": step, "seconds": spent, "perplexity": metrics[name]})

    intervals = {"val_check_interval": every, "log_every_n_steps": every}
    trained(config, shards, note, max_steps=every * _VALIDATIONS, limit_val_batches=_VALIDATION_BATCHES, **intervals)
    return {"tokens_per_s": tokens_per_s, "curve": points}


def _warm_speed(config: TrainConfig, shards: Path, seconds: int) -> tuple[float, float]:
    """Steps and tokens a second, over the second half of a run's reports."""
    reports = [(0, 0.0, 0.0)]

    def note(step: int, metrics: dict[str, float]) -> None:
        if "train/seconds" in metrics:
            reports.append((step, metrics["train/tokens"], metrics["train/seconds"]))

    trained(config, shards, note, max_time=f"0:0:0:{seconds}", limit_val_batches=0, log_every_n_steps=10)
    steps, tokens, spent = (
        last - warm for last, warm in zip(reports[-1], reports[(len(reports) - 1) // 2], strict=True)
    )
    return steps / spent, tokens / spent


def seconds_to(perplexity: float, curve: list[dict[str, float]]) -> float | None:
    return next((point["seconds"] for point in curve if point["perplexity"] <= perplexity), None)
