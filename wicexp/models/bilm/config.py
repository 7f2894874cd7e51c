"""The settings of a biLM."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from wicexp.components.checks import require, require_memory, require_one_of, require_positive
from wicexp.models.states import FURTHER_STATES, MOST_LAYERS, STATES, states_in
from wicexp.similarity.combined import FIT
from wicexp.training.trainable import TABLE_KEYS, Trainable, Training, TrainingContext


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

    def require_memory(self, vocabulary_size: int = 0) -> None:
        filters = sum(count for _, count in self.convolutions)
        spelling = self.character_width * (1000 + sum(span * count for span, count in self.convolutions))
        lstms = 2 * self.layers * self.cells * (9 * self.width + 8)
        tables = vocabulary_size * (self.width + (0 if self.tied else self.dense or 2 * self.width))
        # The word tables have no optimiser's state or dense gradient to speak of.
        parameters = lstms + 2 * self.width * self.dense + (2 * filters**2 + spelling if filters else 0) + tables // 4
        require_memory(parameters, "model.width, model.cells, model.layers or the model's other sizes")
        require(self.layers <= MOST_LAYERS, "model.layers", self.layers, f"{MOST_LAYERS} at most")

    def unused_keys(self, context: TrainingContext) -> Iterator[str]:
        if self.filter_widths:
            yield "optimizer.embedding_lr"
        else:
            yield from ("model.characters", "model.character_width", "model.filters")
        if self.softmax != "sampled":
            yield "model.negatives"
        if self.softmax == "paper" and self.tied:
            yield "optimizer.softmax_lr"
        if context.optimizer.part:
            yield from TABLE_KEYS
        elif context.optimizer.name == "sgd":
            yield "optimizer.damping"

    def check(self, context: TrainingContext) -> None:
        self.require_memory()
        names = (*STATES, *FURTHER_STATES)
        for state in states_in(context.state):
            layer = re.fullmatch(r"layer(\d+)", state)
            expected = f"one of {', '.join(names)}, all, or a layer such as layer2"
            require(bool(layer) or state in (*names, FIT), "state", context.state, expected)
            require(
                not layer or int(layer[1]) <= self.layers, "state", context.state, f"a layer up to layer{self.layers}"
            )

    def start(self, context: TrainingContext) -> Training:
        from wicexp.models.bilm.training import BiLMTraining

        return BiLMTraining(self, context)
