"""The kind of task in which a language model predicts the words of a corpus."""

from dataclasses import dataclass
from functools import cached_property

from wicexp.data.corpus.sources import Source, source_at
from wicexp.errors import WicexpError
from wicexp.io.files import files_digest
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import Metric
from wicexp.results.records import Record
from wicexp.tasks.base import Outcome, Task


@dataclass
class LanguageModelTask(Task):
    """Under the name lm, the figure goes with the model's own. Under any other it has a table like any task's."""

    path: str | None = None
    name: str = "lm"
    title: str | None = None
    test: bool = True

    @property
    def needs_path(self) -> bool:
        return not self.path

    def prepare(self) -> None:
        self._source  # noqa: B018

    def unused_keys(self) -> list[str]:
        return ["state", "similarity", "C", "seed"]

    def digest(self) -> str:
        return files_digest(self._source.files)

    def run(self, encoder: Encoder) -> Outcome:
        from wicexp.tasks.lm.scoring import perplexities

        metrics = perplexities(encoder, self._source)
        is_joint = "test/pseudo_perplexity" in metrics
        if self.name == "lm":
            return Outcome([Record("lm", {"objective": "joint" if is_joint else "separate"}, metrics)])
        metric = Metric("pseudo_perplexity" if is_joint else "perplexity", higher_is_better=False)
        return Outcome([Record(self.name, {}, metrics | {"test/n": metrics["test/tokens"]})], metric=metric)

    @cached_property
    def _source(self) -> Source:
        if not self.path:
            raise WicexpError(f"task={self.name} needs the corpus in task.path.")
        return source_at("test", self.path)
