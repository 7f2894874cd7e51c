"""The kind of task in which each marked word gets one of its WordNet senses."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from wicexp.data.datasets import find_file, require_file, unpacked
from wicexp.data.semcor import Tagged, load_tagged, read_instances
from wicexp.data.text.ordering import natural_sort_key
from wicexp.data.text.uses import Use, plain_sentence
from wicexp.data.wordnet import load_wordnet
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.results.metrics import F1
from wicexp.results.records import Record
from wicexp.tasks.base import Outcome
from wicexp.tasks.data_set import DataSetTask
from wicexp.tasks.scores import Items, Scores, measured
from wicexp.tasks.wsd.inventory import Inventory, tagged_digest

log = logging.getLogger(__name__)

_DEV = "semeval2007"
_SETS = ("senseval2", "senseval3", _DEV, "semeval2013", "semeval2015")


@dataclass
class SenseTask(DataSetTask):
    """Test is all the items. Dev is SemEval-2007, which by custom is also among them."""

    name: str = "wsd"
    train: str | None = None
    """Tagged text in place of SemCor."""
    prior: bool = False
    """Whether to weigh how common each sense is, as `disambiguate` does."""
    test: bool = True

    metric = F1

    def prepare(self) -> None:
        with unpacked(self.locate(self.name, ["*.data.xml"])) as location:
            path = find_file(location, "ALL.data.xml") or require_file(location, "*.data.xml", "test")
            instances = sorted(read_instances(path), key=_published_order)
        self._wordnet = load_wordnet(self.context.paths)
        self._all_items = self._with_known_keys(instances, path)
        self._items = [item for item in self._all_items if self.test or _set_of(item) == _DEV]
        if not self._items:
            raise WicexpError(f"With task.test=false, {self.name} needs SemEval-2007, which this data lacks.")
        tagged = load_tagged(self.context.paths, self._wordnet, self.train)
        self._digest = " ".join(
            [self._wordnet.digest[:16], *(tagged_digest(some)[:16] for some in (self._items, tagged))]
        )
        self._tagged = self._without_test_sentences(tagged)
        self._candidates = [self._wordnet.senses(item.lemma, item.part_of_speech) for item in self._items]
        if lacking := [item.lemma for item, found in zip(self._items, self._candidates, strict=True) if not found]:
            named = ", ".join(repr(lemma[:40]) for lemma in list(dict.fromkeys(lacking))[:5])
            log.warning(f"{len(lacking):,} items get no answer, since WordNet lacks their lemma: {named}.")

    def _with_known_keys(self, instances: list[Tagged], path: Path) -> list[Tagged]:
        """No answer could be right for the others."""
        keyed = [item for item in instances if item.keys]
        known = [item for item in keyed if any(map(self._wordnet.entry, item.keys))]
        unknown_key = min((item.keys[0][:60] for item in set(keyed) - set(known)), default="")
        if not known:
            raise WicexpError(f"No key in the gold of {path.name} is one of WordNet 3.0's. One is {unknown_key}.")
        self.left_out = {
            "instances without a key": len(instances) - len(keyed),
            f"instances whose keys WordNet 3.0 lacks, such as {unknown_key}": len(keyed) - len(known),
        }
        return known

    def _without_test_sentences(self, tagged: list[Tagged]) -> list[Tagged]:
        test_sentences = {plain_sentence(item.use.words) for item in self._all_items}
        by_sentence = groupby(tagged, key=lambda item: item.use.words)
        kept = [item for words, items in by_sentence if plain_sentence(words) not in test_sentences for item in items]
        if not kept:
            raise WicexpError(
                f"Every tagged sentence of {self.train or 'SemCor'} is also a test sentence. "
                "Give other text in task.train."
            )
        self.left_out = {**self.left_out, "training words whose sentence is also in test": len(tagged) - len(kept)}
        return kept

    def scored_uses(self) -> list[Use]:
        return [item.use for item in self._all_items]

    def digest(self) -> str:
        return self._digest

    def run(self, encoder: Encoder) -> Outcome:
        items, sets = self._items, np.array(list(map(_set_of, self._items)))
        systems = list(self._choices(encoder))
        first = [entries[0].key if entries else "" for entries in self._candidates]
        systems.append(({"control": "first sense"}, first))
        credits = [credits_of(choices, items) for _, choices in systems]
        splits = {"dev": np.flatnonzero(sets == _DEV), "test": np.arange(len(items) * self.test)}
        splits = {split: rows for split, rows in splits.items() if len(rows)}
        outcome = self.outcome(
            {split: _items([items[at] for at in rows]) for split, rows in splits.items()},
            [
                Scores(params, {s: credit[rows] for s, rows in splits.items()})
                for (params, _), credit in zip(systems, credits, strict=True)
            ],
        )
        for split, rows in splits.items():
            outcome.predictions[split].choices = [[choices[at] for at in rows] for _, choices in systems]
        if not self.test:
            return outcome
        is_not_first, parts = credits_of(first, items) == 0, []
        for record, credit in zip(outcome.records, credits, strict=True):
            if is_not_first.any():
                record.metrics |= _f1("test/f1_not_first", credit[is_not_first])
            for name in (name for name in _SETS if name in sets):
                metrics = _f1("test/f1", credit[sets == name]) | {"test/n": int((sets == name).sum())}
                parts.append(Record(self.name, record.params | {"subset": name}, metrics))
        return replace(outcome, records=outcome.records + parts)

    def _choices(self, encoder: Encoder) -> Iterator[tuple[dict[str, str], list[str]]]:
        context, uses = self.context, [item.use for item in self._items]
        for params, scored in context.encoders(encoder):
            for state, vectors in context.use_vectors(
                scored, uses, context.ranked_states(scored, is_large=True)
            ).items():
                inventory = Inventory(scored, state, self._wordnet, self._tagged, context.paths.cache_folder)
                if self.prior:
                    ways = {"cosine with a prior": inventory.probabilities(vectors, self._candidates)}
                else:
                    ways = {
                        s.kind: inventory.scores(vectors, self._candidates, s) for s in context.plain_similarities()
                    }
                for kind, scores in ways.items():
                    # Of senses that tie, the earlier one is taken.
                    best = (np.argmax(row >= row.max() - 1e-6) if len(row) else 0 for row in scores)
                    choices = [
                        entries[at].key if entries else "" for at, entries in zip(best, self._candidates, strict=True)
                    ]
                    yield params | {"state": state, "similarity": kind}, choices


def credits_of(choices: Sequence[str], items: Sequence[Tagged]) -> np.ndarray:
    """1 for a right key, 0 for a wrong one, and -1 for none."""
    return np.array([float(key in item.keys) if key else -1.0 for key, item in zip(choices, items, strict=True)])


def _items(items: list[Tagged]) -> Items:
    return Items([" ".join(item.keys) for item in items], ids=[item.id for item in items])


def _f1(name: str, credits: np.ndarray) -> dict[str, float]:
    return measured(name, F1, credits, credits)


def _published_order(item: Tagged) -> tuple[int, list[str]]:
    """By set and then by id, as ALL has its items. So the order of a file's sentences changes no interval."""
    set_number = _SETS.index(_set_of(item)) if _set_of(item) in _SETS else len(_SETS)
    return set_number, natural_sort_key(item.id)


def _set_of(item: Tagged) -> str:
    return item.id.partition(".")[0]
