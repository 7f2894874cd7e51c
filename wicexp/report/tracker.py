"""Weights & Biases. It never prompts, and its failure costs nothing but the W&B log."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wicexp.checks import require_one_of
from wicexp.report.answers import answer_rows, chosen_system
from wicexp.report.leaderboard import leaderboard
from wicexp.report.logged import row_name, summary_values
from wicexp.report.runs import MODEL, Run
from wicexp.report.study import Study
from wicexp.report.table import Table
from wicexp.results import Record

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

    def __post_init__(self) -> None:
        require_one_of("logger.name", self.name, ["wandb", "none"])
        require_one_of("logger.mode", self.mode, ["auto", "online", "offline"])


class Tracker:
    """Without a W&B run, every method does nothing."""

    loggers: tuple[Any, ...] = ()
    """It needs none of Lightning's, so that scoring need not import Lightning."""

    def __init__(self) -> None:
        self._run: Any = None

    def start(self, logger: LoggerConfig, folder: Path, run_id: str, job_type: str, config: dict[str, Any]) -> None:
        if logger.name == "none":
            return
        self._logger, self._folder, self._config = logger, folder, config
        self._id, self._name, self._job_type = run_id, "/".join(folder.parts[-2:]), job_type
        with self._guard():
            self._mode = choose_mode(logger)
            if self._mode == "disabled":
                return
            self._open(run_id, self._name, job_type)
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

    def log_results(self, records: list[Record]) -> None:
        """Each row under its own name, and the row that won on dev also under the plain names."""
        if self._run:
            with self._guard():
                self._run.summary.update(summary_values(records))

    def log_table(self, table: Table) -> None:
        if self._run and table.rows:
            import wandb

            with self._guard():
                content: tuple[Any, Any] = table.plain()
                self._run.log({table.name: wandb.Table(*content, allow_mixed_types=True)})

    def log_run(self, run: Run, *others: Run) -> None:
        """Log each task's results. A sweep's rows each get a small run too, since W&B compares runs, not rows."""
        runs = [run, *others]
        self.log_results([record for task_run in runs for record in task_run.records])
        if self._run and others:
            self.log_table(leaderboard(Study(runs)))
        if not self._run:
            return
        origin, is_sweep = run.origin, self._job_type == "sweep"
        model = _model_columns(origin.name, origin.seed, origin.settings.get("model.objective"))
        model["corpus"] = origin.settings.get("data.name")
        winner = next((_row_columns(record, run) for record in run.records if record.chosen and not is_sweep), {})
        with self._guard():
            self._run.config.update(model | winner, allow_val_change=True)
            self._run.log(_tables(runs))
            if self._logger.log_model and (run.folder / MODEL).is_dir():
                self._run.log_artifact(str(run.folder / MODEL), name=f"model-{self._id}", type="model")
            cells = [
                (task_run, record) for task_run in runs if is_sweep and not _has_agent() for record in task_run.scored
            ]
            for number, (task_run, record) in enumerate(cells):
                if "control" not in record.params:
                    self._finish(self._run, 0)
                    name = "/".join([self._name, *([record.task] if others else []), row_name(record)])
                    self._open(f"{self._id}-{number}", name, "cell")
                    self._run.config.update(model | _row_columns(record, task_run), allow_val_change=True)
                    self._run.summary.update(record.metrics)

    def _open(self, run_id: str, name: str, job_type: str) -> None:
        import wandb

        settings = wandb.Settings(silent=True, console="off", init_timeout=INIT_TIMEOUT)
        settings.finish_timeout, settings.finish_timeout_raises = FINISH_TIMEOUT, True
        if job_type == "cell":
            settings.x_disable_stats = settings.x_disable_meta = settings.disable_git = True
            settings.x_save_requirements = False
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
        self._run.config.update(self._config, allow_val_change=True)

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


def _tables(runs: list[Run]) -> dict[str, Any]:
    """Every record, and each winner's answers on dev."""
    import wandb

    rows = [record.row() for run in runs for record in run.records]
    names = list(dict.fromkeys(name for row in rows for name in row))
    contents: dict[str, Any] = {"results": (names, [[row.get(name) for name in names] for row in rows])}
    for run in (run for run in runs if "dev" in run.predictions):
        name = "predictions" if run is runs[0] else f"predictions_{run.scored[0].task}"
        contents[name] = answer_rows(run.predictions["dev"], chosen_system(run))
    return {name: wandb.Table(columns, data, allow_mixed_types=True) for name, (columns, data) in contents.items()}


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
