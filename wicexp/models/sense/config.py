"""The settings of sense tuning and of distillation."""

from dataclasses import dataclass, field

from wicexp.components.checks import require, require_one_of, require_positive
from wicexp.components.component import Component
from wicexp.components.traits import Trait, traits
from wicexp.similarity.fitted import GRAINS

SEMCOR = "semcor"
"""The name of SemCor in `model.tagged`."""
_MAX_WIDTH = 16384


@dataclass(kw_only=True)
class SenseConfig:
    """The keys of `model` for sense tuning and distillation, which docs/reference.md explains."""

    name: str = "sense_tune"
    layers: int | str = "auto"
    """The number of upper layers to train, or `all`. `auto` means all for a small network, and otherwise 0."""
    adapter_rank: int = 0
    """Above 0, a transformer's layers stay as they are, and learn through adapters of this rank."""
    tagged: list[str] = field(default_factory=lambda: ["semcor"])
    """The sense-tagged corpora to train on."""
    definitions: int = 0
    """The maximum number of WordNet definitions to train on. The senses of frequent words come first."""
    relatives: int = 0
    """The maximum number of examples to make from the corpus, by putting a noun in the place of a relative."""
    repeats: int = 1
    """How often an epoch reads the corpora in `tagged`. It reads every other source once."""
    gloss_encoder: str | None = None
    """An encoder of sentences. Each sense's embedding starts from its vector for the sense's gloss."""
    swap_rate: float = 0.0
    """The probability that a tagged noun is replaced by a random noun, for a network that learns."""
    lowercase_rate: float = 0.0
    """The probability that a tagged sentence is put in lower case, for a network that learns."""
    stores_tagger: bool = False
    """Whether the model folder gets the vectors of SemCor's senses, so that tagging needs no SemCor."""
    languages: list[str] | None = None
    """The codes of the languages that the model reads, in place of those that the encoder's card lists."""
    default_grain: str = "coarse"
    """The grain that the model predicts by when the user names none."""
    fine_state: str | None = field(default=None, metadata=traits(Trait.STORED_IF_SET))
    """The state whose cosine the fine grain compares: `sense`, which is the default, or `sense_and_neighbours`."""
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
        require_positive(self, "model.", "width", "hidden", "network_lr", "imitation", "repeats")
        for key in ("width", "hidden"):
            require(getattr(self, key) <= _MAX_WIDTH, f"model.{key}", getattr(self, key), f"a width up to {_MAX_WIDTH}")
        for key in ("adapter_rank", "definitions", "relatives", "classes", "sentences"):
            require(getattr(self, key) >= 0, f"model.{key}", getattr(self, key), "0 or more")
        for key in ("dropout", "swap_rate", "lowercase_rate"):
            require(0 <= getattr(self, key) < 1, f"model.{key}", getattr(self, key), "a share from 0 to below 1")
        require_one_of("model.default_grain", self.default_grain, GRAINS)
        if self.fine_state is not None:
            require_one_of("model.fine_state", self.fine_state, ["sense", "sense_and_neighbours"])
        require_one_of("model.precision", self.precision, ["32", "bf16", "int8"])
