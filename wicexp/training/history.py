"""Pass the metrics of a training on to the run's listeners, its loggers and metrics.csv."""

import csv
import io
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from pytorch_lightning import Trainer
from pytorch_lightning.loggers import Logger
from typing_extensions import override

from wicexp.errors import WicexpError
from wicexp.io.files import write_text
from wicexp.training.control import Report

log = logging.getLogger(__name__)

_TRAINING_COLUMNS = ["step", "train/loss", "train/lr", "train/tokens", "train/seconds", "train/tokens_per_s"]


class History(Logger):
    """A Lightning logger that calls the run's listeners with the optimiser's step and the logged metrics."""

    trainer: Trainer

    def __init__(
        self, listeners: Sequence[Report], loggers: Sequence[Logger], experiment: Callable[[], object] | None
    ) -> None:
        super().__init__()
        self.listeners = list(listeners)
        self._loggers = loggers
        self._get_experiment = experiment

    @property
    @override
    def name(self) -> str:
        return ""

    @property
    @override
    def version(self) -> str:
        return ""

    @property
    def experiment(self) -> object:
        """The live W&B run, or a `NoExperiment` on the ranks above 0, without W&B, or after W&B has failed."""
        experiment = self._get_experiment() if self._get_experiment else None
        return NoExperiment() if experiment is None else experiment

    @override
    def log_hyperparams(self, *arguments: object, **options: object) -> None:
        """Do nothing, since the run folder has the settings in config.yaml."""

    @override
    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        metrics = {name: float(value) for name, value in metrics.items() if name != "epoch"}
        if metrics:
            for listener in self.listeners:
                listener(self.trainer.global_step, metrics)

    def report(self, step: int, metrics: dict[str, float]) -> None:
        """Send metrics to the listeners and the other loggers. This is for metrics that bypass `self.log`."""
        for listener in self.listeners:
            listener(step, metrics)
        for logger in self._loggers:
            logger.log_metrics(metrics, step)


class NoExperiment:
    """A stand-in for a W&B run, which ignores all use, such as `run.log(...)` or `run.summary["best"] = 1`."""

    def __getattr__(self, name: str) -> "NoExperiment":
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: object, **options: object) -> "NoExperiment":
        """Ignore a call of any method."""
        return self

    def __getitem__(self, key: object) -> "NoExperiment":
        return self

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __iter__(self) -> Iterator[object]:
        return iter(())

    def __bool__(self) -> bool:
        return False


class MetricsFile:
    """The file metrics.csv, with a row for each report and a column for each metric that has come up.

    The constructor drops the rows after `first_step`, since a resumed run is about to take those steps again.
    """

    def __init__(self, path: Path, validation_metric: str, first_step: int) -> None:
        self._path = path
        self._columns = [*_TRAINING_COLUMNS, validation_metric, "valid/tokens"]
        self._has_warned = False
        is_resumed = first_step > 0 and path.exists()
        rows = self._read_rows() if is_resumed else []
        rows_with_step = [row for row in rows if row.get("step", "").isdigit()]
        self._rewrite([row for row in rows_with_step if int(row["step"]) <= first_step])

    def add(self, step: int, metrics: dict[str, float]) -> None:
        """Append a row. A failure to write gives one warning, and does not stop the training."""
        row = {"step": step, **metrics}
        try:
            if all(name in self._columns for name in row):
                with self._path.open("a", encoding="utf-8", newline="") as file:
                    csv.DictWriter(file, self._columns, lineterminator="\n").writerow(row)
            else:
                self._rewrite([*self._read_rows(), row])
        except (OSError, WicexpError) as error:
            if not self._has_warned:
                cause = error.strerror if isinstance(error, OSError) else error
                log.warning(f"Cannot add to {self._path}: {cause}. Training continues.")
            self._has_warned = True

    def _read_rows(self) -> list[dict[str, str]]:
        """Read the rows of the file, without their empty cells."""
        # What follows the last line break is either nothing, or a line that a kill has cut short.
        whole_lines = self._path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]
        rows = []
        for row in csv.DictReader(whole_lines):
            filled_cells = {name: value for name, value in row.items() if name and value}
            rows.append(filled_cells)
        return rows

    def _rewrite(self, rows: Sequence[Mapping[str, object]]) -> None:
        """Write the whole file again, with a column added for each new metric."""
        for row in rows:
            self._columns += [name for name in row if name not in self._columns]
        text = io.StringIO()
        writer = csv.DictWriter(text, self._columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self._path, text.getvalue())
