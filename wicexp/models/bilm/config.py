"""The settings of a biLM."""

from dataclasses import dataclass, field

from wicexp.components.checks import require, require_memory, require_one_of, require_positive
from wicexp.components.traits import Trait, traits
from wicexp.models.states import MOST_LAYERS

MIN_CHARACTERS = 4
"""The lowest `characters`: a word's two markers, and its first and last character."""
_TYPICAL_ALPHABET = 1000
"""The number of characters that the estimate of a model's memory assumes."""


@dataclass(kw_only=True)
class BiLMConfig:
    """The keys of `model` for a biLM, which docs/reference.md explains. The sizes default to bilm_joint_small's."""

    name: str = "bilm"
    objective: str = "joint"
    width: int = 192
    cells: int = 192
    layers: int = 2
    tied: bool = False
    softmax: str = field(default="sampled", metadata=traits(Trait.INHERITED))
    negatives: int = field(default=1536, metadata=traits(Trait.INHERITED))
    dense: int = 0
    dropout: float = field(default=0.0, metadata=traits(Trait.INHERITED))
    filter_widths: list[int] = field(default_factory=list)
    """The widths of the character CNN's filters. If the list is empty, the model has word embeddings and no CNN."""
    filters: list[int] = field(default_factory=list)
    characters: int = 32
    character_width: int = 15

    def __post_init__(self) -> None:
        require_one_of("model.objective", self.objective, ["joint", "separate"])
        require_positive(self, "model.", "width", "cells", "layers", "negatives", "character_width")
        require(self.dense >= 0, "model.dense", self.dense, "a width, or 0 for none")
        require(0 <= self.dropout < 1, "model.dropout", self.dropout, "a share from 0 to below 1")
        self._check_character_cnn()
        if self.tied:
            can_tie = not self.filter_widths and self.dense in (0, self.width)
            require(can_tie, "model.tied", "true", "false, or word embeddings as wide as model.dense")
        require_one_of("model.softmax", self.softmax, ["sampled", "full", "paper"])
        require(self.cells >= self.width, "model.cells", self.cells, f"at least model.width, which is {self.width}")
        require(self.negatives >= 2, "model.negatives", self.negatives, "2 or more, or set model.softmax=full")

    @property
    def convolutions(self) -> list[tuple[int, int]]:
        """The (filter width, filter count) of each convolution. A single count in `filters` applies to every width."""
        if len(self.filters) == 1:
            return [(filter_width, self.filters[0]) for filter_width in self.filter_widths]
        return list(zip(self.filter_widths, self.filters, strict=True))

    def require_memory(self, vocabulary_size: int = 0) -> None:
        """Refuse sizes that this machine could not train, before any memory is allocated."""
        # For each direction and cell: 4 gates read the input and the state (8 * width), the projection adds another
        # width, and each gate has two biases.
        lstm_parameters = 2 * self.layers * self.cells * (9 * self.width + 8)
        dense_parameters = 2 * self.width * self.dense
        softmax_width = 0 if self.tied else (self.dense or 2 * self.width)
        embedding_parameters = vocabulary_size * (self.width + softmax_width)
        # The embedding matrices need a quarter of the memory: they have no dense gradient and little optimiser state.
        parameters = lstm_parameters + dense_parameters + self._cnn_parameters() + embedding_parameters // 4
        require_memory(parameters, "model.width, model.cells, model.layers or the model's other sizes")
        require(self.layers <= MOST_LAYERS, "model.layers", self.layers, f"{MOST_LAYERS} at most")

    def _cnn_parameters(self) -> int:
        if not self.convolutions:
            return 0
        filter_count = sum(count for _, count in self.convolutions)
        filter_positions = sum(filter_width * count for filter_width, count in self.convolutions)
        highway_parameters = 2 * filter_count**2
        return highway_parameters + self.character_width * (_TYPICAL_ALPHABET + filter_positions)

    def _check_character_cnn(self) -> None:
        require(self.characters >= MIN_CHARACTERS, "model.characters", self.characters, f"{MIN_CHARACTERS} or more")
        widths_fit = all(0 < filter_width <= self.characters for filter_width in self.filter_widths)
        require(widths_fit, "model.filter_widths", self.filter_widths, "widths from 1 to model.characters")
        counts_fit = len(self.filters) in (1, len(self.filter_widths)) and all(count > 0 for count in self.filters)
        require(counts_fit, "model.filters", self.filters, "one count above 0, or one for each of model.filter_widths")
