"""Training speed: ours, plain PyTorch on the same work, our plain step, and the limit that matrix products set."""

import itertools
import logging
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from wicexp.cli.bench.device import DTYPES, InterleavedTimer, clock, costs, describe, with_limit
from wicexp.cli.bench.measure import Measurement, in_fresh_process, since_process_start
from wicexp.cli.bench.plain import PlainBiLM, padded
from wicexp.config.schema import TrainConfig
from wicexp.data.corpus.shards import Corpus
from wicexp.data.text.vocabulary import UNK
from wicexp.errors import WicexpError
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.network import Architecture
from wicexp.models.pretraining.negatives import NegativeSampler
from wicexp.nn.batches import clip_to_vocabulary
from wicexp.training.config import TrainerConfig
from wicexp.training.hardware import Hardware
from wicexp.training.sampler import ExampleOrder

log = logging.getLogger(__name__)

_GPU_WARM_UP_SECONDS = 10

Listener = Callable[[int, dict[str, float]], None]
"""A function that is given the step and the metrics of each report."""


def bilm_config(config: TrainConfig) -> BiLMConfig:
    """Return the settings of the model, which the command has checked to be a biLM."""
    assert isinstance(config.model, BiLMConfig)
    return config.model


def lstm_weights(model: BiLMConfig) -> int:
    """Count the weights in the LSTMs' matrices: four gates on the input, four on the state, and any projection."""
    matrices = 9 if model.cells > model.width else 8
    directions = 2
    return directions * model.layers * matrices * model.width * model.cells


def flops_per_token(model: BiLMConfig, vocabulary_size: int) -> int:
    """Count the operations in matrix products: two for each weight that a token meets, and twice that backward.

    A character CNN is left out, since it runs once for each distinct word.
    """
    classes = vocabulary_size - UNK
    if model.softmax == "sampled":
        classes = min(model.negatives, classes)
    architecture = Architecture.of(model, vocabulary_size)
    predictions_per_word = 1 if model.objective == "joint" else 2
    output_weights = architecture.prediction_width * model.dense + architecture.softmax_width * classes
    return 6 * (lstm_weights(model) + predictions_per_word * output_weights)


def has_plain_baseline(model: BiLMConfig) -> bool:
    """Return whether `PlainBiLM` can be this network. It has no character CNN and no dense layer."""
    return not model.filter_widths and not model.dense


def train_in_temporary_folder(config: TrainConfig, shards: Path, listener: Listener, trainer: TrainerConfig) -> None:
    """Train with the engine of `wicexp train` under these `trainer` settings, and keep nothing."""
    # Lightning is imported here, so that the baselines' start-up time and memory do not include it.
    from wicexp.models.bilm.training import BiLMTraining
    from wicexp.training.engine import Engine

    config = replace(config, trainer=trainer)
    training = BiLMTraining(bilm_config(config), config.training_context(), Corpus(shards))
    with tempfile.TemporaryDirectory() as folder:
        engine = Engine(training, config.engine, Hardware.choose(trainer), Path(folder, "checkpoints"))
        engine.run(Path(folder, "metrics.csv"), [listener])


def without_limits(trainer: TrainerConfig) -> TrainerConfig:
    """Drop the user's limits, the validation and the progress bar, so that a benchmark can set its own."""
    return replace(
        trainer,
        max_time=None,
        max_steps=None,
        max_epochs=None,
        max_tokens=None,
        limit_val_batches=0,
        enable_progress_bar=False,
    )


def bench_training(config: TrainConfig, corpus: Corpus, seconds: int) -> Measurement:
    """Time our training and its baselines, each for `seconds` in a process of its own."""
    hardware = Hardware.choose(config.trainer)
    if hardware.ranks > 1:
        raise WicexpError("The benchmark measures one device. Leave trainer.devices at 1.")
    device = hardware.accelerator
    timings = {"wicexp": partial(_time_ours, config)}
    if has_plain_baseline(bilm_config(config)):
        timings["plain"] = partial(_time_plain, config)
    timings["plain_step"] = partial(_time_ours, replace(config, trainer=replace(config.trainer, kernel="torch")))
    rows = {}
    for name, timing in timings.items():
        log.info(f"Measuring {config.model.name}: {name}")
        measurement, peak_bytes = in_fresh_process(timing, corpus.folder, seconds)
        rows[name] = measurement | {"peak_bytes": peak_bytes}
    return {
        "model": config.model.name,
        "hardware": describe(device),
        "precision": hardware.precision,
        "vocabulary": len(corpus.vocabulary),
        "batch_size": config.data.batch_size,
        **with_limit(rows, flops_per_token(bilm_config(config), len(corpus.vocabulary))),
    }


def _time_ours(config: TrainConfig, shards: Path, seconds: int) -> Measurement:
    """Time the engine from its first report to its last. On a GPU a warm-up for the captures comes first."""
    hardware = Hardware.choose(config.trainer)
    # Each report makes the host wait for a GPU, so there they are no more frequent than in a real run.
    is_gpu = hardware.accelerator == "cuda"
    report_interval = config.trainer.log_every_n_steps if is_gpu else 1
    warm_up_seconds = _GPU_WARM_UP_SECONDS if is_gpu else 0
    run_seconds = warm_up_seconds + seconds
    max_time = f"0:0:0:{run_seconds}"
    trainer = replace(without_limits(config.trainer), max_time=max_time, log_every_n_steps=report_interval)
    token_counts: list[float] = []
    timer: InterleavedTimer | None = None
    start_seconds = 0.0

    def on_report(step: int, metrics: dict[str, float]) -> None:
        nonlocal timer, start_seconds
        if "train/tokens" not in metrics:  # A callback has logged something.
            return
        start_seconds = start_seconds or since_process_start()
        if metrics["train/seconds"] < warm_up_seconds:
            return
        token_counts.append(metrics["train/tokens"])
        if timer is None:
            timer = InterleavedTimer(hardware.accelerator, hardware.precision)
        else:
            timer.pause(force=metrics["train/seconds"] >= run_seconds)

    train_in_temporary_folder(config, shards, on_report, trainer)
    if timer is None or len(token_counts) < 2:
        raise WicexpError(f"{seconds} s is too short to time {config.model.name} on this machine. Raise --seconds.")
    return {
        "tokens_per_s": (token_counts[-1] - token_counts[0]) / timer.work_seconds,
        **costs(hardware.accelerator, start_seconds),
        "matrix_flops_per_s": timer.matrix_flops(),
    }


def _time_plain(config: TrainConfig, shards: Path, seconds: int) -> Measurement:
    """Time plain PyTorch with our softmax, our precision and our length-sorted batches, for at least two steps."""
    hardware = Hardware.choose(config.trainer)
    device = hardware.accelerator
    precision = hardware.precision
    warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
    model = bilm_config(config)
    corpus = Corpus(shards)
    sources = list(corpus.train.values())
    order = ExampleOrder(sources, [1] * len(sources), config.data.batch_size, config.seed)
    steps = itertools.count()
    generator = np.random.default_rng(config.seed)
    sampler = NegativeSampler(corpus.counts, model.negatives)
    log_probs = torch.from_numpy(np.pad(sampler.log_probs, (UNK, 0))).to(device)  # The first ids are no classes.
    network = PlainBiLM(model, len(corpus.vocabulary)).to(device)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    scaler = torch.amp.GradScaler(device, enabled=precision == "16-mixed")

    def train_step() -> int:
        examples = []
        for source, index, _ in order.examples(next(steps)):
            examples.append(clip_to_vocabulary(sources[source][index], len(corpus.vocabulary)).tolist())
        negatives = None
        if model.softmax == "sampled":
            negatives = torch.from_numpy(sampler.sample(generator.random())).to(device)
        with torch.autocast(device, DTYPES[precision], enabled=precision != "32-true"):
            loss = network.loss(padded(examples).to(device), negatives, log_probs)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return sum(len(example) for example in examples)

    train_step()  # Warm up.
    start = clock(device)
    start_seconds = since_process_start()
    tokens = train_step() + train_step()
    while clock(device) - start < seconds:
        tokens += train_step()
    return {"tokens_per_s": tokens / (clock(device) - start), **costs(device, start_seconds)}
