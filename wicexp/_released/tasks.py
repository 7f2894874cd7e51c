"""The release found a task's data through functions of its settings."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from wicexp.paths import Paths
from wicexp.runs.building import build_task
from wicexp.runs.config import RunConfig
from wicexp.runs.scoring import prepared_tasks, tasks_to_score
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import TaskContext
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.controls import FOR_PAIRS
from wicexp.tasks.pairs.task import PairTask
from wicexp.tasks.texts.controls import TF_IDF
from wicexp.tasks.texts.reviews import Reviews
from wicexp.tasks.texts.scoring import TextScorer
from wicexp.text.uses import Split
from wicexp.training.settings import EngineConfig, TrainerConfig

_WIC: Any = build_task({"name": "wic"})
_MCL_WIC: Any = build_task({"name": "mcl_wic"})
WIC_URL, WIC_SHA256 = _WIC.downloads[0].url, _WIC.downloads[0].sha256
URL = _MCL_WIC.downloads[0].url.removesuffix(_MCL_WIC.downloads[0].name)
CHECKSUMS = {download.name: download.sha256 for download in _MCL_WIC.downloads}
WITHOUT_A_MODEL = (*FOR_PAIRS, TF_IDF)


def load_benchmark(task: Any, places: Paths, fits: bool = True, is_for_tuning: bool = False) -> Benchmark:
    task = replace(task) if isinstance(task, PairTask) else build_task({"name": "auto", "path": task.path})
    task.context = TaskContext(places, is_tuned=is_for_tuning)
    return task.load(fits)


def read_own_pairs(task: Any, fits: bool, holds_out: bool = False) -> tuple[dict[str, Split], list[int] | None]:
    pairs = PairTask(path=task.path, test=task.test, folds=task.folds)
    benchmark = load_benchmark(pairs, Paths(None, None, False), fits, holds_out)
    return benchmark.splits, benchmark.folds


def read_mcl_wic(task: Any, places: Paths) -> tuple[Path, dict[str, Split]]:
    mcl_wic = replace(_MCL_WIC, path=task.path, url=task.url, test=task.test, language=task.language)
    mcl_wic.context = TaskContext(places)
    found = mcl_wic.find("mcl_wic")[0]
    return found if found.is_dir() else found.parent, mcl_wic.load().splits


def make_task(
    config: RunConfig, control_seed: int | None = None, saved: Similarity | None = None, is_tuned: bool = False
) -> Any:
    return require_task(config, control_seed, saved, is_tuned) if tasks_to_score(config) else None


def require_task(
    config: RunConfig, control_seed: int | None = None, saved: Similarity | None = None, is_tuned: bool = False
) -> Any:
    similarity = saved if saved and config.similarity == "saved" else config.similarity
    context = {"similarity": similarity, "control_seed": control_seed, "is_tuned": is_tuned, "with_baselines": False}
    task = prepared_tasks(config, True, **context)[0]
    return getattr(task, "scorer", task)


def task_path(config: RunConfig) -> str | None:
    return getattr([*tasks_to_score(config), config.task][0], "path", None)


class ClassificationTask(TextScorer):
    def __init__(self, reviews: Reviews, task: Any, seed: int, cache: Path, gpu: int | None) -> None:
        engine = EngineConfig(TrainerConfig("cpu") if gpu is None else TrainerConfig(devices=[gpu]))
        super().__init__(reviews, task, TaskContext(Paths(None, str(cache), False), seed, engine=engine))
