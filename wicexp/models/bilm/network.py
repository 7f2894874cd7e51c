"""The bidirectional language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from wicexp.data.text.vocabulary import UNK
from wicexp.nn.batches import AnyBatch, SpelledBatch, states_at
from wicexp.nn.characters import CharacterCnn, Spellings, spell
from wicexp.nn.lstm import TwoLstms
from wicexp.nn.softmax import full_loss, sampled_loss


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
    dense: int = 0
    """The width of a tanh layer before the softmax, if there is one."""
    filters: Sequence[Sequence[int]] = ()
    """The width and count of each character convolution. With none, words have an embedding table."""
    characters: int = 32
    character_width: int = 15

    def __post_init__(self) -> None:
        object.__setattr__(self, "filters", tuple(map(tuple, self.filters)))

    @classmethod
    def of(cls, model: Any, vocabulary_size: int) -> "Architecture":
        """From the settings of a biLM: `model.width` and the like."""
        has_bias = model.softmax != "paper"
        lstms = model.width, model.cells, model.layers
        spelling = model.convolutions, model.characters, model.character_width
        return cls(vocabulary_size, model.objective, *lstms, has_bias, model.tied, model.dense, *spelling)

    @property
    def prediction_width(self) -> int:
        """Of what one prediction is made from."""
        return 2 * self.width if self.objective == "joint" and not self.tied else self.width

    @property
    def softmax_width(self) -> int:
        return self.dense or self.prediction_width

    def spell(self, words: Sequence[str]) -> Spellings:
        return spell(words, max(span for span, _ in self.filters), self.characters)


def perplexity_name(objective: str) -> str:
    """A model that sees both sides of a word has no true perplexity, so its figure goes by another name."""
    return "pseudo_perplexity" if objective == "joint" else "perplexity"


class WordTables(NamedTuple):
    """All that has a row for each word. Padding and markers are never predicted, so the classes start at <UNK>."""

    embedding: Tensor | None
    softmax: Tensor | None
    bias: Tensor | None

    def rows(self, ids: Tensor) -> "WordTables":
        """The tables of a smaller vocabulary, `ids`, which starts with the same padding and markers."""
        wanted = zip(self, self.indices(ids), strict=True)
        return WordTables(*(None if table is None else table.index_select(0, indices) for table, indices in wanted))

    @property
    def output(self) -> tuple[Tensor, Tensor | None]:
        """The softmax's weights and bias."""
        bias = None if self.bias is None else self.bias[:, 0]
        if self.softmax is not None:
            return self.softmax, bias
        assert self.embedding is not None
        return self.embedding[UNK:], bias

    @staticmethod
    def indices(ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        classes = ids[UNK:] - UNK
        return ids, classes, classes


class BiLM(nn.Module):
    """`native` allows the compiled CPU kernels. Without them the network runs as it does on a GPU."""

    def __init__(self, architecture: Architecture, dropout: float = 0.0) -> None:
        super().__init__()
        self.architecture, self.native = architecture, True
        size, width = architecture.vocabulary_size, architecture.width
        self.embedding, self.cnn, self.dropout = None, None, nn.Dropout(dropout)
        if architecture.filters:
            self.cnn = CharacterCnn(architecture.character_width, architecture.filters, width)
        else:
            self.embedding = nn.Parameter(torch.empty(size, width).uniform_(-0.05, 0.05))
        self.layers = nn.ModuleList(TwoLstms(width, architecture.cells) for _ in range(architecture.layers))
        self.softmax = None
        if not architecture.tied:
            self.softmax = nn.Parameter(torch.empty(size - UNK, architecture.softmax_width).uniform_(-0.02, 0.02))
        self.bias = nn.Parameter(torch.zeros(size - UNK, 1)) if architecture.softmax_bias else None
        self.dense = nn.Linear(architecture.prediction_width, architecture.dense) if architecture.dense else None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def is_joint(self) -> bool:
        return self.architecture.objective == "joint"

    @property
    def tables(self) -> WordTables:
        return WordTables(self.embedding, self.softmax, self.bias)

    @torch.no_grad()
    def start_from(self, counts: Tensor) -> None:
        """Set the bias so that the untrained network predicts each word by its count."""
        if self.bias is not None:
            smoothed = counts[UNK:].double().clamp(min=1)
            self.bias.copy_((smoothed / smoothed.sum()).log()[:, None])

    def forward(
        self, batch: AnyBatch, names: Sequence[str], embedding: Tensor | None = None, is_stacked: bool = False
    ) -> dict[str, Tensor]:
        """The named states of the batch's words, each (words, 2 * width). layer0 is the word's own vector, twice."""
        if isinstance(batch, SpelledBatch) and self.cnn is not None:
            embedding = self.cnn(batch.spellings)
        embedding = self.embedding if embedding is None else embedding
        assert embedding is not None
        inputs = embedding.index_select(0, batch.ids.flatten()).view(*batch.ids.shape, -1)
        named = {"predictor": len(self.layers), "hidden": 1}
        depths = {name: named[name] if name in named else int(name.removeprefix("layer")) for name in names}
        outputs = [inputs]
        for number, layer in enumerate(self.layers[: max(depths.values())]):
            # A layer's input is added to its output on the way up, so the second layer sees the raw embedding too.
            inputs = inputs + outputs[-1] if number else inputs
            read = self.dropout(inputs)
            words = (embedding, batch.ids) if number == 0 and self.training and not self.dropout.p else None
            assert isinstance(layer, TwoLstms)
            outputs.append(layer.stacked(read) if is_stacked else layer(read, batch.lengths, self.native, words))
        return {
            name: states_at(outputs[depth], batch.places if name == "predictor" else batch.places + len(batch.lengths))
            for name, depth in depths.items()
        }

    def softmax_inputs(self, predictor: Tensor) -> Tensor:
        """A row for each word or, under the separate objective, for each word and direction."""
        states = self.dropout(predictor)
        if not self.is_joint:
            states = states.view(-1, self.architecture.width)
        elif self.architecture.tied:
            states = states.view(len(states), 2, self.architecture.width).sum(1)
        return states if self.dense is None else self.dropout(self.dense(states).tanh().float())

    def loss(
        self, batch: AnyBatch, tables: WordTables | None = None, log_probs: Tensor | None = None, negatives: int = 0
    ) -> tuple[Tensor, int]:
        """The summed cross-entropy, and the number of predictions: the separate objective makes two for each word.

        `tables` may be those of a smaller vocabulary. If its first `negatives` classes are a sample, give each class's
        log chance of being in one.
        """
        tables = self.tables if tables is None else tables
        weights, bias = tables.output
        states = self.softmax_inputs(self(batch, ["predictor"], tables.embedding)["predictor"])
        classes = batch.words - UNK
        classes = classes if self.is_joint else classes[:, None].expand(-1, 2).flatten()
        if log_probs is None:
            return full_loss(states, classes, weights, bias), len(classes)
        offsets = -log_probs if bias is None else bias - log_probs
        return sampled_loss(states, classes, weights, offsets, negatives, native=self.native), len(classes)
