"""Data sets in several languages, which are scored together and also get a record for each language."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Pair, Split
from wicexp.models.encoder import Encoder
from wicexp.results.records import Record, accuracy_metrics
from wicexp.tasks.coverage import language_caveat
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.scores import Outcome
from wicexp.tasks.splits import SPLITS

ALL_LANGUAGES = "all"
"""The value of task.language that joins the languages."""


def file_names_in(language: str, patterns: Mapping[str, str]) -> dict[str, str]:
    """Fill {language} and {other} in each split's file name, from a language such as "fr" or "en-fr"."""
    first, _, other = language.partition("-")
    names = {}
    for split, pattern in patterns.items():
        names[split] = pattern.replace("{language}", first).replace("{other}", other or first)
    return names


def join_languages(name: str, splits_by_language: Mapping[str, Mapping[str, Split]]) -> Benchmark:
    """Join each split over the languages that have it, into a benchmark that knows each pair's language."""
    splits = {}
    languages = {}
    for split in SPLITS:
        by_language = {}
        pair_languages = []
        for language, language_splits in splits_by_language.items():
            if split in language_splits:
                by_language[language] = language_splits[split]
                pair_languages += [language] * len(language_splits[split].pairs)
        if by_language:
            splits[split] = _join_split(by_language)
            languages[split] = pair_languages
    return Benchmark(name, splits, languages=languages)


def _join_split(by_language: Mapping[str, Split]) -> Split:
    """Join one split's languages, prefixing each id with its language. Labels are kept if every language has them."""
    pairs: list[Pair] = []
    labels: list[bool] = []
    ids: list[str] = []
    for language, split in by_language.items():
        pairs += split.pairs
        labels += split.labels or []
        original_ids = split.ids or [str(number) for number in range(1, len(split.pairs) + 1)]
        ids += [f"{language}-{original_id}" for original_id in original_ids]
    has_labels = all(split.labels for split in by_language.values())
    return Split(pairs, labels if has_labels else None, ids)


def with_languages(
    outcome: Outcome, encoder: Encoder, benchmark: Benchmark, *, title: str, language: str, threshold_from: str
) -> Outcome:
    """Name the language in the title and in each record, along with the split that the threshold was fitted on.

    Where the languages are joined, each language also gets a record of the selected system, and a caveat if the
    encoder does not support the language.
    """
    params = {"language": language, "threshold_from": threshold_from}
    records = [replace(record, params=record.params | params) for record in outcome.records]
    if language != ALL_LANGUAGES:
        return replace(outcome, records=records, title=f"{title} ({language})")

    selected = records[outcome.selected_index]
    scored_languages = list(dict.fromkeys(benchmark.languages["dev"]))
    caveats = []
    for name in scored_languages:
        subset_params = selected.params | {"language": name, "subset": name}
        metrics = _metrics_in_language(outcome, benchmark, name)
        records.append(Record(benchmark.name, subset_params, metrics))
        if not encoder.languages:  # An encoder that names its languages gets one caveat for the whole task.
            dev_pairs = benchmark.splits["dev"].pairs
            uses = [dev_pairs[row].uses[0] for row in _rows_in_language(benchmark, "dev", name)]
            caveat = language_caveat(encoder, uses, f"{title} ({name})")
            if caveat:
                caveats.append(caveat)
    return replace(outcome, records=records, caveats=caveats, title=f"{title} ({', '.join(scored_languages)})")


def _metrics_in_language(outcome: Outcome, benchmark: Benchmark, language: str) -> dict[str, float]:
    """Return the selected system's accuracy on one language's pairs of dev and of test."""
    metrics: dict[str, float] = {}
    for split, answers in outcome.predictions.items():
        rows = _rows_in_language(benchmark, split, language)
        if answers.labels and len(rows) > 0:
            is_right = answers.right(outcome.selected_index)[rows]
            metrics |= accuracy_metrics(split, int(is_right.sum()), len(rows))
    return metrics


def _rows_in_language(benchmark: Benchmark, split: str, language: str) -> NDArray[np.int64]:
    return np.flatnonzero(np.array(benchmark.languages[split]) == language)
