"""From a config to its task."""

from wicexp.config import RunConfig
from wicexp.data.benchmarks import load_benchmark
from wicexp.errors import WicexpError
from wicexp.tasks.base import Task
from wicexp.tasks.wic import WicTask


def make_task(config: RunConfig, control_seed: int | None = None) -> Task | None:
    """None where there is nothing to score beyond the validation that training does itself."""
    task = config.task
    if task.name == "none":
        return None
    if task.name == "lm":
        from wicexp.tasks.lm import LanguageModelTask  # It brings in torchmetrics, which is slow to import.

        return LanguageModelTask(task.path) if task.path and task.test else None
    benchmark = load_benchmark(task, config)
    return WicTask(benchmark, config.state, config.similarity, config.C, config.cache_folder, control_seed)


def require_task(config: RunConfig, control_seed: int | None = None) -> Task:
    if (task := make_task(config, control_seed)) is None:
        raise WicexpError("There is nothing to score. Give task=wic, or task=lm with the corpus in task.path.")
    return task
