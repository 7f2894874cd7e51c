"""Predictions that another system made, as a table of ids and scores, scored beside a study's own."""

import logging
import math
from dataclasses import replace
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Columns, read_table, truth
from wicexp.metrics import ACCURACY, Metric
from wicexp.origin import Origin
from wicexp.report.runs import Run
from wicexp.report.study import Section, Study
from wicexp.results import Record
from wicexp.tasks.predictions import Answers
from wicexp.tasks.scores import add_system

log = logging.getLogger(__name__)

_COLUMNS = Columns(
    ("id", "score"),
    ("split", "task"),
    {"idx": "id"} | dict.fromkeys(["probability", "prediction", "same", "answer"], "score"),
)
_SPLITS = {"val": "dev", "valid": "dev", "validation": "dev"}
_SUREST = 1e-6

ScoresById = dict[str, float]


def add_predictions(
    study: Study,
    path: Path,
    name: str | None = None,
    threshold: float | None = None,
    metric: Metric | str | None = None,
) -> None:
    """A file without the columns `split` or `task` goes to the one split whose ids it has, and test before dev."""
    name = name or path.name.partition(".")[0]
    by_section: dict[str, dict[str, list[float]]] = {}
    for (task, split), scores in _read(path).items():
        section, split, ordered = _place(study, path, task, split, scores)
        by_section.setdefault(section.name, {})[split] = ordered
    for section in [section for section in study.sections if section.name in by_section]:
        if name in section.models:
            raise WicexpError(f"The report already has a model called {name}. Name this one: NAME={path}")
        study.add(section, _run(section, path, name, by_section[section.name], threshold, metric))


def _read(path: Path) -> dict[tuple[str, str], ScoresById]:
    found: dict[tuple[str, str], ScoresById] = {}
    bad = BadRows(path)
    for row in read_table(path, _COLUMNS):
        item, text, split = (row.cells.get(name, "").strip() for name in ("id", "score", "split"))
        scores = found.setdefault((row.cells.get("task", "").strip(), _SPLITS.get(split.lower(), split.lower())), {})
        if row.fault or (score := _number(text)) is None:
            bad.add(row, row.fault or f"the score is {text[:20]!r}, not a finite number or true/false")
        elif (item := _plain_id(item)) in scores:
            bad.add(row, "its id has come before. If the file has both dev and test, add a column split")
        else:
            scores[item] = score
    bad.refuse()
    if not found:
        raise WicexpError(f"{path} has no predictions in it.")
    return found


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))  # A spreadsheet may have written a decimal comma.
    except ValueError:
        return None if (answer := truth(text)) is None else float(answer)
    return value if math.isfinite(value) else None


def _plain_id(name: str) -> str:
    """Without the apostrophe that our own CSV files put before a formula."""
    return name.removeprefix("'")


def _saved_answers(section: Section, split: str) -> Answers | None:
    return next(filter(None, (system.first.answers(split) for system in section.systems)), None)


def _place(study: Study, path: Path, task: str, split: str, scores: ScoresById) -> tuple[Section, str, list[float]]:
    """The section and the split that have just these ids, and the scores in that split's order."""
    fitting, nearest = [], None
    for section in (section for section in study.sections if task in ("", section.task, section.name)):
        for name in (name for name in ("test", "dev") if split in ("", name)):
            if not (answers := _saved_answers(section, name)):
                continue
            ids = list(map(_plain_id, answers.ids)) or [str(number + 1) for number in range(len(answers.labels or ()))]
            if scores.keys() == set(ids) and len(ids) == len(scores):
                fitting.append((section, name, [scores[item] for item in ids]))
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
    threshold: float | None,
    given_metric: Metric | str | None,
) -> Run:
    record, predictions = Record(section.task, {}, {}, chosen=True), {}
    saved = {split: answers for split in splits if (answers := _saved_answers(section, split))}
    if all(answers.is_yes_or_no for answers in saved.values()):
        metric, splits = ACCURACY, _log_odds(path, splits, threshold)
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
    return Run(path, Origin(str(path), name), [record], predictions, stored_info=section.info)


def _log_odds(path: Path, splits: dict[str, list[float]], threshold: float | None) -> dict[str, list[float]]:
    """Scores that all lie between 0 and 1 are probabilities. Others are log-odds, unless there is a threshold."""
    are_probabilities = threshold is None and all(0 <= score <= 1 for scores in splits.values() for score in scores)

    def converted(score: float) -> float:
        if not are_probabilities:
            return score - (threshold or 0)
        probability = min(max(score, _SUREST), 1 - _SUREST)
        return math.log(probability / (1 - probability))

    log_odds = {split: list(map(converted, scores)) for split, scores in splits.items()}
    rule = f"In {path}, a score above {0.5 if are_probabilities else threshold or 0:g} is taken for yes"
    if len({value > 0 for values in log_odds.values() for value in values}) == 1:
        log.warning(f"{rule}, which gives every item the same answer. Give the system's own with --threshold.")
    else:
        log.info(f"{rule}.")
    return log_odds
