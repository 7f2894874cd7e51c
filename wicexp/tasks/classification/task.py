"""The kind of task in which a classifier over the frozen encoder gives each text one of two labels."""

from dataclasses import dataclass
from typing import Any

from wicexp.models.classifier.config import ClassifierConfig
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import ACCURACY
from wicexp.results.predictions import SplitPredictions
from wicexp.tasks.base import Outcome, Task
from wicexp.tasks.classification.files import load_reviews


@dataclass
class TextTask(ClassifierConfig, Task):
    name: str = "imdb"
    path: str | None = None
    """IMDB's archive or folder, or a table of text and label. Without it, IMDB is looked for and else downloaded."""
    url: str | None = None
    test: bool = True
    title: str | None = None

    metric = ACCURACY
    trains = True

    def prepare(self) -> None:
        from wicexp.tasks.classification.scoring import TextScorer  # It brings in Lightning, which is slow to import.

        reviews = load_reviews(self, self.context.paths)
        self.scorer, self.left_out = TextScorer(reviews, self, self.context), reviews.left_out

    def unused_keys(self) -> list[str]:
        return ["state", "similarity", "C", *(["task.url"] if self.path else [])]

    def digest(self) -> str:
        return self.scorer.digest()

    def run(self, encoder: Encoder) -> Outcome:
        return self.scorer.run(encoder)

    @staticmethod
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, Any]:
        from wicexp.tasks.reliability import reliability_plots

        return reliability_plots(answers, system, split)
