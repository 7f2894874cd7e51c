"""A job's settings, as objects. Each section's type lives beside the code that reads it, and the values in conf/."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from wicexp.components.checks import is_positive, require
from wicexp.components.component import Component
from wicexp.data.corpus.config import DataConfig
from wicexp.data.paths import Paths, user_path
from wicexp.data.text.uses import Split
from wicexp.errors import WicexpError
from wicexp.models.states import states_in
from wicexp.models.static.config import NOT_APPLICABLE
from wicexp.report.tracking.wandb_run import LoggerConfig
from wicexp.similarity.choice import similarities_in
from wicexp.similarity.combined import FIT
from wicexp.tasks.base import Task
from wicexp.tasks.lm.task import LanguageModelTask
from wicexp.tasks.pairs.task import PairTask
from wicexp.training.config import CheckpointConfig, EngineConfig, OptimizerConfig, TrainerConfig
from wicexp.training.trainable import Trainable, TrainingContext

Config = TypeVar("Config", bound="RunConfig")

NOT_SETTINGS = ("overridden_keys", "for_tasks", "allows_samples", "swept")
"""The fields of a config that wicexp fills in itself."""
SHARED_WITH_TASKS = ("accelerator", "devices", "deterministic", "enable_progress_bar", "log_every_n_steps")
"""The keys of a training's `trainer` that also hold for a task that trains a classifier afterwards."""


@dataclass
class NoTask(Task):
    name: str = "none"
    path: str | None = None

    def __post_init__(self) -> None:
        require(self.path is None, "task.path", self.path, "another task than none with it")


@dataclass
class RunConfig(Paths):
    run_dir: str
    seed: int
    task: Any
    """A Task, or a list of several."""
    logger: LoggerConfig | Component
    state: str
    similarity: Any
    C: Any
    report: bool = field(default=True, kw_only=True)
    optimized_metric: str | None = field(default=None, kw_only=True)
    overridden_keys: frozenset[str] = field(default=frozenset(), kw_only=True)
    """The keys and groups that the user typed."""
    swept: Mapping[str, str] | None = field(default=None, kw_only=True)
    """For a job of a sweep, its values of the keys that the sweep varies. None for a job by itself."""

    def __post_init__(self) -> None:
        kinds = [] if self.similarity == "saved" else [s.kind for s in similarities_in(self.similarity)]
        states, is_best = states_in(self.state), kinds == ["best"]
        require(
            is_best or (len(states) <= 1 and FIT not in states), "state", self.state, "one state, or similarity=best"
        )
        values = self.C if isinstance(self.C, list) else [self.C]
        is_valid = self.C == "auto" or (bool(values) and all(map(is_positive, values)))
        require(is_valid, "C", self.C, "auto, a number above 0, or a list of numbers")
        require(0 <= self.seed < 2**32, "seed", self.seed, "a whole number from 0 to 4294967295")
        is_fair = "test" not in (self.optimized_metric or "").split("/")
        require(is_fair, "optimized_metric", self.optimized_metric, "a figure of dev or valid. Test must steer nothing")
        names = [task.name for task in self.tasks]
        are_apart = len(set(names)) == len(names) and (len(names) == 1 or "auto" not in names)
        require(are_apart, "task", f"[{','.join(names)}]", "each task once, and wic in place of auto")

    @property
    def tasks(self) -> list[Task]:
        return [task for task in (self.task if isinstance(self.task, list) else [self.task]) if task.name != "none"]

    @property
    def run_folder(self) -> Path:
        return user_path(self.run_dir)

    @property
    def paths(self) -> Paths:
        return Paths(self.data_dir, self.cache_dir, self.offline, allows_samples=self.allows_samples)

    @property
    def task_engine(self) -> EngineConfig:
        return EngineConfig()

    def with_tasks(self, tasks: list[Task]) -> Self:
        """Return a copy that scores these tasks."""
        return replace(self, task=tasks[0] if len(tasks) == 1 else tasks or NoTask())

    def with_samples(self, *, allowed: bool) -> Self:
        """Return a copy in which the built-in samples may, or may not, stand in for data that cannot be had."""
        return replace(self, allows_samples=allowed)

    def as_job_of_sweep(self, group: str, swept: Mapping[str, str] | None = None) -> Self:
        """Return a copy that leaves the report to its sweep, and logs in the sweep's W&B `group`."""
        logger = self.logger
        if isinstance(logger, LoggerConfig):
            logger = replace(logger, group=logger.group or group)
        return replace(self, report=False, logger=logger, swept=swept or self.swept or {})

    @contextmanager
    def cache_as_default(self) -> Iterator[None]:
        """Make `cache_dir` the default cache during a job, for code that has no config, such as the kernel loader."""
        earlier = os.environ.get("WICEXP_CACHE")
        if self.cache_dir:
            os.environ["WICEXP_CACHE"] = self.cache_dir
        try:
            yield
        finally:
            if earlier is None:
                os.environ.pop("WICEXP_CACHE", None)
            else:
                os.environ["WICEXP_CACHE"] = earlier

    def as_a(self, kind: type[Config], **changes: Any) -> Config:
        """The config of another command, with those of these settings that it takes."""
        shared = {key.name: getattr(self, key.name) for key in fields(kind) if hasattr(self, key.name)}
        return kind(**(shared | changes))


@dataclass
class TrainConfig(RunConfig):
    model: Trainable
    optimizer: OptimizerConfig
    data: DataConfig
    trainer: TrainerConfig
    checkpoint: CheckpointConfig
    model_dir: Any = field(default=None, kw_only=True)
    teacher: str | None = field(default=None, kw_only=True)
    callbacks: dict[str, Component] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_training()

    def _check_training(self) -> None:
        require(self.model.takes_teacher or not self.teacher, "teacher", self.teacher, "it only with experiment=distil")
        if not self.model.is_tuned:
            is_taken = self.model.takes_pairs or not self.data.pairs
            require(is_taken, "data.pairs", self.data.pairs, "it only with experiment=finetune_wic or sense_tune")
        elif not (self.tasks and isinstance(self.tasks[0], PairTask)):
            name = self.tasks[0].name if self.tasks else "none"
            raise WicexpError(f"task.name={name} has no labelled pairs to fine-tune on. Give a task such as wic first.")
        elif self.tasks[0].files and "train" not in self.tasks[0].files:
            raise WicexpError(f"task.name={self.tasks[0].name} has no training split. Give a task such as wic first.")
        if self.model.is_word2vec and any(isinstance(task, LanguageModelTask) for task in self.tasks):
            raise WicexpError(NOT_APPLICABLE)
        self.model.check(self.training_context())
        self.model.trainer_config(self.trainer)

    def training_context(self, labelled_pairs: Any = None) -> TrainingContext:
        settings = self.data, self.optimizer, self.trainer, self.model_dir, self.state
        return TrainingContext(
            self.paths,
            self.run_folder,
            self.seed,
            *settings,
            labelled_pairs or _no_pairs,
            self.teacher,
            overridden_keys=self.overridden_keys,
        )

    @property
    def engine(self) -> EngineConfig:
        return EngineConfig(self.model.trainer_config(self.trainer), self.checkpoint, self.callbacks, self.optimizer)

    @property
    def task_engine(self) -> EngineConfig:
        shared = {key: getattr(self.trainer, key) for key in SHARED_WITH_TASKS}
        return EngineConfig(TrainerConfig(**shared), self.checkpoint)


@dataclass
class EvaluateConfig(RunConfig):
    model_dir: Any
    """A location, a Model or an encoder."""
    for_tasks: EngineConfig = field(default_factory=EngineConfig, kw_only=True)
    """`trainer`, `checkpoint` and `callbacks`, which here serve a task that trains a classifier."""
    device: str = field(default="auto", kw_only=True)
    precision: str = field(default="32", kw_only=True)

    @property
    def model_dirs(self) -> list[Any]:
        models: list[Any] = []
        for model in self.model_dir if isinstance(self.model_dir, list) else [self.model_dir]:
            model = str(model) if isinstance(model, int | float | Path) else model
            if model is not None and model not in models:
                models.append(model)
        return models

    @property
    def task_engine(self) -> EngineConfig:
        if self.device == "cpu":
            return replace(self.for_tasks, trainer=replace(self.for_tasks.trainer, accelerator="cpu"))
        return self.for_tasks


@dataclass
class SweepConfig(EvaluateConfig):
    """Of saved models."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.model_dir not in ([], ""), "model_dir", self.model_dir, "a model folder or a list of them")


@dataclass
class StudyConfig(SweepConfig, TrainConfig):
    """A sweep that trains its models if it is given none."""

    seeds: list[int] | None

    def __post_init__(self) -> None:
        if self.model.is_tuned or self.model.takes_teacher:
            raise WicexpError("sweep does not fine-tune. Do that with train.py -m seed=0,1,2, then sweep the models.")
        super().__post_init__()
        is_valid = self.seeds is None or (bool(self.seeds) and all(0 <= seed < 2**32 for seed in self.seeds))
        require(is_valid, "seeds", self.seeds, "a list such as [0,1,2]")

    def _check_training(self) -> None:
        if not self.model_dir:
            super()._check_training()

    task_engine = TrainConfig.task_engine

    @property
    def evaluation(self) -> EvaluateConfig:
        return self.as_a(EvaluateConfig, for_tasks=self.task_engine)

    @property
    def training(self) -> TrainConfig | None:
        if self.model_dirs:
            return None
        scoring: dict[str, Any] = {"task": NoTask(), "state": "all", "similarity": "all", "C": "auto"}
        return self.as_a(TrainConfig, overridden_keys=self.overridden_keys - scoring.keys(), **scoring)


JobConfig = TypeVar("JobConfig", TrainConfig, EvaluateConfig, StudyConfig)
TRAINING_KEYS = frozenset(key.name for key in fields(StudyConfig)) - {key.name for key in fields(EvaluateConfig)}
"""The top-level keys of a sweep that only its training reads."""


def _no_pairs() -> tuple[dict[str, Split], Split]:
    raise WicexpError("This way to train needs labelled pairs, so its settings must have is_tuned = True.")
