"""Prepare a job's tasks, and score an encoder on them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from wicexp.corpus import ptb
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.results import TaskInfo
from wicexp.runs.config import RunConfig, TrainConfig
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Outcome, Task, TaskContext
from wicexp.tasks.lm.task import LanguageModelTask
from wicexp.tasks.outcomes import run_task
from wicexp.tasks.pairs.task import PairTask

if TYPE_CHECKING:
    from wicexp.classifier import Classifier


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
        from wicexp import plotting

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


def prepared_tasks(config: RunConfig, is_required: bool = False, **context: Any) -> list[Task]:
    """`context` has what the job knows beyond its settings."""
    tasks = tasks_to_score(config)
    if is_required and not tasks:
        raise WicexpError("There is nothing to score. Give task=wic, or task=lm with the corpus in task.path.")
    usual = TaskContext(config.paths, config.seed, config.state, config.similarity, config.C, engine=config.task_engine)
    for task in tasks:
        task.context = replace(usual, **context)
        task.prepare()
    return tasks


def task_facts(tasks: list[Task]) -> dict[str, str]:
    """Digests of the tasks' data, under the names that a user knows."""
    facts = {}
    for task in tasks:
        name = "the task's data" if len(tasks) == 1 else f"the data of {task.name}"
        facts[name] = str(task.digest())
        if isinstance(task, PairTask):
            facts[f"an id or a spelling in {name}"] = task.scorer.wording_digest()
    return facts


def score(tasks: list[Task], encoder: Encoder, report: Any = None) -> list[Scored]:
    """`report` takes the steps of a task that trains something."""
    scored = []
    for task in tasks:
        task.context.report = report
        outcome, info = run_task(task, encoder)
        path = getattr(task, "path", None)
        scored.append(Scored(task, outcome, replace(info, path=path and str(path), digest=str(task.digest()))))
    return scored


def fitted_parts(scored: list[Scored]) -> tuple[Similarity | None, "Classifier | None"]:
    """The similarity and the classifier for the model folder, each from the first task that fitted one."""
    outcomes = [task.outcome for task in scored]
    similarity = next(filter(None, (outcome.similarity for outcome in outcomes)), None)
    return similarity, next(filter(None, (outcome.classifier for outcome in outcomes)), None)
