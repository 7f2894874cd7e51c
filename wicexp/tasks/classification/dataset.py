"""A data set of texts with one of two labels."""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

CACHE_SUBFOLDER = "texts"
"""Where in the cache the texts' vectors and the baseline's scores are kept."""


class LabelledText(NamedTuple):
    """A text as it was read, with the name of its label."""

    text: str
    label: str


class TextSplit(NamedTuple):
    """The texts of one split, with their labels. True means the second of `TextDataset.label_names`."""

    texts: list[str]
    labels: list[bool]


@dataclass(frozen=True)
class TextDataset:
    """Labelled texts, split and ready to train on.

    Attributes:
        is_imdb: Whether the texts came in IMDB's folder layout, rather than in a table.
        label_names: The names of the labels false and true.
        splits: Train, dev and, if it is scored, test.
        left_out: How many texts were dropped, by the reason.
    """

    is_imdb: bool
    label_names: tuple[str, str]
    splits: dict[str, TextSplit] = field(repr=False)
    left_out: dict[str, int] = field(repr=False)

    def digest(self) -> str:
        """Return a hash of each split's texts and labels, which identifies the data in stored runs."""
        return content_digest({name: (split.texts, split.labels) for name, split in self.splits.items()})


def content_digest(content: object) -> str:
    """Return a hash of a value that is made only of built-in types."""
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:32]
