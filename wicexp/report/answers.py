"""A run's predictions as files for people and for benchmarks' leaderboards."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wicexp.io.files import write_text
from wicexp.report.table import PlainValue, csv_text
from wicexp.results.predictions import SplitPredictions
from wicexp.results.stats import logistic
from wicexp.results.stored_runs import Run

ValuesByColumn = dict[str, Sequence[PlainValue]]
"""A table's values, by the names of its columns."""

_WORD = re.compile(r"[^\W\d_]{2,}")


def selected_position(run: Run) -> int:
    """Return the index in `run.scored` of the record that was selected on dev, or 0 if none was."""
    return next((position for position, record in enumerate(run.scored) if record.chosen), 0)


def prediction_columns(predictions: SplitPredictions, position: int) -> ValuesByColumn:
    """Return each item with its text, its label and its slices, and what the system at `position` predicted."""
    scores = predictions.scores(position)
    columns: ValuesByColumn = {"id": predictions.ids or range(1, len(scores) + 1)}
    if predictions.pairs:
        columns["word"] = [pair.lemma for pair in predictions.pairs]
        columns["sentence1"] = [" ".join(pair.uses[0].words) for pair in predictions.pairs]
        columns["sentence2"] = [" ".join(pair.uses[1].words) for pair in predictions.pairs]
    if predictions.openings:
        columns["text begins"] = predictions.openings
    if predictions.is_yes_or_no:
        no, yes = predictions.names
        if predictions.labels:
            columns["label"] = [yes if label else no for label in predictions.labels]
        columns["same" if predictions.pairs else "answer"] = [yes if score > 0 else no for score in scores]
        columns["probability"] = logistic(scores).round(4).tolist()
    else:
        if predictions.choices:
            columns["answer"] = predictions.choices[position]
        columns["label"] = predictions.labels or [None] * len(scores)
        columns["score"] = scores.tolist()
    columns.update(predictions.slices)
    return columns


def prediction_columns_without_text(predictions: SplitPredictions, position: int) -> ValuesByColumn:
    """Return only ids, numbers, and true or false. If the ids contain words of the items, use row numbers."""
    texts = [*predictions.openings, *predictions.groups]
    for pair in predictions.pairs:
        texts += [pair.lemma, *pair.uses[0].words, *pair.uses[1].words]
    ids_hold_text = bool(_words_in(predictions.ids) & _words_in(texts))
    labels_are_numbers = all(isinstance(label, int | float) for label in predictions.labels or ())
    without_text = replace(
        predictions,
        ids=[] if ids_hold_text else predictions.ids,
        labels=predictions.labels if labels_are_numbers else None,
        pairs=[],
        openings=[],
        slices={},
        choices=[],
        names=["false", "true"],
    )
    columns = prediction_columns(without_text, position)
    if predictions.pairs:  # Name the column of answers `same`, as the table with the sentences does.
        return {"same" if name == "answer" else name: values for name, values in columns.items()}
    return columns


def write_prediction_files(run: Run, folder: Path, *, keep_existing: bool = False) -> None:
    """Write the selected system's predictions on each split. With `keep_existing`, write only missing files."""
    for split, predictions in run.predictions.items():
        files = _prediction_files(predictions, selected_position(run), split)
        for name, text in files.items():
            if not (keep_existing and (folder / name).exists()):
                write_text(folder / name, text)


def _words_in(texts: Iterable[str]) -> set[str]:
    return set(_WORD.findall(" ".join(texts).casefold()))


def _prediction_files(predictions: SplitPredictions, position: int, split: str) -> dict[str, str]:
    """Return the content of each file by its name: a CSV table, and any files for the benchmark's official scorer."""
    columns = prediction_columns(predictions, position)
    rows = zip(*columns.values(), strict=True)
    files = {f"{split}.csv": csv_text([list(columns), *rows])}
    if predictions.choices:
        choices = zip(predictions.ids, predictions.choices[position], strict=True)
        files[f"{split}.key.txt"] = "".join(f"{item_id} {choice}\n" for item_id, choice in choices if choice)
    if predictions.pairs and predictions.is_yes_or_no:
        predicted_same = (predictions.scores(position) > 0).tolist()
        files[f"{split}/output.txt"] = "".join("T\n" if same else "F\n" for same in predicted_same)
        ids_are_numbers = all(item_id.isascii() and item_id.isdigit() for item_id in predictions.ids)
        if predictions.has_idx and ids_are_numbers:
            files[f"{split}/WiC.jsonl"] = _superglue_submission(predictions.ids, predicted_same)
    return files


def _superglue_submission(ids: Sequence[str], predicted_same: Sequence[bool]) -> str:
    lines = []
    for idx, same in sorted(zip(map(int, ids), predicted_same, strict=True)):
        lines.append(json.dumps({"idx": idx, "label": "true" if same else "false"}) + "\n")
    return "".join(lines)
