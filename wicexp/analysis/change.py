"""How far each word's use differs between two corpora."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from wicexp.analysis.induction import Clustering, cluster_vectors
from wicexp.analysis.permutation import permutation_test, resampling_units
from wicexp.data.corpus.occurrences import Occurrence, Place, Sample, count_words, sample_corpus
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.find_target import crop_to_window
from wicexp.data.text.languages import ENGLISH
from wicexp.data.text.lemmas import lemma
from wicexp.data.text.uses import Use
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import LanguageCheck
from wicexp.results.stats import holm
from wicexp.similarity.clustering import without_forms
from wicexp.similarity.fitted import unit_vectors
from wicexp.tasks.coverage import language_caveat

log = logging.getLogger(__name__)

FEWEST_USES = 8
"""A word needs this many uses in each corpus."""
DEFAULT_WORD_COUNT = 100
_CONTEXT_WORDS = 30
"""The encoder reads this many words on each side of the target."""
_USES_FOR_COVERAGE = 3
"""So many uses of each word in each corpus show whether the encoder knows the corpora's vocabulary."""


class SampledUse(NamedTuple):
    """One use of a word in a corpus, and the spelling that replaces the target before the sentence is encoded."""

    occurrence: Occurrence
    form: str
    place: Place


@dataclass(frozen=True)
class WordChange:
    """How far one word's use differs between an old and a new corpus.

    Attributes:
        word: The word.
        old_uses: The number of its uses in the old corpus.
        new_uses: The number of its uses in the new corpus.
        old_per_million: Its frequency in the old corpus.
        new_per_million: Its frequency in the new corpus.
        change: The cosine distance between its mean vectors in the two corpora, less what sampling alone would give.
        p_value: The permutation test's p-value, corrected for the number of words by Holm's method.
        uncorrected_p: The p-value before that correction.
        senses: The clusters of both samples together. Their corpora are called `old` and `new`.
        note: Why the word could not be measured. It is empty for a word that was measured.
    """

    word: str
    old_uses: int
    new_uses: int
    old_per_million: float
    new_per_million: float
    change: float | None = None
    p_value: float | None = None
    uncorrected_p: float | None = None
    senses: Clustering | None = field(default=None, repr=False)
    note: str = ""

    def row(self) -> dict[str, str | float | None]:
        """Return the word's row of change.csv, which also suits `pandas.DataFrame`."""
        return {
            "word": self.word,
            "change": self.change,
            "p_value": self.p_value,
            "uncorrected_p": self.uncorrected_p,
            "old_uses": self.old_uses,
            "new_uses": self.new_uses,
            "old_per_million": self.old_per_million,
            "new_per_million": self.new_per_million,
            "note": self.note,
            "old_shares": self._shares_text("old"),
            "new_shares": self._shares_text("new"),
        }

    def _shares_text(self, corpus: str) -> str:
        shares = self.senses.shares(corpus) if self.senses else []
        return " ".join(f"{share:.2f}" for share in shares)


def measure_change(
    encoder: Encoder,
    old_corpus: str,
    new_corpus: str,
    words: Sequence[str] | None,
    *,
    state: str,
    sample_size: int,
    seed: int,
    language: str,
    language_check: LanguageCheck,
) -> list[WordChange]:
    """Rank words from the largest change down. Those that are too rare follow, each with a note."""
    if words is None:
        if language != ENGLISH:
            raise WicexpError(
                f"Name the words to compare. The corpora are in {language!r}, and only English ones are chosen for you."
            )
        words = commonest_words(old_corpus, new_corpus)
    words = list(dict.fromkeys(word.strip() for word in words))
    if not words:
        raise WicexpError("There are no words to compare. Name some.")
    old_samples, old_size = sample_corpus(words, old_corpus, sample_size, seed, language)
    new_samples, new_size = sample_corpus(words, new_corpus, sample_size, seed, language)
    _check_language(language_check, old_corpus, old_samples)
    _check_language(language_check, new_corpus, new_samples)

    # There are enough permutations that the smallest p-value is well below 0.05 after the correction.
    permutations = min(max(2000, 100 * len(words)), 100_000)
    measured = []
    too_rare = []
    uses_for_coverage = []
    for word in tqdm(words, "Comparing", unit="word", leave=False, disable=None):
        old_count = old_samples[word].counts.total()
        new_count = new_samples[word].counts.total()
        result = WordChange(
            word,
            old_uses=old_count,
            new_uses=new_count,
            old_per_million=1e6 * old_count / max(1, old_size),
            new_per_million=1e6 * new_count / max(1, new_size),
        )
        old_uses, new_uses = _match_forms(word, old_samples[word], new_samples[word], sample_size)
        if min(len(old_uses), len(new_uses)) < FEWEST_USES:
            note = _rarity_note(len(old_uses), len(new_uses))
            log.warning(f"{word!r:.60} is {note}.")
            too_rare.append(replace(result, note=note))
            continue
        change, p_value, senses = _compare_samples(encoder, state, old_uses, new_uses, permutations, seed)
        measured.append(replace(result, change=change, uncorrected_p=p_value, senses=senses))
        first_uses = old_uses[:_USES_FOR_COVERAGE] + new_uses[:_USES_FOR_COVERAGE]
        uses_for_coverage += [sampled.occurrence.use for sampled in first_uses]

    if not encoder.languages:
        caveat = language_caveat(encoder, uses_for_coverage, "the corpora")
        if caveat:
            log.warning(caveat)
    return _rank_and_correct(measured) + too_rare


def commonest_words(old_corpus: str, new_corpus: str) -> list[str]:
    """Return the content words that are common in both corpora, with one form for each lemma."""
    old_counts = count_words(old_corpus)
    new_counts = count_words(new_corpus)
    old_size = old_counts.total()
    new_size = new_counts.total()
    lower_frequency = {}
    for word, old_count in old_counts.items():
        if is_content_word(word) and min(old_count, new_counts[word]) >= FEWEST_USES:
            lower_frequency[word] = min(old_count / old_size, new_counts[word] / new_size)
    ranked = sorted(lower_frequency, key=lambda word: (-lower_frequency[word], word))
    form_by_lemma: dict[str, str] = {}
    for word in ranked[: 3 * DEFAULT_WORD_COUNT]:  # Several forms may share a lemma.
        form_by_lemma.setdefault(lemma(word), word)
    return list(form_by_lemma.values())[:DEFAULT_WORD_COUNT]


def _check_language(language_check: LanguageCheck, corpus: str, samples: dict[str, Sample]) -> None:
    sentences = [occurrence.sentence for word in sorted(samples) for occurrence in samples[word].uses()]
    language_check.require_most(sentences, f"The corpus {corpus}")


def _match_forms(word: str, old: Sample, new: Sample, sample_size: int) -> tuple[list[SampledUse], list[SampledUse]]:
    """Take as many uses of each inflected form from one corpus as from the other.

    A shift from singular to plural would otherwise pass for a change of meaning. Where matching leaves too few uses,
    all are taken, and each is spelled as `word`.
    """
    shared_forms = sorted(old.counts.keys() & new.counts.keys())
    weights = {}
    for form in shared_forms:
        weights[form] = min(old.counts[form] / old.counts.total(), new.counts[form] / new.counts.total())
    old_matched: list[SampledUse] = []
    new_matched: list[SampledUse] = []
    for form in shared_forms:
        old_uses = _spelled_as(form, old.uses(form))
        new_uses = _spelled_as(form, new.uses(form))
        quota = round(sample_size * weights[form] / sum(weights.values()))
        count = min(len(old_uses), len(new_uses), quota)
        old_matched += old_uses[:count]
        new_matched += new_uses[:count]
    if len(old_matched) >= FEWEST_USES:
        return old_matched, new_matched
    return _spelled_as(word, old.uses()), _spelled_as(word, new.uses())


def _spelled_as(form: str, places: dict[Occurrence, Place]) -> list[SampledUse]:
    return [SampledUse(occurrence, form, place) for occurrence, place in places.items()]


def _rarity_note(old_count: int, new_count: int) -> str:
    corpus = "old" if old_count <= new_count else "new"
    count = min(old_count, new_count)
    if count == 0:
        return f"absent from the {corpus} corpus"
    return f"too rare: in only {count} sentences of the {corpus} corpus, and needs {FEWEST_USES}"


def _compare_samples(
    encoder: Encoder, state: str, old: list[SampledUse], new: list[SampledUse], permutations: int, seed: int
) -> tuple[float, float, Clustering]:
    """Return one word's change, its uncorrected p-value, and the clusters of both samples."""
    both = old + new
    encoded = encoder.encode_uses([_use_to_encode(sampled) for sampled in both], [state])[state]
    vectors = without_forms(unit_vectors(encoded.astype(np.float64)), [sampled.form for sampled in both])
    old_units = resampling_units([sampled.place for sampled in old])
    new_units = resampling_units([sampled.place for sampled in new])
    change, p_value = permutation_test(vectors, old_units, new_units, permutations, seed)

    # A sentence that is in both corpora is clustered once.
    row_by_occurrence = {sampled.occurrence: row for row, sampled in enumerate(both)}
    senses = cluster_vectors(list(row_by_occurrence), vectors[list(row_by_occurrence.values())], None, seed)
    corpora = {"old": [sampled.occurrence for sampled in old], "new": [sampled.occurrence for sampled in new]}
    return change, p_value, replace(senses, corpora=corpora)


def _use_to_encode(sampled: SampledUse) -> Use:
    """Give the target one spelling for each form. A phrase stays as it is, since only its first word has forms."""
    occurrence = sampled.occurrence
    start, end = occurrence.span
    is_phrase = " " in occurrence.sentence[start:end]
    if not is_phrase:
        occurrence = occurrence.written_as(sampled.form)
    return crop_to_window(occurrence.use, _CONTEXT_WORDS)


def _rank_and_correct(results: list[WordChange]) -> list[WordChange]:
    ranked = sorted(results, key=lambda result: (-(result.change or 0), result.word))
    p_values = holm([result.uncorrected_p or 1 for result in ranked])
    return [replace(result, p_value=p_value) for result, p_value in zip(ranked, p_values, strict=True)]
