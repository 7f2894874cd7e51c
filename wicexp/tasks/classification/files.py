"""Texts with one of two labels: IMDB's reviews, or a user's own table."""

import io
import re
import tarfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from wicexp.data.paths import Paths, user_path
from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.io.download import fetch
from wicexp.io.rows import BadRows, Columns, read_lines, read_table, truth

URL = "https://ai.stanford.edu/~amaas/data/sentiment/aclImdb_v1.tar.gz"
SHA256 = "c40f74a18d3b61f90feba1e17730e0d38e8b97c05fde7008942e91923d1658fe"
TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".json", ".jsonl"}
_ALIASES = {"review": "text", "sentence": "text", "sentiment": "label", "class": "label"}

_REVIEW = re.compile(r"(?:^|/)(train|test)/(pos|neg)/[^./][^/]*\.txt$")
_SPLITS = {"train": "train", "training": "train", "test": "test"} | dict.fromkeys(
    ["dev", "val", "valid", "validation"], "dev"
)
_FEWEST = 5
Labelled = list[tuple[str, str]]


class Source(Protocol):
    path: str | None
    url: str | None
    test: bool


@dataclass(frozen=True)
class Reviews:
    name: str
    labels: tuple[str, str]
    splits: dict[str, tuple[list[str], list[bool]]]
    left_out: dict[str, int] = field(default_factory=dict, repr=False)


def without_markup(text: str) -> str:
    return re.sub(r"<br\s*/?>", " ", text, flags=re.I)


def load_reviews(task: Source, places: Paths) -> Reviews:
    """Dev is a tenth of the training texts. A table without a `split` column also gives a fifth to test."""
    path = user_path(task.path) if task.path else _find_imdb(task, places)
    if not path.exists():
        raise WicexpError(f"{path}: no such file or folder.")
    is_imdb = path.is_dir() or _is_archive(path)
    splits = _imdb(path, wants_test=task.test) if is_imdb else _table(path)
    if "" in splits:
        splits["test"], splits["train"] = _held_out(splits.pop(""), 5)
    leaked = 0 if is_imdb else _drop_leaks(splits)
    if "dev" not in splits:
        splits["dev"], splits["train"] = _held_out(splits["train"], 10)
    counts = Counter(label for split in splits.values() for _, label in split)
    if len(counts) != 2 or min(counts.values()) < _FEWEST or len({label for _, label in splits["train"]}) < 2:
        found = ", ".join(f"{label[:30]} ({count:,})" for label, count in counts.most_common(6)) or "none"
        raise WicexpError(
            f"{path} needs two labels to train on, with {_FEWEST} texts or more of each. It has: {found}."
        )
    low, high = sorted(counts, key=lambda label: (bool(truth(label)), label))
    kept = [name for name in ("train", "dev", "test") if splits.get(name) and (task.test or name != "test")]
    columns = {
        name: ([without_markup(t) for t, _ in splits[name]], [label == high for _, label in splits[name]])
        for name in kept
    }
    return Reviews(
        "imdb" if is_imdb else "texts", (low, high), columns, {"training texts that are also in dev or test": leaked}
    )


def read_texts(path: Path) -> Iterator[tuple[str, str]]:
    """The ids and texts to classify: a table's column, or each line of a text file."""
    if not TABLE_SUFFIXES & {suffix.lower() for suffix in path.suffixes}:
        yield from ((str(number), line) for number, line in enumerate(read_lines(path), 1))
        return
    bad = BadRows(path)
    for number, row in enumerate(read_table(path, Columns(("text",), ("id",), _ALIASES)), 1):
        if row.fault:
            bad.add(row, row.fault)
        elif not bad.lines:
            yield row.cells.get("id", str(number)).strip(), row.cells["text"]
    bad.refuse()


def _find_imdb(task: Source, places: Paths) -> Path:
    folder = places.data_folder
    for pattern in ("imdb/aclImdb", "aclImdb", "imdb/train", "imdb/*.tar.gz", "aclImdb*.tar.gz"):
        for path in sorted(folder.glob(pattern)) if folder else ():
            return path.parent if path.name == "train" else path
    return fetch(
        "IMDB", task.url or URL, places.cache_folder / "imdb" / "aclImdb_v1.tar.gz", SHA256, offline=places.offline
    )


def _is_archive(path: Path) -> bool:
    with streams.open_bytes(path) as file:
        return file.read(262).endswith(b"ustar")


def _imdb(path: Path, *, wants_test: bool) -> dict[str, Labelled]:
    found = defaultdict(list)
    try:
        for place, content in _files(path, wants_test=wants_test):
            found[place[1]].append(
                (
                    place[0].lstrip("/"),
                    "".join(streams.decoded(io.BytesIO(content), place.string)),
                    place[2],
                )
            )
    except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
        raise WicexpError(
            f"{path} is cut short, damaged or unreadable ({error}). Copy or download it again."
        ) from error
    if "train" not in found:
        raise WicexpError(
            f"{path} has no reviews in train/pos and train/neg. Give IMDB's archive or folder, or a table."
        )
    return {split: [(text, label) for _, text, label in sorted(reviews)] for split, reviews in found.items()}


def _files(path: Path, *, wants_test: bool) -> Iterator[tuple[re.Match[str], bytes]]:
    def wanted(name: str) -> re.Match[str] | None:
        return place if (place := _REVIEW.search(name)) and (wants_test or place[1] == "train") else None

    if path.is_dir():
        yield from ((place, file.read_bytes()) for file in path.rglob("*.txt") if (place := wanted(file.as_posix())))
        return
    with streams.open_bytes(path) as file, tarfile.open(fileobj=file, mode="r|") as archive:
        for member in archive:
            if member.isfile() and (place := wanted(member.name)) and (content := archive.extractfile(member)):
                yield place, content.read()


def _table(path: Path) -> dict[str, Labelled]:
    splits: dict[str, Labelled] = defaultdict(list)
    bad, spellings = BadRows(path), dict[object, str]()
    for row in read_table(path, Columns(("text", "label"), ("split",), _ALIASES)):
        label, split = row.cells.get("label", "").strip(), row.cells.get("split")
        if row.fault or not label:
            bad.add(row, row.fault or "the label is empty")
        elif split is not None and split.strip().lower() not in _SPLITS:
            bad.add(row, f"the split is {split[:20]!r}, not train, dev or test")
        else:
            label = spellings.setdefault(label.casefold() if truth(label) is None else truth(label), label)
            splits["" if split is None else _SPLITS[split.strip().lower()]].append((row.cells.get("text", ""), label))
    bad.refuse()
    return splits


def _held_out(texts: Labelled, one_in: int) -> tuple[Labelled, Labelled]:
    """A share of each label's texts, chosen by their hashes: the same for any seed, and copies stay together."""
    held = set()
    for label in {label for _, label in texts}:
        ranked = sorted(
            {text for text, its in texts if its == label}, key=lambda t: (zlib.crc32(t.encode(errors="replace")), t)
        )
        held.update(ranked[: max(1, len(ranked) // one_in)])
    return [item for item in texts if item[0] in held], [item for item in texts if item[0] not in held]


def _drop_leaks(splits: dict[str, Labelled]) -> int:
    """Take the texts of dev and test out of train, and give their number. IMDB's published splits stay as they are."""
    held_out = {text for name in ("dev", "test") for text, _ in splits.get(name, ())}
    train = splits["train"]
    splits["train"] = [(text, label) for text, label in train if text not in held_out]
    return len(train) - len(splits["train"])
