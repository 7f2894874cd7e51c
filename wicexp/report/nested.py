"""Nested cross-validation over a sweep, whose jobs scored one model in several ways on one file of pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wicexp.report.answers import chosen_system
from wicexp.results.records import NESTED, SELECTION, Record, accuracy_metrics
from wicexp.results.stored_runs import Run


def nested_over_runs(runs: Sequence[Run]) -> list[Run]:
    """For each model that several of these runs scored, a run that selects among them anew for each fold.

    Reporting the best of their figures would overstate it, as reporting the best of one run's systems would.
    """
    rivals: dict[tuple[str, tuple[int, ...]], dict[str, Run]] = {}
    for run in runs:
        if (dev := run.predictions.get("dev")) and dev.selection_accuracies:
            rivals.setdefault((run.provenance.id, tuple(dev.folds)), {}).setdefault(_description(run), run)
    return [_selecting_run([alike[key] for key in sorted(alike)]) for alike in rivals.values() if len(alike) > 1]


def _description(run: Run) -> str:
    """Equal for two runs that scored the model in the same ways. It also breaks ties, whatever the runs' order."""
    return repr([[record.params for record in run.scored], run.scoring_settings, run.code])


def _selecting_run(runs: list[Run]) -> Run:
    answers = [run.predictions["dev"] for run in runs]
    log_odds = np.array([dev.log_odds[chosen_system(run)] for run, dev in zip(runs, answers, strict=True)])
    run_of_fold = np.argmax([dev.selection_accuracies for dev in answers], axis=0)
    selected_log_odds = log_odds[run_of_fold[answers[0].folds], np.arange(log_odds.shape[1])]
    dev = replace(answers[0], log_odds=[selected_log_odds.tolist()], selection_accuracies=[])

    best_run = max(runs, key=lambda run: run.scored[chosen_system(run)].metrics["dev/accuracy"])
    best = best_run.scored[chosen_system(best_run)]
    metrics = accuracy_metrics("dev", int(dev.right(0).sum()), len(selected_log_odds))
    metrics |= {name: value for name, value in best.metrics.items() if name == "dev/folds"}
    record = Record(best.task, best.params | {SELECTION: NESTED}, metrics, chosen=True)
    return replace(best_run, records=[record], predictions={"dev": dev})
