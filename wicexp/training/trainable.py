"""What a way to train offers. Each has a folder with its settings, its LightningModule and its data module."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wicexp.data.corpus.config import DataConfig
from wicexp.data.paths import Paths
from wicexp.data.text.uses import Split
from wicexp.errors import WicexpError
from wicexp.results.records import Record
from wicexp.training.config import OptimizerConfig, TrainerConfig

if TYPE_CHECKING:
    from pytorch_lightning import Callback, LightningModule

    from wicexp.models.encoder import Encoder
    from wicexp.training.steps import StepDataModule

TABLE_KEYS = ("optimizer.embedding_lr", "optimizer.softmax_lr", "optimizer.damping")
"""These serve only the word tables of a biLM."""


class ScoredSentences(NamedTuple):
    """What a training must stay away from."""

    sentences: Iterable[Sequence[str]] = ()
    tasks: Sequence[str] = ()
    """The names of the data sets that they come from."""


@dataclass(frozen=True)
class TrainingContext:
    """The run's settings that lie outside the group `model`."""

    paths: Paths
    run_folder: Path
    seed: int
    data: DataConfig
    optimizer: OptimizerConfig
    trainer: TrainerConfig
    model_dir: Any
    state: str
    labelled_pairs: Callable[[], tuple[dict[str, Split], Split]]
    """Gives the task's training pairs and those of data.pairs, by their source, and the task's dev pairs."""
    teacher: str | None = None
    further_pairs: Callable[[], dict[str, Split]] = dict
    """Gives those of data.pairs alone."""
    scored_sentences: Callable[[Sequence[str]], ScoredSentences] = lambda names: ScoredSentences()
    """Gives the sentences that the run's tasks score, and those of the tasks with these names."""
    overridden_keys: frozenset[str] = frozenset()
    """The keys that the user typed."""


class Trainable(ABC):
    """What the group `model` builds: a way to train, with its own settings. Making one is cheap, and reads nothing."""

    name: str
    part: Any = None
    """The Part that it was built from, if it comes from outside wicexp."""
    is_word2vec = False
    is_tuned = False
    """Whether it learns from the task's training pairs, which then cannot be cross-validated."""
    takes_pairs = False
    """Whether it can learn from data.pairs without the task's own."""
    takes_teacher = False

    def check(self, context: TrainingContext) -> None:
        """Refuse the settings that don't go with it, before any work."""
        if context.model_dir:
            raise WicexpError(f"The model {self.name} starts from no other model. Leave out model_dir.")

    def unused_keys(self, context: TrainingContext) -> Iterable[str]:
        """The settings that have no effect on it, so that a user who gives one is told."""
        return ()

    def trainer_config(self, trainer: TrainerConfig) -> TrainerConfig:
        return trainer

    @abstractmethod
    def start(self, context: TrainingContext) -> "Training":
        """Find and check the data. This runs on every rank."""


class Training(ABC):
    """One training, as the engine needs it."""

    name: str
    data: "StepDataModule"
    sources: list[str]
    """The names of what it trains on."""
    fingerprints: dict[str, Any]
    """Digests of what it reads, under the names that a user knows. A run goes on only while they stay the same."""
    checked_tasks: Sequence[str] | None = None
    """The data sets whose sentences it left out of its text. None if it looks for none."""
    watched = "valid/loss"
    default_epochs = 1
    batches_in_a_check: int | float = 1.0
    """The batches or their share in each validation but the last. With 0 there is no validation."""
    validates_at_the_end = True

    def check(self) -> None:  # noqa: B027
        """Called once the data knows its ranks, and before the run folder is touched."""

    @abstractmethod
    def module(self) -> "LightningModule": ...

    def callbacks(self) -> list["Callback"]:
        return []

    def result(self, module: Any, metrics: dict[str, float]) -> tuple["Encoder", Record]:
        """The trained encoder, and the record of its training."""
        return module.encoder(), Record("training", {"model": self.name}, metrics)
