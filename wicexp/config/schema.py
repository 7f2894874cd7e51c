"""The settings of each command, as objects. A section's dataclass is beside the code that reads it.

The default values are in conf/, and docs/reference.md explains each key.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

from wicexp.components import registry
from wicexp.components.checks import is_positive, require
from wicexp.components.component import Component
from wicexp.components.traits import Trait, keys_with, setting_fields, traits
from wicexp.data.corpus.config import DataConfig
from wicexp.data.paths import Paths, user_path
from wicexp.data.text.uses import Split
from wicexp.errors import WicexpError
from wicexp.models.states import states_in
from wicexp.models.static.trainable import NOT_APPLICABLE, TrainableWord2Vec
from wicexp.report.tracking.wandb_run import LoggerConfig
from wicexp.similarity.choice import similarities_in
from wicexp.similarity.combined import FIT
from wicexp.tasks.base import Task
from wicexp.tasks.lm.task import LanguageModelTask
from wicexp.tasks.pairs.task import PairTask
from wicexp.training.config import CheckpointConfig, EngineConfig, OptimizerConfig, TrainerConfig
from wicexp.training.trainable import Trainable, TrainingContext

PATH_KEYS = ("data_dir", "cache_dir", "offline")
"""The top-level keys that make up a config's `paths`."""
SCORING_KEYS = ("state", "similarity", "C")
"""The top-level keys that say how the tasks are scored."""
SHARED_WITH_TASKS = keys_with(Trait.SHARED_WITH_TASKS, TrainerConfig)
"""The keys of a training's `trainer` that also hold for a task that trains a classifier afterwards."""

_SEED_LIMIT = 2**32
_CACHE_VARIABLE = "WICEXP_CACHE"


@dataclass(kw_only=True)
class RunConfig:
    """The settings that training and evaluation share."""

    paths: Paths
    run_dir: str = field(metadata=traits(Trait.FREE))
    seed: int
    tasks: list[Task]
    """The tasks that the group `task` chose, in their order. The list is empty for task=none."""
    logger: LoggerConfig | Component = field(metadata=traits(Trait.FREE))
    state: str = "all"
    similarity: Any = "all"
    """A name, a function, a `Similarity`, or a list of these."""
    C: Any = "auto"
    """A number, a list of numbers, or auto."""
    report: bool = field(default=True, metadata=traits(Trait.FREE))
    optimized_metric: str | None = field(default=None, metadata=traits(Trait.FREE))
    overridden_keys: frozenset[str] = field(default=frozenset(), metadata=traits(Trait.INTERNAL))
    """The keys and groups that the user typed."""
    swept: Mapping[str, str] | None = field(default=None, metadata=traits(Trait.INTERNAL))
    """For a job of a sweep, the job's values of the keys that the sweep varies. None for a single job."""

    def __post_init__(self) -> None:
        self._check_scoring()
        require(0 <= self.seed < _SEED_LIMIT, "seed", self.seed, f"a whole number from 0 to {_SEED_LIMIT - 1}")
        optimizes_on_test = "test" in (self.optimized_metric or "").split("/")
        if optimizes_on_test:
            raise WicexpError(
                f"optimized_metric={self.optimized_metric} is not valid: give a metric of dev or valid. "
                "Test must steer nothing."
            )
        names = [task.name for task in self.tasks]
        has_repeats = len(set(names)) < len(names)
        has_auto_among_others = "auto" in names and len(names) > 1
        if has_repeats or has_auto_among_others:
            raise WicexpError(f"task=[{','.join(names)}] is not valid: give each task once, and wic in place of auto.")

    @property
    def run_folder(self) -> Path:
        """The folder `run_dir`, with a leading ~ expanded."""
        return user_path(self.run_dir)

    @property
    def task_engine(self) -> EngineConfig:
        """The engine's settings for a task that trains a classifier."""
        return EngineConfig()

    def with_tasks(self, tasks: list[Task]) -> Self:
        """Return a copy that scores these tasks."""
        return replace(self, tasks=tasks)

    def with_samples(self, *, allowed: bool) -> Self:
        """Return a copy in which the built-in samples may, or may not, replace data that is not available."""
        return replace(self, paths=replace(self.paths, allows_samples=allowed))

    def as_job_of_sweep(self, group: str, swept: Mapping[str, str] | None = None) -> Self:
        """Return a copy that leaves the report to its sweep, and logs in the sweep's W&B `group`."""
        logger = self.logger
        if isinstance(logger, LoggerConfig):
            logger = replace(logger, group=logger.group or group)
        return replace(self, report=False, logger=logger, swept=swept or self.swept or {})

    @contextmanager
    def cache_as_default(self) -> Iterator[None]:
        """Make `cache_dir` the default cache during a job, for code that has no config, such as the kernel loader."""
        earlier = os.environ.get(_CACHE_VARIABLE)
        if self.paths.cache_dir:
            os.environ[_CACHE_VARIABLE] = self.paths.cache_dir
        try:
            yield
        finally:
            if earlier is None:
                os.environ.pop(_CACHE_VARIABLE, None)
            else:
                os.environ[_CACHE_VARIABLE] = earlier

    def _check_scoring(self) -> None:
        similarities = [] if self.similarity == "saved" else similarities_in(self.similarity)
        combines_states = [similarity.kind for similarity in similarities] == ["best"]
        states = states_in(self.state)
        is_one_state = len(states) <= 1 and FIT not in states
        require(is_one_state or combines_states, "state", self.state, "one state, or similarity=best")
        if self.C != "auto":
            values = self.C if isinstance(self.C, list) else [self.C]
            are_positive = len(values) > 0 and all(map(is_positive, values))
            require(are_positive, "C", self.C, "auto, a number above 0, or a list of numbers")


@dataclass(kw_only=True)
class TrainConfig(RunConfig):
    """The settings of `wicexp train` and `wicexp prepare`."""

    model: Trainable
    optimizer: OptimizerConfig
    data: DataConfig
    trainer: TrainerConfig
    checkpoint: CheckpointConfig = field(metadata=traits(Trait.FREE))
    model_dir: Any = None
    """The location of the model to start from, if there is one."""
    teacher: str | None = None
    callbacks: dict[str, Component] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.teacher:
            require(self.model.takes_teacher, "teacher", self.teacher, "it only with experiment=distil")
        if self.model.is_tuned:
            self._require_training_pairs()
        elif self.data.pairs:
            expected = "it only with experiment=finetune_wic or sense_tune"
            require(self.model.takes_pairs, "data.pairs", self.data.pairs, expected)
        needs_perplexity = any(isinstance(task, LanguageModelTask) for task in self.tasks)
        if needs_perplexity and isinstance(self.model, TrainableWord2Vec):
            raise WicexpError(NOT_APPLICABLE)
        is_builtin_model = self.model.component is None and registry.is_builtin(self.model)
        if is_builtin_model:  # For a user's model, `auto` depends on the LightningModule, so the engine resolves it.
            self.trainer = self.trainer.with_builtin_defaults()
        self.model.check(self.training_context())
        self.model.trainer_config(self.trainer)  # Called only to refuse devices that the model cannot use.

    @property
    def engine(self) -> EngineConfig:
        """The engine's settings for training the model."""
        trainer = self.model.trainer_config(self.trainer)
        return EngineConfig(
            trainer=trainer, checkpoint=self.checkpoint, callbacks=self.callbacks, optimizer=self.optimizer
        )

    @property
    def task_engine(self) -> EngineConfig:
        """The engine's settings for a task that trains a classifier: this run's hardware, but not its limits."""
        shared = {key: getattr(self.trainer, key) for key in SHARED_WITH_TASKS}
        return EngineConfig(trainer=TrainerConfig(**shared), checkpoint=self.checkpoint)

    def training_context(
        self, labelled_pairs: Callable[[], tuple[dict[str, Split], Split]] | None = None
    ) -> TrainingContext:
        """Return the settings that the model's training gets. `labelled_pairs` loads the pairs to fine-tune on."""
        return TrainingContext(
            paths=self.paths,
            run_folder=self.run_folder,
            seed=self.seed,
            data=self.data,
            optimizer=self.optimizer,
            trainer=self.trainer,
            model_dir=self.model_dir,
            state=self.state,
            labelled_pairs=labelled_pairs or _refuse_labelled_pairs,
            teacher=self.teacher,
            overridden_keys=self.overridden_keys,
        )

    def _require_training_pairs(self) -> None:
        """Refuse to fine-tune unless the first task has labelled pairs to train on."""
        task = self.tasks[0] if self.tasks else None
        if not isinstance(task, PairTask):
            name = task.name if task else "none"
            raise WicexpError(f"task.name={name} has no labelled pairs to fine-tune on. Give a task such as wic first.")
        if task.files and "train" not in task.files:
            raise WicexpError(f"task.name={task.name} has no training split. Give a task such as wic first.")


@dataclass(kw_only=True)
class EvaluateConfig(RunConfig):
    """The settings of `wicexp evaluate`."""

    model_dir: Any
    """A location, a `Model`, an encoder, or a list of these."""
    device: str = field(default="auto", metadata=traits(Trait.FREE))
    precision: str = "32"
    engine: EngineConfig = field(default_factory=EngineConfig, metadata=traits(Trait.INTERNAL))
    """The sections `trainer`, `checkpoint` and `callbacks`, which here serve a task that trains a classifier."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.model_dir not in ([], ""), "model_dir", self.model_dir, "a model folder or a list of them")

    @property
    def model_dirs(self) -> list[Any]:
        """The models in `model_dir`, each once. The list is empty for a sweep that trains its models."""
        listed = self.model_dir if isinstance(self.model_dir, list) else [self.model_dir]
        models = []
        for model in listed:
            if isinstance(model, int | float | Path):
                model = str(model)
            if model is not None and model not in models:
                models.append(model)
        return models

    @property
    def task_engine(self) -> EngineConfig:
        """The engine's settings for a task that trains a classifier. With device=cpu, that training uses the CPU."""
        if self.device == "cpu":
            return replace(self.engine, trainer=replace(self.engine.trainer, accelerator="cpu"))
        return self.engine


@dataclass(kw_only=True)
class SweepConfig:
    """The settings of `wicexp sweep`, which scores the models that it is given, or else trains one for each seed."""

    evaluation: EvaluateConfig
    training: TrainConfig | None
    """How to train the models if `evaluation` names no model. This config has no tasks, since the sweep scores."""
    seeds: list[int] | None = None

    def __post_init__(self) -> None:
        if self.seeds is not None:
            are_valid = len(self.seeds) > 0 and all(0 <= seed < _SEED_LIMIT for seed in self.seeds)
            require(are_valid, "seeds", self.seeds, "a list such as [0,1,2]")
        evaluation = self.evaluation
        if evaluation.model_dirs:
            return
        if self.training is None:
            raise WicexpError("model_dir is needed: give model_dir=...")
        # The copy is made only to run its checks, which refuse an unsuitable state or task before any training.
        replace(self.training, tasks=evaluation.tasks, state=evaluation.state, similarity=evaluation.similarity)

    def as_job_of_sweep(self, group: str, swept: Mapping[str, str] | None = None) -> Self:
        """Return a copy that leaves the report to the enclosing -m command, and logs in that command's W&B `group`."""
        training = self.training.as_job_of_sweep(group, swept) if self.training else None
        return replace(self, evaluation=self.evaluation.as_job_of_sweep(group, swept), training=training)


Config = TypeVar("Config", bound=RunConfig)
JobConfig = TypeVar("JobConfig", TrainConfig, EvaluateConfig, SweepConfig)

COMMANDS: dict[type, str] = {TrainConfig: "train", EvaluateConfig: "evaluate", SweepConfig: "sweep"}
"""The command of each schema, which is also the name of its file in conf/."""

_TRAIN_KEYS = {setting.name for setting in setting_fields(TrainConfig)}
_EVALUATE_KEYS = {setting.name for setting in setting_fields(EvaluateConfig)}
TRAINING_KEYS = frozenset({*(_TRAIN_KEYS - _EVALUATE_KEYS), "seeds"})
"""The top-level keys of a sweep that only its training reads."""


def _refuse_labelled_pairs() -> NoReturn:
    raise WicexpError("This way to train needs labelled pairs, so its settings must have is_tuned = True.")
