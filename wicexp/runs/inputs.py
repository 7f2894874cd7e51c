"""What a job reads as a corpus. Its run folder must lie elsewhere, or the next job would read that as text."""

from pathlib import Path

from wicexp.config.schema import RunConfig, TrainConfig
from wicexp.data.paths import user_path
from wicexp.io.outputs import check_outputs
from wicexp.tasks.lm.task import LanguageModelTask

_FILES_OF_A_RUN = ("model/vocab.txt", "predictions/dev.csv", "metrics.csv", "results.json", "report.html")
"""One of each kind that a corpus's glob might match."""


def corpus_locations(config: RunConfig) -> list[Path]:
    """The files, folders and globs of all the text that the job's settings name."""
    locations = [task.path for task in config.tasks if isinstance(task, LanguageModelTask)]
    if isinstance(config, TrainConfig):
        locations += [config.data.path, config.data.books_path]
        locations += [name for name in getattr(config.model, "tagged", ()) if name != "semcor"]
    paths = [user_path(location) for location in locations if location]
    if config.data_dir:
        paths += [user_path(config.data_dir) / name for name in ("wikipedia", "books")]
    return paths


def check_job_outputs(config: RunConfig, *, has_run_folder: bool = True) -> None:
    """Refuse a run folder, or a cache that the user named, inside a corpus."""
    corpora = corpus_locations(config)
    if has_run_folder:
        files = [config.run_folder / name for name in _FILES_OF_A_RUN]
        check_outputs([], corpora, folders=[config.run_folder])
        check_outputs(files, corpora)
    if "cache_dir" in config.overridden_keys:
        check_outputs([], corpora, folders=[config.cache_folder])
