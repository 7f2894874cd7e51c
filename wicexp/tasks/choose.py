"""From a config to its task."""

from wicexp.config import RunConfig
from wicexp.data.benchmarks import load_benchmark
from wicexp.tasks.base import Task
from wicexp.tasks.lm import LanguageModelTask
from wicexp.tasks.wic import WicTask


def make_task(config: RunConfig) -> Task | None:
    """None where there is nothing to score beyond the validation that training does itself."""
    task = config.task
    if task.name == "none":
        return None
    if task.name == "lm":
        return LanguageModelTask(task.path) if task.path and task.test else None
    return WicTask(load_benchmark(task, config), config.state, config.similarity, config.C)
