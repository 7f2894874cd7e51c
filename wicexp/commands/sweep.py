"""`wicexp sweep`: the whole study. Every state, similarity and C, and the controls, for each of some models."""

import logging
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from wicexp.commands.compose import given_keys, run_jobs
from wicexp.commands.console import one_of_many
from wicexp.commands.evaluate import evaluate
from wicexp.commands.report import conclude_sweep
from wicexp.commands.train import train_apart
from wicexp.config import EvaluateConfig, RunConfig, StudyConfig, TrainConfig
from wicexp.errors import WicexpError
from wicexp.runs.folder import earlier_settings

log = logging.getLogger(__name__)

_FOR_TRAINING = {key.name for key in fields(StudyConfig)} - {key.name for key in fields(RunConfig)} - {"model_dir"}


def main(arguments: list[str]) -> None:
    given = given_keys(arguments)
    if "cluster" in given:
        raise WicexpError("sweep runs on this machine. Train with train.py -m cluster=slurm, then sweep the models.")
    run_jobs("sweep", "sweep", StudyConfig, lambda config: _sweep(config, given), arguments)


def _sweep(config: StudyConfig, given: set[str]) -> None:
    from wicexp.store import find_model
    from wicexp.tasks.choose import require_task, task_path

    root, models = Path(config.run_dir).expanduser(), config.model_dirs
    if models and (unused := sorted(key for key in given if key.partition(".")[0] in _FOR_TRAINING)):
        raise WicexpError(f"{unused[0]} is a setting for training, but model_dir names trained models. Give only one.")
    for model in models:
        find_model(model)
    config.task.path = task_path(config)
    require_task(config)
    each = replace(config, report=False, logger=replace(config.logger, group=config.logger.group or root.name))
    jobs: dict[Path, str | int] = {root / str(number): model for number, model in enumerate(models)}
    if len(models) == 1:
        jobs = {root: models[0]}
    elif not models:
        jobs = {root / f"seed-{seed}": seed for seed in config.seeds or [config.seed]}
    failures: dict[str, str] = {}
    for folder, job in jobs.items():
        name = job if isinstance(job, str) else f"seed {job}"
        log.info(f"\nSweeping {name}")
        with one_of_many(partial(failures.__setitem__, name), len(jobs) > 1):
            model = job if isinstance(job, str) else _train(each, job, root / f"train-seed-{job}")
            # A sweep that is repeated keeps its grid, even if the default grid has since changed.
            usual = "auto" if config.similarity == "best" else config.C
            C = config.C if "C" in given else earlier_settings(folder).get("C", usual)
            seed = config.seed if isinstance(job, str) else job
            evaluate(each.as_a(EvaluateConfig, model_dir=model, run_dir=str(folder), C=C, seed=seed), "sweep")
    conclude_sweep(root, list(jobs), config.report, failures, over_C=True)


def _train(config: StudyConfig, seed: int, folder: Path) -> str:
    unscored = replace(config.task, name="none", path=None)
    scoring = {"state": "all", "similarity": "all", "C": "auto"}
    train_apart(config.as_a(TrainConfig, seed=seed, run_dir=str(folder), task=unscored, **scoring))
    return str(folder / "model")
