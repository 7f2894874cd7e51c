"""The kind of task in which a classifier over the frozen encoder gives each text one of two labels."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from typing_extensions import override

from wicexp.components.traits import Trait, traits
from wicexp.data.paths import user_path
from wicexp.models.classifier.config import ClassifierConfig
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import ACCURACY
from wicexp.results.predictions import SplitPredictions
from wicexp.tasks.base import Task
from wicexp.tasks.classification.baselines import score_tf_idf
from wicexp.tasks.classification.files import load_texts
from wicexp.tasks.classification.imdb import find_imdb
from wicexp.tasks.scores import Items, Outcome
from wicexp.tasks.splits import HELD_OUT_SPLITS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class TextTask(ClassifierConfig, Task):
    """Texts with one of two labels, such as IMDB's reviews. A small CNN is trained over the frozen encoder's layers.

    Besides the attributes below, the task takes the classifier's settings: `widths`, `filters`, `dropout`, `lr`,
    `lr_decay`, `batch_size`, `epochs` and `patience`.

    Attributes:
        name: The data set's name in records. With the default name, the user's own table is recorded as "texts".
        path: IMDB's archive or folder, or a table with the columns text and label, and optionally split. By default,
            IMDB is read from data_dir, or else downloaded.
        url: A mirror of IMDB's archive.
        test: Whether the test split is scored.
        title: The name in tables.
    """

    name: str = "imdb"
    path: str | None = None
    url: str | None = field(default=None, repr=False, metadata=traits(Trait.FREE))
    test: bool = True
    title: str | None = field(default=None, repr=False, metadata=traits(Trait.FREE))

    metric = ACCURACY
    trains = True

    @override
    def prepare(self) -> None:
        path = user_path(self.path) if self.path else find_imdb(self.context.paths, self.url)
        self.dataset = load_texts(path, wants_test=self.test)
        self.left_out = self.dataset.left_out

    @override
    def run(self, encoder: Encoder) -> Outcome:
        from wicexp.tasks.classification.scoring import TextScorer  # Lightning is slow to import.

        scorer = TextScorer(self.record_name(), self.dataset, self._classifier_config(), self.context)
        classifier, classifier_scores = scorer.train_and_score(encoder)
        baseline_scores = score_tf_idf(self.dataset, self.context.paths.cache_folder)
        items = {}
        for name, split in self.dataset.splits.items():
            if name in HELD_OUT_SPLITS:
                items[name] = Items(split.labels, texts=split.texts, label_names=self.dataset.label_names)
        outcome = self.outcome(items, [classifier_scores, baseline_scores])
        return replace(outcome, classifier=classifier)

    def _classifier_config(self) -> ClassifierConfig:
        """Return the classifier's settings without the task's data, for sending to other processes."""
        return ClassifierConfig(
            widths=self.widths,
            filters=self.filters,
            dropout=self.dropout,
            lr=self.lr,
            lr_decay=self.lr_decay,
            batch_size=self.batch_size,
            epochs=self.epochs,
            patience=self.patience,
        )

    @staticmethod
    @override
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, "Figure"]:
        from wicexp.tasks.reliability import reliability_plots  # Matplotlib is slow to import.

        return reliability_plots(answers, system, split)

    @override
    def unused_keys(self) -> list[str]:
        keys = ["state", "similarity", "C"]
        if self.path:
            keys.append("task.url")
        return keys

    @override
    def record_name(self) -> str:
        if self.name == "imdb" and not self.dataset.is_imdb:
            return "texts"
        return self.name

    @override
    def digest(self) -> str:
        return self.dataset.digest()
