"""From a config to its task."""

from wicexp.config import RunConfig, TrainConfig
from wicexp.corpus import ptb
from wicexp.errors import WicexpError
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Task
from wicexp.tasks.lm.scoring import LanguageModelTask
from wicexp.tasks.pairs.benchmark import load_benchmark
from wicexp.tasks.pairs.scoring import WicTask
from wicexp.tasks.texts.reviews import load_reviews


def make_task(
    config: RunConfig,
    control_seed: int | None = None,
    saved: Similarity | None = None,
    is_tuned: bool = False,
) -> Task | None:
    """None where there is nothing to score beyond the validation that training does itself."""
    task = config.task
    if task.name == "none":
        return None
    if task.name == "lm":
        return LanguageModelTask(path) if task.test and (path := task_path(config)) else None
    if task.name == "imdb":
        from wicexp.tasks.texts.scoring import ClassificationTask  # It brings in Lightning, which is slow to import.

        return ClassificationTask(load_reviews(task, config), task, config.seed, config.cache_folder, _gpu(config))
    if config.similarity == "saved" and saved is None:
        raise WicexpError("similarity=saved needs evaluate, and a model_dir that has a fitted similarity.")
    benchmark = load_benchmark(task, config, config.similarity != "saved", is_tuned)
    similarity = saved if saved and config.similarity == "saved" else config.similarity
    return WicTask(benchmark, config.state, similarity, config.C, config.cache_folder, control_seed, task)


def require_task(
    config: RunConfig, control_seed: int | None = None, saved: Similarity | None = None, is_tuned: bool = False
) -> Task:
    if (task := make_task(config, control_seed, saved, is_tuned)) is None:
        raise WicexpError("There is nothing to score. Give task=wic, or task=lm with the corpus in task.path.")
    return task


def task_path(config: RunConfig) -> str | None:
    """`task.path`, which for task=lm after training on Penn Treebank is by default that corpus's test text."""
    if (
        config.task.name == "lm"
        and not config.task.path
        and isinstance(config, TrainConfig)
        and config.data.name == "ptb"
    ):
        return str(ptb.find_file("test", config.data.path, config))
    return config.task.path


def _gpu(config: RunConfig) -> int | None:
    if not isinstance(config, TrainConfig):
        return 0
    devices = config.trainer.devices
    return None if config.trainer.accelerator == "cpu" else devices[0] if isinstance(devices, list) else 0
