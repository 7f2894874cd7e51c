"""Word vectors that ignore the context, such as word2vec's and GloVe's."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from typing_extensions import override

from wicexp.data.text.entries import EntryTokenizer
from wicexp.data.text.stored_forms import spell_tokenizer
from wicexp.data.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.data.text.vocabulary import UNK, Vocabulary
from wicexp.io.files import typed
from wicexp.models import weights as saved
from wicexp.models.encoder import AveragedVectors, Encoder, Vectors
from wicexp.models.states import STATES

_BYTE_VALUES = 256
_MEAN_BYTE = 127.5


class StaticEncoder(Encoder):
    """An embedding matrix as an encoder.

    The state `hidden`, which is also the only layer, is the word's own vector. `predictor` is the mean of the vectors
    of the sentence's other words.
    """

    reads_context = False
    layers = 1
    copied_files = (saved.CONFIG, saved.VOCABULARY, saved.WEIGHTS)

    def __init__(
        self, vectors: Vectors, vocabulary: Vocabulary, tokenizer: Tokenizer, *, random_unknowns: bool = False
    ) -> None:
        """With `random_unknowns`, each unknown word gets a fixed random vector instead of the <UNK> vector."""
        self.vectors = vectors
        self.vocabulary = vocabulary
        self.random_unknowns = random_unknowns
        self.state_widths = dict.fromkeys(STATES, int(vectors.shape[1]))
        self._base_tokenizer = tokenizer
        self.tokenizer = tokenizer
        # Replace the default tokenizer with one that never splits a word or a phrase that is in the vocabulary.
        if type(tokenizer) is Tokenizer:
            self.tokenizer = EntryTokenizer(lowercase=tokenizer.lowercase, entries=vocabulary.ids)

    @cached_property
    @override
    def digest(self) -> str:
        # Stored runs depend on every character of this text.
        description = f"({spell_tokenizer(self._base_tokenizer)}, {self.random_unknowns}, {self.vocabulary.tokens!r})"
        digest = hashlib.sha256(description.encode())
        digest.update(np.ascontiguousarray(self.vectors).data)
        return digest.hexdigest()

    @override
    def to_folder(self, folder: Path) -> dict[str, Any]:
        """Write the embedding matrix and the vocabulary, and return the entries for config.json."""
        saved.save_weights(folder / saved.WEIGHTS, {"vectors": torch.from_numpy(self.vectors)})
        return {"random_unknowns": self.random_unknowns, **saved.save_words(folder, self.vocabulary, self.tokenizer)}

    @classmethod
    @override
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: object) -> "StaticEncoder":
        """Open what `to_folder` wrote. The vectors stay on the CPU, whatever the options."""
        with saved.damage_to(folder / saved.CONFIG):
            vectors = saved.load_weights(folder / saved.WEIGHTS)["vectors"].numpy()
            random_unknowns = typed(config["random_unknowns"], bool, folder / saved.CONFIG, "random_unknowns")
            vocabulary, tokenizer = saved.load_words(folder, config, len(vectors))
            return cls(vectors, vocabulary, tokenizer, random_unknowns=random_unknowns)

    @override
    def tokenize_words(self, words: Sequence[str]) -> list[list[str]]:
        tokens = []
        for word in words:
            entry = self.tokenizer.entry(word) if isinstance(self.tokenizer, EntryTokenizer) else None
            if entry:
                tokens.append([entry])
            else:
                tokens += super().tokenize_words([word])
        return tokens

    @override
    def knows_token(self, token: str) -> bool:
        return self._token_id(token) != UNK

    @override
    def controls(self, seed: int) -> dict[str, Encoder]:
        return {"word vectors": AveragedVectors(self.tokenizer, self.word_vectors, self.vectors.shape[1])}

    def word_vectors(self, tokens: Sequence[str]) -> Vectors:
        """Look up the (tokens, width) vectors of these tokens."""
        ids = np.fromiter(map(self._token_id, tokens), np.int64, len(tokens))
        vectors = self.vectors[ids]
        if self.random_unknowns:
            for index in np.flatnonzero(ids == UNK).tolist():
                if tokens[index] != UNKNOWN_TOKEN:
                    vectors[index] = self._random_vector(tokens[index])
        return vectors

    @override
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for index, sentence in enumerate(sentences):
            vectors = self.word_vectors(sentence)
            yield index, {state: _mean_of_others(vectors) if state == "predictor" else vectors for state in states}

    def _token_id(self, token: str) -> int:
        ids = self.vocabulary.ids
        return ids.get(token) or ids.get(token.lower(), UNK)

    def _random_vector(self, token: str) -> Vectors:
        """Draw a uniform vector with the real vectors' mean and standard deviation.

        The draws come from a hash of the token, which unlike NumPy's generators never changes.
        """
        mean, std = self._mean_and_std
        draws = np.frombuffer(hashlib.shake_128(token.encode(errors="replace")).digest(len(mean)), np.uint8)
        # A uniform distribution's standard deviation is its range divided by the root of 12.
        return (mean + std * (draws - _MEAN_BYTE) * 12**0.5 / _BYTE_VALUES).astype(np.float32)

    @cached_property
    def _mean_and_std(self) -> tuple[Vectors, Vectors]:
        return self.vectors[UNK:].mean(0), self.vectors[UNK:].std(0)


def _mean_of_others(vectors: Vectors) -> Vectors:
    """Return for each of a sentence's (words, width) vectors the mean of all the others."""
    return (vectors.sum(0) - vectors) / max(1, len(vectors) - 1)
