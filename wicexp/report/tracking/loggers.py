"""What any logger is told of a run's results, and how one of Lightning's is told."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wicexp.components.component import Component
from wicexp.errors import WicexpError
from wicexp.results.records import Record
from wicexp.results.stored_runs import Run


def row_name(record: Record) -> str:
    return "_".join(str(value) for value in record.params.values() if value is not None)


def summary_values(runs: Sequence[Run]) -> dict[str, Any]:
    """Each row under its own name, each task's winner under the task's, and the first task's under the plain names.

    A sample that stands in for a benchmark never takes the plain names, where it would pass for that benchmark.
    """
    values: dict[str, Any] = {}
    winners = (record for run in runs for record in run.scored if record.chosen and not run.info.is_stand_in)
    first = next(winners, None)
    for record in (record for run in runs for record in run.records):
        if not record.is_scored or record is first:
            values |= record.metrics
        if record is first:
            values |= {f"chosen/{name}": value for name, value in ({"task": record.task} | record.params).items()}
        if record.chosen:
            values |= {f"{record.task}/{name}": value for name, value in record.metrics.items()}
            values |= {f"chosen/{record.task}/{name}": value for name, value in record.params.items()}
        if record.is_scored and record.params:
            values |= {f"{record.task}/{row_name(record)}/{name}": value for name, value in record.metrics.items()}
    return values


class LightningLog:
    """Any Lightning logger, with the methods of `Tracker`. One that takes a `save_dir` gets the run folder."""

    def __init__(self, part: Component, folder: Path) -> None:
        from pytorch_lightning.loggers import Logger

        try:
            self._logger = part.build(**{"save_dir": str(folder)} if part.takes("save_dir") else {})
        except ModuleNotFoundError as error:  # Lightning's loggers look for their libraries as they are made.
            raise WicexpError(f"The logger {part.name} lacks a library: {' '.join(str(error).split())}") from error
        if not isinstance(self._logger, Logger):
            raise WicexpError(f"The logger {part.name} is not a subclass of pytorch_lightning.loggers.Logger.")
        self.loggers = (self._logger,)

    def log_settings(self, settings: dict[str, Any]) -> None:
        self._logger.log_hyperparams(settings)

    def log_step(self, step: int, metrics: dict[str, float]) -> None:
        self._logger.log_metrics(metrics, step)

    def log_run(self, *runs: Run) -> None:
        values = summary_values(runs)
        numbers = {name: value for name, value in values.items() if not name.startswith(("chosen/", "valid/"))}
        self._logger.log_metrics(numbers, int(values.get("train/steps", 0)))

    def __enter__(self) -> "LightningLog":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        from pytorch_lightning.loggers import WandbLogger

        self._logger.save()
        self._logger.finalize("failed" if kind else "success")
        if isinstance(self._logger, WandbLogger):  # Or the next job of a sweep would log into this run.
            self._logger.experiment.finish()
