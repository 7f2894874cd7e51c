"""The network of the published ELMo models (Peters et al. 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from wicexp.nn.batches import Batch, states_at
from wicexp.nn.characters import Highway
from wicexp.nn.lstm import TwoLstms
from wicexp.nn.native.functions import lstm_layer
from wicexp.nn.native.library import library_for

SENTENCE_START, SENTENCE_END, WORD_START, WORD_END, PADDING = range(256, 261)
"""The characters that follow the 256 bytes."""
ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh}


@dataclass(frozen=True)
class ElmoShape:
    character_width: int
    characters: int
    """Of one word at most, with its two marks."""
    filters: list[tuple[int, int]]
    activation: str
    highways: int
    width: int
    cells: int
    layers: int
    cell_clip: float
    projection_clip: float
    """Zero for none."""
    skip_connections: bool


class ClippedLstms(TwoLstms):
    def __init__(self, shape: ElmoShape) -> None:
        super().__init__(shape.width, shape.cells)
        self._clips = shape.cell_clip, shape.projection_clip

    def forward(
        self, inputs: Tensor, lengths: Tensor, native: bool, words: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        sizes = self.forwards.input_size, self.forwards.hidden_size
        if native and not torch.is_grad_enabled() and (library := library_for(inputs, *sizes)):
            return lstm_layer(library, (self.forwards, self.backwards), inputs, lengths, self._clips)
        return torch.stack([self._read(self.forwards, inputs[0]), self._read(self.backwards, inputs[1])])

    def _read(self, lstm: nn.LSTM, inputs: Tensor) -> Tensor:
        """Step by step, since `nn.LSTM` cannot clip."""
        weights, (cell_clip, projection_clip) = dict(lstm.named_parameters()), self._clips
        output, cell, outputs = torch.zeros_like(inputs[0]), inputs.new_zeros(()), []
        for sums in inputs @ weights["weight_ih_l0"].T + weights["bias_ih_l0"] + weights["bias_hh_l0"]:
            enter, forget, candidate, leave = torch.addmm(sums, output, weights["weight_hh_l0"].T).chunk(4, 1)
            cell = _clipped(forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh(), cell_clip)
            output = leave.sigmoid() * cell.tanh()
            if lstm.proj_size:
                output = _clipped(output @ weights["weight_hr_l0"].T, projection_clip)
            outputs.append(output)
        return torch.stack(outputs).float()


def _clipped(values: Tensor, limit: float) -> Tensor:
    return values.clamp(-limit, limit) if limit else values


class Elmo(nn.Module):
    def __init__(self, shape: ElmoShape) -> None:
        super().__init__()
        self.shape, self.native, features = shape, True, sum(count for _, count in shape.filters)
        self.characters = nn.Parameter(torch.empty(PADDING + 1, shape.character_width).uniform_(-1, 1))
        self.convolutions = nn.ModuleList(nn.Linear(span * shape.character_width, n) for span, n in shape.filters)
        self.highways = nn.Sequential(*(Highway(features) for _ in range(shape.highways)))
        self.projection = nn.Linear(features, shape.width) if features != shape.width else nn.Identity()
        self.layers = nn.ModuleList(ClippedLstms(shape) for _ in range(shape.layers))

    @property
    def device(self) -> torch.device:
        return self.characters.device

    def word_vectors(self, words: Sequence[Sequence[int]], *, is_trimmed: bool = True) -> Tensor:
        """From each word's characters. The filters also read the padding, where one window stands for all."""
        shape, spans = self.shape, [span for span, _ in self.shape.filters]
        length = min(shape.characters, max(map(len, words)) + 2 + max(spans)) if is_trimmed else shape.characters
        codes = np.full((len(words), length), PADDING)
        for row, word in zip(codes, words, strict=True):
            marked = [WORD_START, *word[: shape.characters - 2], WORD_END]
            row[: len(marked)] = marked
        embedded = self.characters[torch.from_numpy(codes).to(self.device)]
        windows = (embedded.unfold(1, span, 1).flatten(2) for span in spans)
        pooled = [convolution(inputs).amax(1) for convolution, inputs in zip(self.convolutions, windows, strict=True)]
        return self.projection(self.highways(ACTIVATIONS[shape.activation](torch.cat(pooled, 1))))

    def forward(self, batch: Batch, names: Sequence[str], table: Tensor) -> dict[str, Tensor]:
        """The named states of the batch's words, whose ids are rows of `table`. Each sentence starts from zero."""
        named = {"predictor": len(self.layers), "hidden": 1}
        depths = {name: named.get(name) or int(name.removeprefix("layer")) for name in names}
        outputs = [table[batch.ids]]
        for number, layer in enumerate(self.layers[: max(depths.values())]):
            output = layer(outputs[-1], batch.lengths, self.native)
            outputs.append(output + outputs[-1] if number and self.shape.skip_connections else output)
        return {
            name: states_at(outputs[depth], batch.places if name == "predictor" else batch.places + len(batch.lengths))
            for name, depth in depths.items()
        }
