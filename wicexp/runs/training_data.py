"""What a training needs from the tasks: pairs to learn from, and sentences to stay away from."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wicexp.config.build import build_task
from wicexp.config.compose import new_loader
from wicexp.config.schema import TrainConfig
from wicexp.data.text.uses import Split, plain_sentence
from wicexp.errors import WicexpError
from wicexp.io.download import Unreachable
from wicexp.results.provenance import Provenance
from wicexp.runs.scoring import Scored
from wicexp.tasks.base import Task, TaskContext
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.task import PairTask
from wicexp.tasks.pairs.tuning import further_pairs, training_pairs
from wicexp.training.trainable import ScoredSentences, TrainingContext

log = logging.getLogger(__name__)


def training_context(config: TrainConfig, tasks: list[Task]) -> TrainingContext:
    """`tasks` are prepared."""
    benchmarks = [task.benchmark for task in tasks if isinstance(task, PairTask)]
    sources = benchmarks, config.data.pairs, partial(_training_split, config)
    return replace(
        config.training_context(partial(labelled_pairs, config, benchmarks)),
        further_pairs=partial(further_pairs, *sources),
        scored_sentences=partial(scored_sentences, config, tasks),
    )


def scored_sentences(config: TrainConfig, tasks: list[Task], names: Sequence[str]) -> ScoredSentences:
    """Those of the run's tasks, and of each task with one of these names that can be had."""
    checked = list(tasks)
    for task in (build_task({"name": name}) for name in names):
        task.context = TaskContext(config.paths)
        try:
            task.prepare()
            checked.append(task)
        except Unreachable as error:
            log.warning(
                f"The training text cannot be checked for the sentences of {task.name}, so the model's scores there "
                f"will be marked: {error}"
            )
    sentences = (use.words for task in checked for use in task.scored_uses())
    return ScoredSentences(sentences, sorted(set(map(_data_name, checked))))


def with_overlap_caveat(scored: Scored, provenance: Provenance) -> Scored:
    """Mark the score of a model that learned senses from text which was never checked for this task's sentences."""
    tagged, task = provenance.settings.get("model.tagged"), scored.task
    checked = (
        provenance.settings.get("model.benchmarks", [])
        if provenance.checked_tasks is None
        else provenance.checked_tasks
    )
    if tagged is None or _data_name(task) in checked or not any(True for _ in task.scored_uses()):
        return scored
    has_own_text = (
        tagged != ["semcor"] or provenance.settings.get("model.sentences") or provenance.settings.get("data.pairs")
    )
    if not has_own_text and (getattr(task, "path", None) or scored.name == "sample_pairs"):
        return scored  # SemCor is no source of a user's own test items.
    caveat = (
        f"The text that this model learned senses from was not checked for the sentences of {scored.info.title}, "
        "so its figures there may be too high."
    )
    log.warning(caveat)
    return replace(scored, info=replace(scored.info, caveats=[*scored.info.caveats, caveat]))


def _data_name(task: Task) -> str:
    """A published benchmark goes by its name, and the user's own data also by a hash of its sentences."""
    name = task.benchmark.name if isinstance(task, PairTask) else task.name
    if not getattr(task, "path", None):
        return name
    sentences = sorted({plain_sentence(use.words) for use in task.scored_uses()})
    return f"{name} {hashlib.sha256(ascii(sentences).encode()).hexdigest()[:12]}"


def labelled_pairs(config: TrainConfig, benchmarks: list[Benchmark]) -> tuple[dict[str, Split], Split]:
    """The pairs to fine-tune on by their source, and the first benchmark's dev pairs."""
    sources = training_pairs(benchmarks, config.data.pairs, partial(_training_split, config))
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
