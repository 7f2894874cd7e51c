"""The log that goes to Weights & Biases. It never prompts, and a run continues if W&B fails."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal

import yaml
from typing_extensions import override

from wicexp.components.checks import require_one_of
from wicexp.report.study import Study
from wicexp.report.systems import System
from wicexp.report.tracking import row_runs
from wicexp.report.tracking.base import RunDescription, RunLog, summary_values
from wicexp.report.tracking.wandb_tables import run_tables, study_tables
from wicexp.results.stored_runs import MODEL, SETTINGS, Run

if TYPE_CHECKING:
    import wandb

log = logging.getLogger(__name__)

Mode = Literal["online", "offline", "disabled"]

INIT_TIMEOUT = 30
"""The seconds to wait for the server as a run starts."""
FINISH_TIMEOUT = 120
"""The seconds to wait for the uploads as a run ends."""
# The job types of the W&B runs that hold a sweep's tables, and one row of a table.
_TABLES_JOB = "leaderboard"
_ROW_JOB = "cell"


@dataclass
class LoggerConfig:
    """The settings of `logger=wandb` and `logger=none`."""

    name: str = "wandb"
    project: str = "wicexp"
    entity: str | None = None
    mode: str = "auto"
    group: str | None = None
    log_model: bool = False
    log_text: bool = False
    """Whether W&B gets the words and sentences of the dev items. They may be private."""

    def __post_init__(self) -> None:
        require_one_of("logger.name", self.name, ["wandb", "none"])
        require_one_of("logger.mode", self.mode, ["auto", "online", "offline"])


class WandbLog(RunLog):
    """This log calls W&B directly, so that scoring need not import Lightning.

    Under `logger=none`, or after W&B has failed, there is no W&B run, and every method does nothing.
    """

    def __init__(self, config: LoggerConfig, folder: Path) -> None:
        self._config = config
        self._folder = folder
        self._name = "/".join(folder.parts[-2:])
        self._id = ""
        self._is_in_sweep = False
        self._mode: Mode = "disabled"
        self._run: wandb.Run | None = None

    @property
    @override
    def experiment(self) -> "wandb.Run | None":
        return self._run

    @override
    def start(self, description: RunDescription) -> None:
        if self._config.name == "none":
            return
        self._id = description.id
        self._is_in_sweep = description.swept is not None
        settings = description.nested_settings
        swept_values = [f"{key}={value}" for key, value in (description.swept or {}).items()]
        with self._guard():
            self._mode = choose_mode(self._config)
            if self._mode == "disabled":
                return
            name = " ".join([self._name, *swept_values])
            run = self._open(description.id, name, job_type=description.command, settings=settings)
            if "model" in settings:
                model = settings["model"]
                columns = _model_columns(model["name"], settings["seed"], model.get("objective"))
                run.config.update(columns, allow_val_change=True)
            # W&B's built-in step may only rise, but a resumed run repeats the steps after its checkpoint.
            run.define_metric("*", step_metric="step")
            location = run.url if self._mode == "online" else f"offline, in {self._folder}/wandb"
            log.info(f"W&B: {location}")

    @override
    def log_step(self, step: int, metrics: dict[str, float]) -> None:
        if self._run:
            with self._guard():
                self._run.log({"step": step, **metrics})

    @override
    def log_runs(self, runs: Sequence[Run]) -> None:
        run = self._run
        if not run:
            return
        columns = _run_columns(runs[0])
        model_folder = runs[0].folder / MODEL
        with self._guard():
            run.summary.update(summary_values(runs))
            # A job outside a sweep is itself a row of the dashboard. A sweep logs its rows when it ends.
            if not self._is_in_sweep or _has_agent():
                study = Study(runs)
                selected_row_runs = row_runs.selected_row_runs(study, self._name)
                for row_run in selected_row_runs:
                    _log_row_run(run, row_run)
                if selected_row_runs:
                    first_task_config = selected_row_runs[0].config
                    columns[row_runs.SYSTEM] = first_task_config[row_runs.SYSTEM]
                    columns[row_runs.SERIES] = first_task_config[row_runs.SERIES]
                run.log(study_tables(study))
            run.config.update(columns, allow_val_change=True)
            run.log(run_tables(runs, with_text=self._config.log_text))
            if self._config.log_model and model_folder.is_dir():
                run.log_artifact(str(model_folder), name=f"model-{self._id}", type="model")

    def log_study(self, study: Study) -> None:
        """Log a sweep's tables in one W&B run, and each of their rows in a small separate run.

        A row keeps its id when the sweep is repeated or extended, so that W&B updates the row's run.
        """
        sweep_id = _id_for(str(self._folder.resolve()))
        self.start(RunDescription(id=f"{sweep_id}-tables", command=_TABLES_JOB, nested_settings={}, flat_settings={}))
        run = self._run
        if not run:
            return
        with self._guard():
            run.log(study_tables(study))
            for row_run in row_runs.all_row_runs(study, str(self._config.group)):
                self._finish(run, exit_code=0)
                name = f"{row_run.config['task_name']}: {row_run.config[row_runs.SYSTEM]}"
                settings = _job_settings(row_run.system) | row_run.config
                run = self._open(f"{sweep_id}-{_id_for(name)}", name, _ROW_JOB, settings)
                _log_row_run(run, row_run)
                if not row_run.system.info.is_stand_in:
                    run.summary.update(_mean_metrics(row_run.system))

    @override
    def close(self, *, has_failed: bool) -> None:
        run = self._run
        self._run = None
        if run:
            with self._guard():
                self._finish(run, exit_code=1 if has_failed else 0)

    def _open(self, run_id: str, name: str, job_type: str, settings: dict[str, Any]) -> "wandb.Run":
        """Start or resume a W&B run with these settings as its config. If the server refuses, log offline."""
        import wandb

        options: dict[str, Any] = {
            "name": name,
            "job_type": job_type,
            "group": self._config.group,
            "resume": "allow",
            "dir": self._folder.resolve(),
            "settings": _private_settings(logs_system_load=job_type not in (_TABLES_JOB, _ROW_JOB)),
        }
        if not _has_agent():
            options |= {"project": self._config.project, "entity": self._config.entity, "id": run_id}
        try:
            self._run = wandb.init(mode=self._mode, **options)
        except wandb.Error as error:
            if self._mode == "offline":
                raise
            log.warning(f"W&B's server did not take this run, so it logs offline, for wandb sync: {error}")
            wandb.teardown()  # W&B's service still holds the id of the run that failed.
            self._mode = "offline"
            self._run = wandb.init(mode="offline", **options)
        self._run.config.update(settings, allow_val_change=True)
        return self._run

    def _finish(self, run: "wandb.Run", *, exit_code: int) -> None:
        try:
            run.finish(exit_code=exit_code)
        except TimeoutError:
            self._mode = "offline"
            log.warning(f"W&B's uploads did not end in time. To send the rest: wandb sync {self._folder}/wandb/*run-*")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        """Turn any failure of W&B into one warning, and end the W&B run."""
        try:
            yield
        except Exception as error:
            log.warning(f"W&B failed, so this run continues without it: {error}")
            self.close(has_failed=True)


def log_sweep(config: LoggerConfig, folder: Path, study: Study) -> None:
    """Send a finished sweep's tables and rows to W&B, in a group that by default is named after the sweep's folder."""
    if config.name == "none" or _has_agent() or not study.sections:
        return
    grouped = replace(config, group=config.group or folder.resolve().name)
    with WandbLog(grouped, folder) as sweep_log:
        sweep_log.log_study(study)


def choose_mode(config: LoggerConfig) -> Mode:
    """Return W&B's mode. It is online only with credentials at hand, since W&B would otherwise ask for them."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    wanted = wandb.setup().settings.mode if config.mode == "auto" else config.mode
    if wanted == "disabled":
        return "disabled"
    if wanted in ("offline", "dryrun"):
        return "offline"
    if is_logged_in():
        return "online"
    if "online" in (config.mode, os.environ.get("WANDB_MODE")):
        log.warning("You are not logged in to W&B, so this run logs offline. To log in: wandb login")
    return "offline"


def is_logged_in() -> bool:
    """Return whether W&B finds a key. It neither prompts for one nor verifies it."""
    import wandb

    settings = wandb.setup().settings
    earlier_mode = settings.mode
    settings.mode = "online"  # After `wandb offline`, W&B would not look for a key.
    try:
        return wandb.login(prompt=False, verify=False)
    except wandb.Error as error:
        log.warning(f"W&B refuses your key: {error}")
        return False
    finally:
        settings.mode = earlier_mode


def _private_settings(*, logs_system_load: bool) -> "wandb.Settings":
    """Return settings under which W&B takes no command line, host details, list of packages, code or git diff."""
    import wandb

    return wandb.Settings(
        silent=True,
        console="off",
        init_timeout=INIT_TIMEOUT,
        finish_timeout=FINISH_TIMEOUT,
        finish_timeout_raises=True,
        x_disable_meta=True,
        disable_git=True,
        disable_code=True,
        save_code=False,
        x_save_requirements=False,
        host="not-recorded",
        x_disable_stats=not logs_system_load,
    )


def _has_agent() -> bool:
    """Return whether an agent of W&B Sweeps started this job. The job may then log only to the agent's run."""
    return bool(os.environ.get("WANDB_SWEEP_ID"))


def _log_row_run(run: "wandb.Run", row_run: row_runs.RowRun) -> None:
    for point in row_run.history:
        run.log(point)
    run.summary.update(row_run.summary)


def _model_columns(name: str, seed: int | None, objective: str | None) -> dict[str, Any]:
    return {"model_name": name, "model_seed": seed, "objective": objective}


def _run_columns(run: Run) -> dict[str, Any]:
    """Return the plain columns of a job's config: its model, and the params that were selected on dev."""
    provenance = run.provenance
    columns = _model_columns(provenance.name, provenance.seed, provenance.settings.get("model.objective"))
    columns["corpus"] = provenance.settings.get("data.name")
    selected = next((record for record in run.records if record.chosen), None)
    if selected:
        columns |= selected.params
        columns["recipe"] = " + ".join(str(name) for name in (selected.state, selected.similarity) if name)
        columns["task_name"] = selected.task
        columns["main_metric"] = run.info.metric
    return columns


def _mean_metrics(system: System) -> dict[str, float]:
    """Return the mean of each metric that all of a system's seeds have."""
    values_by_metric = {name: system.values(name) for name in system.first.record.metrics}
    return {name: fmean(values) for name, values in values_by_metric.items() if values}


def _id_for(name: str) -> str:
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:12]


def _job_settings(system: System) -> dict[str, Any]:
    """Return the settings of a row's first job, so that panels can show whichever keys were swept.

    A baseline without a model has none.
    """
    path = system.first.run.folder / SETTINGS
    if system.recipe.model and path.exists():
        return yaml.safe_load(path.read_text("utf-8"))
    return {}
