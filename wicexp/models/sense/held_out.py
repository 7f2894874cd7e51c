"""The lemmas of SemCor that are never trained on. They measure a training, and calibrate its two verdicts."""

import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from wicexp.data.semcor import Tagged
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.lemmas import lemma as lemma_of
from wicexp.data.text.uses import Use
from wicexp.data.wordnet import Entry, WordNet
from wicexp.models.sense.examples import Examples
from wicexp.results.stats import calibration_error, logistic
from wicexp.similarity.fitted import GRAINS, regression

_HELD_OUT_ONE_IN = 10
_TRIPLES_OF_A_LEMMA = {"coarse": 10, "fine": 4}
_FEWEST_TRIPLES = 10


def is_held_out(lemma: str) -> bool:
    return zlib.crc32(lemma.encode(errors="replace")) % _HELD_OUT_ONE_IN == 0


def are_unrelated(wordnet: WordNet, first: Entry, second: Entry) -> bool:
    """Two senses of a noun in different coarse classes, whose synonyms, definitions and hypernyms share no word."""

    def words(entry: Entry) -> set[str]:
        own = wordnet.synset(entry.synset)
        texts = (
            text
            for synset in (own, *map(wordnet.synset, own.hypernyms))
            for text in (*synset.words, synset.unquoted_definition)
        )
        return {lemma_of(word) for word in re.findall("[a-z]+", " ".join(texts).lower()) if is_content_word(word)}

    are_apart = first.part_of_speech == "noun" and first.supersense != second.supersense
    return are_apart and words(first) & words(second) <= {lemma_of(first.lemma)}


class Triples:
    """Each is a use, another of the same sense, and one of another sense: for the coarse grain, an unrelated one."""

    def __init__(self, held: Sequence[Tagged], wordnet: WordNet) -> None:
        by_lemma: dict[tuple[str, str], dict[Entry, list[Use]]] = defaultdict(lambda: defaultdict(list))
        for item in held:
            if len(item.keys) == 1 and (entry := wordnet.entry(item.keys[0])):
                by_lemma[item.lemma, entry.part_of_speech][entry].append(item.use)
        found = [
            (grain, number, triple)
            for number, senses in enumerate(by_lemma.values())
            for grain in GRAINS
            for triple in _triples(senses, grain, wordnet)
        ]
        self.lessons = Examples(triple for _, _, triple in found)
        self._grains, self._lemmas = (np.array([row[at] for row in found]) for at in range(2))

    def calibrated(self, cosines: NDArray[np.float64]) -> tuple[dict[str, tuple[float, float]], dict[str, float]]:
        """From each triple's two cosines: each grain's threshold and slope, and how well those do.

        For the second, each half of the lemmas is judged by what was fitted on the other half.
        """
        grains, metrics = {}, {}
        for grain in GRAINS:
            scores, lemmas = cosines[self._grains == grain], self._lemmas[self._grains == grain]
            halves = np.unique(lemmas, return_inverse=True)[1] % 2
            if min(np.bincount(halves, minlength=2)) < _FEWEST_TRIPLES:
                continue
            grains[grain], chances = _fitted(scores), np.empty(scores.shape)
            for half in range(2):
                threshold, slope = _fitted(scores[halves != half])
                chances[halves == half] = logistic(slope * (scores[halves == half] - threshold))
            metrics[f"valid/{grain}_accuracy"] = float(np.mean((chances.ravel() > 0.5) == _labels(scores)))
            metrics[f"valid/{grain}_calibration_error"] = calibration_error(chances.ravel(), _labels(scores))
            metrics[f"valid/{grain}_pairs"] = scores.size
        return grains, metrics


def _triples(senses: dict[Entry, list[Use]], grain: str, wordnet: WordNet) -> Iterator[list[Use]]:
    chance = random.Random(next(iter(senses)).key)
    contrasts = [
        (senses[first], senses[second])
        for first, second in permutations(senses, 2)
        if len(senses[first]) > 1 and (grain == "fine" or are_unrelated(wordnet, first, second))
    ]
    draws = [contrast for contrast in contrasts for _ in range(min(len(contrast[0]) - 1, 3))]
    for same, other in chance.sample(draws, min(len(draws), _TRIPLES_OF_A_LEMMA[grain])):
        triple = [*chance.sample(same, 2), chance.choice(other)]
        if len({use.words for use in triple}) == 3:
            yield triple


def _labels(scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.tile([True, False], len(scores))


def _fitted(scores: NDArray[np.float64]) -> tuple[float, float]:
    (slope,), bias = regression(scores.reshape(-1, 1), _labels(scores), 100, "the verdicts")
    return (-bias / float(slope), float(slope)) if slope > 1e-3 else (float(np.median(scores)), 1e-3)
