"""The kind of task in which a focus word has the same sense in two sentences, or not."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wicexp.checks import require, require_one_of
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.io.download import Unreachable
from wicexp.metrics import ACCURACY
from wicexp.results import TITLES
from wicexp.similarity.choice import NEED_LABELS, similarities_in
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Outcome, Task
from wicexp.tasks.pairs.audit import warn_of_faults
from wicexp.tasks.pairs.benchmark import Benchmark, Download, find_data, read_named_splits, unpacked
from wicexp.tasks.pairs.scoring import PairScorer
from wicexp.tasks.pairs.user_splits import read_user_splits
from wicexp.tasks.predictions import Answers

log = logging.getLogger(__name__)


@dataclass
class PairTask(Task):
    name: str = "pairs"
    path: str | None = None
    """A file, a folder or a zip. Without it, the data is looked for under `name` in data_dir, and else downloaded."""
    url: str | None = None
    """A mirror: of the file if there is one download, and else of their folder."""
    test: bool = True
    title: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    """Each split's file, anywhere in the folder. Without these, the files are named train, dev and test."""
    downloads: list[Download] = field(default_factory=list)
    language: str = "en"
    languages: list[str] = field(default_factory=list)
    folds: int = 5
    cross_validate: bool = False

    metric = ACCURACY

    def __post_init__(self) -> None:
        is_bundled = self.name == "sample_pairs"
        require(not is_bundled or self.path is None, "task.path", self.path, f"another task than {self.name} with it")
        require(self.folds >= 2, "task.folds", self.folds, "2 or more")
        are_splits = not self.files or {"train", "dev"} <= self.files.keys() <= {"train", "dev", "test"}
        require(are_splits, "task.files", self.files, "a file for train, for dev and perhaps for test")
        if self.languages:
            require_one_of("task.language", self.language, self.languages)

    @property
    def needs_path(self) -> bool:
        return not (self.path or self.files or self.downloads)

    def prepare(self) -> None:
        context, similarity = self.context, self.context.similarity
        if similarity == "saved":
            raise WicexpError("similarity=saved needs evaluate, and a model_dir that has a fitted similarity.")
        self.benchmark = self.load(fits=not (isinstance(similarity, Similarity) and similarity.is_fitted))
        warn_of_faults(self.benchmark)
        cache, seed = context.paths.cache_folder, context.control_seed
        self.scorer = PairScorer(
            self.benchmark, context.state, similarity, context.C, cache, seed, self, context.with_baselines
        )

    def load(self, fits: bool = True) -> Benchmark:
        return self._load(self.name, fits)

    def find(self, name: str) -> list[Path]:
        downloads = [self._mirrored(entry) for entry in self.downloads if self.test or not entry.only_for_test]
        return find_data(name, self.title or name, self.path, self._file_names(), downloads, self.context.paths)

    def unused_keys(self) -> Iterator[str]:
        context = self.context
        kinds = {similarity.kind for similarity in similarities_in(context.similarity) if not similarity.is_fitted}
        if not kinds & set(NEED_LABELS):
            yield "C"
        if not kinds:
            yield from ("state", "task.cross_validate")
        if not (self.cross_validate or not self.files or "best" in kinds or context.control_seed is not None):
            yield "task.folds"
        if context.control_seed is None:
            yield "seed"
        if not self.languages:
            yield "task.language"
        if self.path or not self.downloads:
            yield "task.url"

    def digest(self) -> str:
        return self.scorer.digest()

    def run(self, encoder: Encoder) -> Outcome:
        outcome = self.scorer.run(encoder)
        if not self.languages:
            return outcome
        records = [replace(record, params=record.params | {"language": self.language}) for record in outcome.records]
        return replace(outcome, records=records, title=f"{self.title or self.name} ({self.language})")

    @staticmethod
    def plots(answers: Answers, system: int, split: str) -> dict[str, Any]:
        from wicexp.tasks.reliability import reliability_plots

        return reliability_plots(answers, system, split)

    def _file_names(self) -> dict[str, str]:
        wanted = {split: name for split, name in self.files.items() if self.test or split != "test"}
        return {split: name.replace("{language}", self.language) for split, name in wanted.items()}

    def _mirrored(self, download: Download) -> Download:
        if not self.url:
            return download
        url = self.url if len(self.downloads) == 1 else f"{self.url.rstrip('/')}/{download.name}"
        return replace(download, url=url, name=download.name)

    def _load(self, name: str, fits: bool) -> Benchmark:
        if self.needs_path:
            raise WicexpError(
                f"task={name} needs task.path: a file of labelled pairs, or a folder with train, dev and test."
            )
        is_tuned, files, found = self.context.is_tuned, self._file_names(), self.find(name)
        with unpacked(found) as location:
            if not files:
                return Benchmark(name, *read_user_splits(location, self.test, self.folds, fits, is_tuned), is_tuned)
            splits = read_named_splits(location, files)
        if "test" in files and not ("test" in splits and splits["test"].labels):
            log.warning(f"{found[0]} has no labelled test split, so only dev is scored.")
        return Benchmark(name, splits, None, is_tuned)


@dataclass
class WicOrSample(PairTask):
    """WiC if it is at hand or can be downloaded, and else the sample pairs, which have the same file names."""

    def run(self, encoder: Encoder) -> Outcome:
        return replace(super().run(encoder), title=TITLES[self.benchmark.name])

    def load(self, fits: bool = True) -> Benchmark:
        try:
            return self._load("wic", fits)
        except Unreachable as error:
            log.info(f"{error}\nScoring the built-in, model-labelled sample instead.")
            return self._load("sample_pairs", fits)
