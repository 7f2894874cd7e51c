"""The network of the published ELMo models (Peters et al. 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from wicexp.nn.batches import Batch, states_at
from wicexp.nn.characters import Highway
from wicexp.nn.lstm import TwoLstms
from wicexp.nn.native.functions import lstm_layer
from wicexp.nn.native.library import library_for

# A word is spelt in UTF-8. The ids of these special characters come after the 256 byte values.
SENTENCE_START = 256
SENTENCE_END = 257
WORD_START = 258
WORD_END = 259
PADDING = 260
CHARACTER_COUNT = 261

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh}
_WORD_MARKS = 2


@dataclass(frozen=True)
class ElmoShape:
    """The hyperparameters of an ELMo network.

    Attributes:
        character_width: The width of a character's embedding.
        characters: The maximum number of characters in a word, including the start and end marks.
        filters: The kernel size and the number of filters of each convolution over characters.
        activation: The name of the function that follows the convolutions.
        highways: The number of highway layers.
        width: The width of a word's vector, and of each LSTM's output after its projection.
        cells: The number of cells in each LSTM.
        layers: The number of LSTM layers in each direction.
        cell_clip: The limit of a cell's values, or 0 for none.
        projection_clip: The limit of the projected output's values, or 0 for none.
        skip_connections: Whether each LSTM layer but the first adds its input to its output.
    """

    character_width: int
    characters: int
    filters: list[tuple[int, int]]
    activation: str
    highways: int
    width: int
    cells: int
    layers: int
    cell_clip: float
    projection_clip: float
    skip_connections: bool

    @property
    def filter_count(self) -> int:
        """The number of filters in all the convolutions, which is the width of the highway layers."""
        return sum(count for _, count in self.filters)

    @property
    def kernel_sizes(self) -> list[int]:
        """The kernel size of each convolution, in characters."""
        return [kernel_size for kernel_size, _ in self.filters]


class ClippedLstms(TwoLstms):
    """One layer of a forward and a backward LSTM, whose cells and projections are clipped."""

    def __init__(self, shape: ElmoShape) -> None:
        super().__init__(shape.width, shape.cells)
        self._cell_clip = shape.cell_clip
        self._projection_clip = shape.projection_clip

    @override
    def forward(
        self, inputs: Tensor, lengths: Tensor, *, native: bool, words: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        if native and not torch.is_grad_enabled():  # The compiled kernel has no gradient for the clipping.
            library = library_for(inputs, self.forwards.input_size, self.forwards.hidden_size)
            if library:
                clips = (self._cell_clip, self._projection_clip)
                return lstm_layer(library, (self.forwards, self.backwards), inputs, lengths, clips)
        return torch.stack([self._run_lstm(self.forwards, inputs[0]), self._run_lstm(self.backwards, inputs[1])])

    def _run_lstm(self, lstm: nn.LSTM, inputs: Tensor) -> Tensor:
        """Run over (length, batch, width) inputs step by step, since `nn.LSTM` cannot clip."""
        weights = dict(lstm.named_parameters())
        input_terms = inputs @ weights["weight_ih_l0"].T + weights["bias_ih_l0"] + weights["bias_hh_l0"]
        output = torch.zeros_like(inputs[0])
        cell = inputs.new_zeros(())
        outputs = []
        for input_term in input_terms:
            gates = torch.addmm(input_term, output, weights["weight_hh_l0"].T)
            input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=1)
            cell = _clip(forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh(), self._cell_clip)
            output = output_gate.sigmoid() * cell.tanh()
            if lstm.proj_size:
                output = _clip(output @ weights["weight_hr_l0"].T, self._projection_clip)
            outputs.append(output)
        return torch.stack(outputs).float()


def _clip(values: Tensor, limit: float) -> Tensor:
    return values.clamp(-limit, limit) if limit else values


class Elmo(nn.Module):
    """A character CNN with highway layers, under LSTM layers in both directions."""

    def __init__(self, shape: ElmoShape) -> None:
        super().__init__()
        self.shape = shape
        self.native = True
        """Whether the compiled CPU kernel may run the LSTMs."""
        self.characters = nn.Parameter(torch.empty(CHARACTER_COUNT, shape.character_width).uniform_(-1, 1))
        self.convolutions = nn.ModuleList(
            nn.Linear(kernel_size * shape.character_width, count) for kernel_size, count in shape.filters
        )
        self.highways = nn.Sequential(*(Highway(shape.filter_count) for _ in range(shape.highways)))
        needs_projection = shape.filter_count != shape.width
        self.projection = nn.Linear(shape.filter_count, shape.width) if needs_projection else nn.Identity()
        self.layers = nn.ModuleList(ClippedLstms(shape) for _ in range(shape.layers))

    @property
    def device(self) -> torch.device:
        """The device that the weights are on."""
        return self.characters.device

    def word_vectors(self, words: Sequence[Sequence[int]], *, is_trimmed: bool = True) -> Tensor:
        """Compute (words, width) vectors from each word's characters.

        The convolutions also cover the padding after a word. All windows of pure padding give the same output, so
        `is_trimmed` keeps only enough padding for one such window.
        """
        shape = self.shape
        length = shape.characters
        if is_trimmed:
            longest_word = max(len(word) for word in words)
            length = min(length, longest_word + _WORD_MARKS + max(shape.kernel_sizes))
        spellings = np.full((len(words), length), PADDING)
        for spelling, word in zip(spellings, words, strict=True):
            marked = [WORD_START, *word[: shape.characters - _WORD_MARKS], WORD_END]
            spelling[: len(marked)] = marked
        embedded = self.characters[torch.from_numpy(spellings).to(self.device)]
        maxima = []
        for convolution, kernel_size in zip(self.convolutions, shape.kernel_sizes, strict=True):
            windows = embedded.unfold(1, kernel_size, 1).flatten(2)
            maxima.append(convolution(windows).amax(1))
        features = ACTIVATIONS[shape.activation](torch.cat(maxima, dim=1))
        return self.projection(self.highways(features))

    def forward(self, batch: Batch, states: Sequence[str], word_vectors: Tensor) -> dict[str, Tensor]:
        """Return the batch's (words, 2 * width) vectors in each of these states.

        The batch's ids are rows of `word_vectors`. The LSTMs start from zero in each sentence.
        """
        depths = {state: self._depth_of(state) for state in states}
        outputs = [word_vectors[batch.ids]]
        for number, layer in enumerate(self.layers[: max(depths.values())]):
            output = layer(outputs[-1], batch.lengths, native=self.native)
            if number > 0 and self.shape.skip_connections:
                output = output + outputs[-1]
            outputs.append(output)
        # `batch.places` indexes the output just before each word. The output at the word is one time step later.
        rows_per_time_step = len(batch.lengths)
        vectors = {}
        for state, depth in depths.items():
            places = batch.places if state == "predictor" else batch.places + rows_per_time_step
            vectors[state] = states_at(outputs[depth], places)
        return vectors

    def _depth_of(self, state: str) -> int:
        """Return the number of LSTM layers beneath a state."""
        if state == "predictor":
            return len(self.layers)
        if state == "hidden":
            return 1
        return int(state.removeprefix("layer"))
