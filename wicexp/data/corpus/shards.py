"""A prepared corpus on disk: memory-mapped arrays, so that opening a corpus costs the same at any size."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.stored_forms import make_tokenizer
from wicexp.data.text.vocabulary import UNK, Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import read_json, require_unchanged

FORMAT = 1
INFO_FILE = "corpus.json"
VOCABULARY_FILE = "vocab.txt"
RARE_WORDS = "rare"
"""The name of the shard that holds the spellings of words outside the vocabulary, in UTF-8."""
TOKEN_DTYPE = "<u4"
_OFFSET_DTYPE = "<i8"


class ShardWriter:
    """Appends to a ragged array: `NAME.values` holds the items end to end, and `NAME.offsets` their boundaries."""

    def __init__(self, folder: Path, name: str) -> None:
        self._values_file = folder / f"{name}.values"
        self._offsets_file = folder / f"{name}.offsets"
        self._values_file.write_bytes(b"")
        self._offsets_file.write_bytes(np.zeros(1, _OFFSET_DTYPE).tobytes())
        self.item_count = 0
        self.value_count = 0

    def append(self, values: NDArray[np.unsignedinteger], lengths: NDArray[np.int64]) -> None:
        """Append `len(lengths)` items. `values` holds the items end to end."""
        ends = self.value_count + np.cumsum(lengths)
        with self._values_file.open("ab") as file:
            file.write(values.tobytes())
        with self._offsets_file.open("ab") as file:
            file.write(ends.astype(_OFFSET_DTYPE).tobytes())
        self.item_count += len(lengths)
        self.value_count += len(values)


class Shard:
    """A ragged array that `ShardWriter` wrote. `shard[i]` is item i, such as the token ids of one example."""

    def __init__(self, folder: Path, name: str, dtype: str = TOKEN_DTYPE) -> None:
        values_file = folder / f"{name}.values"
        try:
            self.offsets = np.asarray(np.memmap(folder / f"{name}.offsets", _OFFSET_DTYPE, "r"))
            if values_file.stat().st_size:
                self.values = np.asarray(np.memmap(values_file, dtype, "r"))
            else:
                self.values = np.empty(0, dtype)  # An empty file cannot be mapped.
            if self.offsets[-1] != len(self.values):
                raise ValueError("sizes differ")
        except (OSError, ValueError) as error:
            raise WicexpError(f"The shards in {folder} are damaged. Delete that folder to make them again.") from error

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> NDArray[np.uint32]:
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def __repr__(self) -> str:
        return f"<Shard of {len(self):,} examples>"

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the lengths of the items at these indices."""
        return self.offsets[indices + 1] - self.offsets[indices]

    def joined(self, indices: NDArray[np.int64]) -> NDArray[np.uint32]:
        """Return the items at these indices end to end, without a loop in Python."""
        lengths = self.lengths(indices)
        starts_in_result = np.cumsum(lengths) - lengths
        shifts = self.offsets[indices] - starts_in_result
        return self.values[np.arange(lengths.sum()) + np.repeat(shifts, lengths)]


class Corpus:
    """A tokenized corpus on disk. `wicexp.prepare` returns a Corpus, and a model receives one for training.

    Args:
        folder: A folder of shards, as `wicexp prepare` prints it.

    Attributes:
        vocabulary: The mapping between words and ids.
        tokenizer: The tokenizer that the corpus was prepared with.
        counts: How often each id of the vocabulary occurs in the training text, with shape (vocabulary size,).
        train: Each source's training examples, by the source's name. An example is an array of token ids, without
            `<START>` and `<END>`. An id past the vocabulary is an unknown word, whose text `spelling` gives.
        valid: Each source's validation examples, in the same form.
        folder: The folder of the shards.
        info: The content of the folder's corpus.json.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info = read_json(folder / INFO_FILE, FORMAT)
        self.tokenizer = make_tokenizer(self.info["settings"])
        self.vocabulary = Vocabulary.load(folder / VOCABULARY_FILE)
        self.counts: NDArray[np.int64] = np.array(self.info["counts"], np.int64)
        self.train = {name: Shard(folder, f"{name}.train") for name in self.info["sources"]}
        self.valid = {name: Shard(folder, f"{name}.valid") for name in self.info["sources"]}
        self._rare_words = Shard(folder, RARE_WORDS, dtype="u1")

    def __repr__(self) -> str:
        sources = " and ".join(self.train)
        tokens = sum(len(shard.values) for shard in self.train.values())
        return f"<Corpus of {sources}: {tokens:,} training tokens, vocabulary of {len(self.vocabulary):,}>"

    def __reduce__(self) -> tuple[type["Corpus"], tuple[Path]]:
        """Make a copy or a pickle reopen the folder, so that it does not read all the shards into memory."""
        return Corpus, (self.folder,)

    @property
    def coverage(self) -> float:
        """The share of the running words that are in the vocabulary."""
        sources = self.info["sources"].values()
        total = sum(source["train_tokens"] + source["valid_tokens"] for source in sources)
        unknown = sum(source["unknown_tokens"] for source in sources)
        return 1 - unknown / total

    def spelling(self, token: int) -> str:
        """Look up the text of a token.

        Args:
            token: An id from one of the examples.

        Returns:
            The word, even if it is outside the vocabulary.
        """
        vocabulary_tokens = self.vocabulary.tokens
        if token < len(vocabulary_tokens):
            return vocabulary_tokens[token]
        return self._rare_words[token - len(vocabulary_tokens)].tobytes().decode()

    def summary(self) -> str:
        """Describe the corpus as `wicexp prepare` does.

        Returns:
            Lines with the counts of documents, words and unknown words, and with everything that was skipped.
        """
        lines = [f"Vocabulary: {len(self.vocabulary):,} tokens"]
        for name, source in self.info["sources"].items():
            total = source["train_tokens"] + source["valid_tokens"]
            lines.append(
                f"{name}: {source['documents']:,} documents, {total:,} words ({source['valid_tokens']:,} held out), "
                f"{source['unknown_tokens']:,} unknown ({source['unknown_tokens'] / total:.1%})"
            )
            notes = source["notes"] or ["nothing skipped"]
            lines += [f"  {note}" for note in notes]
        return "\n".join(lines)

    def check(self) -> None:
        """Raise an error if the shards are damaged.

        Shards from the first release have no checksums, so only their structure is checked.
        """
        advice = f"Delete {self.folder} to make the shards again."
        if "files" in self.info:
            require_unchanged(self.folder, self.info["files"], advice)
            return
        for shard in [*self.train.values(), *self.valid.values()]:
            has_empty_example = np.diff(shard.offsets).min(initial=1) < 1
            has_special_token = shard.values.min(initial=UNK) < UNK
            if has_empty_example or has_special_token:
                raise WicexpError(f"The shards are damaged. {advice}")
