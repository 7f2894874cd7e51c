"""A run's predictions as files for people and for leaderboards."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from wicexp.io.files import write_text
from wicexp.report.table import csv_text
from wicexp.results.predictions import SplitPredictions
from wicexp.results.stats import logistic
from wicexp.results.stored_runs import Run

_WORDS = {True: "true", False: "false"}


def answer_rows(answers: SplitPredictions, system: int) -> tuple[list[str], list[list[str | float | None]]]:
    log_odds = np.array(answers.log_odds[system])
    columns: dict[str, list] = {"id": answers.ids or list(range(1, len(log_odds) + 1))}
    if answers.pairs:
        columns["word"] = [pair.lemma for pair in answers.pairs]
        for side in (0, 1):
            columns[f"sentence{side + 1}"] = [" ".join(pair.uses[side].words) for pair in answers.pairs]
    if answers.openings:
        columns["text begins"] = answers.openings
    if answers.is_yes_or_no:
        if answers.labels:
            columns["label"] = [answers.names[label] for label in answers.labels]
        columns["same" if answers.pairs else "answer"] = [answers.names[same] for same in (log_odds > 0).tolist()]
        columns["probability"] = logistic(log_odds).round(4).tolist()
    else:
        columns |= {"answer": answers.choices[system]} if answers.choices else {}
        columns |= {"label": answers.labels or [None] * len(log_odds), "score": log_odds.tolist()}
    columns |= answers.slices
    return list(columns), list(map(list, zip(*columns.values(), strict=True)))


def answer_rows_without_text(
    answers: SplitPredictions, system: int
) -> tuple[list[str], list[list[str | float | None]]]:
    """Only ids, numbers, and true or false. Ids that hold a word of the items give way to row numbers."""
    texts = [*answers.openings, *answers.groups, *(pair.lemma for pair in answers.pairs)]
    texts += [word for pair in answers.pairs for use in pair.uses for word in use.words]
    holds_text = not _words_of(answers.ids).isdisjoint(_words_of(texts))
    bare = replace(answers, pairs=[], openings=[], slices={}, choices=[], names=["false", "true"])
    if holds_text:
        bare.ids = []
    if not all(isinstance(label, int | float) for label in answers.labels or ()):
        bare.labels = None
    columns, rows = answer_rows(bare, system)
    return [("same" if name == "answer" and answers.pairs else name) for name in columns], rows


def _words_of(texts: Iterable[str]) -> set[str]:
    return set(re.findall(r"[^\W\d_]{2,}", " ".join(texts).casefold()))


def chosen_system(run: Run) -> int:
    return next((at for at, record in enumerate(run.scored) if record.chosen), 0)


def write_answers(run: Run, folder: Path, *, keeps: bool = False) -> None:
    """The winner's answers on each split. With `keeps`, only the files that are missing."""
    for split, answers in run.predictions.items():
        for name, text in _files(answers, chosen_system(run), split):
            if not (keeps and (folder / name).exists()):
                write_text(folder / name, text)


def _files(answers: SplitPredictions, system: int, split: str) -> Iterator[tuple[str, str]]:
    """A table, and what the benchmark's own scorer reads."""
    columns, rows = answer_rows(answers, system)
    yield f"{split}.csv", csv_text([columns, *rows])
    if answers.choices:
        chosen = zip(answers.ids, answers.choices[system], strict=True)
        yield f"{split}.key.txt", "".join(f"{name} {choice}\n" for name, choice in chosen if choice)
    if answers.pairs and answers.is_yes_or_no:
        verdicts = [value > 0 for value in answers.log_odds[system]]
        yield f"{split}/output.txt", "".join("T\n" if same else "F\n" for same in verdicts)
        if answers.has_idx and all(name.isascii() and name.isdigit() for name in answers.ids):
            numbered = sorted(zip(map(int, answers.ids), verdicts, strict=True))
            lines = (json.dumps({"idx": at, "label": _WORDS[same]}) + "\n" for at, same in numbered)
            yield f"{split}/WiC.jsonl", "".join(lines)
