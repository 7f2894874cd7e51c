"""The kind of task in which each marked word gets one of its WordNet senses."""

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
from wicexp.data.wordnet import WordNetSense, open_wordnet
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder, Vectors
from wicexp.results.metrics import F1
from wicexp.results.records import Record
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.scores import Items, Outcome, Scores, measure_with_interval
from wicexp.tasks.wsd.inventory import Inventory, tagged_digest

log = logging.getLogger(__name__)

_DEV_SET = "semeval2007"
_TEST_SETS = ("senseval2", "senseval3", _DEV_SET, "semeval2013", "semeval2015")
_RIGHT = 1.0
_WRONG = 0.0
_UNANSWERED = -1.0
_TIE = 1e-6
"""Senses whose scores differ by less than this tie, and WordNet's earlier one is taken."""


class _SenseChoices(NamedTuple):
    """A system's sense key for each item. The key is empty where WordNet lacks the lemma."""

    params: dict[str, str]
    keys: list[str]


@dataclass
class SenseTask(DataSetTask):
    """All-words word sense disambiguation (WSD) on Raganato et al.'s five sets, by the nearest sense vector.

    Test is all the items. Dev is SemEval-2007, which by custom is also among them. The metric is F1.

    Attributes:
        name: The task's name in tables and results. Without `path`, its data is looked for under this name.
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
        with open_unpacked(self.locate(self.name, ["*.data.xml"])) as location:
            path = find_file(location, "ALL.data.xml") or require_file(location, "*.data.xml", "test")
            instances = sorted(read_instances(path), key=_published_order)
        self._wordnet = open_wordnet(self.context.paths)
        self._all_items = self._with_known_keys(instances, path)
        self._items = [item for item in self._all_items if self.test or _set_of(item) == _DEV_SET]
        if not self._items:
            raise WicexpError(f"With task.test=false, {self.name} needs SemEval-2007, which this data lacks.")

        tagged = load_tagged(self.context.paths, self._wordnet, self.train)
        digests = [self._wordnet.digest, tagged_digest(self._items), tagged_digest(tagged)]
        self._digest = " ".join(digest[:16] for digest in digests)
        self._tagged = self._without_test_sentences(tagged)
        self._candidates = [self._wordnet.senses(item.lemma, item.part_of_speech) for item in self._items]
        self._warn_of_missing_lemmas()

    def _with_known_keys(self, instances: list[TaggedWord], path: Path) -> list[TaggedWord]:
        """Keep the instances that have a gold key in WordNet 3.0, since no answer could be right for the others."""
        with_keys = [item for item in instances if item.keys]
        known = [item for item in with_keys if any(self._wordnet.sense(key) for key in item.keys)]
        unknown_key = min((item.keys[0][:60] for item in set(with_keys) - set(known)), default="")
        if not known:
            raise WicexpError(f"No key in the gold of {path.name} is one of WordNet 3.0's. One is {unknown_key}.")
        self.left_out = {
            "instances without a key": len(instances) - len(with_keys),
            f"instances whose keys WordNet 3.0 lacks, such as {unknown_key}": len(with_keys) - len(known),
        }
        return known

    def _without_test_sentences(self, tagged: list[TaggedWord]) -> list[TaggedWord]:
        test_sentences = {plain_sentence(item.use.words) for item in self._all_items}
        kept: list[TaggedWord] = []
        for sentence, tagged_words in groupby(tagged, key=lambda item: item.use.words):
            if plain_sentence(sentence) not in test_sentences:
                kept += tagged_words
        if not kept:
            raise WicexpError(
                f"Every tagged sentence of {self.train or 'SemCor'} is also a test sentence. "
                "Give other text in task.train."
            )
        self.left_out = {**self.left_out, "training words whose sentence is also in test": len(tagged) - len(kept)}
        return kept

    def _warn_of_missing_lemmas(self) -> None:
        missing = [item.lemma for item, senses in zip(self._items, self._candidates, strict=True) if not senses]
        if missing:
            distinct = list(dict.fromkeys(missing))
            listed = ", ".join(repr(lemma[:40]) for lemma in distinct[:5])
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
        systems = [*self._systems(encoder), _SenseChoices({"control": "first sense"}, first_senses)]
        credits_by_system = [credits_of(system.keys, self._items) for system in systems]

        rows_by_split = self._rows_by_split()
        items = {split: self._labelled_items(rows) for split, rows in rows_by_split.items()}
        scores = []
        for system, credits in zip(systems, credits_by_system, strict=True):
            scores.append(Scores(system.params, {split: credits[rows] for split, rows in rows_by_split.items()}))
        outcome = self.outcome(items, scores)
        for split, rows in rows_by_split.items():
            outcome.predictions[split].choices = [[system.keys[row] for row in rows] for system in systems]
        if not self.test:
            return outcome

        first_sense_is_wrong = credits_of(first_senses, self._items) == _WRONG
        subset_records: list[Record] = []
        for record, credits in zip(outcome.records, credits_by_system, strict=True):
            if first_sense_is_wrong.any():
                record.metrics |= _f1("test/f1_not_first", credits[first_sense_is_wrong])
            subset_records += self._records_by_test_set(record, credits)
        return replace(outcome, records=outcome.records + subset_records)

    def _rows_by_split(self) -> dict[str, list[int]]:
        rows_by_split = {}
        dev_rows = [row for row, item in enumerate(self._items) if _set_of(item) == _DEV_SET]
        if dev_rows:
            rows_by_split["dev"] = dev_rows
        if self.test:
            rows_by_split["test"] = list(range(len(self._items)))
        return rows_by_split

    def _labelled_items(self, rows: list[int]) -> Items:
        items = [self._items[row] for row in rows]
        return Items([" ".join(item.keys) for item in items], ids=[item.id for item in items])

    def _records_by_test_set(self, record: Record, credits: NDArray[np.float64]) -> Iterator[Record]:
        set_names = np.array([_set_of(item) for item in self._items])
        for name in _TEST_SETS:
            set_credits = credits[set_names == name]
            if len(set_credits):
                metrics = _f1("test/f1", set_credits) | {"test/n": len(set_credits)}
                yield Record(self.name, record.params | {"subset": name}, metrics)

    def _systems(self, encoder: Encoder) -> Iterator[_SenseChoices]:
        uses = [item.use for item in self._items]
        for params, scored_encoder in self.context.encoders(encoder):
            states = self.context.candidate_states(scored_encoder, cheap_only=True)
            for state, vectors in self.context.vectors(scored_encoder, uses, states).items():
                for similarity, scores in self._score_senses(scored_encoder, state, vectors).items():
                    keys = [_best_key(senses, row) for senses, row in zip(self._candidates, scores, strict=True)]
                    yield _SenseChoices(params | {"state": state, "similarity": similarity}, keys)

    def _score_senses(self, encoder: Encoder, state: str, vectors: Vectors) -> dict[str, list[NDArray[np.float64]]]:
        """Return, under each similarity's name, a score for each item's candidate senses."""
        inventory = Inventory(encoder, state, self._wordnet, self._tagged, self.context.paths.cache_folder)
        if self.prior:
            return {"cosine with a prior": inventory.probabilities(vectors, self._candidates)}
        return {
            similarity.kind: inventory.scores(vectors, self._candidates, similarity)
            for similarity in self.context.unsupervised_similarities()
        }


def credits_of(keys: Sequence[str], items: Sequence[TaggedWord]) -> NDArray[np.float64]:
    """Mark each answer as the metric F1 expects: 1 for a right key, 0 for a wrong one, and -1 for none."""
    credits = []
    for key, item in zip(keys, items, strict=True):
        if key:
            credits.append(_RIGHT if key in item.keys else _WRONG)
        else:
            credits.append(_UNANSWERED)
    return np.array(credits)


def _best_key(senses: Sequence[WordNetSense], scores: NDArray[np.float64]) -> str:
    if not senses:
        return ""
    best_indices = np.flatnonzero(scores >= scores.max() - _TIE)
    return senses[best_indices[0]].key


def _f1(name: str, credits: NDArray[np.float64]) -> dict[str, float]:
    return measure_with_interval(
        name, F1, credits, labels=credits
    )  # F1 needs only the credits, and ignores the labels.


def _published_order(item: TaggedWord) -> tuple[int, list[str]]:
    """Sort by set and then by id, as ALL has its items, so that the order of a file changes no interval."""
    name = _set_of(item)
    set_number = _TEST_SETS.index(name) if name in _TEST_SETS else len(_TEST_SETS)
    return set_number, natural_sort_key(item.id)


def _set_of(item: TaggedWord) -> str:
    return item.id.partition(".")[0]
