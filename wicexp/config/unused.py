"""Tell the user of each setting that was given and has no effect."""

import logging
from collections.abc import Iterator, Sequence

from wicexp.config.schema import RunConfig, TrainConfig
from wicexp.tasks.base import Task
from wicexp.tasks.pairs.task import PairTask

log = logging.getLogger(__name__)


def warn_of_unused(config: RunConfig, tasks: Sequence[Task], sources: Sequence[str] = ()) -> None:
    """`tasks` are prepared, and `sources` are the names of what a training reads."""
    for unused, subject in dict(_unused(config, tasks, sources)).items():
        for key in sorted(
            key for key in config.overridden_keys if key == unused or ("." in unused and key.startswith(f"{unused}."))
        ):
            log.warning(f"{key} has no effect {subject}.")


def _unused(config: RunConfig, tasks: Sequence[Task], sources: Sequence[str]) -> Iterator[tuple[str, str]]:
    by_task = {task.name: set(task.unused_keys()) for task in tasks}
    by_all = set.intersection(*by_task.values()) if tasks else {"state", "similarity", "C"}
    if {"C", "similarity"} <= set(config.swept or ()):  # C is meant for the sweep's other similarities.
        by_all -= {"C"}
    names = [task.benchmark.name if isinstance(task, PairTask) else task.name for task in tasks]
    subject = f"on {' and '.join(names)} with these settings" if tasks else "without a task"
    for name, keys in by_task.items():
        yield from ((f"task.{name}.{key[5:]}", f"on {name}") for key in keys if key.startswith("task."))
    if getattr(config.logger, "name", None) == "none":
        yield from (
            (f"logger.{key}", "with logger=none")
            for key in ("project", "entity", "mode", "group", "log_model", "log_text")
        )
    if isinstance(config, TrainConfig):
        by_all -= {"seed", "state"} if config.model.is_tuned else {"seed"}
        yield from _in_training(config, sources)
    yield from ((key, subject) for key in by_all)


def _in_training(config: TrainConfig, sources: Sequence[str]) -> Iterator[tuple[str, str]]:
    for source in {"wikipedia", "books"} - set(sources):
        yield f"data.weights.{source}", f"on a corpus without the source {source}"
    if not {"wikipedia", "books"} & set(sources):
        yield "data.weights", "on a corpus without the sources wikipedia and books"
    if config.data.name == "ptb":
        yield from (
            (f"data.{key}", "on Penn Treebank, which has its splits") for key in ("valid_fraction", "valid_tokens")
        )
    if config.checkpoint.every_n_steps:
        yield "checkpoint.every_n_minutes", "beside checkpoint.every_n_steps"
    for key in config.model.unused_keys(config.training_context()):
        yield key, f"on {config.model.name} with these settings"
