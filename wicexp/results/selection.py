"""The one rule by which tasks and reports select a system on dev."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from wicexp.results.metrics import Metric
from wicexp.results.records import Record

Candidate = TypeVar("Candidate")


def select_on_dev(
    candidates: Iterable[Candidate],
    dev_score: Callable[[Candidate], float | None],
    *,
    higher_is_better: bool = True,
) -> Candidate:
    """Return the candidate with the best score on dev.

    A tie goes to the earlier candidate, so list them in the order of preference. `dev_score` gives None for a
    candidate that was not scored on dev. If none was, nothing can be selected, and the first candidate is returned.
    """
    candidates = list(candidates)
    selected = candidates[0]
    best_score = None
    for candidate in candidates:
        score = dev_score(candidate)
        if score is None:
            continue
        if not higher_is_better:
            score = -score
        if best_score is None or score > best_score:
            selected = candidate
            best_score = score
    return selected


def select_record(records: Sequence[Record], metric: Metric) -> Record:
    """Return the record to report, from one task's records on all of the task's items.

    A baseline is never selected if the model has a record. A record of nested cross-validation is preferred to the
    model's other records, since the best of their scores would overstate the model.
    """
    candidates = [record for record in records if not record.is_control] or list(records)
    nested = [record for record in candidates if record.is_nested]
    return select_on_dev(
        nested or candidates,
        lambda record: record.metrics.get(f"dev/{metric.name}"),
        higher_is_better=metric.higher_is_better,
    )
