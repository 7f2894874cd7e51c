"""A benchmark whose YAML file names each split's file, as for WiC and MCL-WiC."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wicexp.data.datasets import find_file
from wicexp.data.text.uses import Pair, Split
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.audit import DEV_IN_TEST, TRAIN_IN_HELD_OUT, read_hidden_test, without_leaks
from wicexp.tasks.pairs.benchmark import Benchmark, read_named_splits
from wicexp.tasks.pairs.folds import folds_of_each_language
from wicexp.tasks.pairs.languages import join_languages


def read_named_benchmark(
    name: str,
    folder: Path,
    files_by_language: Mapping[str, Mapping[str, str]],
    *,
    joins_languages: bool,
    wants_test: bool,
    is_for_tuning: bool,
) -> Benchmark:
    """Read each language that the folder has. All languages share the first language's training split.

    Args:
        name: The benchmark's name.
        folder: Where the files are, at any depth.
        files_by_language: For each language that was asked for, the pattern of each split's file.
        joins_languages: Whether the languages are scored as one data set. If not, give only one language.
        wants_test: Whether the test split is scored. If not, only the test sentences are read.
        is_for_tuning: Whether an encoder learns from train, which then cannot be cross-validated.
    """
    present_languages = [language for language, files in files_by_language.items() if find_file(folder, files["dev"])]
    splits_by_language: dict[str, dict[str, Split]] = {}
    hidden_test: list[Pair] = []
    # If no language is present, reading the first one raises an error that names the missing file.
    for language in present_languages or files_by_language:
        files = dict(files_by_language[language])
        is_first_language = not splits_by_language
        if not is_first_language:
            files.pop("train", None)
        if not wants_test and "test" in files:
            test_file = find_file(folder, files.pop("test"))
            if test_file:
                hidden_test += read_hidden_test(test_file)
        splits_by_language[language] = read_named_splits(folder, files)

    if joins_languages:
        benchmark = join_languages(name, splits_by_language)
    else:
        (splits,) = splits_by_language.values()
        benchmark = Benchmark(name, splits)
    return replace(benchmark, is_for_tuning=is_for_tuning, hidden_test=hidden_test)


def make_ready_to_score(benchmark: Benchmark, fold_count: int, *, fits: bool, is_own_data: bool) -> Benchmark:
    """Drop the pairs that leak between splits, and use dev as train if there is no training split.

    A published dev split is kept whole, so that dev scores are comparable, unless dev is also the training data.
    """
    has_train = "train" in benchmark.splits
    if fits:
        benchmark = without_leaks(benchmark, trims_dev=is_own_data or not has_train)
        _require_both_labels(benchmark, "train", TRAIN_IN_HELD_OUT)
        _require_both_labels(benchmark, "dev", DEV_IN_TEST)
    if has_train:
        return benchmark

    # The threshold is fitted on dev, so the dev accuracy is cross-validated.
    dev = benchmark.splits["dev"]
    benchmark = replace(benchmark, splits={"train": dev} | benchmark.splits)
    if not fits:
        return benchmark
    languages = benchmark.languages.get("dev", [""] * len(dev.pairs))
    folds = folds_of_each_language(dev, languages, fold_count)
    return replace(benchmark, folds=folds, selection_folds=None if benchmark.has_test_labels else folds)


def _require_both_labels(benchmark: Benchmark, split: str, reason: str) -> None:
    """Refuse a split that has lost one of its labels along with the pairs that were dropped for `reason`."""
    dropped = benchmark.left_out.get(reason)
    if dropped and len(set(benchmark.splits[split].labels or ())) < 2:
        raise WicexpError(f"{benchmark.name} has {dropped:,} {reason}, which leaves too few.")
