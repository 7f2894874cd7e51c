"""One training job: prepare, train, score, save."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from wicexp.api.model import Model
from wicexp.components import user_modules
from wicexp.config.schema import TrainConfig
from wicexp.config.unused import warn_of_unused
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.report.tracking.base import RunLog
from wicexp.results.records import Record
from wicexp.runs.folder import RunFolder, earlier_settings
from wicexp.runs.job_results import Results
from wicexp.runs.notices import shown_notices_file, skipping_notices_in
from wicexp.runs.scoring import (
    ScoredTask,
    fitted_classifier,
    fitted_similarity,
    prepared_tasks,
    score_tasks,
    task_context,
    task_fingerprints,
)
from wicexp.runs.training_data import training_context
from wicexp.tasks.base import Task
from wicexp.training.processes import run_in_subprocess
from wicexp.training.trainable import Training

if TYPE_CHECKING:
    from wicexp.training.engine import Engine
    from wicexp.training.hardware import Hardware

log = logging.getLogger(__name__)

_CLEANING_OF_THE_FIRST_RELEASE = 1
"""The value of data.cleaning for runs that were stored before that setting existed."""


@dataclass(frozen=True)
class _Job:
    """A training whose settings and data have been checked. Nothing is written in its run folder yet."""

    folder: RunFolder
    hardware: "Hardware"
    tasks: list[Task]
    training: Training
    engine: "Engine"


def run_training(config: TrainConfig, command_line: str, *, in_own_process: bool = False) -> Results | None:
    """Run a training job. Training on several devices always runs in a subprocess. Only rank 0 returns results."""
    trainer = config.engine.trainer
    may_use_several_devices = trainer.devices != 1 or trainer.num_nodes > 1
    if in_own_process or may_use_several_devices:
        job_name = f"The job in {config.run_dir}"
        config_folders = user_modules.config_folders()
        return run_in_subprocess(
            job_name, _train_in_subprocess, config, command_line, config_folders, shown_notices_file()
        )
    with config.cache_as_default():
        return train_here(config, command_line)


def train_here(config: TrainConfig, command_line: str) -> Results | None:
    """Run a training job in this process. Every rank calls this, and only rank 0 writes and gives results."""
    from wicexp.training.hardware import global_rank

    is_first_rank = global_rank() == 0
    if not is_first_rank:
        logging.getLogger("wicexp").setLevel(logging.ERROR)

    job = _prepare(config, is_first_rank=is_first_rank)
    has_finished = _check_against_earlier_run(job)

    if not is_first_rank:
        if not has_finished:
            job.engine.follow(job.folder.new_log().loggers)
        return None
    if has_finished:
        job.folder.restore_views()
        return Results(job.folder.path, had_finished=True)

    with job.folder.claim(command_line, _entries_for_run_json(job)) as run_log:
        encoder, training_record = _fit(job, run_log)
        scored_tasks = _score(job, encoder, training_record, run_log)
        model = _save(job, encoder, training_record, scored_tasks, run_log)
    return Results(job.folder.path, in_memory=model)


def _train_in_subprocess(
    config: TrainConfig, command_line: str, config_folders: list[Path], shown_notices: Path | None
) -> Results | None:
    """Train in a subprocess, with the parent's config folders and its list of notices that were already shown."""
    user_modules.start_job(config_folders)
    with config.cache_as_default(), skipping_notices_in(shown_notices):
        return train_here(config, command_line)


def _prepare(config: TrainConfig, *, is_first_rank: bool) -> _Job:
    """Find and check the hardware, the tasks' data and the training data, so that errors come before training."""
    from wicexp.training.engine import Engine
    from wicexp.training.hardware import Hardware

    config = _with_earlier_cleaning(config)
    trainer = config.trainer.with_stored_values(earlier_settings(config.run_folder))
    config = replace(config, trainer=trainer)
    folder = RunFolder("train", config)
    hardware = Hardware.choose(config.engine.trainer)

    # Only the first rank scores. Other ranks need the tasks only to train on their pairs or exclude their text.
    is_tuned = config.model.is_tuned or bool(config.data.pairs)
    tasks = []
    if is_first_rank or is_tuned or config.model.takes_pairs:
        context = replace(
            task_context(config), is_tuned=is_tuned, run_folder=folder.path, checkpoints=folder.checkpoints
        )
        tasks = prepared_tasks(config, context)

    training = config.model.start(training_context(config, tasks))
    folder.require_same({**training.fingerprints, "the number of processes": hardware.ranks})
    engine = Engine(training, config.engine, hardware, folder.checkpoints)
    warn_of_unused(config, tasks, training.sources)
    return _Job(folder=folder, hardware=hardware, tasks=tasks, training=training, engine=engine)


def _with_earlier_cleaning(config: TrainConfig) -> TrainConfig:
    """Return the config with the earlier run's data.cleaning, so that a resumed run trains on the same text."""
    earlier = earlier_settings(config.run_folder)
    if not earlier or "data.cleaning" in config.overridden_keys:
        return config
    cleaning = earlier.get("data.cleaning", _CLEANING_OF_THE_FIRST_RELEASE)
    return replace(config, data=replace(config.data, cleaning=cleaning))


def _check_against_earlier_run(job: _Job) -> bool:
    """Refuse a job that can neither resume nor repeat the run in its folder. Return whether nothing is left to do."""
    is_extended = _extends_earlier_run(job.folder, job.engine)
    has_finished = job.folder.is_finished and not is_extended
    fingerprints = task_fingerprints(job.tasks)
    if has_finished:
        job.folder.require_same(fingerprints)
    else:  # The tasks are yet to be scored, so their data is allowed to change.
        job.folder.add_fingerprints(fingerprints)
    return has_finished


def _extends_earlier_run(folder: RunFolder, engine: "Engine") -> bool:
    """Return whether the job raises a limit of the run in its folder, and refuse any other change of limits."""
    from wicexp.training.schedule import Limits

    if not folder.earlier:
        return False
    earlier_limits = Limits.from_stored(folder.earlier["limits"])
    if earlier_limits == engine.limits:
        return False
    if engine.checkpoint and engine.checkpoint.ends_early:
        raise folder.refusal(f"{folder.changed_limits()}, but a callback has ended that run")
    if not engine.limits.extends(earlier_limits) or engine.is_done:
        raise folder.refusal(f"{folder.changed_limits()}, and a limit can only grow")
    has_trained = folder.is_finished and earlier_limits.steps != 0
    if has_trained and not engine.checkpoint:
        raise WicexpError(f"The run in {folder.path} has no checkpoint left to resume from. Give a new run_dir.")
    return True


def _entries_for_run_json(job: _Job) -> dict[str, object]:
    return {
        "limits": job.engine.limits.to_stored(),
        "sources": "_".join(job.training.sources),
        "checked_tasks": job.training.checked_tasks,
    }


def _fit(job: _Job, run_log: RunLog) -> tuple[Encoder, Record]:
    """Train the model. Return its encoder, moved to the device for scoring, and the record of the training."""
    from torch import nn

    listeners = [] if run_log.loggers else [run_log.log_step]  # Lightning tells its own loggers of each step.
    trained = job.engine.run(job.folder.metrics, listeners, run_log.loggers, experiment=lambda: run_log.experiment)
    encoder, record = job.training.result(trained.module, trained.metrics)

    device = job.hardware.take_over()
    network = getattr(encoder, "network", None)  # Static vectors and some custom encoders have no network.
    if isinstance(network, nn.Module):
        network.to(device)  # Lightning has moved the network to the CPU.
    return encoder, record


def _score(job: _Job, encoder: Encoder, training_record: Record, run_log: RunLog) -> list[ScoredTask]:
    """Score the tasks. If that fails or is stopped, the model is saved first, so that the training is not lost."""
    folder = job.folder
    try:
        return score_tasks(job.tasks, encoder, run_log.log_step)
    except BaseException:
        folder.save_model(encoder, provenance=folder.provenance(training_record))
        if folder.model.exists():
            log.info(f"Scoring did not finish. The model is in {folder.model}, for wicexp evaluate.")
        raise


def _save(
    job: _Job, encoder: Encoder, training_record: Record, scored_tasks: list[ScoredTask], run_log: RunLog
) -> Model:
    """Write the model folder and the results, and return the model with its similarity and classifier."""
    records = [training_record]
    for scored in scored_tasks:
        for record in scored.outcome.records:
            if record.task == training_record.task:  # The task lm adds its test perplexity to the biLM's own record.
                training_record.metrics |= record.metrics
            else:
                records.append(record)

    similarity = fitted_similarity(scored_tasks)
    classifier = fitted_classifier(scored_tasks)
    job.folder.save_model(encoder, similarity, classifier, job.folder.provenance(training_record))
    job.folder.save_results(records, scored_tasks, run_log)
    return Model(encoder, similarity, classifier)
