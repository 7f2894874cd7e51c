"""The kind of task in which a focus word has the same sense in two sentences, or not."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wicexp.checks import require, require_one_of
from wicexp.datasets import find_file, unpacked
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.io.download import Unreachable
from wicexp.metrics import ACCURACY
from wicexp.results import TITLES
from wicexp.similarity.choice import NEED_LABELS, similarities_in
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Outcome
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.pairs.audit import warn_of_faults
from wicexp.tasks.pairs.benchmark import Benchmark, read_named_splits
from wicexp.tasks.pairs.folds import lemma_folds
from wicexp.tasks.pairs.languages import by_language, joined
from wicexp.tasks.pairs.scoring import PairScorer
from wicexp.tasks.pairs.user_splits import read_user_splits
from wicexp.tasks.predictions import Answers
from wicexp.text.uses import Use

log = logging.getLogger(__name__)


@dataclass
class PairTask(DataSetTask):
    name: str = "pairs"
    test: bool = True
    files: dict[str, str] = field(default_factory=dict)
    """Each split's file, anywhere in the folder. Without these, the files are named train, dev and test."""
    language: str = "en"
    """It fills {language} in the files' names. Of two, as in en-fr, the second fills {other}. Or all."""
    languages: list[str] = field(default_factory=list)
    folds: int = 5
    cross_validate: bool = False

    metric = ACCURACY

    def __post_init__(self) -> None:
        is_bundled = self.name == "sample_pairs"
        require(not is_bundled or self.path is None, "task.path", self.path, f"another task than {self.name} with it")
        require(self.folds >= 2, "task.folds", self.folds, "2 or more")
        are_splits = not self.files or {"dev"} <= self.files.keys() <= {"train", "dev", "test"}
        require(are_splits, "task.files", self.files, "a file for dev, and perhaps for train and for test")
        if self.languages:
            require_one_of("task.language", self.language, [*self.languages, "all"])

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
        languages = self._languages()
        downloads = [d for d in self.downloads if (self.test or not d.only_for_test) and d.language in ("", *languages)]
        files = [file for language in languages for file in self._file_names(language).values()]
        return self.locate(name, files or ["train.*"], downloads)

    def unused_keys(self) -> Iterator[str]:
        context = self.context
        kinds = {similarity.kind for similarity in similarities_in(context.similarity) if not similarity.is_fitted}
        if not kinds & set(NEED_LABELS):
            yield "C"
        if not kinds:
            yield from ("state", "task.cross_validate")
        if not (
            self.cross_validate or "train" not in self.files or "best" in kinds or context.control_seed is not None
        ):
            yield "task.folds"
        if not self.languages:
            yield "task.language"
        yield from (key for key in super().unused_keys() if key != "C")

    def scored_uses(self) -> list[Use]:
        splits = (split for name, split in self.benchmark.splits.items() if name != "train")
        return [use for split in splits for pair in split.pairs for use in pair.uses]

    def digest(self) -> str:
        return self.scorer.digest()

    def run(self, encoder: Encoder) -> Outcome:
        outcome = self.scorer.run(encoder)
        if not self.languages:
            return outcome
        source = "English train" if "train" in self.files else "dev"
        outcome = by_language(outcome, encoder, self.benchmark, self.title or self.name, self.language, source)
        return replace(outcome, title=f"{self.title or self.name} ({self.language.replace('all', 'all languages')})")

    @staticmethod
    def plots(answers: Answers, system: int, split: str) -> dict[str, Any]:
        from wicexp.tasks.reliability import reliability_plots

        return reliability_plots(answers, system, split)

    def _languages(self) -> list[str]:
        return [name for name in self.languages if "-" not in name] if self.language == "all" else [self.language]

    def _file_names(self, language: str) -> dict[str, str]:
        first, _, other = language.partition("-")
        wanted = {split: name for split, name in self.files.items() if self.test or split != "test"}
        return {s: name.replace("{language}", first).replace("{other}", other or first) for s, name in wanted.items()}

    def _load(self, name: str, fits: bool) -> Benchmark:
        if self.needs_path:
            raise WicexpError(
                f"task={name} needs task.path: a file of labelled pairs, or a folder with train, dev and test."
            )
        is_tuned, found = self.context.is_tuned, self.find(name)
        with unpacked(found) as location:
            if not self.files:
                return Benchmark(name, *read_user_splits(location, self.test, self.folds, fits, is_tuned), is_tuned)
            names = {language: self._file_names(language) for language in self._languages()}
            names = {language: files for language, files in names.items() if find_file(location, files["dev"])} or names
            first = next(iter(names))
            read = {
                language: read_named_splits(
                    location, {s: f for s, f in files.items() if s != "train" or language == first}
                )
                for language, files in names.items()
            }
        splits, languages = joined(read) if self.language == "all" else (read[first], {})
        if "test" in names[first] and not ("test" in splits and splits["test"].labels):
            log.warning(f"{found[0]} has no labelled test split, so only dev is scored.")
        if "train" in splits:
            return Benchmark(name, splits, None, is_tuned, languages)
        # With no training split, the threshold is fitted on dev, whose own figure is then cross-validated.
        folds = lemma_folds(splits["dev"], self.folds) if fits else None
        return Benchmark(name, {"train": splits["dev"]} | splits, folds, is_tuned, languages)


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
