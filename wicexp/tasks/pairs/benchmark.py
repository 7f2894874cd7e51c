"""A data set of labelled pairs, and reading its splits from files with known names."""

import glob
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wicexp.data.datasets import BUNDLED, find_file, open_unpacked, require_file
from wicexp.data.pair_files import gold_name, read_split
from wicexp.data.text.stored_forms import spell_split
from wicexp.data.text.uses import Pair, Split, sentence_key
from wicexp.errors import WicexpError
from wicexp.tasks.splits import SPLITS

SAMPLE_PAIRS = BUNDLED / "sample_pairs"
"""The folder of the model-labelled pairs that ship with wicexp, in WiC's file layout."""


@dataclass(frozen=True, repr=False)
class Benchmark:
    """A data set of labelled pairs, with the folds for cross-validation.

    Attributes:
        name: The name in records.
        splits: The splits by their names, in the order train, dev, test.
        folds: Each training pair's fold, if dev and train are the same pairs and must be cross-validated.
        is_for_tuning: Whether the encoder was tuned on train. A tuned encoder has seen every fold, so nothing is
            cross-validated.
        languages: Each pair's language, for the splits that join several languages.
        selection_folds: Each dev pair's fold for nested cross-validation. Without a test split, the plain dev
            accuracy of the system selected on dev would be too optimistic.
        hidden_test: Under task.test=false, the test pairs without their labels. They are only kept out of training.
        left_out: How many pairs were dropped from a split, by the reason.
    """

    name: str
    splits: dict[str, Split]
    folds: list[int] | None = None
    is_for_tuning: bool = False
    languages: dict[str, list[str]] = field(default_factory=dict)
    selection_folds: list[int] | None = None
    hidden_test: list[Pair] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name}={len(split.pairs)}" for name, split in self.splits.items())
        return f"Benchmark({self.name!r}, {sizes})"

    @property
    def has_test_labels(self) -> bool:
        """Whether there is a test split that can be measured."""
        return "test" in self.splits and bool(self.splits["test"].labels)

    @property
    def held_out_pairs(self) -> list[Pair]:
        """The pairs of dev and of test, which nothing may be trained on."""
        scored_pairs: list[Pair] = []
        for name, split in self.splits.items():
            if name != "train":
                scored_pairs.extend(split.pairs)
        return scored_pairs + self.hidden_test

    def digest(self) -> str:
        """Return a hash of the name, the pairs and the labels. Stored runs depend on every character that is hashed."""
        splits = ", ".join(f"{name!r}: {spell_split(split)}" for name, split in self.splits.items())
        spelled = "Benchmark(name=" + repr(self.name) + ", splits={" + splits + "})"
        return hashlib.sha256(spelled.encode()).hexdigest()

    def wording_digest(self) -> str:
        """Return a hash of what `digest` leaves out: the ids, and how the sentences were spaced and spelled."""
        content = []
        for split in self.splits.values():
            sentences = [sentence_key(use.words) for pair in split.pairs for use in pair.uses]
            content.append((split.ids, sentences))
        return hashlib.sha256(ascii(content).encode()).hexdigest()


def read_named_splits(folder: Path, files: Mapping[str, str]) -> dict[str, Split]:
    """Read each split from the file that matches its pattern. Only test may be absent or lack its labels."""
    if not folder.is_dir():
        raise WicexpError(f"{folder} is neither a folder nor a whole zip file. Give the data set's folder or its zip.")
    splits = {}
    for name in SPLITS:
        if name not in files:
            continue
        is_required = name != "test"
        if not find_file(folder, files[name]):
            if is_required:
                raise WicexpError(f"{folder} has no {files[name]}. Unpack it there again.")
            continue
        data_file = require_file(folder, files[name])
        gold_file = _find_gold(data_file, folder)
        if is_required and gold_file is None:
            raise WicexpError(f"{folder} has no {gold_name(data_file.name)}. Unpack it there again.")
        split = read_split(data_file, needs_labels=is_required, gold=gold_file)
        if name == "train" and len(set(split.labels or [])) < 2:
            raise WicexpError(f"{gold_file} needs both T and F: nothing can be fitted on one label alone.")
        splits[name] = _without_row_numbers(split)
    return splits


def _find_gold(data_file: Path, folder: Path) -> Path | None:
    """Find the file with the labels: beside the data, or else anywhere in the data set's folder."""
    beside = data_file.with_name(gold_name(data_file.name))
    return beside if beside.is_file() else find_file(folder, glob.escape(beside.name))


def _without_row_numbers(split: Split) -> Split:
    """Drop ids that only count the rows from 1, unless they come from SuperGLUE's field `idx`."""
    row_numbers = [str(number) for number in range(1, len(split.pairs) + 1)]
    if split.ids == row_numbers and not split.has_idx:
        return replace(split, ids=[])
    return split


def read_wic(path: Path, names: list[str]) -> dict[str, Split]:
    """Read the named splits from a folder or a zip in WiC's file layout."""
    with open_unpacked([path]) as folder:
        return read_named_splits(folder, {name: f"{name}.data.txt" for name in names})
