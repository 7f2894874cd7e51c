"""Check a benchmark for what would distort its scores: leaks between splits, duplicates, and a single class."""

import hashlib
import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from wicexp.data.pair_files import read_unlabelled
from wicexp.data.text.stored_forms import spell_pair
from wicexp.data.text.uses import Pair, Split, plain_sentence
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.benchmark import Benchmark

log = logging.getLogger(__name__)

# The reasons under which `Benchmark.left_out` counts pairs.
TRAIN_IN_HELD_OUT = "training pairs that are also in dev or test"
DEV_IN_TEST = "dev pairs that are also in test"
FITTED_ALREADY = "pairs that the saved similarity was fitted on"
COPIES = "rows that repeat a pair, or whose labels for it tie"

_MAX_COPY_SHARE = 0.05
"""Duplicate rows are kept if they are at most this share of a split, since they then barely narrow an interval."""


def warn_of_one_class(benchmark: Benchmark) -> None:
    """Warn of each split whose pairs all have the same label."""
    for name, split in benchmark.splits.items():
        if not split.labels or len(set(split.labels)) > 1:
            continue
        consequence = "What is chosen and calibrated there means" if name == "dev" else "Its accuracy means"
        log.warning(
            f"In {benchmark.name}, {name} has one class alone: {split.labels.count(True):,} pairs with the same sense "
            f"and {split.labels.count(False):,} with different ones. {consequence} little."
        )


def read_hidden_test(path: Path) -> list[Pair]:
    """Read the test pairs without labels, under task.test=false. An unreadable file gives a warning and no pairs."""
    try:
        return read_unlabelled(path)
    except WicexpError as error:
        log.warning(f"{error} So the training pairs are not checked against the test pairs.")
        return []


def without_leaks(benchmark: Benchmark, *, trims_dev: bool) -> Benchmark:
    """Drop and count the training pairs that are in dev or test and, with `trims_dev`, the dev pairs in test."""
    if "train" in benchmark.splits:
        benchmark = _without_pairs(benchmark, "train", benchmark.held_out_pairs, TRAIN_IN_HELD_OUT)
    if "dev" in benchmark.splits and trims_dev:
        test_pairs = benchmark.splits["test"].pairs if "test" in benchmark.splits else benchmark.hidden_test
        benchmark = _without_pairs(benchmark, "dev", test_pairs, DEV_IN_TEST)
    return benchmark


def _without_pairs(benchmark: Benchmark, name: str, unwanted: list[Pair], reason: str) -> Benchmark:
    unwanted_keys = {pair_key(pair) for pair in unwanted}
    kept = [row for row, pair in enumerate(benchmark.splits[name].pairs) if pair_key(pair) not in unwanted_keys]
    return _keep_rows(benchmark, name, kept, reason)


def without_fitted_pairs(benchmark: Benchmark, fitted_pairs: str) -> Benchmark:
    """Drop and count the labelled pairs that a saved similarity was fitted on, as they would inflate its score."""
    fitted_hashes = set(fitted_pairs.split())
    unseen_rows = {}
    for name, split in benchmark.splits.items():
        if name != "train" and split.labels:
            unseen_rows[name] = [row for row, pair in enumerate(split.pairs) if pair_hash(pair) not in fitted_hashes]

    reported_split = "test" if "test" in unseen_rows else "dev"
    if not unseen_rows[reported_split]:
        raise WicexpError(
            f"The saved similarity was fitted on all the pairs that {benchmark.name} would score, so its accuracy "
            "there would mean nothing. Give other pairs, or leave similarity=saved out to cross-validate these."
        )
    if not unseen_rows["dev"]:  # Keep all of dev, since a run needs a dev split. The test score is reported.
        log.warning(f"The saved similarity was fitted on the dev pairs of {benchmark.name}. Quote its score on test.")
        del unseen_rows["dev"]
    for name, kept in unseen_rows.items():
        benchmark = _keep_rows(benchmark, name, kept, FITTED_ALREADY)
    return benchmark


def without_copies(benchmark: Benchmark, name: str) -> Benchmark:
    """Keep each pair of a split once. A table with a row for each rater would otherwise get too narrow an interval."""
    split = benchmark.splits[name]
    rows_of_pair = defaultdict(list)
    for row, pair in enumerate(split.pairs):
        uses = frozenset((plain_sentence(use.words), use.focus) for use in pair.uses)
        rows_of_pair[uses].append(row)
    has_few_copies = len(rows_of_pair) >= (1 - _MAX_COPY_SHARE) * len(split.pairs)
    if not split.labels or has_few_copies:
        return benchmark

    majority_rows = [_majority_row(split, rows) for rows in rows_of_pair.values()]
    kept = sorted(row for row in majority_rows if row is not None)
    if not kept:
        raise WicexpError(f"In {benchmark.name}, each pair is labelled the same as often as different. Give one label.")
    return _keep_rows(benchmark, name, kept, COPIES)


def _majority_row(split: Split, rows: list[int]) -> int | None:
    """Return a row with the majority label, or None on a tie. The result does not depend on the rows' order."""
    assert split.labels
    same = [row for row in rows if split.labels[row]]
    different = [row for row in rows if not split.labels[row]]
    if len(same) == len(different):
        return None
    majority = same if len(same) > len(different) else different
    return min(majority, key=lambda row: spell_pair(split.pairs[row]))


def _keep_rows(benchmark: Benchmark, name: str, kept: list[int], reason: str) -> Benchmark:
    """Return the benchmark with only these rows of one split. The other rows are counted under `reason`."""
    split = benchmark.splits[name]
    languages = dict(benchmark.languages)
    if name in languages:
        languages[name] = [languages[name][row] for row in kept]
    splits = dict(benchmark.splits)
    splits[name] = split.subset(kept)
    dropped_count = len(split.pairs) - len(kept)
    left_out = dict(benchmark.left_out)
    left_out[reason] = left_out.get(reason, 0) + dropped_count
    return replace(benchmark, splits=splits, languages=languages, left_out=left_out)


def sentences_of(pair: Pair) -> frozenset[str]:
    """Return a pair's sentences in a form that ignores their order, case, spacing and punctuation."""
    return frozenset(plain_sentence(use.words) for use in pair.uses)


def pair_key(pair: Pair) -> str:
    """Return a text that is equal for two pairs with the same sentences and target words, in either order."""
    uses = [f"{plain_sentence(use.words)}:{use.words[use.focus].casefold()}" for use in pair.uses]
    return " ".join(sorted(uses))


def pair_hash(pair: Pair) -> str:
    """Return a short hash of `pair_key`, which identifies a pair without storing the pair's text."""
    return hashlib.sha256(ascii(pair_key(pair)).encode()).hexdigest()[:12]
