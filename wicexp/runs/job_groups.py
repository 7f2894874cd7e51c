"""Support for groups of jobs: a sweep, the evaluation of a list of models, or a command with -m.

One job's failure does not end the other jobs. The group ends with one set of tables and one report.
"""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from wicexp.config.identity import config_yaml
from wicexp.config.schema import EvaluateConfig, RunConfig, SweepConfig
from wicexp.errors import Interrupted, WicexpError
from wicexp.io.files import write_text
from wicexp.report.files import check_report_files
from wicexp.report.tracking.wandb_run import LoggerConfig, log_sweep
from wicexp.results.stored_runs import REPORT, RESULTS, SETTINGS, STATE, find_runs
from wicexp.runs.command_line import record_command
from wicexp.runs.folder import is_saved_config
from wicexp.runs.inputs import check_job_outputs
from wicexp.runs.job_results import Results

log = logging.getLogger(__name__)


class SomeJobsFailed(WicexpError):
    """Not every job of a group has finished. `results` covers the finished jobs, and is None if there are none."""

    results: Results | None = None


@contextmanager
def surviving_failure(record_failure: Callable[[str], None], *, has_others: bool = True) -> Iterator[None]:
    """Log a job's error and hand its message to `record_failure`, so that the other jobs still run.

    A signal still ends all the jobs. If `has_others` is false, the error is raised unchanged.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, Interrupted) or not has_others:
            raise
        is_expected = isinstance(error, WicexpError)
        message = str(error) if is_expected else repr(error)
        log.error(f"Failed: {message}", exc_info=not is_expected)
        record_failure(message)


def check_group_outputs(config: EvaluateConfig, job_folders: Sequence[Path]) -> None:
    """Refuse outputs that lie in a corpus or in any of the models. Each job later checks its run folder."""
    from wicexp.models import store

    check_job_outputs(config)
    for model in config.model_dirs:
        if isinstance(model, str | os.PathLike) and store.is_model(os.fspath(model)):
            for job_folder in job_folders:
                store.refuse_overlap(store.find_model(model), job_folder)
    if config.report:
        check_report_files(group_page(config.run_folder, job_folders))


def record_group(folder: Path, config: EvaluateConfig | SweepConfig, command: str, command_line: str) -> None:
    """Write the whole group's config.yaml and command into the group's folder, so that the group can be rerun.

    Nothing is written into the folder of a run, or over a config.yaml of the user's.
    """
    config_file = folder / SETTINGS
    if (folder / STATE).exists() or (config_file.exists() and not is_saved_config(config_file)):
        return
    write_text(config_file, config_yaml(config, command))
    record_command(folder, command_line)


def group_page(folder: Path, job_folders: Sequence[Path]) -> Path:
    """Give the path of a group's report. If `folder` also holds an unrelated run, avoid that run's report.html."""
    holds_unrelated_run = (folder / STATE).exists() and folder not in job_folders
    return folder / (f"sweep-{REPORT}" if holds_unrelated_run else REPORT)


def group_logger(config: RunConfig) -> LoggerConfig | None:
    """Give the W&B settings for a group's tables. Under -m give None, since the whole command logs the tables."""
    is_outermost = config.swept is None
    return config.logger if is_outermost and isinstance(config.logger, LoggerConfig) else None


def sum_up_jobs(
    folder: Path,
    job_folders: Sequence[Path],
    failures: Mapping[str, str],
    *,
    wants_report: bool,
    logger: LoggerConfig | None,
    shows_C: bool = False,
) -> Results:
    """Give the results of the finished jobs, write their report, and log their tables.

    If there are `failures`, which map a job's name to its error message, this then raises `SomeJobsFailed`.
    """
    finished = [job_folder for job_folder in job_folders if any(job_folder.rglob(RESULTS))]
    results = Results(folder, folders=find_runs(finished), shows_C=shows_C)
    if finished and wants_report:
        from wicexp.report.page import write_report  # Imported late, since matplotlib is slow to load.

        results.page = group_page(folder, job_folders)
        check_report_files(results.page)
        write_report(results.study, results.page)
    if finished and logger:
        log_sweep(logger, folder, results.study)
    if failures:
        lines = "".join(f"\n  {job}: {cause}" for job, cause in failures.items())
        error = SomeJobsFailed(f"Not every job finished. Repeating the command runs only what is missing.{lines}")
        error.results = results if finished else None
        raise error
    return results
