"""How fast a training learns: its validation perplexity by the time that it has trained."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from wicexp.cli.bench.device import clock
from wicexp.cli.bench.measure import Measurement
from wicexp.cli.bench.train import train_in_temporary_folder, without_limits
from wicexp.config.schema import TrainConfig
from wicexp.training.hardware import Hardware

_VALIDATIONS = 12
_VALIDATION_BATCHES = 4
"""Every validation takes the same batches, so that all points of a curve can be compared."""


class _Progress(NamedTuple):
    steps: int
    tokens: float
    seconds: float


def learning_curve(config: TrainConfig, shards: Path, seconds: int) -> Measurement:
    """Train for about `seconds`, and return the validation perplexity by the time spent on training alone."""
    steps_per_second, tokens_per_second = _warm_speed(config, shards, max(2, seconds // 5))
    interval = max(1, round(steps_per_second * seconds / _VALIDATIONS))
    device = Hardware.choose(config.trainer).accelerator
    points = []
    training_seconds = 0.0
    validation_seconds = 0.0
    validation_start = 0.0

    def on_report(step: int, metrics: dict[str, float]) -> None:
        nonlocal training_seconds, validation_seconds, validation_start
        perplexities = [value for name, value in metrics.items() if name.endswith("perplexity")]
        if "train/seconds" in metrics:  # Such a report comes just before each validation.
            training_seconds = metrics["train/seconds"] - validation_seconds
            validation_start = clock(device)
        elif perplexities:
            validation_seconds += clock(device) - validation_start
            points.append({"step": step, "seconds": training_seconds, "perplexity": perplexities[0]})

    trainer = replace(
        without_limits(config.trainer),
        max_steps=interval * _VALIDATIONS,
        limit_val_batches=_VALIDATION_BATCHES,
        val_check_interval=interval,
        log_every_n_steps=interval,
    )
    train_in_temporary_folder(config, shards, on_report, trainer)
    return {"tokens_per_s": tokens_per_second, "curve": points}


def _warm_speed(config: TrainConfig, shards: Path, seconds: int) -> tuple[float, float]:
    """Return the steps and the tokens a second, over the second half of a short run."""
    reports = [_Progress(steps=0, tokens=0.0, seconds=0.0)]

    def on_report(step: int, metrics: dict[str, float]) -> None:
        if "train/seconds" in metrics:
            reports.append(_Progress(step, metrics["train/tokens"], metrics["train/seconds"]))

    trainer = replace(without_limits(config.trainer), max_time=f"0:0:0:{seconds}", log_every_n_steps=10)
    train_in_temporary_folder(config, shards, on_report, trainer)
    halfway = reports[(len(reports) - 1) // 2]
    last = reports[-1]
    elapsed = last.seconds - halfway.seconds
    return (last.steps - halfway.steps) / elapsed, (last.tokens - halfway.tokens) / elapsed


def seconds_to(perplexity: float, curve: list[dict[str, float]]) -> float | None:
    """Return the time at which a learning curve first reaches a perplexity, or None if it never does."""
    for point in curve:
        if point["perplexity"] <= perplexity:
            return point["seconds"]
    return None
