"""A user's labelled pairs: one file to cross-validate, or a folder with a file for each split."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from wicexp.data.pair_files import read_split
from wicexp.data.text.uses import Split
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.audit import TRAIN_IN_HELD_OUT, pair_key, read_hidden_test, without_copies, without_leaks
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.folds import lemma_folds
from wicexp.tasks.splits import SPLITS, split_named

MOST_TO_CROSS_VALIDATE = 10_000
"""A file with more pairs than this gives one fold to dev, and is not cross-validated."""
_MIN_PAIRS_PER_LABEL = 3
"""How many distinct pairs of each label cross-validation needs."""


def read_user_benchmark(
    name: str, path: Path, fold_count: int, *, wants_test: bool, fits: bool, is_for_tuning: bool
) -> Benchmark:
    """Read a file or a folder, and make the splits that it lacks.

    Args:
        name: The benchmark's name.
        path: The file or the folder.
        fold_count: The number of folds, wherever pairs are cross-validated.
        wants_test: Whether the test split is scored. If not, only the test sentences are read.
        fits: Whether anything is fitted on the pairs. If not, no pairs are set aside for training.
        is_for_tuning: Whether an encoder learns from train, which then cannot be cross-validated.
    """
    files = _split_files(path) if path.is_dir() else {"train": path}
    splits = {}
    for split, file in files.items():
        if wants_test or split != "test":
            splits[split] = read_split(file, needs_labels=split != "test")
    benchmark = Benchmark(name, splits, is_for_tuning=is_for_tuning)
    for split in splits:
        is_scored = split != "train" or "dev" not in splits  # Without a dev file, train is scored too.
        if is_scored:
            benchmark = without_copies(benchmark, split)
    if not fits:
        if "dev" in splits:
            return benchmark
        return _with_splits(benchmark, train=benchmark.splits["train"], dev=benchmark.splits["train"])

    if "test" in files and not wants_test:
        benchmark = replace(benchmark, hidden_test=read_hidden_test(files["test"]))
    benchmark = without_leaks(benchmark, trims_dev=True)
    has_dev = "dev" in benchmark.splits and bool(benchmark.splits["dev"].pairs)
    _require_enough_to_fit(benchmark, files["train"], fewest=1 if has_dev else _MIN_PAIRS_PER_LABEL)
    if not has_dev:
        benchmark = _with_dev_from_train(benchmark, fold_count)
    return replace(benchmark, selection_folds=_selection_folds(benchmark, fold_count))


def _with_dev_from_train(benchmark: Benchmark, fold_count: int) -> Benchmark:
    """Use all of train as a cross-validated dev split. For a large file or a tuned encoder, hold out one fold."""
    train = benchmark.splits["train"]
    folds = lemma_folds(train, min(fold_count, _rarer_label_count(train)))
    if len(train.pairs) <= MOST_TO_CROSS_VALIDATE and not benchmark.is_for_tuning:
        return replace(_with_splits(benchmark, train=train, dev=train), folds=folds)
    first_fold = [row for row, fold in enumerate(folds) if fold == 0]
    other_folds = [row for row, fold in enumerate(folds) if fold != 0]
    return _with_splits(benchmark, train=train.subset(other_folds), dev=train.subset(first_fold))


def _with_splits(benchmark: Benchmark, *, train: Split, dev: Split) -> Benchmark:
    splits = {"train": train, "dev": dev}
    if "test" in benchmark.splits:
        splits["test"] = benchmark.splits["test"]
    return replace(benchmark, splits=splits)


def _selection_folds(benchmark: Benchmark, fold_count: int) -> list[int] | None:
    """Return dev's folds for nested cross-validation, or None if the reported score comes from a test split."""
    if benchmark.has_test_labels:
        return None
    if benchmark.folds:
        return benchmark.folds
    if benchmark.hidden_test:  # The user is tuning on dev, and will score test later.
        return None
    dev = benchmark.splits["dev"]
    count = min(fold_count, _rarer_label_count(dev))
    return lemma_folds(dev, count) if count >= 2 else None


def _require_enough_to_fit(benchmark: Benchmark, train_file: Path, *, fewest: int) -> None:
    """Refuse a training split that has fewer than `fewest` distinct pairs of either label."""
    train = benchmark.splits["train"]
    if _rarer_label_count(train) >= fewest:
        return
    counts = _label_counts(train)
    dropped = benchmark.left_out[TRAIN_IN_HELD_OUT]
    besides = f" besides the {dropped:,} that are also in dev or test" if dropped else ""
    raise WicexpError(
        f"{train_file} has {counts[True]} pairs with the same sense and {counts[False]} with different ones{besides}, "
        "too few to fit on. To score the model's own similarity on them, add similarity=saved."
    )


def _label_counts(split: Split) -> Counter[bool]:
    """Count the pairs of each label. Copies of a pair count once."""
    distinct = {(pair_key(pair), label) for pair, label in zip(split.pairs, split.labels or (), strict=True)}
    return Counter(label for _, label in distinct)


def _rarer_label_count(split: Split) -> int:
    counts = _label_counts(split)
    return min(counts[True], counts[False])


def _split_files(folder: Path) -> dict[str, Path]:
    """Find each split's file in a folder, by names such as train.csv and val.jsonl."""
    files = {}
    for split in SPLITS:
        matches = [file for file in sorted(folder.iterdir()) if _split_of_file(file) == split]
        if len(matches) > 1:
            raise WicexpError(
                f"{folder} has both {matches[0].name} and {matches[1].name}. Keep one file for each split."
            )
        if matches:
            files[split] = matches[0]
    if "train" not in files:
        raise WicexpError(f"{folder} has no file named train, such as train.csv. Give one file, or such a folder.")
    return files


def _split_of_file(file: Path) -> str | None:
    """Return the split whose pairs a file holds, or None for any other file, such as the labels in dev.gold.txt."""
    stem, *suffixes = file.name.lower().split(".")
    if not suffixes or any(suffix.startswith("gold") for suffix in suffixes):
        return None
    return split_named(stem)
