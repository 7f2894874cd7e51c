"""The pairs that fine-tuning and sense tuning may learn from."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from wicexp.data.pair_files import read_split
from wicexp.data.paths import user_path
from wicexp.data.text.uses import Split
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.audit import sentences_of
from wicexp.tasks.pairs.benchmark import Benchmark

log = logging.getLogger(__name__)

FindTrainingSplit = Callable[[str], Split | None]
"""A function that gives a data set's training split by its name, or None if the name is not a data set's."""


def training_pairs(
    scored: Sequence[Benchmark], sources: Sequence[str], find_training_split: FindTrainingSplit
) -> dict[str, Split]:
    """Return the first scored benchmark's training pairs, and then the `further_pairs`, by their source."""
    first = scored[0]
    other_sources = [source for source in sources if source != first.name]
    further = further_pairs(scored, other_sources, find_training_split)
    task_pairs = _drop_and_count_held_out(first.name, first.splits["train"], scored[1:])
    return {first.name: task_pairs} | further


def further_pairs(
    scored: Sequence[Benchmark], sources: Sequence[str], find_training_split: FindTrainingSplit
) -> dict[str, Split]:
    """Read each source of data.pairs, which is a data set or a file, without the pairs that will be scored."""
    splits = {}
    for source in dict.fromkeys(sources):
        split = find_training_split(source)
        if split is None:
            split = read_split(user_path(source))
        splits[source] = _drop_and_count_held_out(source, split, scored)
    return splits


def _drop_and_count_held_out(source: str, split: Split, benchmarks: Sequence[Benchmark]) -> Split:
    """Drop the pairs that are in any benchmark's dev or test split.

    As a side effect, the number of dropped pairs is added to `benchmarks[0].left_out`, for the report.
    """
    held_out = {sentences_of(pair) for benchmark in benchmarks for pair in benchmark.held_out_pairs}
    kept_rows = [row for row, pair in enumerate(split.pairs) if sentences_of(pair) not in held_out]
    kept = split.subset(kept_rows)
    if not kept.pairs:
        raise WicexpError(f"Every pair of {source} is in the task's dev or test split. Take it out of data.pairs.")
    dropped = len(split.pairs) - len(kept.pairs)
    if dropped:
        log.warning(f"{dropped:,} pairs of {source} are in the task's dev or test split, so they are not trained on.")
        benchmarks[0].left_out[f"pairs of {Path(source).name} that are also in dev or test"] = dropped
    return kept
