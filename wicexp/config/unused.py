"""Tell the user of each setting that was given and has no effect."""

import logging
from collections.abc import Sequence

from wicexp.components.traits import setting_fields
from wicexp.config.schema import RunConfig, TrainConfig
from wicexp.data.corpus.config import WEIGHTED_SOURCES
from wicexp.report.tracking.wandb_run import LoggerConfig
from wicexp.tasks.base import Task

log = logging.getLogger(__name__)

Reasons = dict[str, str]
"""For each unused key, the words that complete "KEY has no effect ..."."""


def warn_of_unused(config: RunConfig, tasks: Sequence[Task], sources: Sequence[str] = ()) -> None:
    """Warn of each key that the user gave to no effect. `tasks` are prepared, and a training reads the `sources`."""
    reasons = _unused_by_logger(config)
    if isinstance(config, TrainConfig):
        reasons |= _unused_by_training(config, sources)
    reasons |= _unused_by_tasks(config, tasks)
    for unused_key, reason in reasons.items():
        for key in sorted(config.overridden_keys):
            # A key such as data.weights covers those inside it. A whole group, such as data, covers only its choice.
            is_inside = "." in unused_key and key.startswith(f"{unused_key}.")
            if key == unused_key or is_inside:
                log.warning(f"{key} has no effect {reason}.")


def _unused_by_logger(config: RunConfig) -> Reasons:
    if not (isinstance(config.logger, LoggerConfig) and config.logger.name == "none"):
        return {}
    keys = [f"logger.{setting.name}" for setting in setting_fields(LoggerConfig) if setting.name != "name"]
    return dict.fromkeys(keys, "with logger=none")


def _unused_by_training(config: TrainConfig, sources: Sequence[str]) -> Reasons:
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


def _unused_by_tasks(config: RunConfig, tasks: Sequence[Task]) -> Reasons:
    """Return the keys that no task uses, and each task.NAME.KEY that the task of that name does not."""
    reasons = {}
    if tasks:
        unused_by_each = {task.name: set(task.unused_keys()) for task in tasks}
        for name, keys in unused_by_each.items():
            for key in sorted(keys):
                if key.startswith("task."):
                    reasons[f"task.{name}.{key.removeprefix('task.')}"] = f"on {name}"
        unused_by_all = set.intersection(*unused_by_each.values())
        names = " and ".join(task.record_name() for task in tasks)
        reason = f"on {names} with these settings"
    else:
        unused_by_all = {"state", "similarity", "C"}
        if not config.tasks:
            unused_by_all |= {key for key in config.overridden_keys if key.startswith("task.")}
        reason = "without a task"
    return reasons | dict.fromkeys(sorted(unused_by_all - _used_elsewhere(config)), reason)


def _used_elsewhere(config: RunConfig) -> set[str]:
    """Return the keys that have an effect even where no task of this job uses them."""
    keys = set()
    if "similarity" in (config.swept or {}):
        keys.add("C")  # It is meant for the sweep's other similarities.
    if isinstance(config, TrainConfig):
        keys.add("seed")
        if config.model.is_tuned:
            keys.add("state")
    return keys
