"""Choose among thousands of words those that are worth encoding, from the words around them alone.

A use gets the mean of static vectors for its neighbours, which come from the corpus's own co-occurrences. A word scores
high if the mean of its uses moves across some split of the periods, beyond the drift that all words share.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from wicexp.analysis.lexicon import Lexicon
from wicexp.analysis.study import Study
from wicexp.analysis.turning_point import FEWEST_USES
from wicexp.data.index.terms import term_spans, terms_in
from wicexp.similarity.fitted import unit_vectors

CANDIDATES = 30
_MOST_WORDS = 5000
_MOST_SENTENCES = 200_000
_MOST_PERIODS = 20
"""More periods than this are screened in groups."""
_WINDOW = 3
"""The number of content words on each side that make a context."""
_WIDTH = 100
_NOISE_MULTIPLE = 3
"""A word's score is its distance less this many times the noise of sampling, so rare words do not lead by chance."""
_SENTENCES_TO_TELL_A_NAME = 20
_LANGUAGES_THAT_CAPITALISE_NOUNS = ("de", "lb")


class Screening(NamedTuple):
    """The result of screening.

    Attributes:
        candidates: The words to test, the most promising first.
        screened_count: The number of words that were compared, which the p-values must be corrected for.
        one_sided: The words that the sample has only at the start or only at the end, the commonest first.
    """

    candidates: list[str]
    screened_count: int
    one_sided: list[str]


class _Tokens(NamedTuple):
    """The content words of a sample of sentences, in the order of the text."""

    words: NDArray[np.int64]
    sentences: NDArray[np.int64]
    periods: NDArray[np.int64]


def screen(study: Study, lexicon: Lexicon) -> Screening:
    """Compare the contexts of the commonest content words across the periods. Names are left out."""
    by_frequency = sorted(lexicon.counts, key=lambda word: (-lexicon.counts[word], word))
    words = by_frequency[:_MOST_WORDS]
    tokens, names = _read_sample(study, lexicon, words)
    period_count = min(_MOST_PERIODS, len(study.periods.names))
    if len(words) < 2 or not len(tokens.words):
        return Screening(words, len(words), one_sided=[])
    use_vectors = _context_vectors(tokens, len(words))

    counts = np.zeros((period_count, len(words)))
    sums = np.zeros((period_count, len(words), use_vectors.shape[1]))
    for period in range(period_count):
        rows = np.flatnonzero(tokens.periods == period)
        if len(rows):
            counts[period] = np.bincount(tokens.words[rows], minlength=len(words))
            np.add.at(sums[period], tokens.words[rows], use_vectors[rows] - use_vectors[rows].mean(axis=0))

    numbers = np.arange(period_count)
    splits = numbers >= numbers[1:, None] if study.periods.is_ordered else numbers == numbers[:, None]
    scores = np.max([_scores_of_split(sums, counts, is_later) for is_later in splits], axis=0)
    is_name = np.array([word in names for word in words])
    is_screened = np.isfinite(scores) & ~is_name
    ranked = [words[row] for row in np.argsort(-scores, kind="stable") if is_screened[row]]
    is_one_sided = ((counts[0] == 0) | (counts[-1] == 0)) & ~is_name
    one_sided = [words[row] for row in np.flatnonzero(is_one_sided)]
    return Screening(ranked[:CANDIDATES], len(ranked), one_sided)


def _read_sample(study: Study, lexicon: Lexicon, words: list[str]) -> tuple[_Tokens, set[str]]:
    """Read a sample of each period. Also return the words that mostly have a capital inside a sentence."""
    row_by_word = {word: row for row, word in enumerate(words)}
    row_by_term = {term: row_by_word[word] for term, word in lexicon.lemma_of.items() if word in row_by_word}
    period_count = len(study.periods.names)
    sample = study.collection.sample_sentences(max(1, _MOST_SENTENCES // period_count), study.seed)
    word_rows: list[int] = []
    sentence_lengths = []
    sentence_periods = []
    capitals = _CapitalTally()
    for period, sentence in sample:
        rows = [row_by_term.get(term) for term in terms_in(sentence)]
        capitals.add(sentence, rows, period)
        content_rows = [row for row in rows if row is not None]
        word_rows += content_rows
        sentence_lengths.append(len(content_rows))
        sentence_periods.append(period * min(_MOST_PERIODS, period_count) // period_count)
    tokens = _Tokens(
        words=np.array(word_rows, np.int64),
        sentences=np.repeat(np.arange(len(sentence_lengths)), sentence_lengths),
        periods=np.repeat(sentence_periods, sentence_lengths),
    )
    if study.language in _LANGUAGES_THAT_CAPITALISE_NOUNS:
        return tokens, set()
    return tokens, {words[row] for row in capitals.mostly_capitalised()}


class _CapitalTally:
    """Counts how often each word has a capital inside a sentence, in its first few uses of each period."""

    def __init__(self) -> None:
        self._seen_in_period = Counter[tuple[int, int]]()
        self._balance = Counter[int]()

    def add(self, sentence: str, rows: list[int | None], period: int) -> None:
        """Count a sentence, given the row of the word that each of its terms is a form of."""
        wanted = [
            (position, row)
            for position, row in enumerate(rows)
            if position and row is not None and self._seen_in_period[row, period] < _SENTENCES_TO_TELL_A_NAME
        ]
        spans = term_spans(sentence) if wanted else []
        for position, row in wanted:
            start, _ = spans[position]
            self._seen_in_period[row, period] += 1
            self._balance[row] += 1 if sentence[start].isupper() else -1

    def mostly_capitalised(self) -> list[int]:
        """Return the rows of the words that had a capital more often than not."""
        return [row for row, balance in self._balance.items() if balance > 0]


def _context_vectors(tokens: _Tokens, word_count: int) -> NDArray[np.float32]:
    """Return a unit vector for each token: the sum of its neighbours' vectors, from an SVD of positive PMI."""
    token_rows = []
    neighbour_words = []
    for distance in range(1, _WINDOW + 1):
        left = np.flatnonzero(tokens.sentences[:-distance] == tokens.sentences[distance:])
        token_rows += [left, left + distance]
        neighbour_words += [tokens.words[left + distance], tokens.words[left]]
    rows = np.concatenate(token_rows)
    columns = np.concatenate(neighbour_words)
    ones = np.ones(len(rows), np.float32)
    neighbours = sparse.csr_array((ones, (rows, columns)), shape=(len(tokens.words), word_count))

    pairs = sparse.csr_array((ones, (tokens.words[rows], columns)), shape=(word_count, word_count)).tocoo()
    totals = np.bincount(columns, minlength=word_count)
    expected = totals[pairs.row] * totals[pairs.col] / max(1, len(rows))
    pairs.data = np.log(pairs.data / expected).clip(min=0).astype(np.float32)
    word_vectors, _, _ = randomized_svd(pairs.tocsr(), min(_WIDTH, word_count), random_state=0)
    centred = unit_vectors(word_vectors - word_vectors.mean(axis=0))
    return unit_vectors(neighbours @ centred).astype(np.float32)


def _scores_of_split(
    sums: NDArray[np.float64], counts: NDArray[np.float64], is_later: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return each word's squared distance between the two sides' means, less what sampling could give.

    It is divided by the means' squared lengths. Words in fixed phrases have long means, and would otherwise lead.
    """
    earlier_counts = counts[~is_later].sum(axis=0)
    later_counts = counts[is_later].sum(axis=0)
    earlier_means = sums[~is_later].sum(axis=0) / earlier_counts.clip(min=1)[:, None]
    later_means = sums[is_later].sum(axis=0) / later_counts.clip(min=1)[:, None]
    distances = ((later_means - earlier_means) ** 2).sum(axis=1)
    # For unit vectors, this is about the squared distance that chance alone gives.
    noise = 1 / earlier_counts.clip(min=1) + 1 / later_counts.clip(min=1)
    lengths = (earlier_means**2).sum(axis=1) + (later_means**2).sum(axis=1)
    scores = (distances - _NOISE_MULTIPLE * noise) / np.maximum(lengths, noise)
    return np.where(np.minimum(earlier_counts, later_counts) >= FEWEST_USES, scores, -np.inf)
