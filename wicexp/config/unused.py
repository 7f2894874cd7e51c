"""Warn the user of each setting that was given and has no effect."""

import logging
from collections.abc import Sequence

from wicexp.components.traits import setting_fields
from wicexp.config.schema import SCORING_KEYS, RunConfig, TrainConfig
from wicexp.data.corpus.config import WEIGHTED_SOURCES
from wicexp.report.tracking.wandb_run import LoggerConfig
from wicexp.tasks.base import Task

log = logging.getLogger(__name__)

Reasons = dict[str, str]
"""For each unused key, the end of the sentence "KEY has no effect ...", such as "with logger=none"."""


def warn_of_unused(config: RunConfig, tasks: Sequence[Task], sources: Sequence[str] = ()) -> None:
    """Log a warning for each key that the user set and that has no effect on this job.

    Args:
        config: The job's settings.
        tasks: The tasks that the job will score, after their `prepare()`.
        sources: For a training, the names of the sources of its corpus, such as "wikipedia" and "books".
    """
    reasons = _unused_by_logger(config)
    if isinstance(config, TrainConfig):
        reasons |= _unused_by_training(config, sources)
    reasons |= _unused_by_named_task(tasks)
    reasons |= _unused_by_all_tasks(config, tasks)
    for unused_key, reason in reasons.items():
        for key in sorted(config.overridden_keys):
            if _covers(unused_key, key):
                log.warning(f"{key} has no effect {reason}.")


def _covers(unused_key: str, key: str) -> bool:
    """Return whether `key` is unused, given that `unused_key` is unused.

    If `data.weights` is unused, so is `data.weights.books`. But an unused top-level key such as the config group
    `data` means only that `data=NAME` has no effect, and `data.batch_size` may still have one.
    """
    is_top_level = "." not in unused_key
    if is_top_level:
        return key == unused_key
    return key == unused_key or key.startswith(f"{unused_key}.")


def _unused_by_logger(config: RunConfig) -> Reasons:
    is_logging_off = isinstance(config.logger, LoggerConfig) and config.logger.name == "none"
    if not is_logging_off:
        return {}
    names = [setting.name for setting in setting_fields(LoggerConfig) if setting.name != "name"]
    return {f"logger.{name}": "with logger=none" for name in names}


def _unused_by_training(config: TrainConfig, sources: Sequence[str]) -> Reasons:
    """Return the keys that have no effect with this corpus, this checkpoint schedule or this model."""
    reasons = {}
    missing_sources = [source for source in WEIGHTED_SOURCES if source not in sources]
    if len(missing_sources) == len(WEIGHTED_SOURCES):
        reasons["data.weights"] = "on a corpus without the sources wikipedia and books"
    else:
        for source in missing_sources:
            reasons[f"data.weights.{source}"] = f"on a corpus without the source {source}"
    if config.data.name == "ptb":
        for key in ("data.valid_fraction", "data.valid_tokens"):
            reasons[key] = "on Penn Treebank, which has its splits"
    if config.checkpoint.every_n_steps:
        reasons["checkpoint.every_n_minutes"] = "beside checkpoint.every_n_steps"
    for key in config.model.unused_keys(config.training_context()):
        reasons[key] = f"on {config.model.name} with these settings"
    return reasons


def _unused_by_named_task(tasks: Sequence[Task]) -> Reasons:
    """Return the keys of the form task.NAME.KEY for which the task NAME does not use KEY."""
    reasons = {}
    for task in tasks:
        for key in sorted(task.unused_keys()):
            if key.startswith("task."):
                setting = key.removeprefix("task.")
                reasons[f"task.{task.name}.{setting}"] = f"on {task.name}"
    return reasons


def _unused_by_all_tasks(config: RunConfig, tasks: Sequence[Task]) -> Reasons:
    """Return the keys for scoring, such as `similarity` or `task.folds`, that none of the tasks uses."""
    if tasks:
        unused_by_each = [set(task.unused_keys()) for task in tasks]
        unused_keys = set.intersection(*unused_by_each)
        names = " and ".join(task.record_name() for task in tasks)
        reason = f"on {names} with these settings"
    else:
        unused_keys = _unused_without_scoring(config)
        reason = "without a task"
    unused_keys -= _used_elsewhere(config)
    return dict.fromkeys(sorted(unused_keys), reason)


def _unused_without_scoring(config: RunConfig) -> set[str]:
    """Return the keys that have no effect on a job that scores nothing."""
    unused_keys = set(SCORING_KEYS)
    # A job may also score nothing because of a task's key, as with task=lm task.test=false. That key has an effect.
    is_task_none = not config.tasks
    if is_task_none:
        unused_keys |= {key for key in config.overridden_keys if key.startswith("task.")}
    return unused_keys


def _used_elsewhere(config: RunConfig) -> set[str]:
    """Return the keys that have an effect even if no task of this job uses them."""
    keys = set()
    if "similarity" in (config.swept or {}):
        keys.add("C")  # Other jobs of the sweep may have a similarity that uses C.
    if isinstance(config, TrainConfig):
        keys.add("seed")
        if config.model.is_tuned:
            keys.add("state")
    return keys
