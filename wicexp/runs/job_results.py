"""What `wicexp.train`, `wicexp.evaluate` and `wicexp.sweep` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from wicexp.api.model import Model, load
from wicexp.errors import WicexpError
from wicexp.report import study_tables
from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Study
from wicexp.report.summary import run_summary
from wicexp.report.tracking.loggers import summary_values
from wicexp.results.records import Record
from wicexp.results.stored_runs import MODEL, Run, load_runs

_OF_VALIDATION = ("valid/pseudo_perplexity", "valid/perplexity", "valid/loss")


@dataclass(repr=False)
class Results:
    """Of one run or several. Printing it gives the tables that the command prints."""

    run_dir: Path
    folders: Sequence[Path] | None = None
    """The finished runs of a sweep."""
    in_memory: Model | None = None
    had_finished: bool = False
    """Whether the run was found finished, so that nothing was done."""
    page: Path | None = None
    """A sweep's report."""
    shows_C: bool = False

    @cached_property
    def runs(self) -> list[Run]:
        return [
            run for folder in ([self.run_dir] if self.folders is None else self.folders) for run in load_runs(folder)
        ]

    @property
    def records(self) -> list[Record]:
        """Without the controls, so that no script takes one for the model."""
        return [record for run in self._in_stored_order for record in run.records if "control" not in record.params]

    @property
    def controls(self) -> list[Record]:
        return [record for run in self.runs for record in run.records if "control" in record.params]

    def rows(self, controls: bool = False) -> list[dict[str, Any]]:
        """A flat dictionary for each record: its task, params and metrics, and the model with its seed."""
        labels = Study(self.runs).labels
        return [
            {"task": record.task, "model": labels[run.provenance.id], "model_seed": run.provenance.seed} | record.row()
            for run in self._in_stored_order
            for record in run.records
            if controls or "control" not in record.params
        ]

    @property
    def has_model(self) -> bool:
        return self.in_memory is not None or (self.run_dir / MODEL).exists()

    @property
    def model(self) -> Model:
        """The encoder with what was fitted for it, also where no model folder could hold them."""
        if not self.has_model:
            raise WicexpError(f"{self.run_dir} has no model folder. A sweep of several has one in each job's folder.")
        self.in_memory = self.in_memory or load(self.run_dir / MODEL)
        return self.in_memory

    def dev_metric(self, name: str | None = None) -> float | None:
        """The figure for a sweeper to optimise. It never comes from test.

        By default it is the first task's main metric on dev, for the winner there, and without such a task the
        validation's. A `name` is a key of the logger's summary, such as mcl_wic/dev/accuracy.
        """
        if name:
            values = summary_values(self.runs)
            if not isinstance(values.get(name), int | float):
                known = [key for key in values if key.count("/") < 3 and ("dev/" in key or key.startswith("valid/"))]
                raise WicexpError(f"optimized_metric={name} is not valid: give one of {', '.join(known)}.")
            return values[name]
        for section in Study(self.runs).sections:
            if section.has_dev:
                return section.winner.mean("dev")
        metrics = next((record.metrics for record in self.records if not record.is_scored), {})
        return next((metrics[key] for key in _OF_VALIDATION if key in metrics), None)

    def __str__(self) -> str:
        if self.folders is None:
            return run_summary(self.runs)
        study = Study(self.runs)
        tables = study_tables.summary_tables(study)
        tables += [study_tables.C_table(section) for section in study.sections if self.shows_C]
        tables.append(leaderboard(study))
        return "\n\n".join(table.text() for table in tables if table.rows)

    __repr__ = __str__

    def __fspath__(self) -> str:
        return str(self.run_dir)

    def __getstate__(self) -> dict[str, Any]:
        """Another process sends it without the model."""
        return vars(self) | {"in_memory": None}

    @property
    def _in_stored_order(self) -> list[Run]:
        folders = list(dict.fromkeys(run.folder for run in self.runs))
        return sorted(self.runs, key=lambda run: (folders.index(run.folder), bool(run.scored)))
