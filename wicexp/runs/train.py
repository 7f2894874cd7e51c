"""One training job: prepare, train, score, save."""

import logging
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from wicexp.api.model import Model
from wicexp.config.schema import TrainConfig
from wicexp.config.unused import warn_of_unused
from wicexp.errors import WicexpError
from wicexp.runs.folder import RunFolder, earlier_settings
from wicexp.runs.job_results import Results
from wicexp.runs.scoring import fitted_parts, prepared_tasks, score, task_fingerprints
from wicexp.runs.training_data import training_context
from wicexp.training.processes import run_in_subprocess

if TYPE_CHECKING:
    from wicexp.training.engine import Engine

log = logging.getLogger(__name__)


def train(config: TrainConfig, is_apart: bool = False) -> Results | None:
    """Several devices need a process of their own, which `is_apart` also asks for. Only rank 0 has results."""
    trainer = config.engine.trainer
    if is_apart or trainer.devices != 1 or trainer.num_nodes > 1:
        return run_in_subprocess(f"The job in {config.run_dir}", train_here, config)
    return train_here(config)


def train_here(config: TrainConfig) -> Results | None:
    """As every rank runs it."""
    from wicexp.training.engine import Engine
    from wicexp.training.hardware import Hardware, global_rank

    is_main, is_tuned = global_rank() == 0, config.model.is_tuned or bool(config.data.pairs)
    if not is_main:
        logging.getLogger("wicexp").setLevel(logging.ERROR)
    if (earlier := earlier_settings(config.run_folder)) and "data.cleaning" not in config.overridden_keys:
        # A run goes on with the text that it began with.
        config = replace(config, data=replace(config.data, cleaning=earlier.get("data.cleaning", 1)))
    folder, hardware = RunFolder("train", config), Hardware.choose(config.engine.trainer)
    places = {"run_folder": folder.path, "checkpoints": folder.checkpoints}
    needs_tasks = is_main or is_tuned or config.model.takes_pairs
    tasks = prepared_tasks(config, is_required=False, is_tuned=is_tuned, **places) if needs_tasks else []
    training = config.model.start(training_context(config, tasks))
    folder.require_same({**training.fingerprints, "the number of processes": hardware.ranks})
    engine = Engine(training, config.engine, hardware, folder.checkpoints)
    warn_of_unused(config, tasks, training.sources)
    has_finished = not _is_extended(folder, engine) and folder.is_finished
    folder.require_same(task_fingerprints(tasks), is_binding=has_finished)
    if has_finished:
        if not is_main:
            return None
        folder.restore_views()
        return Results(folder.path, had_finished=True)
    if not is_main:
        engine.follow(folder.new_log().loggers)
        return None
    notes = {"limits": asdict(engine.limits), "sources": "_".join(training.sources)}
    with folder.claim(**notes, checked_tasks=training.checked_tasks) as run_log:
        listeners = [] if run_log.loggers else [run_log.log_step]
        encoder, record = training.result(*engine.run(folder.metrics, listeners, run_log.loggers))
        device = hardware.take_over()
        if hasattr(getattr(encoder, "network", None), "to"):
            encoder.network.to(device)  # type: ignore[attr-defined]
        try:
            scored = score(tasks, encoder, run_log.log_step)
        except BaseException:
            folder.save_model(encoder, provenance=folder.provenance(record))
            if folder.model.exists():
                log.info(f"Scoring did not finish. The model is in {folder.model}, for wicexp evaluate.")
            raise
        records = [record]
        for task_record in (task_record for task in scored for task_record in task.outcome.records):
            if task_record.task == record.task:
                record.metrics |= task_record.metrics
            else:
                records.append(task_record)
        folder.save_model(encoder, *fitted_parts(scored), folder.provenance(record))
        folder.save_results(records, scored, run_log)
    return Results(folder.path, in_memory=Model(encoder, *fitted_parts(scored)))


def _is_extended(folder: RunFolder, engine: "Engine") -> bool:
    from wicexp.training.schedule import Limits

    if not folder.earlier or (before := Limits(**folder.earlier["limits"])) == engine.limits:
        return False
    if engine.checkpoint and engine.checkpoint.ends_early:
        raise folder.refusal(f"{folder.changed_limits()}, but a callback has ended that run")
    if not engine.limits.extends(before) or engine.is_done:
        raise folder.refusal(f"{folder.changed_limits()}, and a limit can only grow")
    if folder.is_finished and before.steps != 0 and not engine.checkpoint:
        raise WicexpError(f"The run in {folder.path} has no checkpoint left to go on from. Give a new run_dir.")
    return True
