"""A user's labelled pairs: one file to cross-validate, or a folder with a file for each split."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.tasks.pairs.audit import DEV_IN_TEST, TRAIN_IN_HELD_OUT, question_of, read_hidden_test, rows_not_among
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.files import read_split
from wicexp.tasks.pairs.folds import lemma_folds
from wicexp.text.uses import Split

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
    if not fits:
        return Benchmark(name, {"train": splits["train"], "dev": splits["train"]} | splits, None, is_for_tuning)
    hidden_test = read_hidden_test(files["test"]) if "test" in files and not wants_test else []
    benchmark = _without_leaks(Benchmark(name, splits, None, is_for_tuning, hidden_test=hidden_test))
    _require_enough_to_fit(benchmark, files["train"])
    has_test_labels = "test" in splits and bool(splits["test"].labels)

    if "dev" in benchmark.splits:
        dev = benchmark.splits["dev"]
        dev_folds = min(fold_count, _rarer_label(dev))
        if has_test_labels or hidden_test or dev_folds < 2:
            return benchmark
        return replace(benchmark, selection_folds=lemma_folds(dev, dev_folds))

    train = benchmark.splits["train"]
    if len(train.pairs) > MOST_TO_CROSS_VALIDATE or is_for_tuning:
        folds = lemma_folds(train, min(max(fold_count, 3), _rarer_label(train)))
        return _with_held_out_folds(benchmark, folds, makes_test="test" not in files, wants_test=wants_test)
    folds = lemma_folds(train, min(fold_count, _rarer_label(train)))
    splits = {"train": train, "dev": train} | benchmark.splits
    return replace(benchmark, splits=splits, folds=folds, selection_folds=None if has_test_labels else folds)


def _without_leaks(benchmark: Benchmark) -> Benchmark:
    """Test keeps all its pairs, dev those that test lacks, and train those that both lack. An empty dev goes."""
    splits, left_out = dict(benchmark.splits), {}
    test_pairs = splits["test"].pairs if "test" in splits else benchmark.hidden_test
    for name, others, reason in (
        ("dev", test_pairs, DEV_IN_TEST),
        ("train", benchmark.held_out_pairs, TRAIN_IN_HELD_OUT),
    ):
        if name in splits:
            kept = rows_not_among(splits[name], others)
            left_out[reason] = len(splits[name].pairs) - len(kept)
            splits[name] = splits[name].part(kept)
    if "dev" in splits and not splits["dev"].pairs:
        del splits["dev"]
    return replace(benchmark, splits=splits, left_out=left_out)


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


def _with_held_out_folds(benchmark: Benchmark, folds: list[int], *, makes_test: bool, wants_test: bool) -> Benchmark:
    """The first fold becomes dev and, with `makes_test`, the second becomes test."""
    pairs, splits, hidden_test = benchmark.splits["train"], dict(benchmark.splits), benchmark.hidden_test

    def part(is_wanted: Callable[[int], bool]) -> Split:
        return pairs.part([index for index, fold in enumerate(folds) if is_wanted(fold)])

    train = part(lambda fold: fold > (1 if makes_test else 0))
    if len(set(train.labels or ())) < 2:
        raise WicexpError(f"{benchmark.name} has too few pairs to hold some out. Give a folder with train and dev.")
    splits = {"train": train, "dev": part(lambda fold: fold == 0)} | {k: v for k, v in splits.items() if k == "test"}
    if makes_test and wants_test:
        splits["test"] = part(lambda fold: fold == 1)
    elif makes_test:
        hidden_test = part(lambda fold: fold == 1).pairs
    return replace(benchmark, splits=splits, hidden_test=hidden_test)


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
