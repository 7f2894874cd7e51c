"""What a training needs from the tasks: pairs to learn from, and sentences to stay away from."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from wicexp.errors import WicexpError
from wicexp.io.download import Unreachable
from wicexp.runs.building import build_task
from wicexp.runs.compose import new_loader
from wicexp.runs.config import TrainConfig
from wicexp.tasks.base import Task, TaskContext
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.task import PairTask
from wicexp.tasks.pairs.tuning import further_pairs, training_pairs
from wicexp.text.uses import Split
from wicexp.training.base import TrainingContext

log = logging.getLogger(__name__)


def training_context(config: TrainConfig, tasks: list[Task]) -> TrainingContext:
    """`tasks` are prepared."""
    benchmarks = [task.benchmark for task in tasks if isinstance(task, PairTask)]
    sources = benchmarks, config.data.pairs, partial(_training_split, config), _has_test(config)
    return replace(
        config.training_context(partial(labelled_pairs, config, benchmarks)),
        further_pairs=partial(further_pairs, *sources),
        scored_sentences=partial(scored_sentences, config, tasks),
    )


def scored_sentences(config: TrainConfig, tasks: list[Task], names: Sequence[str]) -> Iterator[Sequence[str]]:
    found = list(tasks)
    for task in (build_task({"name": name}) for name in names):
        task.context = TaskContext(config.paths)
        try:
            task.prepare()
            found.append(task)
        except Unreachable as error:
            log.warning(f"The training text cannot be checked for the sentences of {task.name}: {error}")
    return (use.words for task in found for use in task.scored_uses())


def _has_test(config: TrainConfig) -> bool:
    return all(getattr(task, "test", True) for task in config.tasks)


def labelled_pairs(config: TrainConfig, benchmarks: list[Benchmark]) -> tuple[dict[str, Split], Split]:
    """The pairs to fine-tune on by their source, and the first benchmark's dev pairs."""
    sources = training_pairs(benchmarks, config.data.pairs, partial(_training_split, config), _has_test(config))
    return sources, benchmarks[0].splits["dev"]


def _training_split(config: TrainConfig, name: str) -> Split | None:
    """Of the data set of this name, if there is one."""
    if name not in new_loader().get_group_options("task"):
        return None
    if not isinstance(task := build_task({"name": name}), PairTask):
        raise WicexpError(f"data.pairs names {name}, which is no task of labelled pairs.")
    if task.files and "train" not in task.files:
        raise WicexpError(f"data.pairs names {name}, which has no training split.")
    task = replace(task, test=False)
    task.context = replace(task.context, paths=config.paths)
    return task.load().splits["train"]
