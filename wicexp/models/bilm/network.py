"""The network of the bidirectional language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wicexp.data.text.vocabulary import UNK
from wicexp.models.bilm.config import BiLMConfig
from wicexp.nn.batches import AnyBatch, SpelledBatch, states_at
from wicexp.nn.characters import CharacterCnn, Spellings, spell
from wicexp.nn.lstm import TwoLstms
from wicexp.nn.softmax import full_loss, sampled_loss

_EMBEDDING_INIT_RANGE = 0.05
_SOFTMAX_INIT_RANGE = 0.02


@dataclass(frozen=True)
class Architecture:
    """The settings that determine the shapes of a biLM's weights. Most fields are the keys of `model`."""

    vocabulary_size: int
    objective: str
    width: int
    cells: int
    layers: int
    softmax_bias: bool
    tied: bool = False
    """Whether the softmax shares the embedding matrix. The joint objective then sums the two directions."""
    dense: int = 0
    """The width of a tanh layer before the softmax, or 0 for none."""
    filters: Sequence[Sequence[int]] = ()
    """The (filter width, filter count) of each character convolution. If empty, the network has word embeddings."""
    characters: int = 32
    character_width: int = 15

    def __post_init__(self) -> None:
        # JSON gives lists, which would make equal architectures compare unequal.
        object.__setattr__(self, "filters", tuple(tuple(convolution) for convolution in self.filters))

    @classmethod
    def of(cls, model: BiLMConfig, vocabulary_size: int) -> "Architecture":
        """Take the architecture from the settings in `model`."""
        return cls(
            vocabulary_size=vocabulary_size,
            objective=model.objective,
            width=model.width,
            cells=model.cells,
            layers=model.layers,
            softmax_bias=model.softmax != "paper",
            tied=model.tied,
            dense=model.dense,
            filters=model.convolutions,
            characters=model.characters,
            character_width=model.character_width,
        )

    def to_stored(self) -> dict[str, object]:
        """Return the entry `architecture` of config.json. Digests hash it too, so its keys and order are fixed."""
        return {
            "vocabulary_size": self.vocabulary_size,
            "objective": self.objective,
            "width": self.width,
            "cells": self.cells,
            "layers": self.layers,
            "softmax_bias": self.softmax_bias,
            "tied": self.tied,
            "dense": self.dense,
            "filters": self.filters,
            "characters": self.characters,
            "character_width": self.character_width,
        }

    def digest_text(self) -> str:
        """Return the text that digests hash for this architecture. Stored runs and caches depend on every byte."""
        entries = ", ".join(f"{key}={value!r}" for key, value in self.to_stored().items())
        return f"Architecture({entries})"

    @property
    def prediction_width(self) -> int:
        """The width of the state that one prediction is made from."""
        joins_directions = self.objective == "joint" and not self.tied
        return 2 * self.width if joins_directions else self.width

    @property
    def softmax_width(self) -> int:
        """The width of the softmax's input."""
        return self.dense or self.prediction_width

    def spell(self, words: Sequence[str]) -> Spellings:
        """Convert words into the character ids for this architecture's CNN."""
        widest_filter = max(width for width, _ in self.filters)
        return spell(words, shortest=widest_filter, longest=self.characters)


def perplexity_name(objective: str) -> str:
    """Name the validation metric. A model that sees both sides of a word has no true perplexity."""
    return "pseudo_perplexity" if objective == "joint" else "perplexity"


class EmbeddingMatrices(NamedTuple):
    """The matrices that have a row for each word, also called tables. A matrix that the network lacks is None.

    Padding and markers are never predicted, so the rows of `softmax` and `bias` start at <UNK>.
    """

    embedding: Tensor | None
    softmax: Tensor | None
    bias: Tensor | None

    @staticmethod
    def indices(ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the row indices of these word ids in `embedding`, in `softmax` and in `bias`.

        `ids` must start with the ids of the padding and the markers.
        """
        classes = ids[UNK:] - UNK
        return ids, classes, classes

    def rows(self, ids: Tensor) -> "EmbeddingMatrices":
        """Copy the rows of these word ids out of each matrix. `ids` must start with the padding and the markers."""
        copies = []
        for table, indices in zip(self, self.indices(ids), strict=True):
            copies.append(None if table is None else table.index_select(0, indices))
        return EmbeddingMatrices._make(copies)

    @property
    def output(self) -> tuple[Tensor, Tensor | None]:
        """The softmax's (classes, width) weights and its (classes,) bias."""
        bias = None if self.bias is None else self.bias[:, 0]
        if self.softmax is not None:
            return self.softmax, bias
        assert self.embedding is not None
        return self.embedding[UNK:], bias


class BiLM(nn.Module):
    """Two stacks of LSTMs, which read the text forwards and backwards, and a softmax over the vocabulary."""

    def __init__(self, architecture: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture = architecture
        self.native = True
        """Whether the compiled CPU kernels may be used. If False, the network uses only PyTorch's own operations."""
        self.dropout: nn.Module = nn.Dropout(dropout)
        self.dropout_rate = dropout
        width = architecture.width
        class_count = architecture.vocabulary_size - UNK

        # Do not reorder the lines below: their order decides which initial weights a seed gives.
        self.embedding = None
        self.cnn = None
        if architecture.filters:
            self.cnn = CharacterCnn(architecture.character_width, architecture.filters, width)
        else:
            self.embedding = _uniform_matrix(architecture.vocabulary_size, width, _EMBEDDING_INIT_RANGE)
        self.layers = nn.ModuleList(TwoLstms(width, architecture.cells) for _ in range(architecture.layers))
        self.softmax = None
        if not architecture.tied:
            self.softmax = _uniform_matrix(class_count, architecture.softmax_width, _SOFTMAX_INIT_RANGE)
        self.bias = nn.Parameter(torch.zeros(class_count, 1)) if architecture.softmax_bias else None
        self.dense = nn.Linear(architecture.prediction_width, architecture.dense) if architecture.dense else None

    @property
    def device(self) -> torch.device:
        """The device that the weights are on."""
        return next(self.parameters()).device

    @property
    def is_joint(self) -> bool:
        """Whether both directions predict each word together."""
        return self.architecture.objective == "joint"

    @property
    def predictions_per_word(self) -> int:
        """The number of times that each word is predicted: once jointly, or once by each direction."""
        return 1 if self.is_joint else 2

    @property
    def tables(self) -> EmbeddingMatrices:
        """The weights that have a row for each word."""
        return EmbeddingMatrices(self.embedding, self.softmax, self.bias)

    @torch.no_grad()
    def set_unigram_bias(self, counts: Tensor) -> None:
        """Set the softmax's bias so that the untrained network predicts the unigram distribution."""
        if self.bias is not None:
            smoothed = counts[UNK:].double().clamp(min=1)
            self.bias.copy_((smoothed / smoothed.sum()).log()[:, None])

    def forward(
        self, batch: AnyBatch, names: Sequence[str], embedding: Tensor | None = None, *, is_stacked: bool = False
    ) -> dict[str, Tensor]:
        """Compute the named states of the batch's words, each (words, 2 * width).

        Args:
            batch: The examples. Any state but `predictor` needs them laid out with `read_last`.
            names: Any of `predictor`, `hidden` and `layerN`. `layer0` is the word's input vector, repeated twice.
            embedding: The matrix that the batch's ids index. The default is the network's embedding matrix.
            is_stacked: Whether to run both directions as one stacked LSTM, which a CUDA graph can capture.
        """
        if isinstance(batch, SpelledBatch) and self.cnn is not None:
            embedding = self.cnn(batch.spellings)
        elif embedding is None:
            embedding = self.embedding
        assert embedding is not None
        depths = {name: self._depth(name) for name in names}
        outputs = self._layer_outputs(batch, embedding, max(depths.values()), is_stacked=is_stacked)

        batch_size = len(batch.lengths)
        states = {}
        for name, depth in depths.items():
            # The predictor is the output one step before the word. The other states are the output at the word,
            # which lies `batch_size` entries later in the flattened (steps, batch) layout.
            places = batch.places if name == "predictor" else batch.places + batch_size
            states[name] = states_at(outputs[depth], places)
        return states

    def softmax_inputs(self, predictor: Tensor) -> Tensor:
        """Return the softmax's input: one row per word, or two rows per word under the separate objective."""
        states = self.dropout(predictor)
        if not self.is_joint:
            states = states.view(-1, self.architecture.width)
        elif self.architecture.tied:
            states = states.view(len(states), 2, self.architecture.width).sum(1)
        if self.dense is None:
            return states
        return self.dropout(self.dense(states).tanh().float())

    def dropout_shapes(self, ids_shape: Sequence[int], word_count: int) -> list[tuple[int, ...]]:
        """Return the shape of each tensor that `loss` applies dropout to, in order, for a batch of this size."""
        width = self.architecture.width
        shapes = [(*ids_shape, width) for _ in self.layers]
        shapes.append((word_count, 2 * width))
        if self.dense is not None:
            shapes.append((word_count * self.predictions_per_word, self.architecture.dense))
        return shapes

    def target_classes(self, words: Tensor) -> Tensor:
        """Return the softmax's class for each row of `softmax_inputs`, given the words' ids."""
        classes = words - UNK
        if self.is_joint:
            return classes
        return classes[:, None].expand(-1, 2).flatten()

    def loss(
        self,
        batch: AnyBatch,
        tables: EmbeddingMatrices | None = None,
        log_probs: Tensor | None = None,
        negatives: int = 0,
    ) -> tuple[Tensor, int]:
        """Return the summed cross-entropy and the number of predictions.

        Args:
            batch: The examples.
            tables: The matrices that the batch's ids index. The default is the network's full matrices.
            log_probs: Each class's log probability of being sampled. With None, the full softmax is used.
            negatives: The number of negative samples, which must be the first classes in `tables`.
        """
        if tables is None:
            tables = self.tables
        weights, bias = tables.output
        predictor = self(batch, ["predictor"], tables.embedding)["predictor"]
        states = self.softmax_inputs(predictor)
        classes = self.target_classes(batch.words)
        if log_probs is None:
            return full_loss(states, classes, weights, bias), len(classes)
        offsets = -log_probs if bias is None else bias - log_probs
        return sampled_loss(states, classes, weights, offsets, negatives, native=self.native), len(classes)

    def _depth(self, state: str) -> int:
        """Return the number of LSTM layers below a state."""
        if state == "predictor":
            return len(self.layers)
        if state == "hidden":
            return 1
        return int(state.removeprefix("layer"))

    def _layer_outputs(self, batch: AnyBatch, embedding: Tensor, depth: int, *, is_stacked: bool) -> list[Tensor]:
        """Return the embedded words and the outputs of the lowest `depth` layers, each (2, steps, batch, width)."""
        inputs = functional.embedding(batch.ids, embedding)
        outputs = [inputs]
        for index, layer in enumerate(self.layers[:depth]):
            assert isinstance(layer, TwoLstms)
            if index > 0:
                # A layer's input is added to its output on the way up, so the second layer sees the embedding too.
                inputs = inputs + outputs[-1]
            layer_inputs = self.dropout(inputs)
            if is_stacked:
                outputs.append(layer.stacked(layer_inputs))
                continue
            # If the inputs are unchanged embedding rows, the kernels project each distinct word once.
            inputs_are_embeddings = index == 0 and self.training and not self.dropout_rate
            words = (embedding, batch.ids) if inputs_are_embeddings else None
            outputs.append(layer(layer_inputs, batch.lengths, native=self.native, words=words))
        return outputs


def _uniform_matrix(rows: int, width: int, bound: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(rows, width).uniform_(-bound, bound))
