"""Data sets in several languages: scored as one, with a record for each language."""

from dataclasses import replace

import numpy as np

from wicexp.data.text.uses import Split
from wicexp.models.encoder import Encoder
from wicexp.results.records import Record, accuracy_metrics
from wicexp.tasks.base import Outcome
from wicexp.tasks.coverage import unread_caveat
from wicexp.tasks.pairs.benchmark import Benchmark


def joined(read: dict[str, dict[str, Split]]) -> tuple[dict[str, Split], dict[str, list[str]]]:
    """From each language's splits, the joined splits and their pairs' languages."""
    splits, languages = {}, {}
    for name in ("train", "dev", "test"):
        if parts := {language: found[name] for language, found in read.items() if name in found}:
            has_labels = all(part.labels for part in parts.values())
            ids = [
                f"{language}-{at}"
                for language, part in parts.items()
                for at in part.ids or range(1, len(part.pairs) + 1)
            ]
            labels = [label for part in parts.values() for label in part.labels or ()] if has_labels else None
            splits[name] = Split([pair for part in parts.values() for pair in part.pairs], labels, ids)
            languages[name] = [language for language, part in parts.items() for _ in part.pairs]
    return splits, languages


def by_language(
    outcome: Outcome, encoder: Encoder, benchmark: Benchmark, title: str, language: str, source: str
) -> Outcome:
    """Name the language and where the threshold is from. Of several, add each one's figures for the winner."""
    named = {"language": language, "threshold_from": source}
    records = [replace(record, params=record.params | named) for record in outcome.records]
    caveats: list[str] = []
    winner = next(at for at, record in enumerate(records) if record.chosen)
    for name in dict.fromkeys(benchmark.languages.get("dev", [language])):
        metrics: dict[str, float] = {}
        for split, answers in outcome.predictions.items():
            is_in = np.array(benchmark.languages.get(split, [language] * len(answers.pairs))) == name
            if answers.labels and is_in.any():
                metrics |= accuracy_metrics(split, int(answers.right(winner)[is_in].sum()), int(is_in.sum()))
            if split == "dev" and language == "all" and not encoder.languages:
                uses = [answers.pairs[at].uses[0] for at in np.flatnonzero(is_in)]
                caveats += filter(None, [unread_caveat(encoder, uses, f"{title} ({name})")])
        if language == "all":
            records.append(Record(benchmark.name, records[winner].params | {"language": name, "subset": name}, metrics))
    for split, answers in outcome.predictions.items():
        answers.slices |= {"language": benchmark.languages[split]} if split in benchmark.languages else {}
    return replace(outcome, records=records, caveats=caveats)
