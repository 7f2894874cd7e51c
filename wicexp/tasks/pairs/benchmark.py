"""A data set of labelled pairs, and reading its splits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wicexp.datasets import BUNDLED, find_file, unpacked
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.files import gold_name, read_split
from wicexp.text.uses import Split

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


def read_named_splits(folder: Path, files: Mapping[str, str]) -> dict[str, Split]:
    """Only the test split may be absent or lack its labels."""
    if not folder.is_dir():
        raise WicexpError(f"{folder} is neither a folder nor a whole zip file. Give the data set's folder or its zip.")
    splits = {}
    for split in (split for split in _WIC_FILES if split in files):
        data, gold = find_file(folder, files[split]), find_file(folder, gold_name(files[split]))
        if split != "test" and not (data and gold):
            raise WicexpError(
                f"{folder} has no {gold_name(files[split]) if data else files[split]}. Unpack it there again."
            )
        if data:
            read = read_split(data, needs_labels=split != "test", gold=gold, checks_positions=False)
            has_ids = read.ids != [str(number) for number in range(1, len(read.pairs) + 1)]
            splits[split] = read if has_ids or read.has_idx else replace(read, ids=[])
        if split == "train" and len(set(splits[split].labels or [])) < 2:
            raise WicexpError(f"{gold} needs both T and F: nothing can be fitted on one label alone.")
    return splits


def read_wic(path: Path, names: list[str]) -> dict[str, Split]:
    """Read the named splits from a folder or a zip that is laid out as WiC's."""
    with unpacked([path]) as folder:
        return read_named_splits(folder, {name: _WIC_FILES[name] for name in names})
