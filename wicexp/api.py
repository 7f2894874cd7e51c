"""`load`, and the model that it returns."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from wicexp.encoders.base import Encoder, Vectors
from wicexp.errors import WicexpError
from wicexp.similarity.fitted import Similarity
from wicexp.text import Token


class Model:
    """An encoder, and the similarity that was fitted for it if there is one."""

    def __init__(self, encoder: Encoder, similarity: Similarity | None) -> None:
        self.encoder, self.similarity = encoder, similarity

    def tokenize(self, text: str) -> list[Token]:
        """The words that `embed` gives rows for, each with its span in `text`."""
        return self.encoder.tokenizer.tokenize(text)

    def embed(self, sentences: Iterable[str | Sequence[str]], state: str = "predictor") -> list[Vectors]:
        """A float32 array of (words, width) for each sentence.

        A string gets a row for each token of `tokenize`. A list of words gets a row for each of its words.
        """
        if state not in self.encoder.state_widths:
            raise WicexpError(f"state={state!r} is not valid: give one of {', '.join(self.encoder.state_widths)}.")
        if isinstance(sentences, str | bytes) or not isinstance(sentences, Iterable):
            raise WicexpError("embed takes a list of sentences. For a single one, call embed([sentence])[0].")
        pieces = [self._pieces(sentence, number) for number, sentence in enumerate(sentences)]
        vectors = dict(self.encoder.encode_words(pieces, [state]))
        return [vectors[number][state] for number in range(len(pieces))]

    def _pieces(self, sentence: object, number: int) -> list[list[str]]:
        if isinstance(sentence, str):
            return [[token] for token in self.encoder.tokenizer.words(sentence)]
        words: list[Any] = list(sentence) if isinstance(sentence, Iterable) else [sentence]
        if not all(isinstance(word, str) for word in words):
            raise WicexpError(f"sentences[{number}] is {sentence!r:.60}: give a string or a list of strings.")
        return self.encoder.pieces(words)


def load(path: str | os.PathLike[str], device: str = "cpu") -> Model:
    """Open a model folder, or the run folder around it. `device` is PyTorch's name for one, such as "cuda"."""
    from wicexp import store  # PyTorch takes seconds to import.

    folder = store.find_model(path)
    return Model(store.load_encoder(folder, device), store.load_similarity(folder))
