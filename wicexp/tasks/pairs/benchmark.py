"""A data set of labelled pairs, and reading its splits."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wicexp.data.datasets import BUNDLED, find_file, require_file, unpacked
from wicexp.data.pair_files import gold_name, read_split
from wicexp.data.text.uses import Pair, Split
from wicexp.errors import WicexpError

SAMPLE_PAIRS = BUNDLED / "sample_pairs"
_WIC_FILES = {split: f"{split}.data.txt" for split in ("train", "dev", "test")}


@dataclass(frozen=True)
class Benchmark:
    """Stored runs know their data by a hash of this class's repr, so its name and its shown fields must stay."""

    name: str
    splits: dict[str, Split]
    folds: list[int] | None = field(default=None, repr=False)
    """Each training pair's fold, where dev is train again and must be cross-validated."""
    is_for_tuning: bool = field(default=False, repr=False)
    """An encoder that was tuned on train has seen all its folds, so nothing is cross-validated."""
    languages: dict[str, list[str]] = field(default_factory=dict, repr=False)
    """For the splits that join several, each pair's language."""
    selection_folds: list[int] | None = field(default=None, repr=False)
    """Each dev pair's fold, where no test split would correct the figure of the system that dev selects."""
    hidden_test: list[Pair] = field(default_factory=list, repr=False)
    """Under task.test=false, the test pairs without their labels. They serve only to be kept out of training."""
    left_out: dict[str, int] = field(default_factory=dict, repr=False)
    """How many pairs were dropped from a split, by the reason."""

    @property
    def has_test_labels(self) -> bool:
        return "test" in self.splits and bool(self.splits["test"].labels)

    @property
    def held_out_pairs(self) -> list[Pair]:
        """Those of dev and of test, which nothing may be trained on."""
        scored = [pair for name, split in self.splits.items() if name != "train" for pair in split.pairs]
        return scored + self.hidden_test


def read_named_splits(folder: Path, files: Mapping[str, str]) -> dict[str, Split]:
    """Only the test split may be absent or lack its labels."""
    if not folder.is_dir():
        raise WicexpError(f"{folder} is neither a folder nor a whole zip file. Give the data set's folder or its zip.")
    splits = {}
    for split in (split for split in _WIC_FILES if split in files):
        data = require_file(folder, files[split]) if find_file(folder, files[split]) else None
        gold = data and _gold_of(data, folder)
        if split != "test" and not (data and gold):
            raise WicexpError(
                f"{folder} has no {gold_name(data.name) if data else files[split]}. Unpack it there again."
            )
        if data:
            read = read_split(data, needs_labels=split != "test", gold=gold)
            has_ids = read.ids != [str(number) for number in range(1, len(read.pairs) + 1)]
            splits[split] = read if has_ids or read.has_idx else replace(read, ids=[])
        if split == "train" and len(set(splits[split].labels or [])) < 2:
            raise WicexpError(f"{gold} needs both T and F: nothing can be fitted on one label alone.")
    return splits


def _gold_of(data: Path, folder: Path) -> Path | None:
    """The file with the labels: beside the data, or else anywhere in the data set's folder."""
    beside = data.with_name(gold_name(data.name))
    return beside if beside.is_file() else find_file(folder, glob.escape(beside.name))


def read_wic(path: Path, names: list[str]) -> dict[str, Split]:
    """Read the named splits from a folder or a zip that is laid out as WiC's."""
    with unpacked([path]) as folder:
        return read_named_splits(folder, {name: _WIC_FILES[name] for name in names})
