"""Every way to run a training step on this device: checked against the plain one, and timed to a fixed perplexity."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from wicexp.bench.device import clock
from wicexp.bench.train import bilm
from wicexp.corpus.shards import Corpus
from wicexp.runs.config import TrainConfig
from wicexp.training.bilm.fit import BiLMTraining
from wicexp.training.engine import Engine
from wicexp.training.hardware import Hardware

_TOLERANCE = 0.02
"""Of the loss, as a share. bf16 stays well within it."""
_VALIDATIONS = 12


def trained(config: TrainConfig, shards: Path, listener: Any, **settings: Any) -> None:
    """With the trainer of `train.py`, in a folder that is thrown away."""
    limits: dict[str, Any] = {"max_time": None, "max_steps": None, "max_epochs": None, "enable_progress_bar": False}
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
    """The validation's perplexity by the seconds of a run that lasts so long, and its speed once it is warm."""
    device, points, reports = Hardware.choose(config.trainer).accelerator, [], []
    start = clock(device)

    def note(step: int, metrics: dict[str, float]) -> None:
        if "train/tokens" in metrics:
            reports.append((metrics["train/tokens"], metrics["train/seconds"]))
        elif name := next((name for name in metrics if name.endswith("perplexity")), None):
            points.append({"step": step, "seconds": clock(device) - start, "perplexity": metrics[name]})

    every = max(1, (100_000 if device == "cuda" else 1000) * seconds // _VALIDATIONS // config.data.batch_size // 40)
    trained(
        config, shards, note, max_time=f"0:0:0:{seconds}", val_check_interval=every, log_every_n_steps=min(every, 20)
    )
    (tokens, spent), (warm_tokens, warm) = reports[-1], reports[len(reports) // 3] if len(reports) > 1 else (0, 0)
    return {"tokens_per_s": (tokens - warm_tokens) / (spent - warm), "curve": points}


def seconds_to(perplexity: float, curve: list[dict[str, float]]) -> float | None:
    return next((point["seconds"] for point in curve if point["perplexity"] <= perplexity), None)
