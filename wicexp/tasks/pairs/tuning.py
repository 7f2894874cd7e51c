"""The pairs that fine-tuning may learn from."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.tasks.pairs.audit import sentences_of
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.files import read_split
from wicexp.text.uses import Split

log = logging.getLogger(__name__)


def training_pairs(
    scored: Sequence[Benchmark], further: Sequence[str], named: Callable[[str], Split | None], has_test: bool
) -> dict[str, Split]:
    """Give the first benchmark's training pairs and the `further` ones, by their source.

    `named` gives a data set's training split, or None where the name is a file's. Pairs that any benchmark will be
    scored on are left out.
    """
    first = scored[0]
    others = further_pairs(scored, [name for name in further if name != first.name], named, has_test)
    return {first.name: _without(first.name, first.splits["train"], scored[1:])} | others


def further_pairs(
    scored: Sequence[Benchmark], further: Sequence[str], named: Callable[[str], Split | None], has_test: bool
) -> dict[str, Split]:
    sources = {}
    for name in dict.fromkeys(further):
        if (split := named(name)) is None:
            split = read_split(Path(name).expanduser())
            if not has_test:
                log.warning(
                    f"With task.test=false, {name} cannot be checked for test pairs. Make sure that it has none."
                )
        sources[name] = _without(name, split, scored)
    return sources


def _without(name: str, split: Split, benchmarks: Sequence[Benchmark]) -> Split:
    held = [held for benchmark in benchmarks for part, held in benchmark.splits.items() if part != "train"]
    scored = {sentences_of(pair) for held_split in held for pair in held_split.pairs}
    kept = split.part([at for at, pair in enumerate(split.pairs) if sentences_of(pair) not in scored])
    if not kept.pairs:
        raise WicexpError(f"Every pair of {name} is in the task's dev or test split. Take it out of data.pairs.")
    if dropped := len(split.pairs) - len(kept.pairs):
        log.warning(f"{dropped:,} pairs of {name} are in the task's dev or test split, so they are not trained on.")
    return kept
