"""What in a data set's splits would make its figures mislead."""

import logging
from itertools import combinations

from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.text.uses import Pair

log = logging.getLogger(__name__)


def warn_of_faults(benchmark: Benchmark) -> None:
    splits = benchmark.splits
    contents = {name: list(map(_asked, split.pairs)) for name, split in splits.items()}
    for first, second in combinations(splits, 2):
        is_copy = splits.get("dev") is splits.get("train") and "dev" in (first, second)  # It is cross-validated.
        seen = set(contents[first])
        if not is_copy and (shared := sum(content in seen for content in contents[second])):
            log.warning(
                f"In {benchmark.name}, {shared:,} of the {len(contents[second]):,} pairs in {second} are also in "
                f"{first}, so the figures on {second} may be too high."
            )
    for name, split in splits.items():
        if split.labels and len(set(split.labels)) == 1:
            same = sum(split.labels)
            harm = "What is chosen and calibrated there means" if name == "dev" else "Its accuracy means"
            log.warning(
                f"In {benchmark.name}, {name} has one class alone: {same:,} pairs with the same sense and "
                f"{len(split.labels) - same:,} with different ones. {harm} little."
            )


def sentences_of(pair: Pair) -> frozenset[str]:
    """Whatever their order, case, spacing and punctuation."""
    return frozenset("".join(filter(str.isalnum, "".join(use.words))).casefold() for use in pair.uses)


def _asked(pair: Pair) -> tuple[frozenset[str], frozenset[str]]:
    return sentences_of(pair), frozenset(words[focus].casefold() for words, focus in pair.uses)
