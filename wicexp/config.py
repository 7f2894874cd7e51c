"""The type and the allowed values of every config key. The values themselves are in conf/."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from wicexp.errors import WicexpError

STATES = ("predictor", "hidden")
FURTHER_STATES = ("expected", "context")
FIT, FIT_STATES = "fit", ("predictor", "layer0")
"""Beside states, similarity=best takes how well the word fits each context: the likeness of these two states."""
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


def clues_in(state: str) -> list[str]:
    """What a value of `state` names: nothing for all, and several as in layer9+hidden."""
    return [] if state == "all" else list(dict.fromkeys(state.split("+")))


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
    width: int = 1
    cells: int = 1
    layers: int = 1
    tied: bool = False
    softmax: str = "sampled"
    negatives: int = 2
    dense: int = 0
    dropout: float = 0.0
    filter_widths: list[int] = field(default_factory=list)
    filters: list[int] = field(default_factory=list)
    characters: int = 32
    character_width: int = 15
    window: int = 5
    random_unknowns: bool = False

    @property
    def is_word2vec(self) -> bool:
        return self.objective in ("skipgram", "cbow")

    @property
    def is_tuned(self) -> bool:
        """Whether it starts from the encoder in `model_dir`, and learns from labelled pairs."""
        return self.name == "finetune"

    @property
    def convolutions(self) -> list[tuple[int, int]]:
        """Each one's width and count of filters."""
        return list(zip(self.filter_widths, self.filters * len(self.filter_widths), strict=False))

    def __post_init__(self) -> None:
        if self.is_tuned:
            return _one_of("model.objective", self.objective, ["pairs"])
        is_static = self.name == "word2vec" or (self.is_word2vec and self.cells == 1)
        _one_of("model.objective", self.objective, ["skipgram", "cbow"] if is_static else ["joint", "separate"])
        _positive(self, "model.", "width", "negatives", "window", "character_width")
        if is_static:
            return
        _require(self.dense >= 0, "model.dense", self.dense, "a width, or 0 for none")
        _require(0 <= self.dropout < 1, "model.dropout", self.dropout, "a share from 0 to below 1")
        _require(self.characters >= 4, "model.characters", self.characters, "4 or more")
        are_sound = all(0 < span <= self.characters for span in self.filter_widths)
        _require(are_sound, "model.filter_widths", self.filter_widths, "widths from 1 to model.characters")
        are_sound = len(self.filters) in (1, len(self.filter_widths)) and all(count > 0 for count in self.filters)
        _require(are_sound, "model.filters", self.filters, "one count above 0, or one for each of model.filter_widths")
        can_tie = not self.filter_widths and self.dense in (0, self.width)
        _require(can_tie or not self.tied, "model.tied", "true", "false, or word embeddings as wide as model.dense")
        _one_of("model.softmax", self.softmax, ["sampled", "full", "paper"])
        _positive(self, "model.", "cells", "layers")
        _require(self.cells >= self.width, "model.cells", self.cells, f"at least model.width, which is {self.width}")
        _require(self.negatives >= 2, "model.negatives", self.negatives, "2 or more, or set model.softmax=full")


@dataclass
class OptimizerConfig:
    lr: float
    embedding_lr: float = 1.0
    softmax_lr: float = 1.0
    damping: float = 1.0
    warmup: float = 0.0
    decay: float = 1.0
    name: str = "adam"

    def __post_init__(self) -> None:
        _one_of("optimizer.name", self.name, ["adam", "sgd"])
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
    lemmatize: bool = False
    pairs: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        _one_of("data.name", self.name, ["auto", "sample", "wikipedia", "books", "wikipedia_books", "ptb", "text"])
        _positive(self, "data.", "min_count", "max_vocab", "valid_tokens", "batch_size", "workers")
        _require(self.max_length >= 3, "data.max_length", self.max_length, "3 or more: two markers and a word")
        _require(0 < self.valid_fraction <= 0.5, "data.valid_fraction", self.valid_fraction, "above 0, at most 0.5")
        can_lemmatize = self.lowercase and self.name != "ptb"
        _require(
            can_lemmatize or not self.lemmatize, "data.lemmatize", "true", "it with data.lowercase, and not data=ptb"
        )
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

    def is_due(self, step: int, seconds_since_last: float) -> bool:
        return step % self.every_n_steps == 0 if self.every_n_steps else seconds_since_last >= 60 * self.every_n_minutes


@dataclass
class TaskConfig:
    name: str
    path: str | None
    url: str | None
    test: bool
    language: str = "en"
    folds: int = 5
    widths: list[int] = field(default_factory=lambda: [1, 2, 3])
    filters: int = 100
    dropout: float = 0.3
    lr: float = 0.005
    lr_decay: float = 0.7
    batch_size: int = 50
    epochs: int = 10
    patience: int = 2
    cross_validate: bool = False

    def __post_init__(self) -> None:
        _one_of("task.name", self.name, ["auto", "wic", "mcl_wic", "pairs", "sample_pairs", "imdb", "lm", "none"])
        takes_path = self.name not in ("sample_pairs", "none")
        _require(takes_path or self.path is None, "task.path", self.path, f"another task than {self.name} with it")
        _one_of("task.language", self.language, ["en", "ar", "fr", "ru", "zh"])
        _positive(self, "task.", "filters", "lr", "lr_decay", "batch_size", "epochs", "patience")
        _require(self.folds >= 2, "task.folds", self.folds, "2 or more")
        _require(bool(self.widths) and min(self.widths) > 0, "task.widths", self.widths, "a list such as [3,4,5]")
        _require(0 <= self.dropout < 1, "task.dropout", self.dropout, "a share from 0 to below 1")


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
        names = (*STATES, *FURTHER_STATES, *[FIT] * (self.similarity == "best"))
        clues = clues_in(self.state)
        _require(len(clues) <= 1 or self.similarity == "best", "state", self.state, "one state, or similarity=best")
        is_state = all(own in names or re.fullmatch(r"layer\d+", own) for own in clues)
        _require(is_state, "state", self.state, f"one of {', '.join(names)}, all, or a layer such as layer2")
        _one_of("similarity", self.similarity, [*SIMILARITIES, "best", "all", "saved"])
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
    model_dir: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model.is_tuned:
            _require(isinstance(self.model_dir, str), "model_dir", self.model_dir, "the encoder to fine-tune")
            _one_of("task.name", self.task.name, ["auto", "wic", "mcl_wic", "pairs", "sample_pairs"])
            _one_of("optimizer.name", self.optimizer.name, ["adam"])
            if self.data.lemmatize or not self.data.lowercase or self.model.dropout:
                raise WicexpError("Fine-tuning keeps the encoder's own tokens and dropout, so those can't be set.")
            return
        _require(not self.data.pairs, "data.pairs", self.data.pairs, "it only with experiment=finetune_wic")
        if self.model_dir and not isinstance(self, SweepConfig):
            raise WicexpError("train takes model_dir only to fine-tune it: add experiment=finetune_wic.")
        if self.model.is_word2vec and (self.optimizer.name != "adam" or self.model.dropout or self.task.name == "lm"):
            raise WicexpError(
                "word2vec has its own optimiser, no dropout and no perplexity, so those settings don't apply. "
                "For the one to set beside experiment=elmo_ptb, give just: model=word2vec data=ptb"
            )
        if self.model.is_word2vec and set(clues_in(self.state)) & set(FURTHER_STATES):
            raise WicexpError(f"state={self.state} needs a biLM. For word2vec, give predictor or hidden.")
        top = 0 if self.model.is_word2vec else self.model.layers
        is_there = all(int(number) <= top for number in re.findall(r"\d+", self.state))
        _require(is_there, "state", self.state, f"a layer up to layer{top}")


@dataclass
class EvaluateConfig(RunConfig):
    model_dir: str


@dataclass
class SweepConfig(EvaluateConfig):
    """Of saved models."""

    model_dir: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.model_dir not in ([], ""), "model_dir", self.model_dir, "a model folder or a list of them")

    @property
    def model_dirs(self) -> list[str]:
        folders = self.model_dir if isinstance(self.model_dir, list) else [self.model_dir]
        return list(dict.fromkeys(str(folder) for folder in folders if folder is not None))


@dataclass
class StudyConfig(SweepConfig, TrainConfig):
    """A sweep that trains its models if it is given none."""

    seeds: list[int] | None

    def __post_init__(self) -> None:
        if self.model.is_tuned:
            raise WicexpError("sweep does not fine-tune. Do that with train.py -m seed=0,1,2, then sweep the models.")
        super().__post_init__()
        is_valid = self.seeds is None or (bool(self.seeds) and all(0 <= seed < 2**32 for seed in self.seeds))
        _require(is_valid, "seeds", self.seeds, "a list such as [0,1,2]")


def implied_settings() -> dict[str, Any]:
    """What a stored run had for the keys that it lacks, which are newer than it."""
    return {
        f"{section.name}.{key.name}": key.default_factory() if key.default_factory is not MISSING else key.default
        for section in fields(TrainConfig)
        if is_dataclass(section.type)
        for key in fields(section.type)
        if key.default is not MISSING or key.default_factory is not MISSING
    }
