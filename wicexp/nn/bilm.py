"""The bidirectional language model."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from wicexp.nn.lstm import LstmStack, reverse_rows
from wicexp.nn.softmax import Softmax
from wicexp.vocab import UNK


@dataclass(frozen=True)
class Architecture:
    vocabulary_size: int
    objective: str
    width: int
    cells: int
    layers: int
    softmax_bias: bool


def predictor_states(forward: Tensor, backward: Tensor) -> Tensor:
    """Pair what was read up to the word on its left with what was read back to the word on its right.

    Takes two of (batch, length, width), markers included, and gives (batch, length - 2, 2 * width).
    """
    before, after = forward[:, :-2], backward[:, 2:]
    return torch.cat((before, after), dim=2)


class BiLM(nn.Module):
    """Inputs are `ids` of (batch, length), each row <START> words <END> padding, and `lengths` with the markers."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width = architecture.width
        self.embedding = nn.Embedding(architecture.vocabulary_size, width, sparse=True)
        self.forward_lstm = LstmStack(width, architecture.cells, architecture.layers)
        self.backward_lstm = LstmStack(width, architecture.cells, architecture.layers)
        # Padding and the markers are never predicted, so the classes start at <UNK>.
        classes = architecture.vocabulary_size - UNK
        self.softmax = Softmax(2 * width if self.is_joint else width, classes, architecture.softmax_bias)

    @property
    def is_joint(self) -> bool:
        return self.architecture.objective == "joint"

    def forward(self, ids: Tensor, lengths: Tensor, names: list[str]) -> dict[str, Tensor]:
        """The named states of each place between the markers: (batch, length - 2, 2 * width)."""
        embedded = self.embedding(ids)
        forward, backward = self.forward_lstm(embedded), self.backward_lstm(reverse_rows(embedded, lengths))
        states = {}
        if "predictor" in names:
            states["predictor"] = predictor_states(forward[-1], reverse_rows(backward[-1], lengths))
        if "hidden" in names:
            states["hidden"] = torch.cat((forward[0], reverse_rows(backward[0], lengths)), dim=2)[:, 1:-1]
        return states

    def predictions(self, ids: Tensor, lengths: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """The softmax's inputs and their classes, for the flat places `words` in `ids[:, 1:-1]`.

        The joint objective predicts each word once. The separate one predicts it twice, once from each side.
        """
        states = self(ids, lengths, ["predictor"])["predictor"].flatten(0, 1).index_select(0, words)
        classes = ids[:, 1:-1].flatten()[words] - UNK
        if self.is_joint:
            return states, classes
        return states.view(-1, self.architecture.width), classes.repeat_interleave(2)
