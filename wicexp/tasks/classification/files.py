"""Read labelled texts, from IMDB or from a user's table, and make any missing splits."""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from wicexp.errors import WicexpError
from wicexp.io.rows import BadRows, Columns, read_lines, read_table, truth
from wicexp.tasks.classification.dataset import LabelledText, TextDataset, TextSplit
from wicexp.tasks.classification.imdb import is_folder_or_archive, read_imdb
from wicexp.tasks.splits import HELD_OUT_SPLITS, SPLITS, split_named

TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".json", ".jsonl"}
_COLUMN_ALIASES = {"review": "text", "sentence": "text", "sentiment": "label", "class": "label"}
_LABELLED_COLUMNS = Columns(required=("text", "label"), optional=("split",), aliases=_COLUMN_ALIASES)
_UNLABELLED_COLUMNS = Columns(required=("text",), optional=("id",), aliases=_COLUMN_ALIASES)
_UNSPLIT = "unsplit"
"""The placeholder split for the rows of a table that has no column `split`."""
_MIN_TEXTS_PER_LABEL = 5

TextsBySplit = dict[str, list[LabelledText]]


def without_markup(text: str) -> str:
    """Replace the HTML line breaks that IMDB's reviews have with spaces."""
    return re.sub(r"<br\s*/?>", " ", text, flags=re.IGNORECASE)


def load_texts(path: Path, *, wants_test: bool) -> TextDataset:
    """Read IMDB's archive or folder, or a table.

    A table without a column `split` gives a fifth of its texts to test. Data without a dev split gives a tenth of its
    training texts to dev.
    """
    if not path.exists():
        raise WicexpError(f"{path}: no such file or folder.")
    is_imdb = is_folder_or_archive(path)
    splits = read_imdb(path, wants_test=wants_test) if is_imdb else _read_labelled_table(path)
    if _UNSPLIT in splits:
        splits["train"], splits["test"] = _hold_out(splits.pop(_UNSPLIT), one_in=5)
    leak_count = 0
    if not is_imdb:  # IMDB's published splits stay as they are.
        train_size = len(splits.get("train", []))
        splits["train"] = _train_without_leaks(splits)
        leak_count = train_size - len(splits["train"])
    if "dev" not in splits:
        splits["train"], splits["dev"] = _hold_out(splits["train"], one_in=10)

    false_name, true_name = _label_names(splits, path)
    scored_splits = {}
    for name in SPLITS:
        if splits.get(name) and (wants_test or name != "test"):
            texts = [without_markup(item.text) for item in splits[name]]
            labels = [item.label == true_name for item in splits[name]]
            scored_splits[name] = TextSplit(texts, labels)
    return TextDataset(
        is_imdb=is_imdb,
        label_names=(false_name, true_name),
        splits=scored_splits,
        left_out={"training texts that are also in dev or test": leak_count},
    )


def read_texts(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the id and the text of each item to classify: each row of a table, or each line of a text file."""
    is_table = any(suffix.lower() in TABLE_SUFFIXES for suffix in path.suffixes)
    if not is_table:
        for number, line in enumerate(read_lines(path), start=1):
            yield str(number), line
        return
    bad_rows = BadRows(path)
    for number, row in enumerate(read_table(path, _UNLABELLED_COLUMNS), start=1):
        if row.fault:
            bad_rows.add(row, row.fault)
        elif not bad_rows.lines:  # After a bad row, the rest are only checked.
            yield row.cells.get("id", str(number)).strip(), row.cells["text"]
    bad_rows.refuse()


def _read_labelled_table(path: Path) -> TextsBySplit:
    """Read a table's texts by split. All spellings of a label are replaced by the spelling that comes first."""
    splits: TextsBySplit = defaultdict(list)
    bad_rows = BadRows(path)
    first_spellings: dict[str | bool, str] = {}
    for row in read_table(path, _LABELLED_COLUMNS):
        label = row.cells.get("label", "").strip()
        split_cell = row.cells.get("split")
        split = _UNSPLIT if split_cell is None else split_named(split_cell.strip())
        if row.fault or not label:
            bad_rows.add(row, row.fault or "the label is empty")
        elif split is None:
            bad_rows.add(row, f"the split is {row.cells['split'][:20]!r}, not train, dev or test")
        else:
            label = first_spellings.setdefault(_label_key(label), label)
            splits[split].append(LabelledText(row.cells.get("text", ""), label))
    bad_rows.refuse()
    return splits


def _label_key(label: str) -> str | bool:
    """Return a value that is equal for two spellings of one label, such as "Spam" and "spam", or "yes" and "1"."""
    truth_value = truth(label)
    return label.casefold() if truth_value is None else truth_value


def _label_names(splits: TextsBySplit, path: Path) -> list[str]:
    """Return the two label names. A name that means true, such as "yes", comes second; else they are sorted."""
    counts = Counter(item.label for items in splits.values() for item in items)
    train_labels = {item.label for item in splits["train"]}
    if len(counts) != 2 or min(counts.values()) < _MIN_TEXTS_PER_LABEL or len(train_labels) < 2:
        listed = ", ".join(f"{label[:30]} ({count:,})" for label, count in counts.most_common(6)) or "none"
        raise WicexpError(
            f"{path} needs two labels to train on, with {_MIN_TEXTS_PER_LABEL} texts or more of each. It has: {listed}."
        )
    return sorted(counts, key=lambda label: (truth(label) is True, label))


def _hold_out(items: list[LabelledText], *, one_in: int) -> tuple[list[LabelledText], list[LabelledText]]:
    """Return the texts that remain, and a share of each label's texts that is held out.

    The texts are picked by their hashes, so the split is the same for any seed, and copies of a text stay together.
    """
    held_out_texts = set()
    for label in {item.label for item in items}:
        texts = {item.text for item in items if item.label == label}
        shuffled = sorted(texts, key=lambda text: (zlib.crc32(text.encode(errors="replace")), text))
        count = max(1, len(shuffled) // one_in)
        held_out_texts.update(shuffled[:count])
    remaining = [item for item in items if item.text not in held_out_texts]
    held_out = [item for item in items if item.text in held_out_texts]
    return remaining, held_out


def _train_without_leaks(splits: TextsBySplit) -> list[LabelledText]:
    """Return the training texts that are in neither dev nor test."""
    held_out_texts = {item.text for name in HELD_OUT_SPLITS for item in splits.get(name, [])}
    return [item for item in splits.get("train", []) if item.text not in held_out_texts]
