"""The base class of every task."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wicexp.components.component import Component
from wicexp.data.paths import user_path
from wicexp.data.text.uses import Use
from wicexp.errors import WicexpError
from wicexp.io.files import files_digest
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import Metric
from wicexp.results.predictions import SplitPredictions
from wicexp.results.records import Published, Record
from wicexp.tasks.context import TaskContext
from wicexp.tasks.scores import Items, Outcome, Scores, measure_systems

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Task:
    """A kind of task. A subclass takes the keys of its YAML file as arguments, and needs to implement only `run`.

    A run sets `context`, calls `prepare` before any training, and calls `run` with the encoder at the end.

    Attributes:
        name: The data set's name in records and file names (default: the name of the YAML file or class).
        title: The name in tables.
        metric: The main metric, as a `Metric` or a registered name. Used in tables, paired tests, plots and W&B.
        context: The run's other settings. `context.vectors` encodes target words through the cache.
        component: The component that the task was built from, if it came from YAML.
        trains: Whether the task trains something itself, under `context.engine`.
        published: Scores from the literature, in order from a baseline to the best.
        left_out: The number of items that the task skips, by reason, such as `{"items without a key": 3}`.
            Counts that are set in `prepare` are shown to the user.
        is_stand_in: Whether the prepared task scores a sample in place of the benchmark that was asked for.
    """

    name: str = ""
    title: str | None = None
    metric: Metric | str | None = None
    context = TaskContext()
    component: Component | None = None
    trains = False
    published: Sequence[Published] = ()
    left_out: Mapping[str, int] = {}
    is_stand_in = False

    def __repr__(self) -> str:
        metric = self.metric.name if isinstance(self.metric, Metric) else self.metric
        return f"{type(self).__name__}(name={self.name!r}, metric={metric!r})"

    def prepare(self) -> None:
        """Find, read and check the data, so that bad data is reported before any training."""

    def run(self, encoder: Encoder) -> Outcome | list[Record] | Mapping[str, float]:
        """Score an encoder.

        Args:
            encoder: The encoder to score.

        Returns:
            The result of `self.outcome(...)`. A list of records or a dictionary of metrics is accepted too, but gets
            no intervals or paired tests.
        """
        raise WicexpError(f"The task {self.name or type(self).__name__} has no method run(encoder).")

    def outcome(self, items: Mapping[str, Items], systems: Sequence[Scores]) -> Outcome:
        """Measure each system on each split by the task's `metric`, with a 95% interval, and select a system on dev.

        Args:
            items: The items of "dev", of "test", or of both. Add "train" to measure the systems on their training
                data too.
            systems: Each system's scores for every split in `items`. A tie on dev goes to the earlier system, and
                without dev the first system is reported. A baseline is never selected.

        Returns:
            A record for each system, in the same order, and the predictions that paired tests need.
        """
        if self.metric is None:
            raise WicexpError(f"The task {self.name} has no attribute metric. Give it one, such as 'spearman'.")
        return measure_systems(self.record_name(), Metric.of(self.metric), items, systems)

    @staticmethod
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, "Figure"]:
        """Draw one system's predictions for the report.

        Args:
            answers: A split's predictions, with the items' `labels` and each system's `scores(system)`.
            system: The index of the system to draw.
            split: The name of the split.

        Returns:
            A dictionary from each caption to its Matplotlib figure.
        """
        return {}

    def scored_uses(self) -> Iterable[Use]:
        """List the uses that the prepared task holds out, so that sense tuning does not learn from their sentences.

        Returns:
            The uses of dev and of test, even under task.test=false.
        """
        return ()

    def unused_keys(self) -> Iterable[str]:
        """Return the settings that have no effect on this task, such as C, so that a user who sets them is warned."""
        return ()

    def record_name(self) -> str:
        """Return the task's name in records. The default is `name`, but a subclass may derive a name from the data."""
        return self.name

    def digest(self) -> str:
        """Return a hash that changes whenever the data does. By default it covers the files at the attribute `path`."""
        path = own_data_path(self)
        if path is None:
            return files_digest([])
        paths = sorted(path.rglob("*")) if path.is_dir() else [path]
        return files_digest(file for file in paths if file.is_file())

    def wording_digest(self) -> str | None:
        """Return a second hash of the prepared data, if `digest` ignores the items' ids and spelling."""
        return None

    def corpus_locations(self) -> list[str]:
        """Return the locations of the corpora that the task reads as plain text."""
        return []

    def select_state(self, outcome: Outcome, encoder: Encoder) -> str | None:
        """Return the state that the run's later tasks should evaluate, or None if this task selects no state."""
        return None


def own_data_path(task: Task) -> Path | None:
    """Return the path of the user's own data, from the task's optional attribute `path`."""
    location = getattr(task, "path", None)
    return user_path(location) if location else None
