"""The release's jobs printed their results, and its reports knew only accuracy."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wicexp.commands.console import show_results
from wicexp.report.summary import summary
from wicexp.results import Record, TaskInfo
from wicexp.runs import evaluate as evaluating
from wicexp.runs import folder, sweep
from wicexp.runs import train as training
from wicexp.runs.config import EvaluateConfig, TrainConfig
from wicexp.runs.results import Results
from wicexp.runs.scoring import Scored
from wicexp.tasks.base import Outcome, Task
from wicexp.tasks.predictions import Predictions


def evaluate(config: EvaluateConfig, command: str = "evaluate") -> None:
    show_results(partial(evaluating.evaluate, config, command))


def train(config: TrainConfig) -> None:
    show_results(partial(training.train_here, config))


def train_apart(config: TrainConfig) -> None:
    training.train(config, is_apart=True)


def conclude_sweep(
    folder: Path, jobs: Sequence[Path], wants_report: bool, failures: dict[str, str], over_C: bool = False
) -> None:
    show_results(partial(sweep.conclude, folder, jobs, wants_report, failures, over_C))


class RunFolder(folder.RunFolder):
    def finish(self, records: list[Record], tracker: Any, predictions: Predictions | None = None) -> None:
        outcome = Outcome([record for record in records if record.is_scored], predictions=predictions or {})
        tasks = [Scored(Task(), outcome, TaskInfo.implied(record.task)) for record in outcome.records[:1]]
        self.save_results(records, tasks, tracker)
        print(f"\n{summary(records)}\n\nSaved in {self.path}", flush=True)

    def show_finished(self) -> None:
        self.restore_views()
        show_results(partial(Results, self.path, had_finished=True))


def title(record: Record) -> str:
    folds = record.metrics.get("dev/folds")
    by_folds = f" (dev is all of them, cross-validated in {folds} folds)" if folds else ""
    return TaskInfo.implied(record.task).title + by_folds


def split_sizes(record: Record) -> dict[str, int]:
    return {split: int(record.metrics[f"{split}/n"]) for split in ("dev", "test") if f"{split}/n" in record.metrics}


def scores(section: Any) -> Any:
    from wicexp.report.plots import of_the_kind

    return next(iter(of_the_kind(section).values()), None)
