"""What the engine needs from a model: a `Trainable` holds the settings, and starts a `Training` with the data."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wicexp.components.component import Component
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


class ScoredSentences(NamedTuple):
    """The sentences that a model will be scored on, and must therefore not be trained on."""

    sentences: Iterable[Sequence[str]] = ()
    tasks: Sequence[str] = ()
    """The names of the data sets that the sentences come from."""


@dataclass(frozen=True)
class TrainingContext:
    """The run's settings that lie outside the group `model`.

    Attributes:
        paths: The folders of the data and of the cache.
        run_folder: The run's own folder.
        seed: The setting `seed`.
        data: The settings in `data`.
        optimizer: The settings in `optimizer`.
        trainer: The settings in `trainer`.
        model_dir: The model that the training starts from, or None.
        state: The setting `state`.
        labelled_pairs: Returns the training pairs of the task and of `data.pairs` by source, and the task's dev pairs.
        teacher: The model to distil, or None.
        further_pairs: Returns the pairs of `data.pairs` alone, by source.
        scored_sentences: Given the names of further tasks, returns the sentences in those and in the run's tasks.
        overridden_keys: The keys that the user typed.
    """

    paths: Paths
    run_folder: Path
    seed: int
    data: DataConfig
    optimizer: OptimizerConfig
    trainer: TrainerConfig
    model_dir: Any
    state: str
    labelled_pairs: Callable[[], tuple[dict[str, Split], Split]]
    teacher: str | None = None
    further_pairs: Callable[[], dict[str, Split]] = dict
    scored_sentences: Callable[[Sequence[str]], ScoredSentences] = lambda names: ScoredSentences()
    overridden_keys: frozenset[str] = frozenset()


class Trainable(ABC):
    """A way to train, with its settings, as built from the group `model`. The constructor must not read any data.

    Subclass it to train on other data than a corpus. The constructor takes the keys of your file in `model/`, and
    `start` is the only method that you must write.

    Attributes:
        name: The model's name in reports. wicexp sets it to `model.name`, or else to the name of the class.
        is_tuned: Whether the model learns from the task's training pairs, which then cannot be cross-validated.
        takes_pairs: Whether the model can learn from `data.pairs` without the task's own pairs.
        takes_teacher: Whether the model accepts the setting `teacher`.
    """

    name: str
    is_tuned = False
    takes_pairs = False
    takes_teacher = False
    component: Component | None = None
    """The component that a user's model was built from, or None for wicexp's own models."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={vars(self).get('name')!r})"

    @abstractmethod
    def start(self, context: TrainingContext) -> "Training":
        """Find and check the data. This runs on every rank.

        Args:
            context: The run's other settings.

        Returns:
            The training for the engine to run.
        """

    def check(self, context: TrainingContext) -> None:
        """Raise `WicexpError` for settings that do not suit this model, before any work. The default refuses model_dir.

        Args:
            context: The run's other settings.
        """
        if context.model_dir:
            raise WicexpError(f"The model {self.name} starts from no other model. Leave out model_dir.")

    def unused_keys(self, context: TrainingContext) -> Iterable[str]:
        """List the settings that have no effect on this model, so that a user who sets them is warned.

        Args:
            context: The run's other settings.

        Returns:
            Full keys, such as "optimizer.damping".
        """
        return ()

    def trainer_config(self, trainer: TrainerConfig) -> TrainerConfig:
        """Adjust the settings in `trainer` to what this model can do.

        Args:
            trainer: The settings as the user gave them.

        Returns:
            The settings to train with. The default changes nothing.
        """
        return trainer


class Training(ABC):
    """One training, as the engine needs it: a data module, a LightningModule, and an encoder at the end.

    A subclass sets `name`, `data`, `sources` and `fingerprints`, and writes `module`.

    Attributes:
        name: The model's name in messages and results.
        data: The data module.
        sources: The names of the training data, such as "wikipedia".
        fingerprints: Digests of the inputs, under names that a user knows, such as "the corpus". A run resumes
            only while the digests stay the same.
        checked_tasks: The data sets whose sentences were left out of the training text, or None if not checked.
        watched: The name of the main validation metric, which gets a column of metrics.csv from the start.
        default_epochs: The length of a run that is given no limit.
        batches_in_a_check: The number of batches in each validation during training, or their share as a float.
            With 0 there is no validation at all.
        validates_at_the_end: Whether a validation on all batches follows the last step.
        uses_run_schedule: Whether the module's learning rates follow `optimizer.warmup` and `optimizer.decay`. This
            is ignored if the module has a learning-rate scheduler.
    """

    name: str
    data: "StepDataModule"
    sources: list[str]
    fingerprints: dict[str, Any]
    checked_tasks: Sequence[str] | None = None
    watched = "valid/loss"
    default_epochs = 1
    batches_in_a_check: int | float = 1.0
    validates_at_the_end = True
    uses_run_schedule = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={vars(self).get('name')!r}, sources={vars(self).get('sources')!r})"

    @abstractmethod
    def module(self) -> "LightningModule":
        """Make the module to train. Seed PyTorch first, so that its weights follow from the run's seed.

        Returns:
            A LightningModule with `training_step` and `configure_optimizers`, and `encoder()` unless you write
            `result`.
        """

    def check(self) -> None:  # noqa: B027
        """Raise `WicexpError` if the training cannot run. This is called before anything is written to disk."""

    def callbacks(self) -> list["Callback"]:
        """Make the callbacks that this training needs.

        Returns:
            Callbacks, which run before the callbacks in the setting `callbacks`.
        """
        return []

    def result(self, module: Any, metrics: dict[str, float]) -> tuple["Encoder", Record]:  # noqa: ANN401
        """Turn the trained module into what the run scores and stores.

        Args:
            module: What `module()` made, after training.
            metrics: The steps, tokens and seconds of the training, and the metrics of its last validation.

        Returns:
            The encoder to score, and the record of the training for results.json.
        """
        return module.encoder(), Record("training", {"model": self.name}, metrics)
