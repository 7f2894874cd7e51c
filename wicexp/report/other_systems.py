"""Predictions that another system made, as a table of ids and scores, scored beside a study's own."""

import logging
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Columns, read_table, truth
from wicexp.report.study import Section, Study
from wicexp.report.thresholds import Labelled, margins
from wicexp.results.metrics import ACCURACY, Metric
from wicexp.results.predictions import SplitPredictions
from wicexp.results.provenance import Provenance
from wicexp.results.records import Record
from wicexp.results.stored_runs import Run
from wicexp.tasks.scores import add_system

log = logging.getLogger(__name__)

_ANSWER_COLUMNS = ("same", "answer")
_COLUMNS = Columns(
    ("id", "score"),
    ("split", "task", "label", *_ANSWER_COLUMNS),
    {"idx": "id"} | dict.fromkeys(["probability", "prediction", *_ANSWER_COLUMNS], "score"),
)
_SPLITS = {"val": "dev", "valid": "dev", "validation": "dev", "training": "train"}


@dataclass
class _Rows:
    """A file's rows for one task and split, by their ids."""

    scores: dict[str, float] = field(default_factory=dict)
    answers: dict[str, bool | None] = field(default_factory=dict)
    """The system's own yes or no, where the file has that beside the score."""
    labels: dict[str, bool | None] = field(default_factory=dict)


def add_predictions(
    study: Study,
    path: Path,
    name: str | None = None,
    threshold: float | None = None,
    metric: Metric | str | None = None,
) -> None:
    """A file without the columns `split` or `task` goes to the one split whose ids it has, and test before dev."""
    name = name or path.name.partition(".")[0]
    rows_of = _read(path)
    by_section: dict[str, dict[str, list[float]]] = {}
    training_rows: dict[str, _Rows | None] = {}
    for (task, split), rows in rows_of.items():
        if split != "train":
            section, split, ids = _place(study, path, task, split, rows.scores)
            has_answers = threshold is None and None not in rows.answers.values()
            scores = [float(bool(rows.answers[item])) if has_answers else rows.scores[item] for item in ids]
            by_section.setdefault(section.name, {})[split] = scores
            training_rows[section.name] = rows_of.get((task, "train"))
    if not by_section:
        raise WicexpError(f"{path} has no predictions for dev or test.")
    for section in [section for section in study.sections if section.name in by_section]:
        if name in section.models:
            raise WicexpError(f"The report already has a model called {name}. Name this one: NAME={path}")
        scores_of = by_section[section.name]
        saved = {split: answers for split in scores_of if (answers := _saved_answers(section, split))}
        if all(answers.is_yes_or_no for answers in saved.values()):
            scores_of = margins(path, scores_of, saved, _labelled(training_rows[section.name]), threshold)
        study.add(section, _run(section, path, name, scores_of, saved, metric))


def _read(path: Path) -> dict[tuple[str, str], _Rows]:
    rows_of: dict[tuple[str, str], _Rows] = {}
    bad = BadRows(path)
    for row in read_table(path, _COLUMNS):
        item, text, split, task = (row.cells.get(name, "").strip() for name in ("id", "score", "split", "task"))
        rows = rows_of.setdefault((task, _SPLITS.get(split.lower(), split.lower())), _Rows())
        if row.fault or (score := _number(text)) is None:
            bad.add(row, row.fault or f"the score is {text[:20]!r}, not a finite number or true/false")
        elif (item := _plain_id(item)) in rows.scores:
            bad.add(row, "its id has come before. If the file has both dev and test, add a column split")
        else:
            rows.scores[item] = score
            rows.answers[item] = truth(row.cells.get("same") or row.cells.get("answer", ""))
            rows.labels[item] = truth(row.cells.get("label", ""))
    bad.refuse()
    if not rows_of:
        raise WicexpError(f"{path} has no predictions in it.")
    return rows_of


def _labelled(rows: _Rows | None) -> Labelled | None:
    """Runs keep no labels of their training split, so those rows count only with their own."""
    if rows is None or None in rows.labels.values():
        return None
    return Labelled(list(rows.scores.values()), [bool(label) for label in rows.labels.values()])


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))  # A spreadsheet may have written a decimal comma.
    except ValueError:
        return None if (answer := truth(text)) is None else float(answer)
    return value if math.isfinite(value) else None


def _plain_id(name: str) -> str:
    """Without the apostrophe that our own CSV files put before a formula."""
    return name.removeprefix("'")


def _saved_answers(section: Section, split: str) -> SplitPredictions | None:
    return next(filter(None, (system.first.answers(split) for system in section.systems)), None)


def _place(study: Study, path: Path, task: str, split: str, scores: dict[str, float]) -> tuple[Section, str, list[str]]:
    """The section and the split that have just these ids, and the ids in that split's order."""
    fitting, nearest = [], None
    for section in (section for section in study.sections if task in ("", section.task, section.name)):
        for name in (name for name in ("test", "dev") if split in ("", name)):
            if not (answers := _saved_answers(section, name)):
                continue
            ids = list(map(_plain_id, answers.ids)) or [str(number + 1) for number in range(len(answers.labels or ()))]
            if scores.keys() == set(ids) and len(ids) == len(scores):
                fitting.append((section, name, ids))
            elif nearest is None or len(scores.keys() ^ set(ids)) < len(scores.keys() ^ set(nearest[2])):
                nearest = section, name, ids
    if len({section.name for section, *_ in fitting}) > 1:
        names = " or ".join(dict.fromkeys(section.name for section, *_ in fitting))
        raise WicexpError(f"The ids in {path} fit several tasks. Add a column task, with {names}.")
    if len(fitting) > 1:
        log.warning(f"The ids in {path} fit both dev and test, and are taken for test. A column split says otherwise.")
    if fitting:
        return fitting[0]
    if nearest is None:
        raise WicexpError(f"These runs have no labelled predictions for {' '.join([task, split]).strip() or path}.")
    section, name, ids = nearest
    missing, unknown = [item for item in ids if item not in scores], sorted(scores.keys() - set(ids))
    faults = [
        f"{len(some):,} are {what}, such as {some[0][:30]!r}"
        for some, what in ((missing, "missing"), (unknown, "unknown"))
        if some
    ]
    cause = " and ".join(faults) or "the split has an id twice"
    raise WicexpError(
        f"The ids in {path} are not those of {section.name}'s {name} split: {cause}. "
        f"A run's predictions/{name}.csv lists them."
    )


def _run(
    section: Section,
    path: Path,
    name: str,
    splits: dict[str, list[float]],
    saved: dict[str, SplitPredictions],
    given_metric: Metric | str | None,
) -> Run:
    """`saved` has the study's own answers on the same splits."""
    record, predictions = Record(section.task, {}, {}), {}
    if all(answers.is_yes_or_no for answers in saved.values()):
        metric = ACCURACY
    else:
        metric = replace(Metric.of(given_metric or section.info.metric), name=section.info.metric)
        if metric.function is None or metric == ACCURACY:
            raise WicexpError(
                f"The metric of {section.name}, {metric.name}, is not registered, so {path} cannot be scored. "
                "Add --metric py:my_module.my_metric."
            )
    for split, answers in saved.items():
        slices = {way: parts for way, parts in answers.slices.items() if way != "focus word"}  # That is a model's own.
        predictions[split] = replace(answers, log_odds=[], resampled=[], slices=slices)
        record.metrics |= add_system(predictions[split], splits[split], metric, split)
    return Run(path, Provenance(name, name), [record], predictions, stored_info=replace(section.info, caveats=[]))
