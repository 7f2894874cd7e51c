"""Prepare a job's tasks, and score an encoder on them."""

import logging
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from wicexp.config.schema import RunConfig, TrainConfig
from wicexp.data.corpus import ptb
from wicexp.errors import CannotScore, WicexpError
from wicexp.models.encoder import Encoder
from wicexp.results.records import Record, TaskInfo
from wicexp.runs.finished_tasks import Progress
from wicexp.similarity.choice import NEED_LABELS
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Outcome, Task, TaskContext
from wicexp.tasks.lm.task import LanguageModelTask
from wicexp.tasks.outcomes import run_task
from wicexp.tasks.pairs.task import PairTask
from wicexp.tasks.speed import words_per_second

if TYPE_CHECKING:
    from wicexp.models.classifier.classifier import Classifier

log = logging.getLogger(__name__)

_TASKS_OF_A_SUITE = 3


@dataclass(frozen=True)
class Scored:
    task: Task
    outcome: Outcome
    info: TaskInfo

    @property
    def name(self) -> str:
        return self.outcome.records[0].task

    def draw(self) -> dict[str, dict[str, bytes]]:
        """The winner's plots as PNG and PDF, by caption, where no registered kind could draw them later."""
        labelled = {split: answers for split, answers in self.outcome.predictions.items() if answers.labels}
        if self.info.kind or self.task.plots is Task.plots or not labelled:
            return {}
        from wicexp.io import plotting

        split = list(labelled)[-1]
        winner = next(at for at, record in enumerate(self.outcome.records) if record.chosen)
        with plotting.style():
            figures = self.task.plots(labelled[split], winner, split)
            if not (isinstance(figures, dict) and all(hasattr(figure, "savefig") for figure in figures.values())):
                raise WicexpError(f"The task {self.name} must return a dictionary of captions and figures from plots.")
            return {
                caption: {kind: plotting.render(figure, kind) for kind in ("png", "pdf")}
                for caption, figure in figures.items()
            }


def tasks_to_score(config: RunConfig) -> list[Task]:
    """Without a corpus, task=lm is only the validation that training does itself.

    After training on Penn Treebank, its corpus is by default that treebank's test text.
    """
    tasks = []
    for task in config.tasks:
        if isinstance(task, LanguageModelTask):
            if task.test and not task.path and isinstance(config, TrainConfig) and config.data.name == "ptb":
                task = replace(task, path=str(ptb.find_file("test", config.data.path, config)))
            if not task.test or (task.name == "lm" and not task.path and len(config.tasks) == 1):
                continue
        tasks.append(task)
    return tasks


def prepared_tasks(config: RunConfig, *, is_required: bool = False, **context: Any) -> list[Task]:
    """`context` has what the job knows beyond its settings."""
    tasks = tasks_to_score(config)
    if is_required and not tasks:
        raise WicexpError("There is nothing to score. Give task=wic, or task=lm with the corpus in task.path.")
    usual = TaskContext(config.paths, config.seed, config.state, config.similarity, config.C, engine=config.task_engine)
    prepared = []
    for task in tasks:
        task.context = replace(usual, **context)
        try:
            task.prepare()
            prepared.append(task)
            for what, count in task.left_out.items():
                if count:
                    log.warning(f"{task.title or task.name} leaves out {what}: {count:,}.")
        except CannotScore as error:
            if task is tasks[-1] and not prepared:
                raise
            log.warning(f"{error} The task {task.name} is left out.")
    return prepared


def task_fingerprints(tasks: list[Task]) -> dict[str, str]:
    """Digests of the tasks' data, under the names that a user knows."""
    fingerprints = {}
    for task in tasks:
        name = "the task's data" if len(tasks) == 1 else f"the data of {task.name}"
        fingerprints[name] = str(task.digest())
        if isinstance(task, PairTask):
            fingerprints[f"an id or a spelling in {name}"] = task.scorer.wording_digest()
    return fingerprints


def score(tasks: list[Task], encoder: Encoder, report: Any = None, progress: Progress | None = None) -> list[Scored]:
    """`report` takes the steps of a task that trains something."""
    scored, won_state = list[Scored](), None
    for number, task in enumerate(tasks, 1):
        task.context.report, task.context.won_state = report, won_state
        if not (found := progress and progress.kept(task.name)):
            if len(tasks) > 1:
                log.info(f"Task {number} of {len(tasks)}: {task.title or task.name}")
            found = run_task(task, encoder)
            if progress and number < len(tasks):
                progress.keep(task.name, *found)
        (outcome, info), path = found, getattr(task, "path", None)
        scored.append(Scored(task, outcome, replace(info, path=path and str(path), digest=str(task.digest()))))
        won_state = won_state or (_best_state(outcome, encoder) if isinstance(task, PairTask) else None)
    if len(tasks) >= _TASKS_OF_A_SUITE:
        context = tasks[-1].context
        speed = words_per_second(encoder, context.ranked_states(encoder)[0], context.paths.cache_folder)
        scored = [replace(task, info=replace(task.info, words_per_second=speed)) for task in scored]
    return scored


def _best_state(outcome: Outcome, encoder: Encoder) -> str | None:
    """By cosine, or else by any similarity without weights. With only a threshold to fit, train counts beside dev."""

    def merit(record: Record) -> tuple[bool, float]:
        metrics = record.metrics
        right = sum(metrics.get(f"{split}/accuracy", 0) * metrics.get(f"{split}/n", 0) for split in ("train", "dev"))
        return record.params["similarity"] == "cosine", right

    states = set(encoder.states) - set(encoder.costly_states)
    records = (record for record in outcome.records if "control" not in record.params and not record.is_subset)
    records = (record for record in records if not record.is_nested)
    plain = [r for r in records if r.params.get("state") in states and r.params.get("similarity") not in NEED_LABELS]
    return max(plain, key=merit).params["state"] if plain else None


def fitted_parts(scored: list[Scored]) -> tuple[Similarity | None, "Classifier | None"]:
    """The similarity and the classifier for the model folder, each from the first task that fitted one."""
    similarity = next(filter(None, map(_named_similarity, scored)), None)
    return similarity, next(filter(None, (task.outcome.classifier for task in scored)), None)


def _named_similarity(task: Scored) -> Similarity | None:
    """One that this task fitted says so. One that was only scored stays as it is."""
    similarity = task.outcome.similarity
    if similarity is None or "saved" in task.outcome.records[0].params:
        return similarity
    return similarity.changed(fitted_on=task.info.title)
