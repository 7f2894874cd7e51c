"""The bidirectional language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from wicexp.config import ModelConfig
from wicexp.nn.lstm import TwoLstms
from wicexp.nn.softmax import full_loss, sampled_loss
from wicexp.vocab import UNK


@dataclass(frozen=True)
class Architecture:
    vocabulary_size: int
    objective: str
    width: int
    cells: int
    layers: int
    softmax_bias: bool
    tied: bool = False
    """The softmax's weights are the embedding's. Under the joint objective it reads the sum of the two directions."""

    @classmethod
    def of(cls, model: ModelConfig, vocabulary_size: int) -> "Architecture":
        has_bias = model.softmax != "paper"
        return cls(vocabulary_size, model.objective, model.width, model.cells, model.layers, has_bias, model.tied)

    @property
    def softmax_width(self) -> int:
        return 2 * self.width if self.objective == "joint" and not self.tied else self.width


class Batch(NamedTuple):
    ids: Tensor
    """(2, steps, batch): <START> and the words for one direction, <END> and the words reversed for the other."""
    lengths: Tensor
    """The steps of each row before its padding. They never rise from one row to the next."""
    places: Tensor
    """(words, 2): for each word and direction, the place in `ids.flatten()` that is read just before it."""
    words: Tensor
    """(words,): their ids."""


class Tables(NamedTuple):
    """All that has a row for each word. Padding and markers are never predicted, so the classes start at <UNK>."""

    embedding: Tensor
    softmax: Tensor | None
    bias: Tensor | None

    def rows(self, ids: Tensor) -> "Tables":
        """The tables of a smaller vocabulary, `ids`, which starts with the same padding and markers."""
        ids, classes, _ = self.indices(ids)
        softmax, bias = (None if table is None else table.index_select(0, classes) for table in self[1:])
        return Tables(self.embedding.index_select(0, ids), softmax, bias)

    @staticmethod
    def indices(ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        classes = ids[UNK:] - UNK
        return ids, classes, classes


def states_at(outputs: Tensor, places: Tensor) -> Tensor:
    """Join both directions' outputs at (words, 2) `places` of (2, steps, batch, width), giving (words, 2 * width)."""
    width = outputs.shape[-1]
    return outputs.view(-1, width).index_select(0, places.flatten()).view(-1, 2 * width)


class BiLM(nn.Module):
    """`native` allows the compiled CPU kernels. Without them the network runs as it does on a GPU."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.native = architecture, True
        size, width = architecture.vocabulary_size, architecture.width
        self.embedding = nn.Parameter(torch.empty(size, width).uniform_(-0.05, 0.05))
        self.layers = nn.ModuleList(TwoLstms(width, architecture.cells) for _ in range(architecture.layers))
        self.softmax = None
        if not architecture.tied:
            self.softmax = nn.Parameter(torch.empty(size - UNK, architecture.softmax_width).uniform_(-0.02, 0.02))
        self.bias = nn.Parameter(torch.zeros(size - UNK, 1)) if architecture.softmax_bias else None

    @property
    def is_joint(self) -> bool:
        return self.architecture.objective == "joint"

    @property
    def tables(self) -> Tables:
        return Tables(self.embedding, self.softmax, self.bias)

    @torch.no_grad()
    def start_from(self, counts: Tensor) -> None:
        """Set the bias so that the untrained network predicts each word by its count."""
        if self.bias is not None:
            smoothed = counts[UNK:].double().clamp(min=1)
            self.bias.copy_((smoothed / smoothed.sum()).log()[:, None])

    def forward(self, batch: Batch, names: Sequence[str], embedding: Tensor | None = None) -> dict[str, Tensor]:
        """The named states of the batch's words, each (words, 2 * width)."""
        embedding = self.embedding if embedding is None else embedding
        inputs = embedding.index_select(0, batch.ids.flatten()).view(*batch.ids.shape, -1)
        outputs: list[Tensor] = []
        for layer in self.layers[: None if "predictor" in names else 1]:
            # A layer's input is added to its output on the way up, so the second layer sees the raw embedding too.
            inputs = inputs + outputs[-1] if outputs else inputs
            outputs.append(layer(inputs, batch.lengths, self.native))
        states = {}
        if "predictor" in names:
            states["predictor"] = states_at(outputs[-1], batch.places)
        if "hidden" in names:
            states["hidden"] = states_at(outputs[0], batch.places + len(batch.lengths))
        return states

    def loss(
        self, batch: Batch, tables: Tables | None = None, log_chances: Tensor | None = None, negatives: int = 0
    ) -> tuple[Tensor, int]:
        """The summed cross-entropy, and the number of predictions: the separate objective makes two for each word.

        `tables` may be those of a smaller vocabulary. If its first `negatives` classes are a sample, give each class's
        log chance of being in one.
        """
        embedding, weights, bias = self.tables if tables is None else tables
        weights = embedding[UNK:] if weights is None else weights
        bias = None if bias is None else bias[:, 0]
        states, classes = self(batch, ["predictor"], embedding)["predictor"], batch.words - UNK
        if not self.is_joint:
            states, classes = states.view(-1, self.architecture.width), classes[:, None].expand(-1, 2).flatten()
        elif self.architecture.tied:
            states = states.view(len(states), 2, -1).sum(1)
        if log_chances is None:
            return full_loss(states, classes, weights, bias), len(classes)
        offsets = -log_chances if bias is None else bias - log_chances
        return sampled_loss(states, classes, weights, offsets, negatives, self.native), len(classes)
