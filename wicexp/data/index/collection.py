"""The corpora of a study: find all uses of a word in them, in an order that makes any first few a random sample."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.corpus.notes import NOT_TEXT, UNDECODED
from wicexp.data.index.catalogue import NO_PERIOD, Catalogue, Grouping
from wicexp.data.index.corpus_index import CorpusIndex
from wicexp.data.index.occurrence import Occurrence
from wicexp.data.index.terms import term_spans, terms_in
from wicexp.data.index.word_forms import Query, forms_of

log = logging.getLogger(__name__)

HIT = np.dtype(
    [
        ("corpus", np.int32),
        ("sentence", np.int64),
        ("position", np.int32),
        ("length", np.int32),
        ("document", np.int64),
        ("period", np.int32),
        ("rank", np.uint64),
        ("part_of_speech", "S5"),
    ]
)
"""One use of a word, without its text. `position` and `length` count terms. `rank` is a hash of the sentence."""
Hits = NDArray[np.void]

_GAP_IN_A_PHRASE = re.compile(r"[\s_‐-]*")
_POSITIONS_IN_A_SENTENCE = 1 << 20


class FoundUses(NamedTuple):
    """The uses of a word.

    Attributes:
        counts: The number of uses in each period, with every copy of a sentence.
        hits: The uses in distinct sentences of each period, in random order.
    """

    counts: NDArray[np.int64]
    hits: Hits


class Collection:
    """One corpus or several, with their documents divided into periods."""

    def __init__(self, indexes: Sequence[CorpusIndex], grouping: Grouping) -> None:
        self.indexes = indexes
        self.catalogue = Catalogue(indexes, grouping)
        self.periods = self.catalogue.periods
        self._corpus_names = list(grouping.corpus_names) or [index.name for index in indexes]
        for index in indexes:
            for line in index.notes:
                if line.startswith((NOT_TEXT, UNDECODED)):
                    log.warning(f"In {index.name}: {line}.")

    def find(self, query: Query, language: str, seed: int) -> FoundUses:
        """Find a word's uses. Their order depends on the seed and on their sentences, but not on the files' order."""
        hits_by_spelling = []
        for corpus in range(len(self.indexes)):
            hits_by_spelling += [self._hits(corpus, spelling, language, seed) for spelling in query.spellings]
        hits = _first_of_each(np.concatenate(hits_by_spelling), ["corpus", "sentence", "position"])
        hits = hits[hits["period"] != NO_PERIOD]
        if query.part_of_speech:
            hits = hits[np.isin(hits["part_of_speech"], [b"", query.part_of_speech.encode()])]
        counts = np.bincount(hits["period"], minlength=len(self.periods.names))
        earliest_first = np.argsort(self.catalogue.document_years[hits["document"]], kind="stable")
        return FoundUses(counts, _first_of_each(hits[earliest_first], ["rank", "position", "period"]))

    def occurrence(self, hit: np.void) -> Occurrence:
        """Read a hit's sentence and its source."""
        index = self.indexes[hit["corpus"]]
        sentence = index.sentence(int(hit["sentence"]))
        spans = term_spans(sentence)[hit["position"] : hit["position"] + hit["length"]]
        document_id = hit["document"] - self.catalogue.first_documents[hit["corpus"]]
        entry = self.catalogue.entry(index, int(document_id))
        return Occurrence(
            sentence,
            span=(spans[0][0], spans[-1][1]),
            corpus=self._corpus_names[hit["corpus"]],
            file=entry.file,
            document=entry.name,
            metadata=entry.metadata,
            period=self.periods.names[hit["period"]],
            part_of_speech=hit["part_of_speech"].decode(),
        )

    def term_count(self, term: str) -> int:
        """Return how often a term occurs in all the corpora."""
        return sum(index.term_count(term) for index in self.indexes)

    def commonest_terms(self, most: int) -> Counter[str]:
        """Count the terms that are among the `most` commonest of any corpus."""
        counts = Counter[str]()
        for index in self.indexes:
            counts.update(dict(index.commonest_terms(most)))
        return counts

    def sample_sentences(self, most_in_a_period: int, seed: int) -> Iterator[tuple[int, str]]:
        """Yield a random sample of each period's distinct sentences, each with the index of its period."""
        hits_by_corpus = []
        for corpus, index in enumerate(self.indexes):
            hits = self._new_hits(corpus, np.arange(index.sentence_count), index.sentence_hashes(), seed)
            hits_by_corpus.append(hits[hits["period"] != NO_PERIOD])
        distinct = _first_of_each(np.concatenate(hits_by_corpus), ["rank", "period"])
        for period in range(len(self.periods.names)):
            sample = distinct[distinct["period"] == period][:most_in_a_period]
            for corpus, sentence_id in sample[["corpus", "sentence"]].tolist():
                yield period, self.indexes[corpus].sentence(sentence_id)

    def _hits(self, corpus: int, spelling: str, language: str, seed: int) -> Hits:
        """Find one spelling of a word or a phrase in one corpus."""
        index = self.indexes[corpus]
        first_term, *further_terms = terms_in(spelling)
        instances = _instances_of_forms(index, first_term, language, has_capital=spelling[0].isupper())
        for distance, term in enumerate(further_terms, 1):
            following = _instances_of_forms(index, term, language, has_capital=False)
            instances = instances[np.isin(_places(instances) + distance, _places(following))]
        if further_terms:
            instances = instances[np.array([_is_unbroken(index, item, spelling) for item in instances], bool)]
        hits = self._new_hits(corpus, instances["sentence"], instances["hash"], seed)
        hits["position"] = instances["position"]
        hits["length"] = 1 + len(further_terms)
        hits["part_of_speech"] = instances["part_of_speech"]
        return hits

    def _new_hits(self, corpus: int, sentence_ids: NDArray[np.int64], hashes: NDArray[np.int64], seed: int) -> Hits:
        hits = np.zeros(len(sentence_ids), HIT)
        hits["corpus"] = corpus
        hits["sentence"] = sentence_ids
        hits["document"] = self.catalogue.first_documents[corpus] + self.indexes[corpus].documents_of(sentence_ids)
        hits["period"] = self.catalogue.period_of[hits["document"]]
        # Multiplying by an odd number, modulo 2**64, gives each seed another order of the hashes.
        odd_multiplier = np.random.SeedSequence(seed).generate_state(1, np.uint64) | 1
        hits["rank"] = hashes.astype(np.uint64) * odd_multiplier
        return hits


def _instances_of_forms(index: CorpusIndex, term: str, language: str, *, has_capital: bool) -> NDArray[np.void]:
    """Return the instances of all forms of a term. In an annotated corpus, an inflected form must have its lemma."""
    forms = forms_of(term, language, has_capital=has_capital)
    inflected_terms = forms.terms.union(*(index.terms_with_lemma(lemma, language) for lemma in forms.lemmas)) - {term}
    inflected = [index.instances(form, lemmas=forms.terms | forms.lemmas) for form in sorted(inflected_terms)]
    return np.concatenate([index.instances(term), *inflected])


def _places(instances: NDArray[np.void]) -> NDArray[np.int64]:
    """Return a number for each instance, which is one higher for the next term of the same sentence."""
    return instances["sentence"] * _POSITIONS_IN_A_SENTENCE + instances["position"]


def _is_unbroken(index: CorpusIndex, instance: np.void, phrase: str) -> bool:
    """Tell whether no punctuation stands between a phrase's words here, apart from any that the phrase has itself."""
    sentence = index.sentence(int(instance["sentence"]))
    spans = term_spans(sentence)[instance["position"] :][: len(terms_in(phrase))]
    gaps = [sentence[end:start].replace("’", "'") for (_, end), (start, _) in pairwise(spans)]
    return all(_GAP_IN_A_PHRASE.fullmatch(gap) or gap in phrase.replace("’", "'") for gap in gaps)


def _first_of_each(hits: Hits, fields: list[str]) -> Hits:
    """Sort hits by some fields, and keep the first of those that agree in all of them."""
    ordered = hits[np.lexsort([hits[name] for name in reversed(fields)])]
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = np.any([ordered[name][1:] != ordered[name][:-1] for name in fields], axis=0)
    return ordered[is_first]
