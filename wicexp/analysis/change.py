"""How far each word's use differs between two corpora."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.analysis.induction import Clustering, clustered
from wicexp.data.corpus.occurrences import Occurrence, Place, Sample, count_words, sample_corpus
from wicexp.data.corpus.sources import source_at
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.find_target import windowed
from wicexp.data.text.lemmas import lemma
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import LanguageCheck
from wicexp.results.stats import holm
from wicexp.similarity.clustering import unit, without_forms
from wicexp.tasks.coverage import unread_caveat

log = logging.getLogger(__name__)

FEWEST_USES = 8
"""In each corpus."""
USUAL_WORDS = 100
_FEWEST_UNITS = 8
_STRETCHES = (50_000, 5_000, 500)
"""In words. They stand in for documents where a corpus has too few."""
_REACH = 30

Placed = list[tuple[Occurrence, str, Place]]
"""Each use with the form that it is read as."""


@dataclass(frozen=True)
class WordChange:
    word: str
    old_uses: int
    new_uses: int
    old_per_million: float
    new_per_million: float
    change: float | None = None
    """The cosine distance between its mean vectors in the two corpora, less what sampling alone would give."""
    p_value: float | None = None
    """Corrected for the number of words, by Holm's method."""
    uncorrected_p: float | None = None
    senses: Clustering | None = None
    """Of both samples, which are its corpora `old` and `new`."""
    note: str = ""
    """Why it has no figures."""

    def row(self) -> dict[str, Any]:
        row = {name: vars(self)[name] for name in ("word", "change", "p_value", "uncorrected_p")} | vars(self)
        del row["senses"]
        for side in ("old", "new"):
            shares = self.senses.shares(side) if self.senses else []
            row[f"{side}_shares"] = " ".join(f"{share:.2f}" for share in shares)
        return row


def measure_change(
    encoder: Encoder,
    state: str,
    old: str,
    new: str,
    words: Sequence[str] | None,
    most: int,
    seed: int,
    language_check: LanguageCheck,
) -> list[WordChange]:
    """From the largest change down, and then the words that are too rare. `most` uses are read in each corpus."""
    words = list(dict.fromkeys(map(str.strip, words))) if words is not None else commonest_words(old, new)
    if not words:
        raise WicexpError("There are no words to compare. Name some.")
    for corpus in (old, new):
        source_at("text", corpus)  # So that a wrong path shows before any reading.
    (olds, old_size), (news, new_size) = (sample_corpus(words, corpus, most, seed) for corpus in (old, new))
    for corpus, by_word in ((old, olds), (new, news)):
        sentences = [use.sentence for word in sorted(by_word) for use in by_word[word].uses()]
        language_check.require_most(sentences, f"The corpus {corpus}")
    found, seen = [], []
    for word in tqdm(words, "Comparing", unit="word", leave=False, disable=None):
        counts = olds[word].counts.total(), news[word].counts.total()
        result = WordChange(word, *counts, 1e6 * counts[0] / max(1, old_size), 1e6 * counts[1] / max(1, new_size))
        samples = _matched(word, olds[word], news[word], most)
        if min(map(len, samples)) >= FEWEST_USES:
            # Enough permutations that the smallest p-value is well below 0.05 after the correction.
            result = replace(
                result, **_compared(encoder, state, samples, min(max(2000, 100 * len(words)), 10**5), seed)
            )
            seen += [use.use for use, _, _ in samples[0][:3] + samples[1][:3]]
        else:
            side, count = min(("old", len(samples[0])), ("new", len(samples[1])), key=lambda pair: pair[1])
            rarity = f"in only {count} sentences of the {side} corpus, and needs {FEWEST_USES}"
            result = replace(result, note=f"too rare: {rarity}" if count else f"absent from the {side} corpus")
            log.warning(f"{word!r:.60} is {result.note}.")
        found.append(result)
    if not encoder.languages and (caveat := unread_caveat(encoder, seen, "the corpora")):
        log.warning(caveat)
    measured = [result for result in found if result.senses]
    measured.sort(key=lambda result: (-(result.change or 0), result.word))
    corrected = holm([result.uncorrected_p or 1 for result in measured])
    return [replace(r, p_value=p) for r, p in zip(measured, corrected, strict=True)] + [r for r in found if r.note]


def commonest_words(old: str, new: str) -> list[str]:
    """The content words that are commonest in the corpus where they are rarer."""
    olds, news = count_words(old), count_words(new)
    old_size, new_size = olds.total(), news.total()
    shared = (word for word in olds if is_content_word(word) and min(olds[word], news[word]) >= FEWEST_USES)
    by_lemma: dict[str, str] = {}
    ranked = sorted(shared, key=lambda word: (-min(olds[word] / old_size, news[word] / new_size), word))
    for word in ranked[: 3 * USUAL_WORDS]:
        by_lemma.setdefault(lemma(word), word)
    return list(by_lemma.values())[:USUAL_WORDS]


def _matched(word: str, old: Sample, new: Sample, most: int) -> tuple[Placed, Placed]:
    """As many uses of each form from one corpus as from the other. Where that leaves too few, all are read as one."""
    shared = {form: (old.uses(form), new.uses(form)) for form in sorted(old.counts.keys() & new.counts.keys())}
    weights = {
        form: min(old.counts[form] / old.counts.total(), new.counts[form] / new.counts.total()) for form in shared
    }
    sides: tuple[Placed, Placed] = [], []
    for form, both in shared.items():
        count = min(*map(len, both), round(most * weights[form] / sum(weights.values())))
        for side, uses in zip(sides, both, strict=True):
            side += [(use, form, place) for use, place in list(uses.items())[:count]]
    if len(sides[0]) >= FEWEST_USES:
        return sides
    first, second = ([(use, word, place) for use, place in sample.uses().items()] for sample in (old, new))
    return first, second


def _compared(encoder: Encoder, state: str, samples: tuple[Placed, Placed], rounds: int, seed: int) -> dict[str, Any]:
    both = samples[0] + samples[1]
    # One spelling for each form. A phrase stays as it is, since only its first word has forms.
    read = [use if " " in use.sentence[slice(*use.span)] else use.written_as(form) for use, form, _ in both]
    vectors = unit(encoder.encode_uses([windowed(use.use, _REACH) for use in read], [state])[state].astype(np.float64))
    forms = [form for _, form, _ in both]
    old, new = _units([[place for _, _, place in sample] for sample in samples])
    change, p = permutation_test(without_forms(vectors, forms), old, new, rounds, seed)
    rows = list({use: at for at, (use, _, _) in enumerate(both)}.items())
    senses = clustered([use for use, _ in rows], without_forms(vectors, forms)[[at for _, at in rows]], None, seed)
    corpora = {side: [use for use, _, _ in sample] for side, sample in zip(("old", "new"), samples, strict=True)}
    return {"change": change, "uncorrected_p": p, "senses": replace(senses, corpora=corpora)}


def _units(sides: list[list[Place]]) -> list[NDArray[np.int64]]:
    """The uses in one text resemble each other, so the largest pieces of which there are enough move together."""
    units = []
    for places in sides:
        documents, words = np.array(places).T
        ways = [documents, *(documents * 10**9 + words // size for size in _STRETCHES), np.arange(len(places))]
        units.append(next(np.unique(way, return_inverse=True)[1] for way in ways if len(set(way)) >= _FEWEST_UNITS))
    return units


def permutation_test(
    vectors: NDArray[np.float64], old: NDArray[np.int64], new: NDArray[np.int64], rounds: int, seed: int
) -> tuple[float, float]:
    """Half the squared distance between the two sides' means, and its p-value when their units are shuffled.

    `old` and `new` number each use's unit from 0. Products within a unit are left out, so that the distance is
    unbiased whatever the sizes of the samples.
    """
    units = np.concatenate([old, new + old.max() + 1])
    members = (units == np.arange(units.max() + 1)[:, None]).astype(np.float64)
    sums, sizes, apart = members @ vectors, members.sum(1), 1 - np.eye(len(members))
    products, pairs = sums @ sums.T * apart, np.outer(sizes, sizes) * apart

    def distances(is_old: NDArray[np.float64]) -> NDArray[np.float64]:
        def mean(left: NDArray[np.float64], right: NDArray[np.float64]) -> NDArray[np.float64]:
            return (left @ products * right).sum(1) / (left @ pairs * right).sum(1)

        return (mean(is_old, is_old) + mean(1 - is_old, 1 - is_old)) / 2 - mean(is_old, 1 - is_old)

    sides, chance = np.arange(len(members)) <= old.max(), np.random.default_rng(seed)
    observed, as_large, done = float(distances(sides[None] * 1.0)[0]), 0, 0
    while done < rounds and as_large < 100:  # By then the p-value is known to a tenth of itself.
        as_large += int((distances(chance.permuted(np.tile(sides * 1.0, (1000, 1)), axis=1)) >= observed - 1e-12).sum())
        done += 1000
    return max(0.0, observed), (as_large + 1) / (done + 1)
