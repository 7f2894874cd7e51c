"""The settings of a biLM."""

import re
from dataclasses import dataclass, field

from wicexp.checks import require, require_one_of, require_positive
from wicexp.encoders.states import FIT, FURTHER_STATES, STATES, states_in
from wicexp.training.base import Trainable, Training, TrainingContext


@dataclass
class BiLMConfig(Trainable):
    name: str = "bilm"
    objective: str = "joint"
    width: int = 1
    cells: int = 1
    layers: int = 1
    tied: bool = False
    softmax: str = "sampled"
    negatives: int = 2
    dense: int = 0
    dropout: float = 0.0
    filter_widths: list[int] = field(default_factory=list)
    filters: list[int] = field(default_factory=list)
    characters: int = 32
    character_width: int = 15

    @property
    def convolutions(self) -> list[tuple[int, int]]:
        """Each one's width and count of filters."""
        return list(zip(self.filter_widths, self.filters * len(self.filter_widths), strict=False))

    def __post_init__(self) -> None:
        require_one_of("model.objective", self.objective, ["joint", "separate"])
        require_positive(self, "model.", "width", "cells", "layers", "negatives", "character_width")
        require(self.dense >= 0, "model.dense", self.dense, "a width, or 0 for none")
        require(0 <= self.dropout < 1, "model.dropout", self.dropout, "a share from 0 to below 1")
        require(self.characters >= 4, "model.characters", self.characters, "4 or more")
        are_sound = all(0 < span <= self.characters for span in self.filter_widths)
        require(are_sound, "model.filter_widths", self.filter_widths, "widths from 1 to model.characters")
        are_sound = len(self.filters) in (1, len(self.filter_widths)) and all(count > 0 for count in self.filters)
        require(are_sound, "model.filters", self.filters, "one count above 0, or one for each of model.filter_widths")
        can_tie = not self.filter_widths and self.dense in (0, self.width)
        require(can_tie or not self.tied, "model.tied", "true", "false, or word embeddings as wide as model.dense")
        require_one_of("model.softmax", self.softmax, ["sampled", "full", "paper"])
        require(self.cells >= self.width, "model.cells", self.cells, f"at least model.width, which is {self.width}")
        require(self.negatives >= 2, "model.negatives", self.negatives, "2 or more, or set model.softmax=full")

    def check(self, context: TrainingContext) -> None:
        names = (*STATES, *FURTHER_STATES)
        for state in states_in(context.state):
            layer = re.fullmatch(r"layer(\d+)", state)
            expected = f"one of {', '.join(names)}, all, or a layer such as layer2"
            require(bool(layer) or state in (*names, FIT), "state", context.state, expected)
            require(
                not layer or int(layer[1]) <= self.layers, "state", context.state, f"a layer up to layer{self.layers}"
            )

    def start(self, context: TrainingContext) -> Training:
        from wicexp.training.bilm.fit import BiLMTraining

        return BiLMTraining(self, context)
