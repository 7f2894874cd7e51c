"""The settings in the group `data`."""

from dataclasses import dataclass, field

from wicexp.components.checks import is_positive, require, require_one_of, require_positive

CORPUS_KEYS = (
    "data",
    *(f"data.{key}" for key in ("name", "path", "books_path", "weights", "min_count", "max_vocab", "cleaning")),
    *(f"data.{key}" for key in ("valid_fraction", "valid_tokens", "workers")),
)
"""These serve only a training that reads a corpus."""


@dataclass
class DataConfig:
    name: str
    path: str | None
    books_path: str | None
    weights: dict[str, float]
    lowercase: bool
    min_count: int
    max_vocab: int | None
    max_length: int
    valid_fraction: float
    valid_tokens: int
    batch_size: int
    workers: int | None
    lemmatize: bool = False
    pairs: list[str] = field(default_factory=list)
    cleaning: int = 2

    def __post_init__(self) -> None:
        require_one_of(
            "data.name", self.name, ["auto", "sample", "wikipedia", "books", "wikipedia_books", "ptb", "text"]
        )
        require(self.cleaning in (1, 2), "data.cleaning", self.cleaning, "2, or 1 for the rules of the first release")
        require_positive(self, "data.", "min_count", "max_vocab", "valid_tokens", "batch_size", "workers")
        require(self.max_length >= 3, "data.max_length", self.max_length, "3 or more: two markers and a word")
        require(0 < self.valid_fraction <= 0.5, "data.valid_fraction", self.valid_fraction, "above 0, at most 0.5")
        can_lemmatize = self.lowercase and self.name != "ptb"
        require(
            can_lemmatize or not self.lemmatize, "data.lemmatize", "true", "it with data.lowercase, and not data=ptb"
        )
        for source, weight in self.weights.items():
            require(source in ("wikipedia", "books"), "data.weights", source, "weights for wikipedia and books")
            require(is_positive(weight), f"data.weights.{source}", weight, "a number above 0")
