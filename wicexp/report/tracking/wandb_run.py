"""Weights & Biases. It never prompts, and its failure costs nothing but the W&B log."""

import hashlib
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from wicexp.components.checks import require_one_of
from wicexp.report.answers import answer_rows, answer_rows_without_text, chosen_system
from wicexp.report.leaderboard import leaderboard
from wicexp.report.study import Study
from wicexp.report.study_tables import results_table
from wicexp.report.systems import System
from wicexp.report.tracking import cells
from wicexp.report.tracking.loggers import summary_values
from wicexp.results.records import Record
from wicexp.results.stored_runs import MODEL, SETTINGS, Run

log = logging.getLogger(__name__)

INIT_TIMEOUT, FINISH_TIMEOUT = 30, 120
"""Seconds to wait for the server as a run starts, and for the uploads as it ends."""


@dataclass
class LoggerConfig:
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


class Tracker:
    """Without a W&B run, every method does nothing."""

    loggers: tuple[Any, ...] = ()
    """It needs none of Lightning's, so that scoring need not import Lightning."""

    def __init__(self) -> None:
        self._run: Any = None

    def start(
        self,
        logger: LoggerConfig,
        folder: Path,
        run_id: str,
        job_type: str,
        config: dict[str, Any],
        swept: Mapping[str, str] | None = None,
    ) -> None:
        """`swept` has a sweep's job's own values, and is None for a job by itself."""
        if logger.name == "none":
            return
        self._logger, self._folder, self._is_in_sweep = logger, folder, swept is not None
        self._id, self._name = run_id, "/".join(folder.parts[-2:])
        with self._guard():
            self._mode = choose_mode(logger)
            if self._mode == "disabled":
                return
            name = " ".join([self._name, *(f"{key}={value}" for key, value in (swept or {}).items())])
            self._open(run_id, name, job_type, config)
            if "model" in config:
                columns = _model_columns(config["model"]["name"], config["seed"], config["model"].get("objective"))
                self._run.config.update(columns, allow_val_change=True)
            # A step of our own, since a resumed run repeats those after its checkpoint, and W&B's may only rise.
            self._run.define_metric("*", step_metric="step")
            log.info(f"W&B: {self._run.url if self._mode == 'online' else f'offline, in {folder}/wandb'}")

    def log_step(self, step: int, metrics: dict[str, float]) -> None:
        if self._run:
            with self._guard():
                self._run.log({"step": step, **metrics})

    def log_run(self, run: Run, *others: Run) -> None:
        """Log each task's results. A job by itself is also a row of the dashboard, while a sweep logs its own rows."""
        if not self._run:
            return
        runs, provenance = [run, *others], run.provenance
        columns = _model_columns(provenance.name, provenance.seed, provenance.settings.get("model.objective"))
        columns["corpus"] = provenance.settings.get("data.name")
        columns |= next((_row_columns(record, run) for record in run.records if record.chosen), {})
        with self._guard():
            self._run.summary.update(summary_values(runs))
            if not self._is_in_sweep or _has_agent():
                study = Study(runs)
                rows = cells.winners(study, self._name)
                for row in rows:
                    self._log_cell(row)
                columns |= {key: row.config[key] for row in rows[:1] for key in (cells.SYSTEM, cells.SERIES)}
                self._run.log(_study_tables(study))
            self._run.config.update(columns, allow_val_change=True)
            self._run.log(_run_tables(runs, with_text=self._logger.log_text))
            if self._logger.log_model and (run.folder / MODEL).is_dir():
                self._run.log_artifact(str(run.folder / MODEL), name=f"model-{self._id}", type="model")

    def log_sweep(self, logger: LoggerConfig, folder: Path, study: Study) -> None:
        """Log a sweep's tables in one run, and each of their rows in a small run of its own.

        A row keeps its id when the sweep is repeated or extended, so that W&B updates it.
        """
        if logger.name == "none" or _has_agent() or not study.sections:
            return
        logger = replace(logger, group=logger.group or folder.resolve().name)
        sweep_id = _id_for(str(folder.resolve()))
        self.start(logger, folder, f"{sweep_id}-tables", "leaderboard", {})
        if not self._run:
            return
        with self._guard():
            self._run.log(_study_tables(study))
            for cell in cells.cells(study, str(logger.group)):
                name = f"{cell.config['task_name']}: {cell.config[cells.SYSTEM]}"
                self._finish(self._run, 0)
                self._open(f"{sweep_id}-{_id_for(name)}", name, "cell", _job_settings(cell.system) | cell.config)
                self._log_cell(cell)
                if not cell.system.info.is_stand_in:
                    means = {name: cell.system.values(name) for name in cell.system.first.record.metrics}
                    self._run.summary.update({name: fmean(values) for name, values in means.items() if values})

    def _log_cell(self, cell: cells.Cell) -> None:
        for point in cell.history:
            self._run.log(point)
        self._run.summary.update(cell.summary)

    def _open(self, run_id: str, name: str, job_type: str, config: dict[str, Any]) -> None:
        import wandb

        settings = wandb.Settings(silent=True, console="off", init_timeout=INIT_TIMEOUT)
        settings.finish_timeout, settings.finish_timeout_raises = FINISH_TIMEOUT, True
        # By default W&B also takes the command line, the host's details, the packages, and the code with its git diff.
        settings.x_disable_meta = settings.disable_git = settings.disable_code = True
        settings.save_code = settings.x_save_requirements = False
        settings.host = "not-recorded"
        settings.x_disable_stats = job_type in ("cell", "leaderboard")
        options: dict[str, Any] = {"name": name, "job_type": job_type, "group": self._logger.group, "resume": "allow"}
        if not _has_agent():
            options |= {"project": self._logger.project, "entity": self._logger.entity, "id": run_id}
        options |= {"dir": self._folder.resolve(), "settings": settings}
        try:
            self._run = wandb.init(mode=self._mode, **options)  # type: ignore[arg-type]
        except wandb.Error as error:
            if self._mode == "offline":
                raise
            log.warning(f"W&B's server did not take this run, so it logs offline, for wandb sync: {error}")
            wandb.teardown()  # Its service still holds the id of the run that failed.
            self._mode, self._run = "offline", wandb.init(mode="offline", **options)
        self._run.config.update(config, allow_val_change=True)

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        run, self._run = self._run, None
        if run:
            with self._guard():
                self._finish(run, int(kind is not None))

    def _finish(self, run: Any, exit_code: int) -> None:
        try:
            run.finish(exit_code=exit_code)
        except TimeoutError:
            self._mode = "offline"
            log.warning(f"W&B's uploads did not end in time. To send the rest: wandb sync {self._folder}/wandb/*run-*")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning(f"W&B failed, so this run goes on without it: {error}")
            self.__exit__(type(error))


def _model_columns(name: str, seed: int | None, objective: str | None) -> dict[str, Any]:
    return {"model_name": name, "model_seed": seed, "objective": objective}


def _row_columns(record: Record, run: Run) -> dict[str, Any]:
    recipe = " + ".join(str(record.params[key]) for key in ("state", "similarity") if record.params.get(key))
    return record.params | {"recipe": recipe, "task_name": record.task, "main_metric": run.info.metric}


def _id_for(name: str) -> str:
    return hashlib.sha256(ascii(name).encode()).hexdigest()[:12]


def _job_settings(system: System) -> dict[str, Any]:
    """The settings of a row's first job, so that panels can show whichever keys were swept. A baseline has none."""
    path = system.first.run.folder / SETTINGS
    return yaml.safe_load(path.read_text("utf-8")) if system.recipe.model and path.exists() else {}


def _study_tables(study: Study) -> dict[str, Any]:
    """The tables that the terminal shows."""
    tables = [*map(results_table, study.sections), leaderboard(study)]
    return {table.name: _wandb_table(*table.plain()) for table in tables if table.rows}


def _run_tables(runs: list[Run], *, with_text: bool) -> dict[str, Any]:
    """Every record, and each winner's answers on dev."""
    rows = [record.row() for run in runs for record in run.records]
    names = list(dict.fromkeys(name for row in rows for name in row))
    tables = {"results": _wandb_table(names, [[row.get(name) for name in names] for row in rows])}
    rows_of = answer_rows if with_text else answer_rows_without_text
    for run in (run for run in runs if "dev" in run.predictions):
        name = "predictions" if run is runs[0] else f"predictions_{run.scored[0].task}"
        tables[name] = _wandb_table(*rows_of(run.predictions["dev"], chosen_system(run)))
    return tables


def _wandb_table(columns: Any, rows: Any) -> Any:
    import wandb

    return wandb.Table(columns, rows, allow_mixed_types=True)


def _has_agent() -> bool:
    """Whether an agent of W&B Sweeps started this job. It has then made the one run that the job may have."""
    return bool(os.environ.get("WANDB_SWEEP_ID"))


def choose_mode(logger: LoggerConfig) -> str:
    """Online only with credentials at hand, since W&B would otherwise ask for them."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    wanted = wandb.setup().settings.mode if logger.mode == "auto" else logger.mode
    if wanted in ("offline", "dryrun", "disabled"):
        return "disabled" if wanted == "disabled" else "offline"
    if is_logged_in():
        return "online"
    if "online" in (logger.mode, os.environ.get("WANDB_MODE")):
        log.warning("You are not logged in to W&B, so this run logs offline. To log in: wandb login")
    return "offline"


def is_logged_in() -> bool:
    import wandb

    settings = wandb.setup().settings
    mode, settings.mode = settings.mode, "online"  # After `wandb offline`, W&B would not look for a key.
    try:
        return wandb.login(prompt=False, verify=False)
    except wandb.Error as error:
        log.warning(f"W&B refuses your key: {error}")
        return False
    finally:
        settings.mode = mode
