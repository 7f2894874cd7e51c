"""What a training needs from the tasks: labelled pairs to train on, and scored sentences to exclude."""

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
from wicexp.runs.scoring import ScoredTask
from wicexp.tasks.base import Task, own_data_path
from wicexp.tasks.context import TaskContext
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.task import PairTask
from wicexp.tasks.pairs.tuning import further_pairs, training_pairs
from wicexp.training.trainable import ScoredSentences, TrainingContext

log = logging.getLogger(__name__)

_DIGEST_LENGTH = 12


def training_context(config: TrainConfig, tasks: list[Task]) -> TrainingContext:
    """Return a training's settings, with functions that load the pairs and the sentences of the prepared `tasks`."""
    benchmarks = [task.benchmark for task in tasks if isinstance(task, PairTask)]
    context = config.training_context(partial(_labelled_pairs, config, benchmarks))
    load_training_split = partial(_training_split, config)
    return replace(
        context,
        further_pairs=partial(further_pairs, benchmarks, config.data.pairs, load_training_split),
        scored_sentences=partial(scored_sentences, config, tasks),
    )


def scored_sentences(config: TrainConfig, tasks: list[Task], names: Sequence[str]) -> ScoredSentences:
    """Return the sentences that `tasks` and the tasks in `names` score. A named task without data is skipped."""
    checked_tasks = list(tasks)
    for name in names:
        task = build_task({"name": name})
        task.context = TaskContext(paths=config.paths)
        try:
            task.prepare()
        except Unreachable as error:
            log.warning(
                f"The training text cannot be checked for the sentences of {task.name}, so the model's scores there "
                f"will be marked: {error}"
            )
            continue
        checked_tasks.append(task)
    sentences = (use.words for task in checked_tasks for use in task.scored_uses())
    data_names = {_data_name(task) for task in checked_tasks}
    return ScoredSentences(sentences, sorted(data_names))


def with_overlap_caveat(scored: ScoredTask, provenance: Provenance) -> ScoredTask:
    """Mark the score of a model that learned senses from text which was never checked for this task's sentences."""
    if not _may_overlap(scored, provenance):
        return scored
    caveat = (
        f"The text that this model learned senses from was not checked for the sentences of {scored.info.title}, "
        "so its scores there may be too high."
    )
    log.warning(caveat)
    return replace(scored, info=replace(scored.info, caveats=[*scored.info.caveats, caveat]))


def _may_overlap(scored: ScoredTask, provenance: Provenance) -> bool:
    """Return whether the text that the model learned senses from may contain sentences that the task scores."""
    settings = provenance.settings
    tagged_corpora = settings.get("model.tagged")
    if tagged_corpora is None:  # The model has learned no senses.
        return False

    checked_tasks = provenance.checked_tasks
    if checked_tasks is None:  # Format 2 of training.json has only the tasks that were asked for.
        checked_tasks = settings.get("model.benchmarks", [])
    if _data_name(scored.task) in checked_tasks:
        return False
    has_sentences = any(True for _ in scored.task.scored_uses())
    if not has_sentences:
        return False

    # SemCor may overlap with a published benchmark, but not with a user's own data or with the sample pairs.
    learned_beyond_semcor = (
        tagged_corpora != ["semcor"] or settings.get("model.sentences") or settings.get("data.pairs")
    )
    is_published_benchmark = not own_data_path(scored.task) and scored.name != "sample_pairs"
    return bool(learned_beyond_semcor) or is_published_benchmark


def _data_name(task: Task) -> str:
    """Identify a task's data: by name for a published benchmark, and by name and hash for the user's own data."""
    name = task.record_name()
    if not own_data_path(task):
        return name
    sentences = sorted({plain_sentence(use.words) for use in task.scored_uses()})
    digest = hashlib.sha256(ascii(sentences).encode()).hexdigest()
    return f"{name} {digest[:_DIGEST_LENGTH]}"


def _labelled_pairs(config: TrainConfig, benchmarks: list[Benchmark]) -> tuple[dict[str, Split], Split]:
    """Give the pairs to fine-tune on, by their source, and the first benchmark's dev pairs."""
    sources = training_pairs(benchmarks, config.data.pairs, partial(_training_split, config))
    return sources, benchmarks[0].splits["dev"]


def _training_split(config: TrainConfig, name: str) -> Split | None:
    """Give the training pairs of the task that an entry of data.pairs names, or None if no task has that name."""
    if name not in new_loader().get_group_options("task"):
        return None
    task = build_task({"name": name})
    if not isinstance(task, PairTask):
        raise WicexpError(f"data.pairs names {name}, which is no task of labelled pairs.")
    if task.files and "train" not in task.files:
        raise WicexpError(f"data.pairs names {name}, which has no training split.")
    task = replace(task, test=False)
    task.context = replace(task.context, paths=config.paths)
    return task.load().splits["train"]
