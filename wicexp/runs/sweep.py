"""The whole study: every state, similarity and C, and the controls, for each of some models."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from wicexp.config.compose import CONF, resolved
from wicexp.config.identity import location_of
from wicexp.config.schema import (
    SHARED_WITH_TASKS,
    Config,
    EvaluateConfig,
    NoTask,
    RunConfig,
    StudyConfig,
    SweepConfig,
    TrainConfig,
)
from wicexp.errors import Interrupted, WicexpError
from wicexp.report.files import check_report_files
from wicexp.report.study import Study
from wicexp.report.tracking.wandb_run import LoggerConfig, Tracker
from wicexp.results.stored_runs import MODEL, REPORT, RESULTS, STATE, find_runs
from wicexp.runs.evaluate import evaluate
from wicexp.runs.folder import earlier_settings
from wicexp.runs.inputs import check_job_outputs
from wicexp.runs.job_results import Results
from wicexp.runs.scoring import prepared_tasks, tasks_to_score
from wicexp.runs.train import train

log = logging.getLogger(__name__)

_FOR_TRAINING = {key.name for key in fields(StudyConfig)} - ({key.name for key in fields(EvaluateConfig)})


class SomeJobsFailed(WicexpError):
    """It carries the `results` of the others."""

    results: Results | None = None


def sweep(config: StudyConfig) -> Results:
    from wicexp.models.store import find_model

    root, models = config.run_folder, config.model_dirs
    for_tasks = {f"trainer.{key}" for key in SHARED_WITH_TASKS if any(task.trains for task in config.tasks)}
    if models and (
        unused := sorted(k for k in config.overridden_keys - for_tasks if k.partition(".")[0] in _FOR_TRAINING)
    ):
        raise WicexpError(f"{unused[0]} is a setting for training, but model_dir names trained models. Give only one.")
    for model in models:
        if isinstance(model, str | os.PathLike):
            find_model(model)
    prepared_tasks(config, is_required=True, **{"similarity": "all"} if config.similarity == "saved" else {})
    tasks = tasks_to_score(config)
    each = as_one_of_many(replace(config, task=tasks if len(tasks) > 1 else tasks[0]), root.name)
    jobs: dict[Path, Any] = {root / str(number): model for number, model in enumerate(models)}
    if len(models) == 1:
        jobs = {root: models[0]}
    elif not models:
        jobs = {root / f"seed-{seed}": seed for seed in config.seeds or [config.seed]}
    _check_outputs(config, list(jobs))
    failures: dict[str, str] = {}
    for folder, job in jobs.items():
        name = str(location_of(job)) if models else f"seed {job}"
        log.info(f"\nSweeping {name}")
        with one_of_many(partial(failures.__setitem__, name), has_others=len(jobs) > 1):
            model = job if models else _trained(each, job, root / f"train-seed-{job}")
            # A sweep that is repeated keeps its grid, even if the default grid has since changed.
            is_grid = resolved(OmegaConf.load(CONF / "sweep.yaml"))["C"] == config.C
            usual = "auto" if config.similarity == "best" and is_grid else config.C
            C = config.C if "C" in config.overridden_keys else earlier_settings(folder).get("C", usual)
            changes = {"run_dir": str(folder), "C": C, "seed": config.seed if models else job}
            evaluate(each.as_a(EvaluateConfig, model_dir=model, for_tasks=config.task_engine, **changes), "sweep")
    results = conclude(
        root, list(jobs), failures, wants_report=config.report, shows_C=True, logger=_logger_of_sweep(config)
    )
    assert results
    return results


def evaluate_all(config: EvaluateConfig) -> Results:
    """One model, or each of a list in a run folder of its own."""
    if not isinstance(config.model_dir, list):
        return evaluate(config)
    root, models = config.run_folder, config.as_a(SweepConfig).model_dirs
    jobs, failures = {root / str(number): model for number, model in enumerate(models)}, dict[str, str]()
    _check_outputs(config.as_a(SweepConfig), list(jobs))
    for folder, model in jobs.items():
        log.info(f"\nScoring {location_of(model)}")
        with one_of_many(partial(failures.__setitem__, str(location_of(model))), has_others=len(jobs) > 1):
            evaluate(replace(as_one_of_many(config, root.name), model_dir=model, run_dir=str(folder)))
    results = conclude(root, list(jobs), failures, wants_report=config.report, logger=_logger_of_sweep(config))
    assert results
    return results


def _check_outputs(config: SweepConfig, jobs: Sequence[Path]) -> None:
    """Of the sweep as a whole. Each job checks its own folder."""
    from wicexp.models import store

    check_job_outputs(config)
    for model in config.model_dirs:
        if isinstance(model, str | os.PathLike) and store.is_model(os.fspath(model)):
            for job in jobs:
                store.refuse_overlap(store.find_model(model), job)
    if config.report:
        check_report_files(sweep_page(config.run_folder, jobs))


def _logger_of_sweep(config: RunConfig) -> Any:
    """None for a sweep that is itself a job under -m, since the whole then logs its rows."""
    return config.logger if config.swept is None else None


def sweep_page(folder: Path, jobs: Sequence[Path]) -> Path:
    """Where a sweep's report goes. A folder that is another run's keeps its own."""
    return folder / (REPORT if folder in jobs or not (folder / STATE).exists() else f"sweep-{REPORT}")


def as_one_of_many(config: Config, group: str, swept: Mapping[str, str] | None = None) -> Config:
    """A job leaves the report to its sweep, and logs in the sweep's group. `swept` has the values that are its own."""
    logger = config.logger
    grouped = replace(logger, group=logger.group or group) if isinstance(logger, LoggerConfig) else logger
    return replace(config, report=False, logger=grouped, swept=swept or config.swept or {})


@contextmanager
def one_of_many(note_failure: Callable[[str], None], *, has_others: bool = True) -> Iterator[None]:
    """Around a job of a sweep, whose failure does not end the others."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Interrupted) or not has_others:
            raise
        message = str(error) if isinstance(error, WicexpError) else repr(error)
        log.error(f"Failed: {message}", exc_info=not isinstance(error, WicexpError))
        note_failure(message)


def conclude(
    folder: Path,
    jobs: Sequence[Path],
    failures: dict[str, str],
    *,
    wants_report: bool,
    shows_C: bool = False,
    logger: Any = None,
) -> Results | None:
    """Give what the finished jobs come to, and write their report. Then fail, if any job did."""
    results = None
    if finished := [job for job in jobs if any(job.rglob(RESULTS))]:
        results = Results(folder, find_runs(finished), shows_C=shows_C)
        if wants_report:
            from wicexp.report.page import write_report

            results.page = sweep_page(folder, jobs)
            check_report_files(results.page)
            write_report(Study(results.runs), results.page)
        if isinstance(logger, LoggerConfig):
            with Tracker() as tracker:
                tracker.log_sweep(logger, folder, Study(results.runs))
    if failures:
        lines = "".join(f"\n  {job}: {cause}" for job, cause in failures.items())
        error = SomeJobsFailed(f"Not every job finished. Repeating the command runs only what is missing.{lines}")
        error.results = results
        raise error
    return results


def _trained(config: StudyConfig, seed: int, folder: Path) -> Any:
    scoring: dict[str, Any] = {"task": NoTask(), "state": "all", "similarity": "all", "C": "auto"}
    scoring["overridden_keys"] = config.overridden_keys - scoring.keys()
    results = train(config.as_a(TrainConfig, seed=seed, run_dir=str(folder), **scoring))
    if (folder / MODEL).exists():
        return str(folder / MODEL)
    if not results or not results.has_model:
        raise WicexpError(
            f"The model in {folder} is not a registered kind, so it was not saved. Register it, or sweep on one device "
            "in a new run_dir."
        )
    results.model.provenance = results.runs[0].provenance
    return results.model
