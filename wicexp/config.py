"""The type and the allowed values of every config key. The values themselves are in conf/."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from wicexp.errors import WicexpError

STATES = ("predictor", "hidden")
SIMILARITIES = ("weighted", "dot", "cosine")
PRECISIONS = {
    "32": "32-true",
    "32-true": "32-true",
    "bf16": "bf16-mixed",
    "bf16-mixed": "bf16-mixed",
    "16": "16-mixed",
    "16-mixed": "16-mixed",
}


_Config = TypeVar("_Config", bound="RunConfig")


def default_cache_folder() -> Path:
    return Path(os.environ.get("WICEXP_CACHE") or platformdirs.user_cache_path("wicexp")).expanduser()


def _require(holds: bool, key: str, value: object, expected: str) -> None:
    if not holds:
        raise WicexpError(f"{key}={value} is not valid: give {expected}.")


def _one_of(key: str, value: object, choices: Sequence[str]) -> None:
    _require(value in choices, key, value, f"one of {', '.join(choices)}")


def _positive(section: object, prefix: str, *names: str) -> None:
    for name in names:
        value = getattr(section, name)
        _require(value is None or _is_positive(value), prefix + name, value, "a number above 0")


def _is_positive(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf


@dataclass
class ModelConfig:
    name: str
    objective: str
    width: int
    cells: int
    layers: int
    tied: bool
    softmax: str
    negatives: int

    def __post_init__(self) -> None:
        _one_of("model.objective", self.objective, ["joint", "separate"])
        _one_of("model.softmax", self.softmax, ["sampled", "full", "paper"])
        _positive(self, "model.", "width", "cells", "layers", "negatives")
        _require(self.cells >= self.width, "model.cells", self.cells, f"at least model.width, which is {self.width}")
        _require(self.negatives >= 2, "model.negatives", self.negatives, "2 or more, or set model.softmax=full")


@dataclass
class OptimizerConfig:
    lr: float
    embedding_lr: float
    softmax_lr: float
    damping: float
    warmup: float
    decay: float

    def __post_init__(self) -> None:
        _positive(self, "optimizer.", "lr", "embedding_lr", "softmax_lr", "damping")
        _require(0 <= self.warmup <= 1, "optimizer.warmup", self.warmup, "a share of the run, from 0 to 1")
        _require(0 <= self.decay <= 1, "optimizer.decay", self.decay, "a share of the run, from 0 to 1")


@dataclass
class DataConfig:
    name: str
    path: str | None
    books_path: str | None
    weights: dict[str, float]
    lowercase: bool
    min_count: int
    max_vocab: int | None
    max_length: int
    valid_fraction: float
    valid_tokens: int
    batch_size: int
    workers: int | None

    def __post_init__(self) -> None:
        _one_of("data.name", self.name, ["auto", "sample", "wikipedia", "books", "wikipedia_books", "text"])
        _positive(self, "data.", "min_count", "max_vocab", "valid_tokens", "batch_size", "workers")
        _require(self.max_length >= 3, "data.max_length", self.max_length, "3 or more: two markers and a word")
        _require(0 < self.valid_fraction <= 0.5, "data.valid_fraction", self.valid_fraction, "above 0, at most 0.5")
        for source, weight in self.weights.items():
            _require(source in ("wikipedia", "books"), "data.weights", source, "weights for wikipedia and books")
            _require(_is_positive(weight), f"data.weights.{source}", weight, "a number above 0")


@dataclass
class TrainerConfig:
    accelerator: str
    strategy: str
    devices: Any
    num_nodes: int
    precision: str
    kernel: str
    max_steps: int | None
    max_epochs: int | None
    max_time: str | None
    accumulate_grad_batches: int
    gradient_clip_val: float | None
    val_check_interval: int
    limit_val_batches: int | float | None
    log_every_n_steps: int
    enable_progress_bar: bool
    deterministic: bool
    detect_anomaly: bool
    profiler: str | None

    def __post_init__(self) -> None:
        self.max_steps = None if self.max_steps == -1 else self.max_steps
        self.max_epochs = None if self.max_epochs == -1 else self.max_epochs
        _one_of("trainer.accelerator", self.accelerator, ["auto", "cpu", "gpu", "cuda"])
        _one_of("trainer.strategy", self.strategy, ["auto", "ddp"])
        _one_of("trainer.kernel", self.kernel, ["auto", "torch"])
        _one_of("trainer.precision", self.precision, ["auto", *PRECISIONS])
        if self.profiler is not None:
            _one_of("trainer.profiler", self.profiler, ["simple", "advanced", "pytorch"])
        _positive(self, "trainer.", "num_nodes", "max_epochs", "accumulate_grad_batches")
        _positive(self, "trainer.", "val_check_interval", "log_every_n_steps")
        for name in ("max_steps", "gradient_clip_val", "limit_val_batches"):
            _require((getattr(self, name) or 0) >= 0, f"trainer.{name}", getattr(self, name), "0 or more")
        batches = self.limit_val_batches
        _require(not isinstance(batches, float) or batches <= 1, "trainer.limit_val_batches", batches, "a whole number")
        devices = self.devices
        is_count = type(devices) is int and devices > 0
        is_list = isinstance(devices, list) and bool(devices) and all(type(index) is int for index in devices)
        _require(is_count or is_list or devices in ("auto", -1), "trainer.devices", devices, "a count, a list or auto")
        _require(self.max_seconds != 0, "trainer.max_time", self.max_time, "a time above zero")

    @property
    def max_seconds(self) -> int | None:
        if self.max_time is None:
            return None
        is_time = bool(re.fullmatch(r"\d+(:\d+){3}", self.max_time))
        _require(is_time, "trainer.max_time", self.max_time, "DD:HH:MM:SS, such as 00:00:10:00 for ten minutes")
        days, hours, minutes, seconds = map(int, self.max_time.split(":"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


@dataclass
class CheckpointConfig:
    every_n_steps: int | None
    every_n_minutes: float
    keep: int

    def __post_init__(self) -> None:
        _positive(self, "checkpoint.", "every_n_steps", "every_n_minutes", "keep")


@dataclass
class TaskConfig:
    name: str
    path: str | None
    url: str | None
    test: bool

    def __post_init__(self) -> None:
        _one_of("task.name", self.name, ["auto", "wic", "sample_pairs", "lm", "none"])
        takes_path = self.name in ("auto", "wic", "lm")
        _require(takes_path or self.path is None, "task.path", self.path, "it only with task=wic or task=lm")


@dataclass
class LoggerConfig:
    name: str
    project: str
    entity: str | None
    mode: str
    group: str | None = None
    log_model: bool = False

    def __post_init__(self) -> None:
        _one_of("logger.name", self.name, ["wandb", "none"])
        _one_of("logger.mode", self.mode, ["auto", "online", "offline"])


@dataclass
class Places:
    """Where data is looked for and kept."""

    data_dir: str | None
    cache_dir: str | None
    offline: bool

    @property
    def data_folder(self) -> Path | None:
        if not self.data_dir:
            return None
        folder = Path(self.data_dir).expanduser()
        if not folder.is_dir():
            raise WicexpError(f"data_dir (WICEXP_DATA) is {self.data_dir}, but there is no such folder.")
        return folder

    @property
    def cache_folder(self) -> Path:
        return Path(self.cache_dir).expanduser() if self.cache_dir else default_cache_folder()


@dataclass
class RunConfig(Places):
    run_dir: str
    seed: int
    task: TaskConfig
    logger: LoggerConfig
    state: str
    similarity: str
    C: Any
    report: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        _one_of("state", self.state, [*STATES, "all"])
        _one_of("similarity", self.similarity, [*SIMILARITIES, "all"])
        values = self.C if isinstance(self.C, list) else [self.C]
        is_valid = self.C == "auto" or (bool(values) and all(map(_is_positive, values)))
        _require(is_valid, "C", self.C, "auto, a number above 0, or a list of numbers")
        _require(0 <= self.seed < 2**32, "seed", self.seed, "a whole number from 0 to 4294967295")

    def as_a(self, kind: type[_Config], **changes: Any) -> _Config:
        """The config of another command, with those of these settings that it takes."""
        shared = {key.name: getattr(self, key.name) for key in fields(kind) if hasattr(self, key.name)}
        return kind(**(shared | changes))


@dataclass
class TrainConfig(RunConfig):
    model: ModelConfig
    optimizer: OptimizerConfig
    data: DataConfig
    trainer: TrainerConfig
    checkpoint: CheckpointConfig


@dataclass
class EvaluateConfig(RunConfig):
    model_dir: str


@dataclass
class SweepConfig(TrainConfig):
    model_dir: Any
    seeds: list[int] | None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.model_dir not in ([], ""), "model_dir", self.model_dir, "a model folder or a list of them")
        is_valid = self.seeds is None or (bool(self.seeds) and all(0 <= seed < 2**32 for seed in self.seeds))
        _require(is_valid, "seeds", self.seeds, "a list such as [0,1,2]")

    @property
    def model_dirs(self) -> list[str]:
        folders = self.model_dir if isinstance(self.model_dir, list) else [self.model_dir]
        return list(dict.fromkeys(str(folder) for folder in folders if folder is not None))
