"""A user's labelled pairs: one file to cross-validate, or a folder with a file for each split."""

import re
from collections import Counter
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.tasks.pairs.files import read_split
from wicexp.tasks.pairs.folds import lemma_folds
from wicexp.text.uses import Split

MOST_TO_CROSS_VALIDATE = 10_000
_NAMES = {"train": "train|training", "dev": "dev|val|valid|validation", "test": "test"}


def read_user_splits(
    path: Path, wants_test: bool, fold_count: int, fits: bool, holds_out: bool = False
) -> tuple[dict[str, Split], list[int] | None]:
    """Give the splits. If dev is train again, also give each pair's fold. With `holds_out`, it never is."""
    files = _split_files(path, wants_test) if path.is_dir() else {"train": path}
    splits = {name: read_split(file, needs_labels=name != "test") for name, file in files.items()}
    train = splits["train"]
    if not fits:
        return {"train": train, "dev": splits.get("dev", train)} | splits, None
    counts = Counter(train.labels)
    if min(counts[True], counts[False]) < (1 if "dev" in splits else 3):
        raise WicexpError(
            f"{files['train']} has {counts[True]} pairs with the same sense and {counts[False]} with different ones, "
            "too few to fit on. To score the model's own similarity on them, add similarity=saved."
        )
    if "dev" in splits:
        return splits, None
    folds = lemma_folds(train, min(fold_count, *counts.values()))
    if len(folds) <= MOST_TO_CROSS_VALIDATE and not holds_out:
        return {"train": train, "dev": train} | splits, folds
    divided = {
        name: train.part([at for at, fold in enumerate(folds) if bool(fold) == (name == "train")])
        for name in ("train", "dev")
    }
    return divided | splits | divided, None


def _split_files(folder: Path, wants_test: bool) -> dict[str, Path]:
    files = {}
    for split, names in _NAMES.items():
        found = [file for file in sorted(folder.iterdir()) if re.match(rf"({names})\.(?!(.*\.)?gold)", file.name, re.I)]
        if len(found) > 1:
            raise WicexpError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one file for each split.")
        if found and (wants_test or split != "test"):
            files[split] = found[0]
    if "train" not in files:
        raise WicexpError(f"{folder} has no file named train, such as train.csv. Give one file, or such a folder.")
    return files
