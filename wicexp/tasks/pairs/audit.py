"""What in a data set's splits would make its figures mislead."""

import hashlib
import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from wicexp.data.pair_files import read_unlabelled
from wicexp.data.text.uses import Pair, Split, plain_sentence
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.benchmark import Benchmark

log = logging.getLogger(__name__)

TRAIN_IN_HELD_OUT = "training pairs that are also in dev or test"
DEV_IN_TEST = "dev pairs that are also in test"
FITTED_ALREADY = "pairs that the saved similarity was fitted on"
COPIES = "rows that repeat a pair, or whose labels for it tie"
_MOST_COPIES = 0.05
"""Of a split's rows. So few barely narrow an interval, so they stay, and every row keeps its prediction."""


def warn_of_one_class(benchmark: Benchmark) -> None:
    for name, split in benchmark.splits.items():
        if split.labels and len(set(split.labels)) == 1:
            same = sum(split.labels)
            harm = "What is chosen and calibrated there means" if name == "dev" else "Its accuracy means"
            log.warning(
                f"In {benchmark.name}, {name} has one class alone: {same:,} pairs with the same sense and "
                f"{len(split.labels) - same:,} with different ones. {harm} little."
            )


def read_hidden_test(path: Path) -> list[Pair]:
    """The test pairs of a run that must not score them. A file that cannot be read does not stop that run."""
    try:
        return read_unlabelled(path)
    except WicexpError as error:
        log.warning(f"{error} So the training pairs are not checked against the test pairs.")
        return []


def without_leaks(benchmark: Benchmark, *, trims_dev: bool) -> Benchmark:
    """Drop and count the training pairs that are in dev or test; with `trims_dev`, also dev's that are in test."""
    leaks = {}
    if "train" in benchmark.splits:
        leaks["train"] = TRAIN_IN_HELD_OUT, benchmark.held_out_pairs
    if "dev" in benchmark.splits and trims_dev:
        test = benchmark.splits["test"].pairs if "test" in benchmark.splits else benchmark.hidden_test
        leaks["dev"] = DEV_IN_TEST, test
    for name, (reason, held_out) in leaks.items():
        questions = set(map(question_of, held_out))
        kept = [index for index, pair in enumerate(benchmark.splits[name].pairs) if question_of(pair) not in questions]
        benchmark = _keeping(benchmark, name, kept, reason)
    return benchmark


def without_fitted_pairs(benchmark: Benchmark, fitted_pairs: str) -> Benchmark:
    """For a saved similarity: drop and count the labelled pairs that it was fitted on, which it would find too easy."""
    fitted = set(fitted_pairs.split())
    unseen = {
        name: [index for index, pair in enumerate(split.pairs) if pair_hash(pair) not in fitted]
        for name, split in benchmark.splits.items()
        if name != "train" and split.labels
    }
    if not unseen.get("test", unseen["dev"]):
        raise WicexpError(
            f"The saved similarity was fitted on all the pairs that {benchmark.name} would score, so its accuracy "
            "there would mean nothing. Give other pairs, or leave similarity=saved out to cross-validate these."
        )
    if not unseen["dev"]:  # A run needs a dev split, and test gives the figure to quote.
        log.warning(f"The saved similarity was fitted on the dev pairs of {benchmark.name}. Quote its figure on test.")
        del unseen["dev"]
    for name, kept in unseen.items():
        benchmark = _keeping(benchmark, name, kept, FITTED_ALREADY)
    return benchmark


def without_copies(benchmark: Benchmark, name: str) -> Benchmark:
    """Count each pair of a split once. A table with a row for each rater would otherwise get far too sure a figure."""
    split = benchmark.splits[name]
    rows_of_pair = defaultdict(list)
    for index, pair in enumerate(split.pairs):
        rows_of_pair[frozenset((plain_sentence(words), focus) for words, focus in pair.uses)].append(index)
    if not split.labels or len(rows_of_pair) >= (1 - _MOST_COPIES) * len(split.pairs):
        return benchmark
    kept = sorted(row for rows in rows_of_pair.values() for row in _row_of_the_majority(split, rows))
    if not kept:
        raise WicexpError(f"In {benchmark.name}, each pair is labelled the same as often as different. Give one label.")
    return _keeping(benchmark, name, kept, COPIES)


def _row_of_the_majority(split: Split, rows: list[int]) -> list[int]:
    """One of these rows that has their commoner label, whatever their order. None in a tie."""
    assert split.labels
    same = [row for row in rows if split.labels[row]]
    different = [row for row in rows if not split.labels[row]]
    if len(same) == len(different):
        return []
    majority = same if len(same) > len(different) else different
    return [min(majority, key=lambda row: repr(split.pairs[row]))]


def _keeping(benchmark: Benchmark, name: str, kept: list[int], reason: str) -> Benchmark:
    """The benchmark with only these rows of one split. The other rows are counted under `reason`."""
    split, languages = benchmark.splits[name], dict(benchmark.languages)
    if name in languages:
        languages[name] = [languages[name][index] for index in kept]
    count = benchmark.left_out.get(reason, 0) + len(split.pairs) - len(kept)
    splits = benchmark.splits | {name: split.part(kept)}
    return replace(benchmark, splits=splits, languages=languages, left_out=benchmark.left_out | {reason: count})


def sentences_of(pair: Pair) -> frozenset[str]:
    """Whatever their order, case, spacing and punctuation."""
    return frozenset(plain_sentence(use.words) for use in pair.uses)


def question_of(pair: Pair) -> str:
    """Equal for two pairs with the same sentences and the same target words, in either order."""
    return " ".join(sorted(f"{plain_sentence(words)}:{words[focus].casefold()}" for words, focus in pair.uses))


def pair_hash(pair: Pair) -> str:
    """Stands for a pair where its text must not be kept."""
    return hashlib.sha256(ascii(question_of(pair)).encode()).hexdigest()[:12]
