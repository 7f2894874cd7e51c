"""The settings of sense tuning and of distillation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from wicexp.components.checks import require, require_one_of, require_positive
from wicexp.data.corpus.config import CORPUS_KEYS
from wicexp.errors import WicexpError
from wicexp.training.trainable import TABLE_KEYS, Trainable, Training, TrainingContext


@dataclass
class SenseConfig(Trainable):
    name: str = "sense_tune"
    layers: Any = "auto"
    """How many of the network's upper layers learn: a count or all. Auto is all of a small network, and none else."""
    tagged: list[str] = field(default_factory=lambda: ["semcor"])
    definitions: int = 0
    """The most senses to show WordNet's definition of, the commonest words' first."""
    classes: float = 0.0
    """The weight of the loss on WordNet's 45 coarse classes."""
    width: int = 256
    hidden: int = 256
    dropout: float = 0.0
    network_lr: float | None = None
    precision: str = "32"
    """Of a transformer that only encodes: the frozen network, or the teacher."""
    sentences: int = 0
    """From the corpus, for the teacher to read."""
    imitation: float = 10.0
    """The weight of the distance from the teacher's vectors."""
    benchmarks: list[str] = field(default_factory=list)
    """No sentence that these tasks score is trained on."""

    takes_pairs = takes_teacher = True

    def __post_init__(self) -> None:
        is_count = type(self.layers) is int and self.layers >= 0
        require(is_count or self.layers in ("auto", "all"), "model.layers", self.layers, "a count, all or auto")
        require_positive(self, "model.", "width", "hidden", "network_lr", "imitation")
        require(max(self.width, self.hidden) <= 16384, "model.width", self.width, "it and model.hidden up to 16384")
        for key in ("definitions", "classes", "sentences"):
            require(getattr(self, key) >= 0, f"model.{key}", getattr(self, key), "0 or more")
        require(0 <= self.dropout < 1, "model.dropout", self.dropout, "a share from 0 to below 1")
        require_one_of("model.precision", self.precision, ["32", "bf16", "int8"])

    def check(self, context: TrainingContext) -> None:
        require(isinstance(context.model_dir, str), "model_dir", context.model_dir, "the encoder to teach")
        if not context.optimizer.part:
            require_one_of("optimizer.name", context.optimizer.name, ["adam"])
        if context.data.lemmatize or not context.data.lowercase:
            raise WicexpError("An encoder keeps its own tokens, so data.lowercase and data.lemmatize can't be set.")
        require(bool(context.teacher or not self.sentences), "model.sentences", self.sentences, "a teacher with it")
        if not (self.tagged or self.sentences or context.data.pairs):
            raise WicexpError("There is nothing to learn from. Give model.tagged, data.pairs or model.sentences.")

    def unused_keys(self, context: TrainingContext) -> Iterator[str]:
        yield from (*TABLE_KEYS, "trainer.kernel", "model.width" if context.teacher else "model.imitation")
        yield from (key for key in CORPUS_KEYS if not self.sentences or key not in _READING_KEYS)
        if self.layers == 0:
            yield "model.network_lr"

    def start(self, context: TrainingContext) -> Training:
        from wicexp.models.sense.training import SenseTraining

        return SenseTraining(self, context)


_READING_KEYS = ("data", "data.name", "data.path", "data.books_path")
