"""The kind of task in which each marked word is assigned a WordNet sense."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from wicexp.data.datasets import find_file, open_unpacked, require_file
from wicexp.data.semcor import TaggedWord, load_tagged, read_instances
from wicexp.data.text.ordering import natural_sort_key
from wicexp.data.text.uses import Use, plain_sentence
from wicexp.data.wordnet import open_wordnet
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.tagger.inventory import Inventory
from wicexp.models.tagger.tagged_text import encode_tagged_text, tagged_digest
from wicexp.models.tagger.tagger import Tagger, fit_tagger
from wicexp.results.metrics import F1
from wicexp.results.records import Record
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.scores import Items, Outcome, Scores, measure_with_interval

log = logging.getLogger(__name__)

_DEV_SET = "semeval2007"
_TEST_SETS = ("senseval2", "senseval3", _DEV_SET, "semeval2013", "semeval2015")
# An item's score is the grade of the system's answer. The metric F1 is computed from these grades.
_RIGHT = 1.0
_WRONG = 0.0
_UNANSWERED = -1.0
_TIE_TOLERANCE = 1e-6
"""Senses whose scores differ by less than this tie, and the sense that WordNet lists first is taken."""
_DIGEST_LENGTH = 16
"""How many characters of each hash go into the task's digest."""


class _PredictedSenses(NamedTuple):
    """The sense key that one system predicts for each item. The key is empty where WordNet lacks the lemma."""

    params: dict[str, str]
    keys: list[str]


@dataclass
class SenseTask(DataSetTask):
    """All-words word sense disambiguation (WSD) on Raganato et al.'s five sets, by the nearest sense vector.

    The test split is ALL, which by convention includes the dev set, SemEval-2007. The metric is F1.

    Attributes:
        name: The task's name in tables and results. Without `path`, also the data's folder in data_dir.
        path: A file, a folder or an archive with the data.
        train: Sense-tagged text to make the sense vectors from, in place of SemCor.
        prior: Whether to weigh how common each sense is, as `disambiguate` does. The similarity is then cosine.
        test: Whether to score the test split as well as dev.
    """

    name: str = "wsd"
    train: str | None = None
    prior: bool = False
    test: bool = True

    metric = F1

    @override
    def prepare(self) -> None:
        with open_unpacked(self.locate(self.name, files=["*.data.xml"])) as location:
            path = find_file(location, "ALL.data.xml") or require_file(location, "*.data.xml", split="test")
            instances = sorted(read_instances(path), key=_published_order)
        self._wordnet = open_wordnet(self.context.paths)
        self._all_items, left_out = self._split_off_unanswerable(instances, path)
        self._items = [item for item in self._all_items if self.test or _test_set_name(item) == _DEV_SET]
        if not self._items:
            raise WicexpError(f"With task.test=false, {self.name} needs SemEval-2007, which this data lacks.")

        all_train_words = load_tagged(self.context.paths, self._wordnet, self.train)
        digests = [self._wordnet.digest, tagged_digest(self._items), tagged_digest(all_train_words)]
        self._digest = " ".join(digest[:_DIGEST_LENGTH] for digest in digests)
        self._train_words = self._without_test_sentences(all_train_words)
        left_out["training words whose sentence is also in test"] = len(all_train_words) - len(self._train_words)
        self.left_out = left_out
        self._candidates = [self._wordnet.senses(item.lemma, item.part_of_speech) for item in self._items]
        self._warn_of_missing_lemmas()

    def _split_off_unanswerable(
        self, instances: list[TaggedWord], path: Path
    ) -> tuple[list[TaggedWord], dict[str, int]]:
        """Return the instances that have a gold key in WordNet 3.0, and the number of other instances by reason."""
        answerable = []
        unknown_keys = []
        keyless_count = 0
        for item in instances:
            if not item.keys:
                keyless_count += 1
            elif any(self._wordnet.sense(key) for key in item.keys):
                answerable.append(item)
            else:
                unknown_keys.append(item.keys[0])

        example_key = min(unknown_keys, default="")[:60]
        if not answerable:
            raise WicexpError(f"No key in the gold of {path.name} is one of WordNet 3.0's. One is {example_key}.")
        left_out = {
            "instances without a key": keyless_count,
            f"instances whose keys WordNet 3.0 lacks, such as {example_key}": len(unknown_keys),
        }
        return answerable, left_out

    def _without_test_sentences(self, train_words: list[TaggedWord]) -> list[TaggedWord]:
        """Return the training words whose sentence is in neither dev nor test."""
        test_sentences = {plain_sentence(item.use.words) for item in self._all_items}
        kept_words: list[TaggedWord] = []
        for sentence, words_in_sentence in groupby(train_words, key=lambda item: item.use.words):
            if plain_sentence(sentence) not in test_sentences:
                kept_words.extend(words_in_sentence)
        if not kept_words:
            raise WicexpError(
                f"Every tagged sentence of {self.train or 'SemCor'} is also a test sentence. "
                "Give other text in task.train."
            )
        return kept_words

    def _warn_of_missing_lemmas(self) -> None:
        missing = [item.lemma for item, senses in zip(self._items, self._candidates, strict=True) if not senses]
        if missing:
            distinct_lemmas = list(dict.fromkeys(missing))
            listed = ", ".join(repr(lemma[:40]) for lemma in distinct_lemmas[:5])
            log.warning(f"{len(missing):,} items get no answer, since WordNet lacks their lemma: {listed}.")

    @override
    def scored_uses(self) -> list[Use]:
        return [item.use for item in self._all_items]

    @override
    def unused_keys(self) -> Iterator[str]:
        yield from super().unused_keys()
        if self.prior:  # The prior is always combined with cosine.
            yield "similarity"

    @override
    def digest(self) -> str:
        return self._digest

    @override
    def run(self, encoder: Encoder) -> Outcome:
        first_senses = [senses[0].key if senses else "" for senses in self._candidates]
        first_sense_baseline = _PredictedSenses({"control": "first sense"}, first_senses)
        systems = [*self._systems(encoder), first_sense_baseline]
        grades_by_system = [grade_answers(system.keys, self._items) for system in systems]

        rows_by_split = self._rows_by_split()
        items = {split: self._labelled_items(rows) for split, rows in rows_by_split.items()}
        scores = []
        for system, grades in zip(systems, grades_by_system, strict=True):
            grades_by_split = {split: grades[rows] for split, rows in rows_by_split.items()}
            scores.append(Scores(system.params, grades_by_split))
        outcome = self.outcome(items, scores)

        # Store the predicted sense keys too, so that they can be written in the standard scorer's format.
        for split, rows in rows_by_split.items():
            keys_by_system = []
            for system in systems:
                keys_by_system.append([system.keys[row] for row in rows])
            outcome.predictions[split].choices = keys_by_system
        if not self.test:
            return outcome

        first_sense_is_wrong = grade_answers(first_senses, self._items) == _WRONG
        subset_records: list[Record] = []
        for record, grades in zip(outcome.records, grades_by_system, strict=True):
            if first_sense_is_wrong.any():
                # F1 on the items whose gold sense is not WordNet's first, where guessing the commonest sense fails.
                record.metrics |= _f1_with_interval("test/f1_not_first", grades[first_sense_is_wrong])
            subset_records.extend(self._records_by_test_set(record, grades))
        return replace(outcome, records=outcome.records + subset_records)

    def _rows_by_split(self) -> dict[str, list[int]]:
        """Return the indices in `_items` of each scored split. The dev items are in test too."""
        rows_by_split = {}
        dev_rows = [row for row, item in enumerate(self._items) if _test_set_name(item) == _DEV_SET]
        if dev_rows:
            rows_by_split["dev"] = dev_rows
        if self.test:
            rows_by_split["test"] = list(range(len(self._items)))
        return rows_by_split

    def _labelled_items(self, rows: list[int]) -> Items:
        items = [self._items[row] for row in rows]
        return Items([" ".join(item.keys) for item in items], ids=[item.id for item in items])

    def _records_by_test_set(self, record: Record, grades: NDArray[np.float64]) -> Iterator[Record]:
        """Yield a record with one system's F1 on each of the five test sets that the data has."""
        set_names = np.array([_test_set_name(item) for item in self._items])
        for name in _TEST_SETS:
            set_grades = grades[set_names == name]
            if len(set_grades):
                metrics = _f1_with_interval("test/f1", set_grades)
                metrics["test/n"] = len(set_grades)
                yield Record(self.name, record.params | {"subset": name}, metrics)

    def _systems(self, encoder: Encoder) -> Iterator[_PredictedSenses]:
        """Yield the predictions of each state and similarity, for the encoder and for its baseline encoders."""
        uses = [item.use for item in self._items]
        for params, scored_encoder in self.context.encoders(encoder):
            states = self.context.candidate_states(scored_encoder, cheap_only=True)
            vectors_by_state = self.context.vectors(scored_encoder, uses, states)
            for state, vectors in vectors_by_state.items():
                scores_by_similarity = self._score_senses(scored_encoder, state, vectors)
                for similarity, scores_by_item in scores_by_similarity.items():
                    system_params = params | {"state": state, "similarity": similarity}
                    yield _PredictedSenses(system_params, self._best_keys(scores_by_item))

    def _best_keys(self, scores_by_item: list[NDArray[np.float64]]) -> list[str]:
        """Return the key of each item's highest-scoring sense, or "" for an item without candidate senses."""
        keys = []
        for senses, sense_scores in zip(self._candidates, scores_by_item, strict=True):
            if senses:
                best_indices = np.flatnonzero(sense_scores >= sense_scores.max() - _TIE_TOLERANCE)
                keys.append(senses[best_indices[0]].key)
            else:
                keys.append("")
        return keys

    def _score_senses(self, encoder: Encoder, state: str, vectors: Vectors) -> dict[str, list[NDArray[np.float64]]]:
        """Return, under each similarity's name, a score for each item's candidate senses."""
        cache = self.context.paths.cache_folder
        if self.prior:
            return {"cosine with a prior": self._tagger(encoder, state).choose_among(vectors, self._candidates)}
        encoded = encode_tagged_text(encoder, state, self._train_words, cache)
        inventory = Inventory(encoder, state, self._wordnet, encoded.seen, cache)
        return {
            similarity.kind: inventory.scores(vectors, self._candidates, similarity, encoded.even_sample)
            for similarity in self.context.unsupervised_similarities()
        }

    def _tagger(self, encoder: Encoder, state: str) -> Tagger:
        """Return the model's own tagger on the published data, and otherwise one fitted without the test sentences."""
        from wicexp.models.sense.encoder import stored_tagger  # This imports PyTorch.

        cache = self.context.paths.cache_folder
        fitted = None if self.train or self.path else stored_tagger(encoder, state)
        fitted = fitted or fit_tagger(encoder, state, self._wordnet, self._train_words, cache)
        return Tagger(fitted, encoder, state, self._wordnet, cache)


def grade_answers(keys: Sequence[str], items: Sequence[TaggedWord]) -> NDArray[np.float64]:
    """Grade each predicted key as the metric F1 expects: 1 if right, 0 if wrong, and -1 if the key is empty."""
    grades = []
    for key, item in zip(keys, items, strict=True):
        if key:
            grades.append(_RIGHT if key in item.keys else _WRONG)
        else:
            grades.append(_UNANSWERED)
    return np.array(grades)


def _f1_with_interval(name: str, grades: NDArray[np.float64]) -> dict[str, float]:
    # F1 needs only the grades. It ignores the labels, so any array of the same length will do.
    return measure_with_interval(name, F1, grades, labels=grades)


def _published_order(item: TaggedWord) -> tuple[int, list[str]]:
    """Use the order of ALL.data.xml, so that bootstrap intervals do not depend on the order of the file."""
    name = _test_set_name(item)
    set_number = _TEST_SETS.index(name) if name in _TEST_SETS else len(_TEST_SETS)
    return set_number, natural_sort_key(item.id)


def _test_set_name(item: TaggedWord) -> str:
    """Return the test set that an item's id names, such as "senseval2" for "senseval2.d000.s000.t000"."""
    return item.id.partition(".")[0]
