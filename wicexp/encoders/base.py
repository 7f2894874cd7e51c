"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.errors import WicexpError
from wicexp.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.text.uses import Use

if TYPE_CHECKING:
    from torch import Tensor, nn

Vectors = NDArray[np.float32]


class Tunable(NamedTuple):
    """What fine-tuning needs of an encoder."""

    network: "nn.Module"
    """The word vectors are frozen, so that the words which the pairs lack stay in line with the rest."""
    usual_state: str
    states: Callable[[Sequence[Use], str], "Tensor"]
    """The focus words' vectors in one state, as (uses, width), with their gradients."""


class Encoder(ABC):
    """Words in, named states out, one row a word, whatever else is in the batch."""

    tokenizer: Tokenizer
    state_widths: dict[str, int]
    """The states that `state=all` tries. Each layer is a state too: layer0 is the word alone, without its context."""
    further_widths: Mapping[str, int] = {}
    """States that have to be asked for by name."""
    layers: int = 0
    passage_length: int = 48
    """The tokens that it best reads at once, of a long text."""

    @abstractmethod
    def encode_tokens(
        self, sentences: Sequence[Sequence[str]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Take sentences of the tokeniser's own tokens. Yield each one's index and states, in any order."""

    @property
    def layer_names(self) -> list[str]:
        return [f"layer{number}" for number in range(self.layers)]

    @property
    def layer_width(self) -> int:
        return self.state_widths["hidden"]

    @property
    def states(self) -> list[str]:
        return list(dict.fromkeys([*self.state_widths, *self.further_widths, *self.layer_names]))

    @property
    def clues(self) -> list[str]:
        """What `state=all similarity=best` combines, the main state first."""
        return list(self.state_widths)

    def width(self, state: str) -> int:
        if state not in self.states:
            raise WicexpError(f"state={state!r} is not valid: give one of {', '.join(self.states)}.")
        return self.state_widths.get(state) or self.further_widths.get(state) or self.layer_width

    @property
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
        """Weaker relatives to measure this one against, by name."""
        return {}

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

    def encode_words(
        self, pieces: Sequence[Sequence[Sequence[str]]], states: Sequence[str]
    ) -> Iterator[tuple[int, dict[str, Vectors]]]:
        """Like `encode_tokens`, for sentences whose words are lists of tokens. A word gets the mean of its tokens."""
        for index, vectors in self.encode_tokens([[t for word in words for t in word] for words in pieces], states):
            spans = list(pairwise(accumulate(map(len, pieces[index]), initial=0)))
            yield index, {state: _pooled(rows, spans) for state, rows in vectors.items()}

    def encode_uses(self, uses: Sequence[Use], states: Sequence[str]) -> dict[str, Vectors]:
        """The focus words' states, as (uses, width). A sentence that recurs is encoded once."""
        places: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for row, use in enumerate(uses):
            places[use.words].append(row)
        sentences = list(places)
        vectors = {state: np.empty((len(uses), self.width(state)), np.float32) for state in states}
        with self.progress(len(sentences)) as bar:
            for index, encoded in self.encode_words([self.pieces(words) for words in sentences], states):
                for row in places[sentences[index]]:
                    for state in states:
                        vectors[state][row] = encoded[state][uses[row].focus]
                bar.update()
        return vectors

    @staticmethod
    def progress(sentences: int) -> Any:
        """A bar, if the work turns out to be long."""
        from tqdm import tqdm

        return tqdm(total=sentences, desc="Encoding", unit="sentence", leave=False, disable=None, delay=2)


def _pooled(rows: Vectors, spans: list[tuple[int, int]]) -> Vectors:
    return rows if len(rows) == len(spans) else np.stack([rows[start:end].mean(0) for start, end in spans])
