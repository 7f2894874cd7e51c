"""Training speed: ours, two plain baselines, and the limit that the matrix rate sets."""

import logging
import tempfile
import warnings
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wicexp.cli.bench.device import DTYPES, Pace, clock, describe, gpu_peak, with_limit
from wicexp.cli.bench.measure import in_fresh_process, since_process_start
from wicexp.cli.bench.plain import PlainBiLM, padded
from wicexp.config.schema import TrainConfig
from wicexp.data.corpus.shards import Corpus
from wicexp.data.text.vocabulary import UNK
from wicexp.errors import WicexpError
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.pretraining.negatives import NegativeSampler
from wicexp.nn.batches import known
from wicexp.training.hardware import Hardware

log = logging.getLogger(__name__)


def bilm(config: TrainConfig) -> BiLMConfig:
    assert isinstance(config.model, BiLMConfig)
    return config.model


def lstm_weights(model: BiLMConfig) -> int:
    return 2 * model.layers * model.width * model.cells * (8 + (model.cells > model.width))


def flops_per_token(model: BiLMConfig, vocabulary_size: int) -> int:
    """In matrix products: two operations for each weight that a token meets, forward, and twice that backward."""
    classes = vocabulary_size - UNK
    classes = min(model.negatives, classes) if model.softmax == "sampled" else classes
    return 6 * (lstm_weights(model) + (1 if model.tied and model.objective == "joint" else 2) * model.width * classes)


def bench_training(config: TrainConfig, corpus: Corpus, seconds: int) -> dict[str, Any]:
    hardware = Hardware.choose(config.trainer)
    if hardware.ranks > 1:
        raise WicexpError("The benchmark measures one device. Leave trainer.devices at 1.")
    device, precision, rows = hardware.accelerator, hardware.precision, {}

    def measure(name: str, work: Any, *arguments: Any) -> None:
        log.info(f"Measuring {config.model.name}: {name}")
        result, peak = in_fresh_process(work, config, corpus.folder, seconds, *arguments)
        rows[name] = result | {"peak_bytes": peak}

    measure("wicexp", _ours)
    measure("plain", _plain, device, "32-true", False)
    measure("plain_mixed_sampled", _plain, device, precision, True)
    return {
        "model": config.model.name,
        "hardware": describe(device),
        "precision": precision,
        "vocabulary": len(corpus.vocabulary),
        "batch_size": config.data.batch_size,
        **with_limit(rows, flops_per_token(bilm(config), len(corpus.vocabulary))),
    }


def _ours(config: TrainConfig, shards: Path, seconds: int) -> dict[str, Any]:
    """The trainer of `train.py`, timed from its first report to its last."""
    from wicexp.models.bilm.training import BiLMTraining
    from wicexp.training.engine import Engine

    limits: dict[str, Any] = {"max_time": f"0:0:0:{seconds}", "max_steps": None, "max_epochs": None, "max_tokens": None}
    hardware = Hardware.choose(config.trainer)
    # Each report makes the host wait for a GPU, so there they keep their usual distance.
    every = config.trainer.log_every_n_steps if hardware.accelerator == "cuda" else 1
    trainer = replace(config.trainer, **limits, limit_val_batches=0, log_every_n_steps=every, enable_progress_bar=False)
    tokens: list[float] = []
    pace, start_seconds = None, 0.0

    def report(step: int, metrics: dict[str, float]) -> None:
        nonlocal pace, start_seconds
        if "train/tokens" not in metrics:  # A callback has logged something.
            return
        tokens.append(metrics["train/tokens"])
        if pace:
            pace.pause(force=metrics["train/seconds"] >= seconds)
        else:
            start_seconds, pace = since_process_start(), Pace(hardware.accelerator, hardware.precision)

    with tempfile.TemporaryDirectory() as folder:
        config = replace(config, trainer=trainer)
        training = BiLMTraining(bilm(config), config.training_context(), Corpus(shards))
        Engine(training, config.engine, hardware, Path(folder, "checkpoints")).run(
            Path(folder, "metrics.csv"), [report]
        )
    if not pace or len(tokens) < 2:
        raise WicexpError(f"{seconds} s is too short to time {config.model.name} on this machine. Raise --seconds.")
    row = _row(tokens[-1] - tokens[0], pace.seconds, start_seconds, hardware.accelerator)
    return row | {"matrix_flops_per_s": pace.rates()}


def _plain(
    config: TrainConfig, shards: Path, seconds: int, device: str, precision: str, *, is_sampled: bool
) -> dict[str, Any]:
    """Random examples padded to the longest, and dense Adam. Timed after one step, for at least two more."""
    warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
    corpus, random = Corpus(shards), np.random.default_rng(config.seed)
    size, sources = len(corpus.vocabulary), list(corpus.train.values())
    shares = np.array([len(shard) for shard in sources]) / sum(map(len, sources))
    sampler = NegativeSampler(corpus.counts, bilm(config).negatives)
    log_probs = torch.from_numpy(np.pad(sampler.log_probs, (UNK, 0))).to(device)
    network = PlainBiLM(bilm(config), size).to(device)
    optimizer = torch.optim.Adam(network.parameters())
    scaler = torch.amp.GradScaler(device, enabled=precision == "16-mixed")
    tokens, start, start_seconds = 0, 0.0, 0.0
    for step in count():
        chosen = [sources[index] for index in random.choice(len(sources), config.data.batch_size, p=shares)]
        examples = [known(shard[int(random.integers(len(shard)))], size).tolist() for shard in chosen]
        sample = torch.from_numpy(sampler.sample(random.random())).to(device) if is_sampled else None
        with torch.autocast(device, DTYPES[precision], enabled=precision != "32-true"):
            loss = network.loss(padded(examples).to(device), sample, log_probs)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        if step == 0:
            start, start_seconds = clock(device), since_process_start()
            continue
        tokens += sum(map(len, examples))
        if step >= 2 and clock(device) - start >= seconds:
            break
    return _row(tokens, clock(device) - start, start_seconds, device)


def _row(tokens: float, seconds: float, start_seconds: float, device: str) -> dict[str, Any]:
    return {"tokens_per_s": tokens / seconds, "start_seconds": start_seconds, "gpu_peak_bytes": gpu_peak(device)}
