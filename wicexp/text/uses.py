"""Pairs of sentences that share a focus word, and WiC's file format for them."""

import io
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

from wicexp.errors import WicexpError
from wicexp.io import streams
from wicexp.io.rows import truth


class Use(NamedTuple):
    """A sentence, and which of its words is the focus."""

    words: tuple[str, ...]
    focus: int


class Pair(NamedTuple):
    lemma: str
    part_of_speech: str
    uses: tuple[Use, Use]


@dataclass(frozen=True)
class Split:
    pairs: list[Pair]
    labels: list[bool] | None
    ids: list[str] = field(default_factory=list, repr=False, compare=False)
    """Where the file has its own."""

    def part(self, indices: list[int]) -> "Split":
        labels, ids = self.labels and [self.labels[at] for at in indices], self.ids and [self.ids[at] for at in indices]
        return Split([self.pairs[at] for at in indices], labels, ids)


def read_wic(path: Path, names: list[str]) -> dict[str, Split]:
    """Read the named splits from a folder or a zip file. Only the test split may be absent or lack its labels."""
    try:
        if path.is_dir():
            return _splits(path, names)
        with zipfile.ZipFile(path) as archive:
            return _splits(zipfile.Path(archive), names)
    except FileNotFoundError as error:
        raise WicexpError(f"{path}: no such file or folder.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise WicexpError(f"{path} is neither a folder nor a whole zip file. Give WiC's folder or its zip.") from error
    except OSError as error:
        raise WicexpError(f"Cannot read {error.filename or path}: {error.strerror}.") from error


def _splits(root: Traversable, names: list[str]) -> dict[str, Split]:
    splits = {}
    for name in names:
        data, gold = _find(root, f"{name}.data.txt"), _find(root, f"{name}.gold.txt")
        if name != "test" and not (data and gold):
            raise WicexpError(f"{root} has no {name}.{'gold' if data else 'data'}.txt. Unpack WiC's zip there again.")
        if data is None:
            continue
        pairs = [_pair(line, place) for place, line in _lines(data)]
        labels = [_label(line, place) for place, line in _lines(gold)] if gold else None
        if not pairs:
            raise WicexpError(f"{data} is empty.")
        if labels is not None and len(labels) != len(pairs):
            raise WicexpError(f"{gold} has {len(labels):,} labels, but {data} has {len(pairs):,} pairs.")
        if name == "train" and len(set(labels or [])) < 2:
            raise WicexpError(f"{gold} needs both T and F: nothing can be fitted on one label alone.")
        splits[name] = Split(pairs, labels)
    return splits


def _find(folder: Traversable, name: str, depth: int = 2) -> Traversable | None:
    if (folder / name).is_file():
        return folder / name
    inner = sorted((entry for entry in folder.iterdir() if depth and entry.is_dir()), key=lambda entry: entry.name)
    return next((found for entry in inner if (found := _find(entry, name, depth - 1))), None)


def _lines(file: Traversable) -> list[tuple[str, str]]:
    """Each line that isn't blank, with its place for messages."""
    content = file.read_bytes()
    try:
        text = streams.as_text(io.BytesIO(content), streams.encoding_of(content[:4096]) or "ascii").read()
    except UnicodeError as error:
        raise WicexpError(f"{file} is damaged: it is not text.") from error
    lines = enumerate(streams.decode_stray_bytes(text).split("\n"), 1)
    return [(f"{file}, line {number}", line) for number, line in lines if line.strip()]


def _pair(line: str, place: str) -> Pair:
    try:
        return parse_wic_line(line)
    except WicexpError as error:
        raise WicexpError(f"{place}: {error}") from error


def parse_wic_line(line: str) -> Pair:
    fields = [cell.strip(" ") for cell in line.rstrip().split("\t")]
    indices = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", fields[2]) if len(fields) == 5 else None
    if not indices:
        raise WicexpError(
            "expected five fields between tabs: word, part of speech, indices such as 2-0, and two sentences."
        )
    # The indices count single ASCII spaces. A no-break space is part of a word.
    first, second = (Use(tuple(fields[2 + side].split(" ")), int(indices[side])) for side in (1, 2))
    for side, use in enumerate((first, second), 1):
        if use.focus >= len(use.words):
            raise WicexpError(f"index {use.focus} is past the {len(use.words)} words of sentence {side}.")
    return Pair(fields[0], fields[1], (first, second))


def _label(line: str, place: str) -> bool:
    if (label := truth(line)) is None:
        raise WicexpError(f"{place}: the label is {line.strip()[:20]!r}, not T or F.")
    return label
