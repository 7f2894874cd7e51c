"""A user's labelled pairs: one file to cross-validate, or a folder with a file for each split."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from wicexp.data.pair_files import read_split
from wicexp.data.text.uses import Split
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.audit import TRAIN_IN_HELD_OUT, question_of, read_hidden_test, without_copies, without_leaks
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.folds import lemma_folds

MOST_TO_CROSS_VALIDATE = 10_000
_FEWEST_TO_CROSS_VALIDATE = 3
"""Distinct pairs of each label."""
_NAMES = {"train": "train|training", "dev": "dev|val|valid|validation", "test": "test"}


def read_user_benchmark(
    name: str, path: Path, fold_count: int, *, wants_test: bool, fits: bool, is_for_tuning: bool
) -> Benchmark:
    """Read a file or a folder, and make the splits that it lacks.

    Args:
        wants_test: Whether the test split is scored. If not, only its sentences are read.
        fits: Whether anything is fitted on the pairs. If not, they are all scored as they are.
        is_for_tuning: Whether an encoder learns from train, which then cannot be cross-validated.
    """
    files = _split_files(path) if path.is_dir() else {"train": path}
    scored_files = {split: file for split, file in files.items() if wants_test or split != "test"}
    splits = {split: read_split(file, needs_labels=split != "test") for split, file in scored_files.items()}
    benchmark = Benchmark(name, splits, None, is_for_tuning)
    for split_name in splits:
        if split_name != "train" or "dev" not in splits:  # Without a dev file, train is scored too.
            benchmark = without_copies(benchmark, split_name)
    if not fits:
        train = benchmark.splits["train"]
        return replace(benchmark, splits={"train": train, "dev": train} | benchmark.splits)
    hidden_test = read_hidden_test(files["test"]) if "test" in files and not wants_test else []
    benchmark = without_leaks(replace(benchmark, hidden_test=hidden_test), trims_dev=True)
    splits = {split_name: split for split_name, split in benchmark.splits.items() if split.pairs or split_name != "dev"}
    benchmark = replace(benchmark, splits=splits)
    _require_enough_to_fit(benchmark, files["train"])
    if "dev" not in splits:
        benchmark = _with_dev_from_train(benchmark, fold_count)
    return replace(benchmark, selection_folds=_selection_folds(benchmark, fold_count))


def _with_dev_from_train(benchmark: Benchmark, fold_count: int) -> Benchmark:
    """Dev is all of train under cross-validation or, where that costs too much or is not possible, its first fold."""
    pairs = benchmark.splits["train"]
    folds = lemma_folds(pairs, min(fold_count, _rarer_label(pairs)))
    if len(folds) <= MOST_TO_CROSS_VALIDATE and not benchmark.is_for_tuning:
        return replace(benchmark, splits={"train": pairs, "dev": pairs} | benchmark.splits, folds=folds)
    train = pairs.part([index for index, fold in enumerate(folds) if fold != 0])
    dev = pairs.part([index for index, fold in enumerate(folds) if fold == 0])
    test = {name: split for name, split in benchmark.splits.items() if name == "test"}
    return replace(benchmark, splits={"train": train, "dev": dev} | test)


def _selection_folds(benchmark: Benchmark, fold_count: int) -> list[int] | None:
    """Dev's folds for nested cross-validation, or None where a test split gives the figure to quote."""
    if benchmark.has_test_labels:
        return None
    if benchmark.folds:
        return benchmark.folds
    dev = benchmark.splits["dev"]
    count = min(fold_count, _rarer_label(dev))
    is_tuning_before_test = bool(benchmark.hidden_test)
    return None if is_tuning_before_test or count < 2 else lemma_folds(dev, count)


def _require_enough_to_fit(benchmark: Benchmark, train_file: Path) -> None:
    train = benchmark.splits["train"]
    if _rarer_label(train) >= (1 if "dev" in benchmark.splits else _FEWEST_TO_CROSS_VALIDATE):
        return
    counts = _label_counts(train)
    dropped = benchmark.left_out[TRAIN_IN_HELD_OUT]
    besides = f" besides the {dropped:,} that are also in dev or test" if dropped else ""
    raise WicexpError(
        f"{train_file} has {counts[True]} pairs with the same sense and {counts[False]} with different ones{besides}, "
        "too few to fit on. To score the model's own similarity on them, add similarity=saved."
    )


def _label_counts(split: Split) -> Counter[bool]:
    """Copies of a pair count once."""
    distinct = set(zip(map(question_of, split.pairs), split.labels or (), strict=True))
    return Counter(label for _, label in distinct)


def _rarer_label(split: Split) -> int:
    counts = _label_counts(split)
    return min(counts[True], counts[False])


def _split_files(folder: Path) -> dict[str, Path]:
    files = {}
    for split, names in _NAMES.items():
        found = [file for file in sorted(folder.iterdir()) if re.match(rf"({names})\.(?!(.*\.)?gold)", file.name, re.I)]
        if len(found) > 1:
            raise WicexpError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one file for each split.")
        if found:
            files[split] = found[0]
    if "train" not in files:
        raise WicexpError(f"{folder} has no file named train, such as train.csv. Give one file, or such a folder.")
    return files
