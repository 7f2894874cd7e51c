"""The interface of a run's log, whether it goes to W&B or to a Lightning logger, and the summary that both get."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from wicexp.results.records import Record
from wicexp.results.stored_runs import Run

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger


@dataclass(frozen=True, kw_only=True)
class RunDescription:
    """The facts about a run that its log needs at the start."""

    id: str
    """The run's id. A resumed run keeps the id, and so continues its W&B run."""
    command: str
    nested_settings: dict[str, Any]
    """The settings as config.yaml has them."""
    flat_settings: dict[str, Any]
    """The settings by their dotted keys."""
    swept: Mapping[str, str] | None = None
    """The values that set this job apart in its sweep, or None for a job outside a sweep."""


class RunLog(ABC):
    """A log receives a run's settings, metrics and results. It is a context manager, and closes when it is left."""

    loggers: tuple["Logger", ...] = ()
    """The loggers to give to Lightning's Trainer. Where there are none, training reports through `log_step`."""

    @property
    def experiment(self) -> object | None:
        """The tracking library's own object for this run, or None where nothing is being logged."""
        return None

    @abstractmethod
    def start(self, description: RunDescription) -> None:
        """Begin to log, once the run folder exists. Nothing is written before this call."""

    @abstractmethod
    def log_step(self, step: int, metrics: dict[str, float]) -> None:
        """Add the metrics of one step to the history."""

    @abstractmethod
    def log_runs(self, runs: Sequence[Run]) -> None:
        """Log the results of a finished run folder, which has one `Run` for each task."""

    @abstractmethod
    def close(self, *, has_failed: bool) -> None:
        """End the log, and mark its run as failed or finished."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, error_type: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close(has_failed=error_type is not None)


def summary_values(runs: Sequence[Run]) -> dict[str, Any]:
    """Return a run folder's results under the keys of a logger's summary.

    Each record's metrics are under `TASK/PARAMS/`. The metrics of a task's selected record are also under `TASK/`, and
    the first task's are also there without a prefix, as in `dev/accuracy`. A sample that was scored in place of a
    benchmark always has a prefix, so that its scores cannot be mistaken for the benchmark's.
    """
    headline = _headline_record(runs)
    values: dict[str, Any] = {}
    for run in runs:
        for record in run.records:
            if not record.is_scored:
                values |= record.metrics
            if record is headline:
                values |= record.metrics
                values |= _with_prefix("chosen", {"task": record.task} | record.params)
            if record.chosen:
                values |= _with_prefix(record.task, record.metrics)
                values |= _with_prefix(f"chosen/{record.task}", record.params)
            if record.is_scored and record.params:
                row_name = "_".join(str(value) for value in record.params.values() if value is not None)
                values |= _with_prefix(f"{record.task}/{row_name}", record.metrics)
    return values


def _headline_record(runs: Sequence[Run]) -> Record | None:
    """Return the selected record of the first task that is not a sample in place of a benchmark."""
    for run in runs:
        for record in run.scored:
            if record.chosen and not run.info.is_stand_in:
                return record
    return None


def _with_prefix(prefix: str, values: Mapping[str, object]) -> dict[str, object]:
    return {f"{prefix}/{name}": value for name, value in values.items()}
