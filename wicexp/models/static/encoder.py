"""Word vectors that ignore the context, such as word2vec's and GloVe's."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wicexp.data.text.entries import EntryTokenizer
from wicexp.data.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.data.text.vocabulary import UNK, Vocabulary
from wicexp.io.files import typed
from wicexp.models import weights as saved
from wicexp.models.bag_of_words import AveragedVectors
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.states import STATES


class StaticEncoder(Encoder):
    """`hidden`, which is also the only layer, is the word's own vector. `predictor` is the mean of the others'."""

    reads_context = False

    def __init__(
        self, vectors: Vectors, vocabulary: Vocabulary, tokenizer: Tokenizer, *, random_unknowns: bool = False
    ) -> None:
        """With `random_unknowns`, each unknown word has a fixed random vector of its own instead of <UNK>'s."""
        self.vectors, self.vocabulary, self.tokenizer = vectors, vocabulary, tokenizer
        self.random_unknowns, self._usual_tokenizer = random_unknowns, tokenizer
        if type(tokenizer) is Tokenizer:
            self.tokenizer = EntryTokenizer(lowercase=tokenizer.lowercase, entries=vocabulary.ids)
        self.layers = 1
        self.state_widths = dict.fromkeys(STATES, int(vectors.shape[1]))

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self._usual_tokenizer, self.random_unknowns, self.vocabulary.tokens)).encode())
        digest.update(np.ascontiguousarray(self.vectors).data)
        return digest.hexdigest()

    def to_folder(self, folder: Path) -> dict[str, Any]:
        saved.save_weights(folder / saved.WEIGHTS, {"vectors": torch.from_numpy(self.vectors)})
        return {"random_unknowns": self.random_unknowns, **saved.save_words(folder, self.vocabulary, self.tokenizer)}

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "StaticEncoder":
        with saved.damage_to(folder / saved.CONFIG):
            vectors = saved.load_weights(folder / saved.WEIGHTS)["vectors"].numpy()
            random_unknowns = typed(config["random_unknowns"], bool, folder / saved.CONFIG, "random_unknowns")
            return cls(vectors, *saved.load_words(folder, config, len(vectors)), random_unknowns=random_unknowns)

    def pieces(self, words: Sequence[str]) -> list[list[str]]:
        """A word or a phrase that has an entry of its own stays whole."""
        entry, usual = getattr(self.tokenizer, "entry", lambda word: None), super().pieces
        return [[whole] if (whole := entry(word)) else usual([word])[0] for word in words]

    def knows_token(self, token: str) -> bool:
        return self._id(token) != UNK

    def controls(self, seed: int) -> dict[str, Encoder]:
        return {"word vectors": AveragedVectors(self.tokenizer, self.word_vectors, self.vectors.shape[1])}

    def word_vectors(self, tokens: Sequence[str]) -> Vectors:
        ids = np.fromiter(map(self._id, tokens), np.int64, len(tokens))
        rows = self.vectors[ids]
        for at in np.flatnonzero(ids == UNK).tolist() if self.random_unknowns else ():
            if tokens[at] != UNKNOWN_TOKEN:
                rows[at] = self._random_vector(tokens[at])
        return rows

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for index, sentence in enumerate(sentences):
            rows = self.word_vectors(sentence)
            yield index, {s: (rows.sum(0) - rows) / max(1, len(rows) - 1) if s == "predictor" else rows for s in states}

    def _id(self, token: str) -> int:
        ids = self.vocabulary.ids
        return ids.get(token) or ids.get(token.lower(), UNK)

    def _random_vector(self, token: str) -> Vectors:
        """Uniform, with the real vectors' mean and spread. A hash, unlike NumPy's generators, never changes."""
        mean, spread = self._moments
        draws = np.frombuffer(hashlib.shake_128(token.encode(errors="replace")).digest(len(mean)), np.uint8)
        return (mean + spread * (draws - 127.5) * 12**0.5 / 256).astype(np.float32)

    @cached_property
    def _moments(self) -> tuple[Vectors, Vectors]:
        return self.vectors[UNK:].mean(0), self.vectors[UNK:].std(0)
