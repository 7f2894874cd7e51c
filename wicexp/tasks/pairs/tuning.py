"""The pairs that fine-tuning may learn from."""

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


def training_pairs(
    scored: Sequence[Benchmark], further: Sequence[str], named: Callable[[str], Split | None]
) -> dict[str, Split]:
    """Give the first benchmark's training pairs and the `further` ones, by their source.

    `named` gives a data set's training split, or None where the name is a file's. Pairs that any benchmark will be
    scored on are left out.
    """
    first = scored[0]
    others = further_pairs(scored, [name for name in further if name != first.name], named)
    return {first.name: _without(first.name, first.splits["train"], scored[1:])} | others


def further_pairs(
    scored: Sequence[Benchmark], further: Sequence[str], named: Callable[[str], Split | None]
) -> dict[str, Split]:
    sources = {}
    for name in dict.fromkeys(further):
        if (split := named(name)) is None:
            split = read_split(user_path(name))
        sources[name] = _without(name, split, scored)
    return sources


def _without(name: str, split: Split, benchmarks: Sequence[Benchmark]) -> Split:
    scored = {sentences_of(pair) for benchmark in benchmarks for pair in benchmark.held_out_pairs}
    kept = split.part([at for at, pair in enumerate(split.pairs) if sentences_of(pair) not in scored])
    if not kept.pairs:
        raise WicexpError(f"Every pair of {name} is in the task's dev or test split. Take it out of data.pairs.")
    if dropped := len(split.pairs) - len(kept.pairs):
        log.warning(f"{dropped:,} pairs of {name} are in the task's dev or test split, so they are not trained on.")
        benchmarks[0].left_out[f"pairs of {Path(name).name} that are also in dev or test"] = dropped
    return kept
