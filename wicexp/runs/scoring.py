"""Prepare a job's tasks, and score an encoder on them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from wicexp.config.schema import RunConfig, TrainConfig
from wicexp.data.corpus import ptb
from wicexp.errors import CannotScore, WicexpError
from wicexp.models.encoder import Encoder
from wicexp.results.records import TaskInfo
from wicexp.runs.finished_tasks import FinishedTasks
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Task
from wicexp.tasks.context import TaskContext
from wicexp.tasks.lm.task import LanguageModelTask
from wicexp.tasks.running import run_task
from wicexp.tasks.scores import Outcome
from wicexp.tasks.speed import words_per_second

if TYPE_CHECKING:
    from wicexp.models.classifier.classifier import Classifier

log = logging.getLogger(__name__)

_FEWEST_TASKS_OF_A_SUITE = 3
"""A run with this many tasks also measures the encoder's speed, for the leaderboard."""


@dataclass(frozen=True)
class ScoredTask:
    """A task, with the outcome of scoring an encoder on that task."""

    task: Task
    outcome: Outcome
    info: TaskInfo

    @property
    def name(self) -> str:
        """The data set's name, as used in the records and in file names."""
        return self.outcome.records[0].task

    def render_plots(self) -> dict[str, dict[str, bytes]]:
        """Draw the selected system's plots, by caption and then by "png" and "pdf".

        A registered kind of task gets no plots here, since the report draws its plots.
        """
        labelled_splits = [split for split, answers in self.outcome.predictions.items() if answers.labels]
        has_own_plots = self.task.plots is not Task.plots
        is_registered_kind = bool(self.info.kind)
        if is_registered_kind or not has_own_plots or not labelled_splits:
            return {}
        from wicexp.io import plotting

        split = labelled_splits[-1]  # Test, if it has labels.
        with plotting.style():
            figures = self.task.plots(self.outcome.predictions[split], self.outcome.selected_index, split)
            are_figures = isinstance(figures, dict) and all(hasattr(figure, "savefig") for figure in figures.values())
            if not are_figures:
                raise WicexpError(f"The task {self.name} must return a dictionary of captions and figures from plots.")
            plots = {}
            for caption, figure in figures.items():
                plots[caption] = {suffix: plotting.render(figure, suffix) for suffix in ("png", "pdf")}
        return plots


def tasks_to_score(config: RunConfig, training: TrainConfig | None = None) -> list[Task]:
    """List a job's tasks, without a task=lm that has no text to score. A sweep passes its `training` config."""
    if isinstance(config, TrainConfig):
        training = config
    tasks = []
    for task in config.tasks:
        if isinstance(task, LanguageModelTask):
            task = _with_default_text(task, training)
            # Alone and without a text, task=lm asks only for the validation that training does itself.
            is_only_validation = task.name == "lm" and not task.path and len(config.tasks) == 1
            if is_only_validation or not task.test:
                continue
        tasks.append(task)
    return tasks


def task_context(config: RunConfig) -> TaskContext:
    """Return the settings that a job passes to each of its tasks."""
    return TaskContext(
        paths=config.paths,
        seed=config.seed,
        state=config.state,
        similarity=config.similarity,
        C=config.C,
        engine=config.task_engine,
    )


def prepared_tasks(config: RunConfig, context: TaskContext | None = None, *, is_required: bool = False) -> list[Task]:
    """Find and check the data of a job's tasks, each with a copy of `context`, by default `task_context(config)`.

    A task with nothing to measure is left out with a warning, or raises an error if no task would remain. With
    `is_required`, a job that names no task is refused.
    """
    tasks = tasks_to_score(config)
    if is_required and not tasks:
        raise WicexpError("There is nothing to score. Give task=wic, or task=lm with the corpus in task.path.")
    context = context or task_context(config)
    prepared: list[Task] = []
    for task in tasks:
        task.context = replace(context)
        try:
            task.prepare()
        except CannotScore as error:
            would_leave_no_task = task is tasks[-1] and not prepared
            if would_leave_no_task:
                raise
            log.warning(f"{error} The task {task.name} is left out.")
            continue
        prepared.append(task)
        for description, count in task.left_out.items():
            if count:
                log.warning(f"{task.title or task.name} leaves out {description}: {count:,}.")
    return prepared


def task_fingerprints(tasks: Sequence[Task]) -> dict[str, str]:
    """Give digests of the prepared tasks' data. The names are keys in run.json, and appear in error messages."""
    fingerprints = {}
    for task in tasks:
        name = "the task's data" if len(tasks) == 1 else f"the data of {task.name}"
        fingerprints[name] = str(task.digest())
        wording_digest = task.wording_digest()
        if wording_digest is not None:
            fingerprints[f"an id or a spelling in {name}"] = wording_digest
    return fingerprints


def score_tasks(
    tasks: Sequence[Task],
    encoder: Encoder,
    log_step: Callable[[int, dict[str, float]], None],
    finished: FinishedTasks | None = None,
) -> list[ScoredTask]:
    """Score an encoder on prepared tasks, in their order.

    `log_step` gets the steps of a task that trains something. A task in `finished` is not scored again. Every
    newly scored task except the last is saved to `finished`.
    """
    scored_tasks = []
    selected_state = None  # Tasks without a dev split report the state that an earlier task has selected.
    for number, task in enumerate(tasks, 1):
        task.context.report = log_step
        task.context.selected_state = selected_state

        earlier = finished.load(task.name) if finished else None
        if earlier:
            outcome, info = earlier
        else:
            if len(tasks) > 1:
                log.info(f"Task {number} of {len(tasks)}: {task.title or task.name}")
            outcome, info = run_task(task, encoder)
            if finished and number < len(tasks):
                finished.save(task.name, outcome, info)

        info = replace(info, path=_path_as_typed(task), digest=str(task.digest()))
        scored_tasks.append(ScoredTask(task, outcome, info))
        if selected_state is None:
            selected_state = task.select_state(outcome, encoder)

    if len(tasks) >= _FEWEST_TASKS_OF_A_SUITE:
        return _with_speed(scored_tasks, encoder)
    return scored_tasks


def fitted_similarity(scored_tasks: Sequence[ScoredTask]) -> Similarity | None:
    """Give the similarity for the model folder, from the first task that has one.

    A newly fitted similarity gets the task's title as `fitted_on`. Under similarity=saved, it is returned unchanged.
    """
    for scored in scored_tasks:
        similarity = scored.outcome.similarity
        if similarity is not None:
            was_only_scored = "saved" in scored.outcome.records[0].params
            return similarity if was_only_scored else similarity.changed(fitted_on=scored.info.title)
    return None


def fitted_classifier(scored_tasks: Sequence[ScoredTask]) -> "Classifier | None":
    """Give the classifier for the model folder, from the first task that trained one."""
    for scored in scored_tasks:
        if scored.outcome.classifier:
            return scored.outcome.classifier
    return None


def _with_default_text(task: LanguageModelTask, training: TrainConfig | None) -> LanguageModelTask:
    """Return the task, with Penn Treebank's test text as its default `path` if the model trains on that treebank."""
    if task.test and not task.path and training and training.data.name == "ptb":
        return replace(task, path=str(ptb.find_file("test", training.data.path, training.paths)))
    return task


def _path_as_typed(task: Task) -> str | None:
    """Give a task's `path` for results.json, with no ~ expanded. Not every task has a `path`."""
    path = getattr(task, "path", None)
    return str(path) if path else None


def _with_speed(scored_tasks: list[ScoredTask], encoder: Encoder) -> list[ScoredTask]:
    """Add the encoder's speed, in the state that the last task would report, to each task's `info`."""
    context = scored_tasks[-1].task.context
    state = context.candidate_states(encoder)[0]
    speed = words_per_second(encoder, state, context.paths.cache_folder)
    return [replace(scored, info=replace(scored.info, words_per_second=speed)) for scored in scored_tasks]
