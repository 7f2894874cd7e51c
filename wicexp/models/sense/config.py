"""The settings of sense tuning and of distillation."""

from dataclasses import dataclass, field

from wicexp.components.checks import require, require_one_of, require_positive
from wicexp.components.component import Component
from wicexp.components.traits import Trait, traits

_MAX_WIDTH = 16384


@dataclass(kw_only=True)
class SenseConfig:
    """The keys of `model` for sense tuning and distillation, which docs/senses.md explains."""

    name: str = "sense_tune"
    layers: int | str = "auto"
    """The number of upper layers to train, or `all`. `auto` means all for a small network, and otherwise 0."""
    tagged: list[str] = field(default_factory=lambda: ["semcor"])
    """The sense-tagged corpora to train on."""
    definitions: int = 0
    """The maximum number of WordNet definitions to train on. The senses of frequent words come first."""
    classes: float = 0.0
    """The weight of the loss on WordNet's 45 coarse classes."""
    width: int = 256
    """The width of the sense vectors."""
    hidden: int = 256
    """The width of the head's hidden layer."""
    dropout: float = 0.0
    network_lr: float | None = None
    """The learning rate of the encoder's layers. The head uses `optimizer.lr`."""
    precision: str = "32"
    """The precision of a transformer that only encodes: the frozen network, or the teacher."""
    sentences: int = 0
    """The number of sentences from the corpus that the teacher encodes."""
    imitation: float = 10.0
    """The weight of the distance from the teacher's vectors."""
    benchmarks: list[str] = field(default_factory=list)
    """The tasks whose evaluation sentences are removed from the training data."""
    loss: Component | None = field(default=None, metadata=traits(Trait.STORED_IF_SET))
    """A sense-tuning loss in place of the built-in one."""

    def __post_init__(self) -> None:
        is_count = isinstance(self.layers, int) and self.layers >= 0
        require(is_count or self.layers in ("auto", "all"), "model.layers", self.layers, "a count, all or auto")
        require_positive(self, "model.", "width", "hidden", "network_lr", "imitation")
        for key in ("width", "hidden"):
            require(getattr(self, key) <= _MAX_WIDTH, f"model.{key}", getattr(self, key), f"a width up to {_MAX_WIDTH}")
        for key in ("definitions", "classes", "sentences"):
            require(getattr(self, key) >= 0, f"model.{key}", getattr(self, key), "0 or more")
        require(0 <= self.dropout < 1, "model.dropout", self.dropout, "a share from 0 to below 1")
        require_one_of("model.precision", self.precision, ["32", "bf16", "int8"])
