"""The `Encoder` interface, and the bag of words that serves every encoder as a baseline.

Optional abilities, such as fine-tuning, are described in protocols.py.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from wicexp.components.arrays import as_array
from wicexp.data.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.data.text.uses import Span, Use
from wicexp.errors import WicexpError
from wicexp.models.spans import DEFAULT_STATE, by_state, checked_states, mean_of_spans, target_vectors
from wicexp.models.states import unique_states
from wicexp.similarity.fitted import Similarity

Vectors = NDArray[np.float32]

_PROBE_SENTENCE = ("a", "bank", ".")
_WORD_CACHE_SIZE = 1 << 16


class Encoder:
    """A model that gives each word of a sentence a vector, in one or more named states.

    A subclass needs only `encode`. To encode in batches, override `encode_tokens` instead. A sentence's
    vectors must not depend on what else is in the batch, or on what was encoded before.

    Attributes:
        tokenizer: Splits text into the tokens that the encoder is given. The default tokeniser lowercases.
        further_widths: The width of each optional state. `state=all` skips these states, so users must name them.
        costly_states: The states that need one forward pass per word. Large tasks skip them unless the user names them.
        layers: The number of states layer0, layer1 and so on. layer0 is the word alone, out of context.
        passage_length: A long text is split into passages of up to this many tokens.
        reads_raw_text: Whether to pass sentences as `Words`, from which `as_written` recovers the original text.
        reads_context: False for static word vectors, where a word has the same vector in every sentence.
        precision: The number format of the computation: "32", "bf16" or "int8".
        grains: The (cosine threshold, Platt slope) for "coarse" and for "fine" senses. Most encoders have none.
        grain_states: The state whose cosine a grain compares, where that is not the default state.
        default_grain: The grain to predict by when the user names none, and the model has no fitted similarity.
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
    grain_states: Mapping[str, str] = {}
    default_grain = "coarse"

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        # A subclass may give other vectors than its parent. So `digest`, which is the cache key, is not inherited.
        if "digest" not in vars(cls):
            cls.digest = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        label = type(self).__name__
        if self.name != label:
            label += f" {self.name!r}"
        if not self._has_state_widths:  # Reading `state_widths` would run the encoder.
            return f"<{label}>"
        widths = ", ".join(f"{state} ({width})" for state, width in self.state_widths.items())
        return f"<{label} with the states {widths}>"

    # Methods to override.

    def encode(self, words: Sequence[str]) -> Any:  # noqa: ANN401
        """Encode one sentence.

        Args:
            words: The sentence, split by `tokenizer`.

        Returns:
            A (words, width) array or tensor, which is the state `hidden`, or a dictionary of such arrays by state.
        """
        # The default `encode` and `encode_tokens` call each other, so one of the two must be overridden.
        overrides_encode_tokens = type(self).encode_tokens is not Encoder.encode_tokens or "encode_tokens" in vars(self)
        if not overrides_encode_tokens:
            raise WicexpError(f"The encoder {self.name} has no method encode(words), and no encode_tokens.")
        states = list(self.state_widths) if self._has_state_widths else [DEFAULT_STATE]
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
        """A string that is equal for two encoders only if they give the same vectors. None turns caching off."""
        return None

    @property
    def sense_inputs(self) -> list[list[str]]:
        """The input states of sense tuning, in groups. The states of one group are averaged."""
        return [[state] for state in self.state_widths if state not in self.costly_states]

    def controls(self, seed: int) -> dict[str, "Encoder"]:
        """Return the baselines that a sweep scores beside this encoder.

        Args:
            seed: The seed for a baseline with random weights.

        Returns:
            Weaker encoders by name. The default is a bag of words, with each word encoded out of context.
        """
        state = self.stacked_states[0]

        @lru_cache(_WORD_CACHE_SIZE)
        def vector_out_of_context(token: str) -> Vectors:
            states_by_sentence = dict(checked_states(self, sentences=[[token]], states=[state]))
            sentence_vectors = states_by_sentence[0][state]
            return sentence_vectors[0]

        def word_vectors(tokens: Sequence[str]) -> Vectors:
            rows = [vector_out_of_context(token) for token in tokens]
            return np.array(rows, np.float32).reshape(-1, self.layer_width)

        return {"word vectors": AveragedVectors(self.tokenizer, word_vectors, self.layer_width)}

    def to_folder(self, folder: Path) -> dict[str, Any]:
        """Write the encoder's files into a model folder. This is optional, and goes together with `from_folder`.

        Args:
            folder: The model folder, which exists already.

        Returns:
            Plain values for config.json, which `from_folder` is given again.
        """
        raise WicexpError(f"The encoder {self.name} has no method to_folder, so no model folder can hold it.")

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "Encoder":  # noqa: ANN401
        """Open what `to_folder` wrote.

        Args:
            folder: The model folder.
            config: The content of its config.json.
            **options: `device`, `offline` and `precision`.

        Returns:
            An encoder with the same vectors as the one that was saved.
        """
        raise WicexpError(f"{folder} holds an encoder of the class {cls.__name__}, which has no from_folder.")

    # Methods that tasks call.

    def encode_spans(
        self, sentences: Sequence[Sequence[str]], spans: Sequence[Sequence[Span]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Yield each sentence's index and its (spans, width) vectors by state. A span is the mean of its tokens."""
        for index, encoded in checked_states(self, sentences, states):
            yield index, {state: mean_of_spans(vectors, spans[index]) for state, vectors in encoded.items()}

    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        """Return the target words' (uses, width) vectors in each state."""
        return target_vectors(self, uses, states)

    # Name, languages and vocabulary.

    @cached_property
    def name(self) -> str:
        """The name that tables and messages show."""
        return type(self).__name__

    @cached_property
    def languages(self) -> Sequence[str] | None:
        """The codes of the supported languages, such as ["en"]. None means multilingual or unknown."""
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

    # States.

    @cached_property
    def state_widths(self) -> dict[str, int]:
        """The width of each state that `state=all` tries. By default, a short sentence is encoded to find them."""
        subject = f"The encoder {self.name}"
        expected = "a vector for each word, as (words, width)"
        encoded = by_state(self.encode(list(_PROBE_SENTENCE)))
        if not encoded:
            raise WicexpError(f"{subject} returned no state. It must give {expected}.")
        widths = {}
        for state, vectors in encoded.items():
            shape = as_array(vectors, subject, expected).shape
            has_vector_per_word = len(shape) == 2 and shape[0] == len(_PROBE_SENTENCE) and shape[1] > 0
            if not has_vector_per_word:
                raise WicexpError(
                    f"{subject} returned the shape {shape} for {len(_PROBE_SENTENCE)} words. It must give {expected}."
                )
            widths[state] = shape[1]
        return widths

    @property
    def _has_state_widths(self) -> bool:
        """Whether `state_widths` can be read without encoding anything."""
        return "state_widths" in vars(self) or type(self).state_widths is not Encoder.state_widths

    @property
    def states(self) -> list[str]:
        """The names of all the encoder's states."""
        return unique_states([*self.state_widths, *self.further_widths, *self.layer_names])

    def width(self, state: str) -> int:
        """Return the width of a state's vectors, or refuse a state that the encoder lacks."""
        if state not in self.states:
            raise WicexpError(f"state={state!r} is not valid: give one of {', '.join(self.states)}.")
        return self.state_widths.get(state) or self.further_widths.get(state) or self.layer_width

    @property
    def default_state(self) -> str:
        """The state to use when a task cannot select a state on dev: the first that is not in `costly_states`."""
        cheap_states = [state for state in self.state_widths if state not in self.costly_states]
        return cheap_states[0] if cheap_states else next(iter(self.state_widths))

    @property
    def word_state(self) -> str:
        """The default state for embedding a word. This avoids `predictor`, which ignores the word itself."""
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
        """The inputs of a scalar mix: the layers. If there are no layers, all states that are `layer_width` wide."""
        if self.layer_names:
            return self.layer_names
        return [state for state, width in self.state_widths.items() if width == self.layer_width]

    @property
    def feature_states(self) -> list[str]:
        """The features that `state=all similarity=best` combines, the main state first."""
        return list(self.state_widths)

    def computed_with(self, states: Sequence[str]) -> list[str]:
        """Return `states`, followed by the other states that can be computed with them at little extra cost."""
        return unique_states([*states, *self.state_widths])


def grain_similarity(encoder: Encoder, grain: str) -> Similarity | None:
    """Return the calibrated cosine of an encoder's coarse or fine grain, or None if it lacks that grain."""
    if grain not in encoder.grains:
        return None
    threshold, platt_slope = encoder.grains[grain]
    state = encoder.grain_states.get(grain, encoder.default_state)
    return Similarity(state=state, kind="cosine", threshold=threshold, platt_slope=platt_slope)


def saves_itself(encoder_class: type[Encoder]) -> bool:
    """Return whether a class of encoders writes its own files into a model folder."""
    return encoder_class.to_folder is not Encoder.to_folder


class AveragedVectors(Encoder):
    """The bag-of-words baseline: every word of a sentence gets the mean of the sentence's word vectors."""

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
