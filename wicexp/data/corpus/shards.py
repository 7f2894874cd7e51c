"""A prepared corpus on disk: memory-mapped arrays, so that opening one costs the same at any size."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.ptb import make_tokenizer
from wicexp.data.text.vocabulary import UNK, Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, require_unchanged

FORMAT = 1
SPLITS = ("train", "valid")


class ShardWriter:
    """Appends to a ragged array: `NAME.values` holds the items end to end, `NAME.offsets` where each one lies."""

    def __init__(self, folder: Path, name: str) -> None:
        self._values, self._offsets = folder / f"{name}.values", folder / f"{name}.offsets"
        self._values.write_bytes(b"")
        self._offsets.write_bytes(bytes(8))
        self.items = self.size = 0

    def append(self, values: NDArray[Any], lengths: NDArray[np.int64]) -> None:
        for path, array in ((self._values, values), (self._offsets, (self.size + np.cumsum(lengths)).astype("<i8"))):
            with path.open("ab") as file:
                file.write(array.tobytes())
        self.items += len(lengths)
        self.size += len(values)


class Shard:
    def __init__(self, folder: Path, name: str, dtype: str = "<u4") -> None:
        values, offsets = folder / f"{name}.values", folder / f"{name}.offsets"
        try:
            self.offsets = np.asarray(np.memmap(offsets, "<i8", "r"))
            self.values = np.asarray(np.memmap(values, dtype, "r")) if values.stat().st_size else np.empty(0, dtype)
            if self.offsets[-1] != len(self.values):
                raise ValueError("sizes differ")
        except (OSError, ValueError) as error:
            raise WicexpError(f"The shards in {folder} are damaged. Delete that folder to make them again.") from error

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[Any]:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.offsets[indices + 1] - self.offsets[indices]


class Corpus:
    """One shard for each source and split. An id past the vocabulary stands for the spelling of an unknown word."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info = read_json(folder / "corpus.json", FORMAT)
        self.tokenizer = make_tokenizer(self.info["settings"])
        self.vocabulary = Vocabulary.load(folder / "vocab.txt")
        self.counts: NDArray[np.int64] = np.array(self.info["counts"], np.int64)
        self.train = {name: Shard(folder, f"{name}.train") for name in self.info["sources"]}
        self.valid = {name: Shard(folder, f"{name}.valid") for name in self.info["sources"]}
        self._rare = Shard(folder, "rare", "u1")

    def check(self) -> None:
        """Refuse damaged shards. Those of the first release have no checksums, so only their form is checked."""
        advice = f"Delete {self.folder} to make the shards again."
        require_unchanged(self.folder, self.info.get("files", {}), advice)
        for shard in () if "files" in self.info else (*self.train.values(), *self.valid.values()):
            if np.diff(shard.offsets).min(initial=1) < 1 or shard.values.min(initial=UNK) < UNK:
                raise WicexpError(f"The shards are damaged. {advice}")

    def spelling(self, token: int) -> str:
        known = self.vocabulary.tokens
        return known[token] if token < len(known) else self._rare[token - len(known)].tobytes().decode()

    @property
    def coverage(self) -> float:
        """The share of its running words that are in the vocabulary."""
        sources = self.info["sources"].values()
        total = sum(source["train_tokens"] + source["valid_tokens"] for source in sources)
        return 1 - sum(source["unknown_tokens"] for source in sources) / total

    def summary(self) -> str:
        lines = [f"Vocabulary: {len(self.vocabulary):,} tokens"]
        for name, source in self.info["sources"].items():
            total = source["train_tokens"] + source["valid_tokens"]
            lines.append(
                f"{name}: {source['documents']:,} documents, {total:,} words ({source['valid_tokens']:,} held out), "
                f"{source['unknown_tokens']:,} unknown ({source['unknown_tokens'] / total:.1%})"
            )
            lines += [f"  {note}" for note in source["notes"] or ["nothing skipped"]]
        return "\n".join(lines)
