"""Nested cross-validation over a sweep, whose jobs scored one model in several ways on one file of pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wicexp.report.answers import selected_position
from wicexp.results.records import NESTED, SELECTION, Record, accuracy_metrics
from wicexp.results.selection import select_on_dev
from wicexp.results.stored_runs import Run


def nested_over_runs(runs: Sequence[Run]) -> list[Run]:
    """Return, for each model that several of these runs scored, a run that selects among them anew for each fold.

    Reporting the best of the runs' scores would overstate the model, since the same items select it and score it.
    """
    # The runs are grouped by their model and their folds. Within a group, each way of scoring counts once.
    groups: dict[tuple[str, tuple[int, ...]], dict[str, Run]] = {}
    for run in runs:
        dev = run.predictions.get("dev")
        if dev and dev.selection_accuracies:
            group = groups.setdefault((run.provenance.id, tuple(dev.folds)), {})
            group.setdefault(_ways_of_scoring(run), run)
    selecting_runs = []
    for group in groups.values():
        if len(group) > 1:
            candidates = [group[ways] for ways in sorted(group)]
            selecting_runs.append(_selecting_run(candidates))
    return selecting_runs


def _ways_of_scoring(run: Run) -> str:
    """Return a key that is equal for runs that scored a model alike. Sorting by the key breaks ties."""
    return repr([[record.params for record in run.scored], run.scoring_settings, run.code])


def _selecting_run(runs: list[Run]) -> Run:
    """Return a run in which each fold has the predictions of the run that did best outside that fold."""
    predictions = [run.predictions["dev"] for run in runs]
    log_odds = np.array([run.predictions["dev"].scores(selected_position(run)) for run in runs])  # (runs, items)
    run_of_fold = np.argmax([dev.selection_accuracies for dev in predictions], axis=0)
    run_of_item = run_of_fold[predictions[0].folds]
    item_count = len(run_of_item)
    selected_log_odds = log_odds[run_of_item, np.arange(item_count)]
    dev = replace(predictions[0].with_scores([selected_log_odds.tolist()]), selection_accuracies=[])

    # As in a single run, the record's params name the system that is selected on all the items.
    best_run = select_on_dev(runs, lambda run: _selected_record(run).metrics["dev/accuracy"])
    best_record = _selected_record(best_run)
    correct_count = int(dev.right(system=0).sum())
    metrics = accuracy_metrics("dev", correct_count, item_count)
    if "dev/folds" in best_record.metrics:
        metrics["dev/folds"] = best_record.metrics["dev/folds"]
    record = Record(best_record.task, best_record.params | {SELECTION: NESTED}, metrics, chosen=True)
    return replace(best_run, records=[record], predictions={"dev": dev})


def _selected_record(run: Run) -> Record:
    return run.scored[selected_position(run)]
