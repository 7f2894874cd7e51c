"""The `Encoder` interface, and the bag of words that serves every encoder as a baseline.

What only some encoders can do, such as being tuned or saved, is in protocols.py.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from wicexp.components.arrays import as_array
from wicexp.data.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.data.text.uses import Span, Use
from wicexp.errors import WicexpError
from wicexp.models.spans import DEFAULT_STATE, by_state, checked_states, mean_of_spans, target_vectors

Vectors = NDArray[np.float32]

_PROBE = ("a", "bank", ".")
_WORDS_REMEMBERED = 1 << 16


class Encoder:
    """A model that gives each word of a sentence a vector, in one or more named states.

    A subclass needs only `encode`. One that gains from batches overrides `encode_tokens` instead. A sentence's
    vectors must not depend on what else is in the batch, or on what was encoded before.

    Attributes:
        tokenizer: Splits text into the tokens that the encoder is given. The default one lowercases them.
        further_widths: The width of each state that has to be asked for by name.
        costly_states: The states that need a pass of their own for each word. A large task takes them only when asked.
        layers: The number of states layer0, layer1 and so on. layer0 is the word alone, out of context.
        passage_length: The number of tokens that are best read at once, of a long text.
        reads_raw_text: Whether a sentence should come as `Words`, from which `as_written` gives the original text.
        reads_context: False for word vectors, whose states at the word are the same in every sentence.
        precision: The number format that it computes in.
        grains: The cosine's threshold and the Platt slope for coarse and for fine senses, where it has them.
    """

    tokenizer = Tokenizer()
    further_widths: Mapping[str, int] = {}
    costly_states: tuple[str, ...] = ()
    layers: int = 0
    passage_length: int = 48
    reads_raw_text = False
    reads_context = True
    precision = "32"
    grains: Mapping[str, Sequence[float]] = {}

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        # A subclass may give other vectors than its parent, and must not find the parent's in the cache.
        if "digest" not in vars(cls):
            cls.digest = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        label = type(self).__name__
        if self.name != label:
            label += f" {self.name!r}"
        if not self._knows_its_states:  # Finding them would run the encoder.
            return f"<{label}>"
        widths = ", ".join(f"{state} ({width})" for state, width in self.state_widths.items())
        return f"<{label} with the states {widths}>"

    # What a subclass writes.

    def encode(self, words: Sequence[str]) -> Any:  # noqa: ANN401
        """Encode one sentence.

        Args:
            words: The sentence, split by `tokenizer`.

        Returns:
            A (words, width) array or tensor, which is the state `hidden`, or a dictionary of such arrays by state.
        """
        if type(self).encode_tokens is Encoder.encode_tokens and "encode_tokens" not in vars(self):
            raise WicexpError(f"The encoder {self.name} has no method encode(words), and no encode_tokens.")
        states = list(self.state_widths) if self._knows_its_states else [DEFAULT_STATE]
        _, encoded = next(iter(self.encode_tokens([words], states)))
        return encoded

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Encode many sentences.

        Args:
            sentences: The sentences, each split by `tokenizer`.
            states: The names of the states that are wanted.

        Yields:
            Each sentence's index and its (tokens, width) vectors by state. The sentences may come in any order.
        """
        for index, words in enumerate(sentences):
            if words:
                yield index, by_state(self.encode(list(words)))
            else:
                yield index, {state: np.zeros((0, self.width(state)), np.float32) for state in states}

    @cached_property
    def digest(self) -> str | None:
        """A string that is equal for two encoders only if they give the same vectors. With None, none are cached."""
        return None

    @property
    def sense_inputs(self) -> list[list[str]]:
        """The states that sense tuning reads, in groups. The states of one group are averaged."""
        return [[state] for state in self.state_widths if state not in self.costly_states]

    def controls(self, seed: int) -> dict[str, "Encoder"]:
        """Return the baselines that a sweep scores beside this encoder.

        Args:
            seed: The seed for a baseline with random weights.

        Returns:
            Weaker encoders by name. The default is a bag of this encoder's vectors for words that are read alone.
        """
        state = self.stacked_states[0]

        @lru_cache(_WORDS_REMEMBERED)
        def vector_alone(token: str) -> Vectors:
            ((_, encoded),) = checked_states(self, [[token]], [state])
            return encoded[state][0]

        def word_vectors(tokens: Sequence[str]) -> Vectors:
            rows = [vector_alone(token) for token in tokens]
            return np.array(rows, np.float32).reshape(-1, self.layer_width)

        return {"word vectors": AveragedVectors(self.tokenizer, word_vectors, self.layer_width)}

    # What tasks call.

    def encode_spans(
        self, sentences: Sequence[Sequence[str]], spans: Sequence[Sequence[Span]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Yield each sentence's index and its checked (spans, width) vectors. A span gets the mean of its tokens."""
        for index, encoded in checked_states(self, sentences, states):
            yield index, {state: mean_of_spans(vectors, spans[index]) for state, vectors in encoded.items()}

    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        """Return the target words' (uses, width) vectors in each state."""
        return target_vectors(self, uses, states)

    # Its name and its words.

    @cached_property
    def name(self) -> str:
        """The name that tables and messages show."""
        return type(self).__name__

    @cached_property
    def languages(self) -> Sequence[str] | None:
        """The codes of the only languages that it reads, such as ["en"]. None if it reads many, or does not say."""
        return None

    def tokenize_words(self, words: Sequence[str]) -> list[list[str]]:
        """Return the tokens of each word, in a sentence that was split into words by another tokeniser."""
        return [self.tokenizer.words(word) or [UNKNOWN_TOKEN] for word in words]

    def knows(self, word: str) -> bool:
        """Say whether all of a word's tokens are in the vocabulary."""
        (tokens,) = self.tokenize_words([word])
        return all(self.knows_token(token) for token in tokens)

    def knows_token(self, token: str) -> bool:
        """Say whether a token is in the vocabulary. An encoder without a vocabulary knows every token."""
        return True

    # Its states.

    @cached_property
    def state_widths(self) -> dict[str, int]:
        """The width of each state that `state=all` tries. Unless a subclass sets it, one sentence is encoded to see."""
        subject = f"The encoder {self.name}"
        expected = "a vector for each word, as (words, width)"
        encoded = by_state(self.encode(list(_PROBE)))
        if not encoded:
            raise WicexpError(f"{subject} returned no state. It must give {expected}.")
        widths = {}
        for state, vectors in encoded.items():
            shape = as_array(vectors, subject, expected).shape
            if len(shape) != 2 or shape[0] != len(_PROBE) or shape[1] == 0:
                raise WicexpError(
                    f"{subject} returned the shape {shape} for {len(_PROBE)} words. It must give {expected}."
                )
            widths[state] = shape[1]
        return widths

    @property
    def _knows_its_states(self) -> bool:
        """Whether `state_widths` can be read without encoding anything."""
        return "state_widths" in vars(self) or type(self).state_widths is not Encoder.state_widths

    @property
    def states(self) -> list[str]:
        """The names of all its states."""
        return list(dict.fromkeys([*self.state_widths, *self.further_widths, *self.layer_names]))

    def width(self, state: str) -> int:
        """Return the width of a state's vectors, or refuse a state that the encoder lacks."""
        if state not in self.states:
            raise WicexpError(f"state={state!r} is not valid: give one of {', '.join(self.states)}.")
        return self.state_widths.get(state) or self.further_widths.get(state) or self.layer_width

    @property
    def default_state(self) -> str:
        """The state for a task that cannot select one on dev: the first that is not costly."""
        cheap_states = [state for state in self.state_widths if state not in self.costly_states]
        return cheap_states[0] if cheap_states else next(iter(self.state_widths))

    @property
    def word_state(self) -> str:
        """The default state for a word's vector. Unlike the predictor state, it has seen the word."""
        if self.default_state == "predictor" and DEFAULT_STATE in self.states:
            return DEFAULT_STATE
        return self.default_state

    @property
    def layer_names(self) -> list[str]:
        """The names of the layers' states, from the lowest up."""
        return [f"layer{number}" for number in range(self.layers)]

    @property
    def layer_width(self) -> int:
        """The width of the `stacked_states`."""
        return self.state_widths.get(DEFAULT_STATE) or next(iter(self.state_widths.values()))

    @property
    def stacked_states(self) -> list[str]:
        """The states that a scalar mix weighs: the layers or, for an encoder without any, its states of one width."""
        if self.layer_names:
            return self.layer_names
        return [state for state, width in self.state_widths.items() if width == self.layer_width]

    @property
    def feature_states(self) -> list[str]:
        """The features that `state=all similarity=best` combines, the main state first."""
        return list(self.state_widths)

    def computed_with(self, states: Sequence[str]) -> list[str]:
        """Return these states, and the others that cost little more once these are computed."""
        return list(dict.fromkeys([*states, *self.state_widths]))


class AveragedVectors(Encoder):
    """The bag of words: each word stands for the mean of its sentence's word vectors."""

    def __init__(self, tokenizer: Tokenizer, word_vectors: Callable[[Sequence[str]], Vectors], width: int) -> None:
        self.tokenizer = tokenizer
        self.state_widths = {"average": width}
        self._word_vectors = word_vectors

    @override
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        for index, sentence in enumerate(sentences):
            vectors = self._word_vectors(sentence)
            mean = vectors.sum(0) / max(1, len(vectors))
            yield index, {"average": np.tile(mean, (len(vectors), 1))}
