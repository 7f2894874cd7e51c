"""What every encoder offers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.components.arrays import as_array, checked
from wicexp.components.component import Component
from wicexp.data.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.data.text.uses import Span, Use, as_written
from wicexp.errors import WicexpError

if TYPE_CHECKING:
    from torch import Tensor, nn

Vectors = NDArray[np.float32]

_DEFAULT_STATE = "hidden"


class Tunable(NamedTuple):
    """What fine-tuning needs of an encoder."""

    network: "nn.Module"
    """The word vectors are frozen, so that the words which the pairs lack stay in line with the rest."""
    default_state: str
    states: Callable[[Sequence[Use], str], "Tensor"]
    """The focus words' vectors in one state, as (uses, width), with their gradients."""
    several: Callable[[Sequence[Use], Sequence[str]], list["Tensor"]] | None = None
    """The same for several states from one pass."""
    layers: Sequence["nn.Module"] = ()
    """From the lowest up, so that the upper ones can be tuned alone."""

    @classmethod
    def of(
        cls,
        network: "nn.Module",
        default_state: str,
        several: Callable[[Sequence[Use], Sequence[str]], list["Tensor"]],
        layers: Iterable["nn.Module"],
    ) -> "Tunable":
        return cls(network, default_state, lambda uses, state: several(uses, [state])[0], several, list(layers))

    def vectors(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, "Tensor"]:
        found = self.several(uses, states) if self.several else [self.states(uses, state) for state in states]
        return dict(zip(states, found, strict=True))


class Encoder:
    """Words in, named states out, one row a word, whatever else is in the batch.

    A subclass needs only `encode`. One that gains from batches overrides `encode_tokens` instead.
    """

    tokenizer = Tokenizer()
    further_widths: Mapping[str, int] = {}
    """States that have to be asked for by name."""
    layers: int = 0
    passage_length: int = 48
    """The tokens that it best reads at once, of a long text."""
    reads_raw_text = False
    """If so, a sentence comes as `Words` where it can, and `as_written` gives the text that they were cut from."""
    precision = "32"
    grains: Mapping[str, Sequence[float]] = {}
    """For a coarse and a fine verdict, where it has them: the threshold of the cosine, and the Platt slope."""
    costly_states: tuple[str, ...] = ()
    """These need a pass of their own for each word, so a large task takes them only when asked."""
    reads_context = True
    """False for word vectors, whose states at the word are the same in every sentence."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # It may give other vectors than its parent, and must not find those in the cache.
        if "digest" not in vars(cls):
            cls.digest = None  # type: ignore[assignment]

    def encode(self, words: Sequence[str]) -> Any:
        """Give one sentence's (words, width) vectors, which are the state `hidden`, or a dictionary of such states."""
        if type(self).encode_tokens is Encoder.encode_tokens and "encode_tokens" not in vars(self):
            raise WicexpError(f"The encoder {self.name} has no method encode(words), and no encode_tokens.")
        return next(iter(self.encode_tokens([words], self._declared_states)))[1]

    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Take sentences of the tokeniser's own tokens. Yield each one's index and states, in any order."""
        for index, words in enumerate(sentences):
            if words:
                yield index, _by_state(self.encode(list(words)))
            else:
                yield index, {state: np.zeros((0, self.width(state)), np.float32) for state in states}

    @property
    def _declared_states(self) -> list[str]:
        widths = vars(self).get("state_widths", type(self).state_widths)
        return [_DEFAULT_STATE] if widths is Encoder.state_widths else list(self.state_widths)

    @cached_property
    def name(self) -> str:
        """For tables and messages."""
        return type(self).__name__

    @cached_property
    def state_widths(self) -> dict[str, int]:
        """The states that `state=all` tries. Each layer is a state too: layer0 is the word alone, out of context."""
        part, expected = f"The encoder {self.name}", "a vector for each word, as (words, width)"
        states = _by_state(self.encode(["a", "bank", "."]))
        shapes = {state: as_array(rows, part, expected).shape for state, rows in states.items()}
        for shape in shapes.values() or [()]:
            if len(shape) != 2 or shape[0] != 3 or not shape[1]:
                raise WicexpError(f"{part} returned the shape {shape} for 3 words. It must give {expected}.")
        return {state: shape[1] for state, shape in shapes.items()}

    @property
    def layer_names(self) -> list[str]:
        return [f"layer{number}" for number in range(self.layers)]

    @property
    def layer_width(self) -> int:
        return self.state_widths.get(_DEFAULT_STATE) or next(iter(self.state_widths.values()))

    @property
    def stacked_states(self) -> list[str]:
        """What ELMo's mix weighs: the layers or, for an encoder without any, its states of one width."""
        return self.layer_names or [state for state, width in self.state_widths.items() if width == self.layer_width]

    @property
    def states(self) -> list[str]:
        return list(dict.fromkeys([*self.state_widths, *self.further_widths, *self.layer_names]))

    @property
    def default_state(self) -> str:
        """For a task that cannot choose, where nothing else has."""
        return min(self.state_widths, key=lambda state: state in self.costly_states)

    @property
    def word_state(self) -> str:
        """The default for a word's vector. Unlike the predictor state, it has seen the word."""
        if self.default_state == "predictor" and _DEFAULT_STATE in self.states:
            return _DEFAULT_STATE
        return self.default_state

    @cached_property
    def languages(self) -> Sequence[str] | None:
        """The codes of the only languages that it reads, such as ["en"]. None if it reads many, or does not say."""
        return None

    @property
    def clues(self) -> list[str]:
        """What `state=all similarity=best` combines, the main state first."""
        return list(self.state_widths)

    @property
    def sense_inputs(self) -> list[list[str]]:
        """The states that a head for senses reads. Those of one group are averaged."""
        return [[state] for state in self.state_widths if state not in self.costly_states]

    def width(self, state: str) -> int:
        if state not in self.states:
            raise WicexpError(f"state={state!r} is not valid: give one of {', '.join(self.states)}.")
        return self.state_widths.get(state) or self.further_widths.get(state) or self.layer_width

    @cached_property
    def digest(self) -> str | None:
        """Equal for two encoders only if they give the same vectors. With None, no vectors are cached."""
        return None

    def computed_with(self, states: Sequence[str]) -> list[str]:
        """These states, and the others that cost little more once these are computed."""
        return list(dict.fromkeys([*states, *self.state_widths]))

    def knows(self, word: str) -> bool:
        """Whether the word is in the vocabulary."""
        return all(map(self.knows_token, self.pieces([word])[0]))

    def knows_token(self, token: str) -> bool:
        return True

    def controls(self, seed: int) -> dict[str, "Encoder"]:
        """Weaker relatives to measure this one against, by name. Any encoder has its vectors of words read alone."""
        from wicexp.models.bag_of_words import AveragedVectors

        state = self.stacked_states[0]

        @lru_cache(1 << 16)
        def alone(token: str) -> Vectors:
            ((_, encoded),) = self.checked_states([[token]], [state])
            return encoded[state][0]

        def word_vectors(tokens: Sequence[str]) -> Vectors:
            return np.array(list(map(alone, tokens)), np.float32).reshape(-1, self.layer_width)

        return {"word vectors": AveragedVectors(self.tokenizer, word_vectors, self.layer_width)}

    @classmethod
    def from_name(cls, argument: str, **options: Any) -> "Encoder":
        """Open model_dir=KIND:ARGUMENT. The options are `device`, `offline` and `precision`."""
        return Component("model_dir", cls).build(*filter(None, [argument]))

    def to_folder(self, folder: Path) -> dict[str, Any]:
        """Write its files into a model folder, and give its entries for config.json."""
        raise WicexpError(f"The encoder {self.name} has no method to_folder, so no model folder can hold it.")

    @staticmethod
    def check_config(config: dict[str, Any], path: Path) -> None:
        """Refuse stored values that `to_folder` cannot have written."""

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "Encoder":
        """Open what `to_folder` wrote, with the options of `from_name`."""
        raise WicexpError(f"The encoder {cls.__name__} has no method from_folder, so it cannot open {folder}.")

    def substitutes(self, use: Use) -> tuple[Sequence[str], Vectors]:
        """The vocabulary, and each word's probability in the focus position."""
        raise WicexpError("This encoder is no language model, so it cannot predict words.")

    def loss(self, examples: Sequence[Sequence[str]]) -> dict[str, tuple[float, int]]:
        """Under the name of each perplexity that it has: the summed cross-entropy, and the number of predictions."""
        raise WicexpError("task=lm needs a language model.")

    def tunable(self) -> "Tunable":
        raise WicexpError("This encoder has no network to fine-tune. Give a biLM or a Hugging Face model.")

    def pieces(self, words: Sequence[str]) -> list[list[str]]:
        """The tokens of each word, in a sentence that someone else split."""
        return [self.tokenizer.words(word) or [UNKNOWN_TOKEN] for word in words]

    def checked_states(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """`encode_tokens`, checked to give each sentence once, with a finite vector for each word and state."""
        part, widths = f"The encoder {self.name}", {state: self.width(state) for state in states}
        waiting = set(range(len(sentences)))
        for item in self.encode_tokens(sentences, states):
            if not (isinstance(item, tuple) and len(item) == 2 and item[0] in waiting):
                raise WicexpError(f"{part} must yield (index, states) from encode_tokens, once for each sentence.")
            index, encoded = item[0], _by_state(item[1])
            waiting.remove(index)
            if missing := widths.keys() - encoded.keys():
                raise WicexpError(f"{part} did not return the state {min(missing)}.")
            words, expected = len(sentences[index]), "a vector for each word"
            yield index, {s: checked(encoded[s], (words, widths[s]), part, expected, np.float32) for s in states}
        if waiting:
            raise WicexpError(f"{part} gave no vectors for {len(waiting):,} of {len(sentences):,} sentences.")

    def encode_words(
        self, pieces: Sequence[Sequence[Sequence[str]]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Like `encode_tokens`, for sentences whose words are lists of tokens. A word gets the mean of its tokens."""
        tokens = [[token for word in words for token in word] for words in pieces]
        return self.encode_spans(tokens, list(map(spans_of, pieces)), states)

    def encode_spans(
        self, sentences: Sequence[Sequence[str]], spans: Sequence[Sequence[Span]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Like `encode_tokens`, with a row for each of a sentence's spans of tokens: their mean."""
        for index, vectors in self.checked_states(sentences, states):
            yield index, {state: _pooled(rows, spans[index]) for state, rows in vectors.items()}

    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        """The focus words' states, as (uses, width). A sentence that recurs is encoded once."""
        places: dict[tuple[str, ...], dict[int, Span]] = defaultdict(dict)
        for row, (tokens, span) in enumerate(self.focus_tokens(uses)):
            places[tokens][row] = span
        rows, spans = [list(found) for found in places.values()], [list(found.values()) for found in places.values()]
        vectors = {state: np.empty((len(uses), self.width(state)), np.float32) for state in states}
        with self.progress(len(places)) as bar:
            for index, encoded in self.encode_spans(list(map(list, places)), spans, states):
                for state in states:
                    vectors[state][rows[index]] = encoded[state]
                bar.update()
        return vectors

    def focus_tokens(self, uses: Iterable[Use]) -> Iterator[tuple[tuple[str, ...], Span]]:
        """Each use's tokens, and the focus word's span among them."""
        if getattr(self.tokenizer, "cuts_anew", False):
            chunk_words = lru_cache(1 << 17)(self.tokenizer.words)
            for words, focus in uses:
                text, spans = as_written(words)
                start, end = spans[focus]
                before, after = (
                    [t for c in side.split() for t in chunk_words(c)] for side in (text[:start], text[end:])
                )
                (word,) = self.pieces([text[start:end]])
                yield (*before, *word, *after), (len(before), len(before) + len(word))
            return
        for words, alike in groupby(uses, key=lambda use: use.words):
            pieces = self.pieces(words)
            tokens, spans = tuple(token for word in pieces for token in word), spans_of(pieces)
            yield from ((tokens, spans[use.focus]) for use in alike)

    @staticmethod
    def progress(sentences: int) -> Any:
        """A bar, if the work turns out to be long."""
        from tqdm import tqdm

        return tqdm(total=sentences, desc="Encoding", unit="sentence", leave=False, disable=None, delay=2)


def _by_state(encoded: Any) -> dict[str, Any]:
    return dict(encoded) if isinstance(encoded, Mapping) else {_DEFAULT_STATE: encoded}


def spans_of(words: Sequence[Sequence[Any]]) -> list[Span]:
    """Where each word's tokens lie among all of them."""
    return list(pairwise(accumulate(map(len, words), initial=0)))


def _pooled(rows: Vectors, spans: Sequence[Span]) -> Vectors:
    pooled = rows[[start for start, _ in spans]]
    for at, (start, end) in enumerate(spans):
        if end - start > 1:
            pooled[at] = rows[start:end].mean(0)
    return pooled
