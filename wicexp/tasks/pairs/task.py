"""The kind of task in which a target word has the same sense in two sentences, or not."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import override

from wicexp.components.checks import require, require_one_of
from wicexp.components.traits import Trait, traits
from wicexp.data.datasets import open_unpacked
from wicexp.data.text.uses import Use
from wicexp.errors import WicexpError
from wicexp.io.download import NoNetwork
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import ACCURACY
from wicexp.results.predictions import SplitPredictions
from wicexp.results.records import TITLES, Record
from wicexp.similarity.choice import NEED_LABELS, similarities_in
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.pairs.audit import warn_of_one_class, without_fitted_pairs
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.tasks.pairs.languages import ALL_LANGUAGES, file_names_in, with_languages
from wicexp.tasks.pairs.named_splits import make_ready_to_score, read_named_benchmark
from wicexp.tasks.pairs.scoring import PairScorer, PairScores, saved_similarity
from wicexp.tasks.pairs.slices import slice_pairs
from wicexp.tasks.pairs.user_splits import read_user_benchmark
from wicexp.tasks.scores import Items, Outcome
from wicexp.tasks.splits import SPLITS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)


@dataclass
class PairTask(DataSetTask):
    """Labelled pairs, such as WiC's. Each similarity is fitted on train, then calibrated and selected on dev.

    `PairTask(path="pairs.csv")` scores a file of your own, by cross-validation.

    Attributes:
        name: The data set's name in records and file names.
        path: A file of labelled pairs, or a folder or an archive with a file for each split.
        test: Whether the test split is scored. If not, the test labels are never read.
        files: The name of each split's file, anywhere in the folder. The default names are train, dev and test.
        language: One of `languages`, or "all". The language replaces {language} in the files' names. For a language
            pair such as "en-fr", "en" replaces {language} and "fr" replaces {other}.
        languages: The languages of a multilingual data set.
        folds: The number of folds, wherever pairs are cross-validated.
        cross_validate: Whether to add each system's cross-validated accuracy on train, as "cv/accuracy".
        only_by_name: The languages that "all" leaves out.
    """

    name: str = "pairs"
    test: bool = True
    files: dict[str, str] = field(default_factory=dict, repr=False, metadata=traits(Trait.FREE))
    language: str = "en"
    languages: list[str] = field(default_factory=list, repr=False, metadata=traits(Trait.FREE))
    folds: int = 5
    cross_validate: bool = False
    only_by_name: list[str] = field(default_factory=list, repr=False, metadata=traits(Trait.FREE))

    metric = ACCURACY

    def __post_init__(self) -> None:
        if self.name == "sample_pairs":
            require(self.path is None, "task.path", self.path, f"another task than {self.name} with it")
        require(self.folds >= 2, "task.folds", self.folds, "2 or more")
        if self.files:
            are_splits = "dev" in self.files and all(split in SPLITS for split in self.files)
            require(are_splits, "task.files", self.files, "a file for dev, and perhaps for train and for test")
        if self.languages:
            require_one_of("task.language", self.language, [*self.languages, ALL_LANGUAGES])

    @override
    def prepare(self) -> None:
        # If the model has a saved similarity, the job has already replaced the string "saved" with that similarity.
        if self.context.similarity == "saved":
            raise WicexpError("similarity=saved needs evaluate, and a model_dir that has a fitted similarity.")
        saved = saved_similarity(self.context)
        if saved is None:
            self.benchmark = self.load()
        else:
            self.benchmark = without_fitted_pairs(self.load(fits=False), saved.fitted_pairs)
        self.left_out = self.benchmark.left_out
        warn_of_one_class(self.benchmark)
        self._scorer = PairScorer(self.benchmark, self.context, folds=self.folds, cross_validate=self.cross_validate)

    @override
    def run(self, encoder: Encoder) -> Outcome:
        # A system is a state and a similarity, or a baseline. A pair's score is the log-odds of the same sense.
        systems = self._scorer.score_encoder(encoder)
        systems += self._scorer.score_baselines(encoder)
        items = {split: self._items(split, encoder) for split in self._scorer.benchmark.splits}
        outcome = self.outcome(items, systems)

        # The selected similarity is saved with the model.
        selected = systems[outcome.selected_index]
        outcome = replace(outcome, similarity=selected.similarity)
        self._complete_predictions(outcome, selected)
        if self.languages:
            outcome = with_languages(
                outcome,
                encoder,
                self.benchmark,
                title=self.title or self.name,
                language=self.language,
                threshold_from="English train" if "train" in self.files else "dev",
            )
        return outcome

    def _items(self, name: str, encoder: Encoder) -> Items:
        benchmark = self._scorer.benchmark
        split = benchmark.splits[name]
        if name == "train":  # Predictions on train are not stored, so the labels are enough.
            return Items(split.labels)
        return Items(split.labels, ids=split.ids, pairs=split.pairs, slices=slice_pairs(benchmark, name, encoder))

    def _complete_predictions(self, outcome: Outcome, selected: PairScores) -> None:
        """Add what a report needs to write a SuperGLUE submission, and to cross-validate over a sweep's runs."""
        for name, answers in outcome.predictions.items():
            answers.has_idx = self.benchmark.splits[name].has_idx
        if self.benchmark.selection_folds:
            outcome.predictions["dev"].folds = self.benchmark.selection_folds
            outcome.predictions["dev"].selection_accuracies = selected.selection_accuracies

    @staticmethod
    @override
    def plots(answers: SplitPredictions, system: int, split: str) -> dict[str, "Figure"]:
        from wicexp.tasks.reliability import reliability_plots  # Matplotlib is slow to import.

        return reliability_plots(answers, system, split)

    @override
    def scored_uses(self) -> list[Use]:
        return [use for pair in self.benchmark.held_out_pairs for use in pair.uses]

    @override
    def unused_keys(self) -> Iterator[str]:
        asked = similarities_in(self.context.similarity)
        kinds_to_fit = {similarity.kind for similarity in asked if not similarity.is_fitted}
        if kinds_to_fit.isdisjoint(NEED_LABELS):
            yield "C"
        if not kinds_to_fit:
            yield "state"
            yield "task.cross_validate"
        is_sweep = self.context.control_seed is not None
        may_cross_validate = self.cross_validate or "train" not in self.files or "best" in kinds_to_fit or is_sweep
        if not may_cross_validate:
            yield "task.folds"
        if not self.languages:
            yield "task.language"
        yield from (key for key in super().unused_keys() if key != "C")

    @override
    def record_name(self) -> str:
        return self.benchmark.name

    @override
    def digest(self) -> str:
        return self._scorer.benchmark.digest()

    @override
    def wording_digest(self) -> str:
        return self._scorer.benchmark.wording_digest()

    @override
    def select_state(self, outcome: Outcome, encoder: Encoder) -> str | None:
        """Return the cheap state that did best by cosine, or else by any similarity without weights.

        Such a similarity fits only a threshold, so states are compared by their right answers on train and dev.
        """
        cheap_states = set(encoder.states) - set(encoder.costly_states)
        candidates = []
        for record in outcome.records:
            is_plain_model_record = not (record.is_control or record.is_subset or record.is_nested)
            if is_plain_model_record and record.state in cheap_states and record.similarity not in NEED_LABELS:
                candidates.append(record)
        if not candidates:
            return None
        by_cosine = [record for record in candidates if record.similarity == "cosine"]
        return max(by_cosine or candidates, key=_right_count_on_train_and_dev).state

    def load(self, *, fits: bool = True) -> Benchmark:
        """Find and read the pairs.

        Args:
            fits: Whether a similarity will be fitted. If so, training pairs that are also held out are dropped,
                and folds are made where a split is missing.

        Returns:
            The benchmark, which always has the splits train and dev.
        """
        return self._load(self.name, fits=fits)

    def _load(self, name: str, *, fits: bool) -> Benchmark:
        """Load the data set called `name`, which `WicOrSample` may set to another name than the task's."""
        if not (self.path or self.files or self.downloads):
            raise WicexpError(
                f"task={name} needs task.path: a file of labelled pairs, or a folder with train, dev and test."
            )
        sources = self._locate_pairs(name)
        is_tuned = self.context.is_tuned
        with open_unpacked(sources) as location:
            if not self.files:
                return read_user_benchmark(
                    name, location, self.folds, wants_test=self.test, fits=fits, is_for_tuning=is_tuned
                )
            files_by_language = {language: file_names_in(language, self.files) for language in self._asked_languages()}
            benchmark = read_named_benchmark(
                name,
                location,
                files_by_language,
                joins_languages=self.language == ALL_LANGUAGES,
                wants_test=self.test,
                is_for_tuning=is_tuned,
            )
        if self.test and "test" in self.files and not benchmark.has_test_labels:
            log.warning(f"{sources[0]} has no labelled test split, so only dev is scored.")
        return make_ready_to_score(benchmark, self.folds, fits=fits, is_own_data=bool(self.path))

    def _locate_pairs(self, name: str) -> list[Path]:
        """Find the data, downloading only the splits and the languages that are needed."""
        languages = self._asked_languages()
        downloads = []
        for download in self.downloads:
            is_wanted_split = self.test or not download.only_for_test
            is_wanted_language = not download.language or download.language in languages
            if is_wanted_split and is_wanted_language:
                downloads.append(download)
        if not self.files:
            return self.locate(name, files=["train.*"], downloads=downloads)
        # All languages share the training file, so only a dev file shows that a copy has the requested language.
        dev_files = [file_names_in(language, self.files)["dev"] for language in languages]
        return self.locate(name, files=dev_files or ["train.*"], downloads=downloads)

    def _asked_languages(self) -> list[str]:
        if self.language != ALL_LANGUAGES:
            return [self.language]
        # "all" leaves out language pairs, such as "en-fr".
        single_languages = [language for language in self.languages if "-" not in language]
        return [language for language in single_languages if language not in self.only_by_name]


def _right_count_on_train_and_dev(record: Record) -> float:
    metrics = record.metrics
    return sum(metrics.get(f"{split}/accuracy", 0) * metrics.get(f"{split}/n", 0) for split in ("train", "dev"))


@dataclass
class WicOrSample(PairTask):
    """The WiC task. If WiC cannot be downloaded and the job allows samples, the built-in sample pairs are scored."""

    @override
    def run(self, encoder: Encoder) -> Outcome:
        return replace(super().run(encoder), title=TITLES[self.benchmark.name])

    @override
    def load(self, *, fits: bool = True) -> Benchmark:
        try:
            return self._load("wic", fits=fits)
        except NoNetwork as error:
            if not self.context.paths.allows_samples:
                raise NoNetwork(f"{error} To try this job on the built-in sample, give task=sample_pairs.") from error
            log.warning(f"{error}\nScoring the built-in, model-labelled sample instead.")
            self.is_stand_in = True
            return self._load("sample_pairs", fits=fits)
