"""What every task offers."""

from dataclasses import dataclass, field
from typing import Protocol

from wicexp.classifier import Classifier
from wicexp.encoders.base import Encoder
from wicexp.results import Record
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.predictions import Predictions


@dataclass(frozen=True)
class Outcome:
    records: list[Record]
    similarity: Similarity | None = None
    """The one that won on dev, where the task fits any."""
    predictions: Predictions = field(default_factory=dict)
    classifier: Classifier | None = None


class Task(Protocol):
    """Making a task finds and checks its data, so that a fault there shows before any training."""

    def digest(self) -> str:
        """Changes whenever the task's data does."""

    def run(self, encoder: Encoder) -> Outcome: ...
