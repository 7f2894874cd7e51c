"""The kind of task in which a focus word has the same sense in two sentences, or not."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wicexp.components.checks import require, require_one_of
from wicexp.data.datasets import find_file, unpacked
from wicexp.data.text.uses import Pair, Split, Use
from wicexp.errors import WicexpError
from wicexp.io.download import NoNetwork
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import ACCURACY
from wicexp.results.predictions import SplitPredictions
from wicexp.results.records import TITLES
from wicexp.similarity.choice import NEED_LABELS, similarities_in
from wicexp.similarity.fitted import Similarity
from wicexp.tasks.base import Outcome
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.pairs.audit import (
    DEV_IN_TEST,
    TRAIN_IN_HELD_OUT,
    read_hidden_test,
    warn_of_one_class,
    without_fitted_pairs,
    without_leaks,
)
from wicexp.tasks.pairs.benchmark import Benchmark, read_named_splits
from wicexp.tasks.pairs.folds import folds_of_each_language
from wicexp.tasks.pairs.languages import by_language, joined
from wicexp.tasks.pairs.scoring import PairScorer
from wicexp.tasks.pairs.user_splits import read_user_benchmark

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
    only_by_name: list[str] = field(default_factory=list)
    """The languages that `all` leaves out."""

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
        if isinstance(similarity, Similarity) and similarity.is_fitted:
            self.benchmark = without_fitted_pairs(self.load(fits=False), similarity.fitted_pairs)
        else:
            self.benchmark = self.load()
        self.left_out = self.benchmark.left_out
        warn_of_one_class(self.benchmark)
        cache, seed = context.paths.cache_folder, context.control_seed
        self.scorer = PairScorer(
            self.benchmark,
            context.state,
            similarity,
            context.C,
            cache,
            seed,
            self,
            with_baselines=context.with_baselines,
        )

    def load(self, *, fits: bool = True) -> Benchmark:
        return self._load(self.name, fits=fits)

    def find(self, name: str) -> list[Path]:
        languages = self._languages()
        downloads = [d for d in self.downloads if (self.test or not d.only_for_test) and d.language in ("", *languages)]
        # The training file is the same for all languages, so it does not show that a copy has the one asked for.
        files = [self._file_names(language)["dev"] for language in languages if self.files]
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
        return [use for pair in self.benchmark.held_out_pairs for use in pair.uses]

    def digest(self) -> str:
        return self.scorer.digest()

    def wording_digest(self) -> str:
        return self.scorer.wording_digest()

    def run(self, encoder: Encoder) -> Outcome:
        outcome = self.scorer.run(encoder)
        if not self.languages:
            return outcome
        source = "English train" if "train" in self.files else "dev"
        outcome = by_language(outcome, encoder, self.benchmark, self.title or self.name, self.language, source)
        scored_languages = dict.fromkeys(self.benchmark.languages.get("dev", [self.language]))
        return replace(outcome, title=f"{self.title or self.name} ({', '.join(scored_languages)})")

    @staticmethod
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, Any]:
        from wicexp.tasks.reliability import reliability_plots

        return reliability_plots(answers, system, split)

    def _languages(self) -> list[str]:
        if self.language != "all":
            return [self.language]
        return [name for name in self.languages if "-" not in name and name not in self.only_by_name]

    def _file_names(self, language: str) -> dict[str, str]:
        first, _, other = language.partition("-")
        return {
            s: name.replace("{language}", first).replace("{other}", other or first) for s, name in self.files.items()
        }

    def _load(self, name: str, *, fits: bool) -> Benchmark:
        if self.needs_path:
            raise WicexpError(
                f"task={name} needs task.path: a file of labelled pairs, or a folder with train, dev and test."
            )
        is_tuned, found = self.context.is_tuned, self.find(name)
        with unpacked(found) as location:
            if not self.files:
                return read_user_benchmark(
                    name, location, self.folds, wants_test=self.test, fits=fits, is_for_tuning=is_tuned
                )
            benchmark = self._read_files(name, location)
        if self.test and "test" in self.files and not benchmark.has_test_labels:
            log.warning(f"{found[0]} has no labelled test split, so only dev is scored.")
        if fits:
            benchmark = self._without_leaks(benchmark)
        if "train" in benchmark.splits:
            return benchmark
        # With no training split, the threshold is fitted on dev, whose own figure is then cross-validated.
        dev = benchmark.splits["dev"]
        benchmark = replace(benchmark, splits={"train": dev} | benchmark.splits)
        if not fits:
            return benchmark
        folds = folds_of_each_language(dev, benchmark.languages.get("dev", [""] * len(dev.pairs)), self.folds)
        return replace(benchmark, folds=folds, selection_folds=None if benchmark.has_test_labels else folds)

    def _read_files(self, name: str, location: Path) -> Benchmark:
        """Of each language that is asked for and is there. They share the first one's training split."""
        names = {language: self._file_names(language) for language in self._languages()}
        names = {language: files for language, files in names.items() if find_file(location, files["dev"])} or names
        splits_by_language: dict[str, dict[str, Split]] = {}
        hidden_test: list[Pair] = []
        for language, files in names.items():
            if splits_by_language:
                files.pop("train", None)
            if not self.test and (pattern := files.pop("test", None)) and (test_file := find_file(location, pattern)):
                hidden_test += read_hidden_test(test_file)
            splits_by_language[language] = read_named_splits(location, files)
        splits, languages = (
            joined(splits_by_language) if self.language == "all" else (splits_by_language[self.language], {})
        )
        return Benchmark(name, splits, None, self.context.is_tuned, languages, hidden_test=hidden_test)

    def _without_leaks(self, benchmark: Benchmark) -> Benchmark:
        """A published dev split stays whole, so that figures on it compare, unless it is also what is fitted on."""
        benchmark = without_leaks(benchmark, trims_dev=bool(self.path) or "train" not in benchmark.splits)
        for name, reason in (("train", TRAIN_IN_HELD_OUT), ("dev", DEV_IN_TEST)):
            dropped = benchmark.left_out.get(reason)
            if dropped and len(set(benchmark.splits[name].labels or ())) < 2:
                raise WicexpError(f"{benchmark.name} has {dropped:,} {reason}, which leaves too few.")
        return benchmark


@dataclass
class WicOrSample(PairTask):
    """WiC. Where the job allows it, the sample pairs, which have the same file names, stand in without a network."""

    def run(self, encoder: Encoder) -> Outcome:
        return replace(super().run(encoder), title=TITLES[self.benchmark.name])

    def load(self, *, fits: bool = True) -> Benchmark:
        try:
            return self._load("wic", fits=fits)
        except NoNetwork as error:
            if not self.context.paths.allows_samples:
                raise NoNetwork(f"{error} To try this job on the built-in sample, give task=sample_pairs.") from error
            log.warning(f"{error}\nScoring the built-in, model-labelled sample instead.")
            self.is_stand_in = True
            return self._load("sample_pairs", fits=fits)
