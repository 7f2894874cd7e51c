"""The kind of task in which a language model predicts the words of a corpus."""

from dataclasses import dataclass

from typing_extensions import override

from wicexp.data.corpus.sources import source_at
from wicexp.errors import WicexpError
from wicexp.io.files import files_digest
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import Metric
from wicexp.results.records import Record
from wicexp.tasks.base import Task
from wicexp.tasks.scores import Outcome


@dataclass
class LanguageModelTask(Task):
    """Language modelling: the perplexity of a corpus, or its pseudo-perplexity for a model that sees both sides.

    Attributes:
        path: The corpus: a file, a folder or a glob.
        name: With the name "lm", the perplexity is reported with the model's training. Any other name gets a table.
        title: The task's name in that table.
        test: Has no effect, since the corpus is the only split.
    """

    path: str | None = None
    name: str = "lm"
    title: str | None = None
    test: bool = True

    @override
    def prepare(self) -> None:
        if not self.path:
            raise WicexpError(f"task={self.name} needs the corpus in task.path.")
        self._source = source_at("test", self.path)

    @override
    def unused_keys(self) -> list[str]:
        return ["state", "similarity", "C", "seed"]

    @override
    def corpus_locations(self) -> list[str]:
        return [self.path] if self.path else []

    @override
    def digest(self) -> str:
        return files_digest(self._source.files)

    @override
    def run(self, encoder: Encoder) -> Outcome:
        from wicexp.tasks.lm.scoring import perplexities

        metrics = perplexities(encoder, self._source)
        is_joint = "test/pseudo_perplexity" in metrics
        if self.name == "lm":
            objective = "joint" if is_joint else "separate"
            return Outcome([Record("lm", {"objective": objective}, metrics)])
        metric = Metric("pseudo_perplexity" if is_joint else "perplexity", higher_is_better=False)
        metrics["test/n"] = metrics["test/tokens"]
        record = Record(self.name, params={}, metrics=metrics)
        return Outcome([record], metric=metric)
