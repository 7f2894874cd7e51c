"""A sweep: score one or more models with every state, similarity and C, beside the baselines."""

import logging
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from omegaconf import OmegaConf

from wicexp.api.model import Model
from wicexp.config.compose import CONF, resolve_section
from wicexp.config.identity import location_of
from wicexp.config.schema import SHARED_WITH_TASKS, TRAINING_KEYS, EvaluateConfig, SweepConfig, TrainConfig
from wicexp.errors import WicexpError
from wicexp.results.stored_runs import MODEL
from wicexp.runs.evaluate import evaluate_model
from wicexp.runs.folder import earlier_settings
from wicexp.runs.inputs import check_job_outputs
from wicexp.runs.job_groups import check_group_outputs, group_logger, record_group, sum_up_jobs, surviving_failure
from wicexp.runs.job_results import Results
from wicexp.runs.notices import each_notice_once
from wicexp.runs.scoring import prepared_tasks, task_context, tasks_to_score
from wicexp.runs.train import run_training

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SweepJob:
    """One model of a sweep."""

    name: str
    folder: Path
    """The run folder in which the model is scored."""
    seed: int
    model: object = None
    """A location, a `Model` or an encoder, or None for a model that the sweep must first train with `seed`."""


def run_sweep(config: SweepConfig, command_line: str) -> Results:
    """Score each model with its baselines, and write one report. If no model is given, train one for each seed."""
    evaluation = config.evaluation
    root = evaluation.run_folder
    with evaluation.cache_as_default(), each_notice_once():
        _check_models(evaluation)
        evaluation = evaluation.with_tasks(tasks_to_score(evaluation, config.training))
        _check_tasks(evaluation)

        jobs = _plan_jobs(evaluation, config.seeds)
        job_folders = [job.folder for job in jobs]
        check_group_outputs(evaluation, job_folders)
        if config.training and not evaluation.model_dirs:
            check_job_outputs(config.training)
        if root not in job_folders:
            record_group(root, config, command="sweep", command_line=command_line)

        failures: dict[str, str] = {}
        for job in jobs:
            log.info(f"\nSweeping {job.name}")
            record_failure = partial(failures.__setitem__, job.name)  # Sets failures[job.name] to the message.
            with surviving_failure(record_failure, has_others=len(jobs) > 1):
                model = job.model
                if model is None and config.training:
                    model = _train_model(config.training, job.seed, command_line)
                _score_model(evaluation, job, model, command_line)
        return sum_up_jobs(
            root, job_folders, failures, wants_report=evaluation.report, logger=group_logger(evaluation), shows_C=True
        )


def _check_models(config: EvaluateConfig) -> None:
    """If `model_dir` names models, refuse a missing model and any setting that only training would use."""
    from wicexp.models.store import find_model

    if not config.model_dirs:
        return
    unused_keys = {key for key in config.overridden_keys if key.partition(".")[0] in TRAINING_KEYS}
    if any(task.trains for task in config.tasks):
        unused_keys -= {f"trainer.{key}" for key in SHARED_WITH_TASKS}
    if unused_keys:
        raise WicexpError(
            f"{min(unused_keys)} is a setting for training, but model_dir names trained models. Give only one."
        )
    for model in config.model_dirs:
        if isinstance(model, str | os.PathLike):
            find_model(model)


def _check_tasks(config: EvaluateConfig) -> None:
    """Read the tasks' data, so that bad data is reported before any model is trained."""
    context = task_context(config)
    if config.similarity == "saved":  # No model is open yet, to take a saved similarity from.
        context = replace(context, similarity="all")
    prepared_tasks(config, context, is_required=True)


def _plan_jobs(config: EvaluateConfig, seeds: list[int] | None) -> list[_SweepJob]:
    """List the jobs. A single model uses the sweep's folder, several use 0, 1 and so on, and new models use seed-N."""
    root = config.run_folder
    models = config.model_dirs
    if not models:
        distinct_seeds = list(dict.fromkeys(seeds or [config.seed]))  # Unlike a set, this keeps the order.
        return [_SweepJob(f"seed {seed}", root / f"seed-{seed}", seed) for seed in distinct_seeds]
    jobs = []
    for number, model in enumerate(models):
        folder = root if len(models) == 1 else root / str(number)
        jobs.append(_SweepJob(str(location_of(model)), folder, config.seed, model))
    return jobs


def _score_model(config: EvaluateConfig, job: _SweepJob, model: object, command_line: str) -> None:
    """Score one model and its baselines in the job's folder."""
    job_config = replace(
        config.as_job_of_sweep(config.run_folder.name),
        model_dir=model,
        run_dir=str(job.folder),
        seed=job.seed,
        C=_grid_of_C(config, job.folder),
    )
    evaluate_model(job_config, command_line, command="sweep", with_controls=True)


def _grid_of_C(config: EvaluateConfig, job_folder: Path) -> object:
    """Return the user's C, else the C of the job's earlier run, else the default. A changed default spoils no run."""
    if "C" in config.overridden_keys:
        return config.C
    earlier = earlier_settings(job_folder)
    if "C" in earlier:
        return earlier["C"]
    default_grid = resolve_section(OmegaConf.load(CONF / "sweep.yaml"))["C"]
    if config.similarity == "best" and default_grid == config.C:  # The default grid is meant for `weighted`.
        return "auto"
    return config.C


def _train_model(config: TrainConfig, seed: int, command_line: str) -> str | Model:
    """Train a model in train-seed-N. Give its model folder or, if it cannot be saved, the model itself."""
    root = config.run_folder
    folder = root / f"train-seed-{seed}"
    job_config = replace(config.as_job_of_sweep(root.name), seed=seed, run_dir=str(folder))
    results = run_training(job_config, command_line)
    if (folder / MODEL).exists():
        return str(folder / MODEL)
    if not results or not results.has_model:
        raise WicexpError(
            f"The model in {folder} could not be saved, and is no longer in memory. Make it one that can be saved, as "
            "the warning after its training says, or sweep on one device in a new run_dir."
        )
    results.model.provenance = results.runs[0].provenance
    return results.model
