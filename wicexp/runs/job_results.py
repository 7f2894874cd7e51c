"""What `wicexp.train`, `wicexp.evaluate` and `wicexp.sweep` return."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from wicexp.api.loading import load
from wicexp.api.model import Model
from wicexp.components import user_modules
from wicexp.errors import WicexpError
from wicexp.report import study_tables
from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Study
from wicexp.report.summary import run_summary_blocks
from wicexp.report.table import Table
from wicexp.report.tracking.base import summary_values
from wicexp.results.records import Record
from wicexp.results.stored_runs import MODEL, Run, load_runs

_VALIDATION_METRICS = ("valid/pseudo_perplexity", "valid/perplexity", "valid/loss")
"""Without a task, a sweeper optimises the first of these metrics that the training recorded."""
_SLASHES_IN_ROW_KEY = 3


@dataclass(repr=False)
class Results:
    """The results of one run, or of all the runs of a sweep.

    Printing the results, or showing them in a notebook, gives the command's tables. Wherever wicexp takes a path,
    a `Results` can be passed in place of its `run_dir`.

    Attributes:
        run_dir: The run folder, or the folder that holds a sweep's runs.
        folders: The finished runs of a sweep, or None for a single run.
        in_memory: The model, once it is loaded. Prefer `model`, which loads the model when needed.
        had_finished: Whether the run was found finished, so that nothing was done.
        page: The path of a sweep's report, or None if no report was written.
        shows_C: Whether the tables include the accuracy at each C.
        config_folders: The job's `config_dir`, where the code of a user's own model is found.
    """

    run_dir: Path
    folders: Sequence[Path] | None = None
    in_memory: Model | None = None
    had_finished: bool = False
    page: Path | None = None
    shows_C: bool = False
    config_folders: list[Path] = field(default_factory=user_modules.config_folders)

    @cached_property
    def runs(self) -> list[Run]:
        """The stored runs, with one entry for each task in each run folder."""
        folders = [self.run_dir] if self.folders is None else self.folders
        return [run for folder in folders for run in load_runs(folder)]

    @cached_property
    def study(self) -> Study:
        """The runs as the tables and the report compare them."""
        return Study(self.runs)

    @property
    def records(self) -> list[Record]:
        """The model's own records. The baselines' records are kept separately, in `controls`."""
        records = [record for run in self._runs_in_stored_order() for record in run.records]
        return [record for record in records if not record.is_control]

    @property
    def controls(self) -> list[Record]:
        """The baselines' records, each with the baseline's name in `params["control"]`."""
        records = [record for run in self.runs for record in run.records]
        return [record for record in records if record.is_control]

    def rows(self, controls: bool = False) -> list[dict[str, Any]]:  # noqa: FBT001, FBT002 (The docs show it so.)
        """Give a flat dictionary for each record, for `pandas.DataFrame`.

        Args:
            controls: Whether to include the baselines' records.

        Returns:
            Rows with the keys `task`, `model`, `model_seed` and `chosen`, the record's params such as `state`, and
            its metrics such as `test/accuracy`.
        """
        rows = []
        for run in self._runs_in_stored_order():
            model_columns = {"model": self.study.labels[run.provenance.id], "model_seed": run.provenance.seed}
            for record in run.records:
                if controls or not record.is_control:
                    rows.append({"task": record.task, **model_columns, **record.row()})
        return rows

    @property
    def has_model(self) -> bool:
        """Whether a model is available as `model`, in memory or in the run folder."""
        return self.in_memory is not None or (self.run_dir / MODEL).exists()

    @property
    def model(self) -> Model:
        """The `Model`, with its fitted similarity and classifier, even if these could not be saved."""
        if not self.has_model:
            raise WicexpError(f"{self.run_dir} has no model folder. A sweep of several has one in each job's folder.")
        if self.in_memory is None:
            user_modules.start_job(self.config_folders)  # A later job may have named other folders.
            self.in_memory = load(self.run_dir / MODEL)
        return self.in_memory

    def dev_metric(self, name: str | None = None) -> float | None:
        """Give the metric for a sweeper to optimise. The default metric never comes from the test split.

        Args:
            name: A key of the logger's summary, such as "mcl_wic/dev/accuracy".

        Returns:
            The named metric. Without a name, the main metric on dev of the first task that has a dev split, for the
            system selected there. Without such a task, the validation's perplexity or loss, or else None.

        Raises:
            WicexpError: There is no metric of that name.
        """
        if name:
            return self._named_metric(name)
        for section in self.study.sections:
            if section.has_dev:
                return section.selected.mean("dev")
        training_metrics = next((record.metrics for record in self.records if not record.is_scored), {})
        for key in _VALIDATION_METRICS:
            if key in training_metrics:
                return training_metrics[key]
        return None

    def __str__(self) -> str:
        return "\n\n".join(block if isinstance(block, str) else block.text() for block in self._blocks())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        """Give the tables as HTML, for a notebook."""
        elements = []
        for block in self._blocks():
            elements.append(f"<pre>{html.escape(block)}</pre>" if isinstance(block, str) else block.html())
        return "\n".join(elements)

    def __fspath__(self) -> str:
        return str(self.run_dir)

    def __getstate__(self) -> dict[str, object]:
        """Leave the model out, when a job's own process sends its results back."""
        return {**vars(self), "in_memory": None}

    def _blocks(self) -> Sequence[str | Table]:
        """List the text and tables to show: a single run's training summary and tables, or a sweep's tables."""
        if self.folders is None:
            return run_summary_blocks(self.runs)
        tables = study_tables.summary_tables(self.study)
        if self.shows_C:
            tables += [study_tables.C_table(section) for section in self.study.sections]
        tables.append(leaderboard(self.study))
        return [table for table in tables if table.rows]

    def _named_metric(self, name: str) -> float:
        values = summary_values(self.runs)
        value = values.get(name)
        if isinstance(value, int | float):
            return value
        # The keys of single rows, TASK/ROW/SPLIT/METRIC, are too many to list.
        short_keys = [key for key in values if key.count("/") < _SLASHES_IN_ROW_KEY]
        choices = [key for key in short_keys if "dev/" in key or key.startswith("valid/")]
        raise WicexpError(f"optimized_metric={name} is not valid: give one of {', '.join(choices)}.")

    def _runs_in_stored_order(self) -> list[Run]:
        """Return the runs folder by folder, with the training before the scored tasks, as in results.json."""
        folders = [run.folder for run in self.runs]
        return sorted(self.runs, key=lambda run: (folders.index(run.folder), bool(run.scored)))
