"""Predictions that another system made, as a table of ids and scores, scored beside a study's systems."""

import logging
from collections.abc import Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from wicexp.errors import WicexpError
from wicexp.io.cells import parse_number
from wicexp.io.rows import BadRows, Columns, read_table, truth
from wicexp.report.distinct import distinct
from wicexp.report.section import Section
from wicexp.report.study import Study
from wicexp.report.subsets import TARGET_WORD_SLICES
from wicexp.report.thresholds import LabelledScores, margins
from wicexp.results.metrics import ACCURACY, Metric
from wicexp.results.predictions import SplitPredictions
from wicexp.results.provenance import Provenance
from wicexp.results.records import Record
from wicexp.results.stored_runs import Run
from wicexp.tasks.scores import add_system
from wicexp.tasks.splits import split_named

log = logging.getLogger(__name__)

_COLUMNS = Columns(
    required=("id", "score"),
    optional=("split", "task", "label", "same", "answer"),
    aliases={"idx": "id", "probability": "score", "prediction": "score", "same": "score", "answer": "score"},
)


class _TaskAndSplit(NamedTuple):
    """The task and the split that a file names for a row. Either is empty where the file lacks that column."""

    task: str
    split: str


@dataclass
class _FileRows:
    """A file's rows for one task and split, by their ids."""

    scores: dict[str, float] = field(default_factory=dict)
    predictions: dict[str, bool | None] = field(default_factory=dict)
    """The system's own yes or no, where the file has that beside the score."""
    labels: dict[str, bool | None] = field(default_factory=dict)


class _ScoredSplit(NamedTuple):
    """A split that the study has labelled predictions for, with its items' ids in order."""

    section: Section
    name: str
    ids: list[str]


def add_predictions(
    study: Study,
    path: Path,
    name: str | None = None,
    threshold: float | None = None,
    metric: Metric | str | None = None,
) -> None:
    """Score a file of another system's predictions, and add that system to the study.

    A file without the columns `split` or `task` is matched to a split by its ids. If both dev and test match, test is
    taken.
    """
    name = name or path.name.partition(".")[0]
    file_rows = _read(path)
    scores_by_section: dict[Section, dict[str, list[float]]] = {}
    training_rows: dict[Section, _FileRows | None] = {}
    for task_and_split, rows in file_rows.items():
        if task_and_split.split == "train":
            continue
        split = _matching_split(study, path, task_and_split, rows.scores.keys())
        every_row_has_an_answer = None not in rows.predictions.values()
        if threshold is None and every_row_has_an_answer:
            scores = [1.0 if rows.predictions[item_id] else 0.0 for item_id in split.ids]
        else:
            scores = [rows.scores[item_id] for item_id in split.ids]
        scores_by_section.setdefault(split.section, {})[split.name] = scores
        training_rows[split.section] = file_rows.get(_TaskAndSplit(task_and_split.task, "train"))
    if not scores_by_section:
        raise WicexpError(f"{path} has no predictions for dev or test.")

    matched_sections = [section for section in study.sections if section in scores_by_section]
    for section in matched_sections:
        if name in section.models:
            raise WicexpError(f"The report already has a model called {name}. Name this one: NAME={path}")
        scores_by_split = scores_by_section[section]
        all_saved = _saved_predictions(section)
        saved = {split: predictions for split, predictions in all_saved.items() if split in scores_by_split}
        if all(predictions.is_yes_or_no for predictions in saved.values()):
            train = _labelled_scores(training_rows[section])
            scores_by_split = margins(path, scores_by_split, saved, train, threshold)
            section_metric = ACCURACY
        else:
            section_metric = _metric_with_function(section, path, metric)
        study.add(section, _scored_run(section, path, name, scores_by_split, saved, section_metric))


def _read(path: Path) -> dict[_TaskAndSplit, _FileRows]:
    """Read a file's rows, grouped by task and split. A malformed row or a repeated id is refused."""
    file_rows: dict[_TaskAndSplit, _FileRows] = {}
    bad_rows = BadRows(path)
    for row in read_table(path, _COLUMNS):
        cells = {name: text.strip() for name, text in row.cells.items()}
        split = cells.get("split", "").lower()
        task_and_split = _TaskAndSplit(cells.get("task", ""), split_named(split) or split)
        rows = file_rows.setdefault(task_and_split, _FileRows())
        item_id = _plain_id(cells.get("id", ""))
        score_text = cells.get("score", "")
        score = _parse_score(score_text)
        if row.fault:
            bad_rows.add(row, row.fault)
        elif score is None:
            bad_rows.add(row, f"the score is {score_text[:20]!r}, not a finite number or true/false")
        elif item_id in rows.scores:
            bad_rows.add(row, "its id has come before. If the file has both dev and test, add a column split")
        else:
            rows.scores[item_id] = score
            rows.predictions[item_id] = truth(cells.get("same") or cells.get("answer", ""))
            rows.labels[item_id] = truth(cells.get("label", ""))
    bad_rows.refuse()
    if not file_rows:
        raise WicexpError(f"{path} has no predictions in it.")
    return file_rows


def _parse_score(text: str) -> float | None:
    """Read a finite number, or true or false as 1 or 0."""
    number = parse_number(text)
    if number is not None:
        return number
    prediction = truth(text)
    return None if prediction is None else float(prediction)


def _plain_id(item_id: str) -> str:
    """Remove the apostrophe that our own CSV files put before a formula."""
    return item_id.removeprefix("'")


def _labelled_scores(rows: _FileRows | None) -> LabelledScores | None:
    """Return a file's training rows if they all have labels. Runs do not store the training split's labels."""
    if rows is None or None in rows.labels.values():
        return None
    return LabelledScores(list(rows.scores.values()), [bool(label) for label in rows.labels.values()])


def _saved_predictions(section: Section) -> dict[str, SplitPredictions]:
    """Return labelled predictions of any of the section's systems, by the split, with test first."""
    saved = {}
    for split in ("test", "dev"):
        for system in section.systems:
            predictions = system.first.labelled_predictions(split)
            if predictions:
                saved[split] = predictions
                break
    return saved


def _candidate_splits(study: Study, named: _TaskAndSplit) -> list[_ScoredSplit]:
    """Return the study's labelled splits that agree with the task and the split that a file names, if it names any."""
    candidates = []
    for section in study.sections:
        if named.task not in ("", section.task, section.name):
            continue
        for split, predictions in _saved_predictions(section).items():
            if named.split in ("", split):
                row_numbers = [str(number) for number, _ in enumerate(predictions.labels or (), 1)]
                ids = [_plain_id(item_id) for item_id in predictions.ids] or row_numbers
                candidates.append(_ScoredSplit(section, split, ids))
    return candidates


def _matching_split(study: Study, path: Path, named: _TaskAndSplit, ids: Set[str]) -> _ScoredSplit:
    """Return the split that has just these ids."""
    candidates = _candidate_splits(study, named)
    if not candidates:
        wanted = f"{named.task} {named.split}".strip() or path
        raise WicexpError(f"These runs have no labelled predictions for {wanted}.")
    matches = [split for split in candidates if sorted(split.ids) == sorted(ids)]
    if not matches:
        nearest = min(candidates, key=lambda split: len(set(split.ids).symmetric_difference(ids)))
        raise _other_ids_error(path, ids, nearest)
    tasks = distinct(split.section.name for split in matches)
    if len(tasks) > 1:
        raise WicexpError(f"The ids in {path} fit several tasks. Add a column task, with {' or '.join(tasks)}.")
    if len(matches) > 1:
        log.warning(f"The ids in {path} fit both dev and test, and are taken for test. A column split says otherwise.")
    return matches[0]


def _other_ids_error(path: Path, ids: Set[str], split: _ScoredSplit) -> WicexpError:
    """Return the error for a file whose ids differ from a split's, with an example of each kind of difference."""
    missing = [item_id for item_id in split.ids if item_id not in ids]
    unknown = sorted(ids - set(split.ids))
    faults = []
    if missing:
        faults.append(f"{len(missing):,} are missing, such as {missing[0][:30]!r}")
    if unknown:
        faults.append(f"{len(unknown):,} are unknown, such as {unknown[0][:30]!r}")
    cause = " and ".join(faults) or "the split has an id twice"
    return WicexpError(
        f"The ids in {path} are not those of {split.section.name}'s {split.name} split: {cause}. "
        f"A run's predictions/{split.name}.csv lists them."
    )


def _metric_with_function(section: Section, path: Path, users_metric: Metric | str | None) -> Metric:
    """Return the user's metric, or else the task's registered metric, under the task's name for its metric."""
    metric = replace(Metric.of(users_metric or section.info.metric), name=section.info.metric)
    if metric.function is None or metric == ACCURACY:
        raise WicexpError(
            f"The metric of {section.name}, {metric.name}, is not registered, so {path} cannot be scored. "
            "Add --metric py:my_module.my_metric."
        )
    return metric


def _scored_run(
    section: Section,
    path: Path,
    name: str,
    scores: dict[str, list[float]],
    saved: dict[str, SplitPredictions],
    metric: Metric,
) -> Run:
    """Wrap the system's scores in a `Run`. The items and labels come from `saved`, the study's predictions."""
    record = Record(section.task, {}, {})
    predictions = {}
    for split, items in saved.items():
        slices = dict(items.slices)
        slices.pop(TARGET_WORD_SLICES, None)  # Whether a target word is known depends on the model.
        predictions[split] = replace(items.with_scores([]), resampled=[], slices=slices)
        record.metrics |= add_system(predictions[split], scores[split], metric, split)
    return Run(
        path, Provenance(id=name, name=name), [record], predictions, stored_info=replace(section.info, caveats=[])
    )
