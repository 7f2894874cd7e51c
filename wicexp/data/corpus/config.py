"""The settings in the group `data`."""

from dataclasses import dataclass, field

from wicexp.components.checks import is_positive, require, require_one_of, require_positive
from wicexp.components.traits import Trait, keys_with, traits

_NAMES = ("auto", "sample", "wikipedia", "books", "wikipedia_books", "ptb", "text")
WEIGHTED_SOURCES = ("wikipedia", "books")
"""The sources that `data.weights` can mix."""


@dataclass(kw_only=True)
class DataConfig:
    """Which text a model trains on, and how it is prepared and batched. docs/reference.md explains each key."""

    name: str = field(metadata=traits(Trait.CORPUS_SOURCE))
    path: str | None = field(metadata=traits(Trait.CORPUS_SOURCE, Trait.INCIDENTAL))
    books_path: str | None = field(metadata=traits(Trait.CORPUS_SOURCE, Trait.INCIDENTAL))
    weights: dict[str, float] = field(metadata=traits(Trait.CORPUS_PREPARATION))
    lowercase: bool
    min_count: int = field(metadata=traits(Trait.CORPUS_PREPARATION))
    max_vocab: int | None = field(metadata=traits(Trait.CORPUS_PREPARATION, Trait.SET_BY_MODEL))
    max_length: int
    valid_fraction: float = field(metadata=traits(Trait.CORPUS_PREPARATION))
    valid_tokens: int = field(metadata=traits(Trait.CORPUS_PREPARATION))
    batch_size: int = field(metadata=traits(Trait.INHERITED, Trait.SET_BY_MODEL))
    workers: int | None = field(metadata=traits(Trait.CORPUS_PREPARATION, Trait.FREE))
    lemmatize: bool = False
    pairs: list[str] = field(default_factory=list)
    cleaning: int = field(default=3, metadata=traits(Trait.CORPUS_PREPARATION, Trait.KEPT_ON_RESUME))

    def __post_init__(self) -> None:
        require_one_of("data.name", self.name, _NAMES)
        require(self.cleaning in (1, 2, 3), "data.cleaning", self.cleaning, "3, or 1 or 2 for earlier rules")
        require_positive(self, "data.", "min_count", "max_vocab", "valid_tokens", "batch_size", "workers")
        require(self.max_length >= 3, "data.max_length", self.max_length, "3 or more: two markers and a word")
        require(0 < self.valid_fraction <= 0.5, "data.valid_fraction", self.valid_fraction, "above 0, at most 0.5")
        if self.lemmatize:
            can_lemmatize = self.lowercase and self.name != "ptb"
            require(can_lemmatize, "data.lemmatize", "true", "it with data.lowercase, and not data=ptb")
        for source, weight in self.weights.items():
            require(source in WEIGHTED_SOURCES, "data.weights", source, "weights for wikipedia and books")
            require(is_positive(weight), f"data.weights.{source}", weight, "a number above 0")


SOURCE_KEYS = ("data", *keys_with(Trait.CORPUS_SOURCE, DataConfig, "data."))
"""The group and the settings that choose a corpus."""
PREPARATION_KEYS = keys_with(Trait.CORPUS_PREPARATION, DataConfig, "data.")
"""The settings that matter only when a model trains on a prepared corpus."""
