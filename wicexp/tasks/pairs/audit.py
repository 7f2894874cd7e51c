"""What in a data set's splits would make its figures mislead."""

import logging
from dataclasses import replace
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.files import read_unlabelled
from wicexp.text.uses import Pair, plain_sentence

log = logging.getLogger(__name__)

TRAIN_IN_HELD_OUT = "training pairs that are also in dev or test"
DEV_IN_TEST = "dev pairs that are also in test"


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
    splits, languages, left_out = dict(benchmark.splits), dict(benchmark.languages), {}
    leaks = {}
    if "train" in splits:
        leaks["train"] = TRAIN_IN_HELD_OUT, benchmark.held_out_pairs
    if "dev" in splits and trims_dev:
        leaks["dev"] = DEV_IN_TEST, splits["test"].pairs if "test" in splits else benchmark.hidden_test
    for name, (reason, held_out) in leaks.items():
        questions = set(map(question_of, held_out))
        kept = [index for index, pair in enumerate(splits[name].pairs) if question_of(pair) not in questions]
        left_out[reason] = len(splits[name].pairs) - len(kept)
        splits[name] = splits[name].part(kept)
        if name in languages:
            languages[name] = [languages[name][index] for index in kept]
    return replace(benchmark, splits=splits, languages=languages, left_out=left_out)


def sentences_of(pair: Pair) -> frozenset[str]:
    """Whatever their order, case, spacing and punctuation."""
    return frozenset(plain_sentence(use.words) for use in pair.uses)


def question_of(pair: Pair) -> str:
    """Equal for two pairs with the same sentences and the same target words, in either order."""
    return " ".join(sorted(f"{plain_sentence(words)}:{words[focus].casefold()}" for words, focus in pair.uses))
