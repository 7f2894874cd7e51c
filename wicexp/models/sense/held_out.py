"""The held-out lemmas of SemCor, which are used for validation and to calibrate a threshold for each grain.

A grain is a granularity of senses: `fine` separates all WordNet senses, and `coarse` separates only unrelated senses.
"""

import random
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.semcor import TaggedWord
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.lemmas import lemma as lemma_of
from wicexp.data.text.uses import Use
from wicexp.data.wordnet import WordNet, WordNetSense
from wicexp.models.sense.examples import SenseExamples
from wicexp.results.stats import calibration_error, logistic
from wicexp.similarity.fitted import GRAINS, fit_logistic_regression

_HELD_OUT_ONE_IN = 10
_MOST_TRIPLES_OF_A_LEMMA = {"coarse": 10, "fine": 4}
_MOST_TRIPLES_OF_TWO_SENSES = 3
_FEWEST_TRIPLES_IN_A_FOLD = 10
_CALIBRATION_C = 100
_SMALLEST_SLOPE = 1e-3
_CONCRETE_SUPERSENSES = frozenset([5, 6, 8, 13, 15, 17, 18, 20, 27])
"""WordNet's classes of animals, artifacts, body parts, foods, places, objects, people, plants and substances."""


class GrainCalibration(NamedTuple):
    """The cosine above which two uses have the same sense, and the log-odds per unit of cosine."""

    threshold: float
    platt_slope: float


def is_held_out(lemma: str) -> bool:
    """Say whether a lemma is in the fixed tenth that is never trained on."""
    return zlib.crc32(lemma.encode(errors="replace")) % _HELD_OUT_ONE_IN == 0


def are_unrelated(wordnet: WordNet, first: WordNetSense, second: WordNetSense) -> bool:
    """Say whether two senses of a noun lie in different supersenses, and share no descriptive word but the lemma.

    One of them must be concrete. Two abstract senses, such as an act and an event, are nearly always related.
    """
    if first.part_of_speech != "noun" or first.supersense == second.supersense:
        return False
    if _CONCRETE_SUPERSENSES.isdisjoint([first.supersense, second.supersense]):
        return False
    shared_words = _descriptive_words(wordnet, first) & _descriptive_words(wordnet, second)
    return shared_words <= {lemma_of(first.lemma)}


def _descriptive_words(wordnet: WordNet, entry: WordNetSense) -> set[str]:
    """Return the lemmas of the content words in the synonyms and definitions of a sense and of its hypernyms."""
    own_synset = wordnet.synset(entry.synset)
    hypernyms = [wordnet.synset(hypernym) for hypernym in own_synset.hypernyms]
    texts: list[str] = []
    for synset in [own_synset, *hypernyms]:
        texts += synset.words
        texts.append(synset.unquoted_definition)
    words = re.findall("[a-z]+", " ".join(texts).lower())
    return {lemma_of(word) for word in words if is_content_word(word)}


class Triples:
    """Triples of uses of a lemma: an anchor, a use of the same sense, and a use of another sense.

    For the coarse grain, the two senses must be unrelated, as `are_unrelated` defines.
    """

    def __init__(self, held_out: Sequence[TaggedWord], wordnet: WordNet) -> None:
        uses_by_lemma: dict[tuple[str, str], dict[WordNetSense, list[Use]]] = defaultdict(lambda: defaultdict(list))
        for tagged in held_out:
            entry = wordnet.sense(tagged.keys[0]) if len(tagged.keys) == 1 else None
            if entry:
                uses_by_lemma[tagged.lemma, entry.part_of_speech][entry].append(tagged.use)
        triples = []
        grains = []
        lemma_numbers = []
        for number, uses_by_sense in enumerate(uses_by_lemma.values()):
            for grain in GRAINS:
                for triple in _sample_triples(uses_by_sense, grain, wordnet):
                    triples.append(triple)
                    grains.append(grain)
                    lemma_numbers.append(number)
        self.examples = SenseExamples(triples)
        self._grains = np.array(grains)
        self._lemma_numbers = np.array(lemma_numbers)

    def rows_of_grain(self, grain: str) -> list[int]:
        """Return the indices of the triples that calibrate a grain."""
        return np.flatnonzero(self._grains == grain).tolist()

    def calibrate(self, cosines: NDArray[np.float64]) -> tuple[dict[str, GrainCalibration], dict[str, float]]:
        """Calibrate each grain on the (triples, 2) cosines. Return the calibrations and their validation metrics.

        The metrics are cross-validated: each half of the lemmas is evaluated with the calibration from the other half.
        A grain with too few triples is left out.
        """
        calibrations = {}
        metrics: dict[str, float] = {}
        for grain in GRAINS:
            in_grain = self._grains == grain
            _, lemma_ranks = np.unique(self._lemma_numbers[in_grain], return_inverse=True)
            folds = lemma_ranks % 2
            fold_sizes = np.bincount(folds, minlength=2)
            if fold_sizes.min() < _FEWEST_TRIPLES_IN_A_FOLD:
                continue
            scores = cosines[in_grain]
            calibrations[grain] = _fit_grain(scores)
            probabilities = _cross_validated_probabilities(scores, folds).ravel()
            labels = _labels(scores)
            metrics[f"valid/{grain}_accuracy"] = float(np.mean((probabilities > 0.5) == labels))
            metrics[f"valid/{grain}_calibration_error"] = calibration_error(probabilities, labels)
            metrics[f"valid/{grain}_pairs"] = scores.size
        return calibrations, metrics


def _sample_triples(uses_by_sense: dict[WordNetSense, list[Use]], grain: str, wordnet: WordNet) -> Iterator[list[Use]]:
    """Draw a few triples of one lemma, each from three different sentences. The lemma fixes the seed."""
    first_sense = next(iter(uses_by_sense))
    generator = random.Random(first_sense.key)
    sense_pairs: list[tuple[WordNetSense, WordNetSense]] = []
    for sense, other_sense in permutations(uses_by_sense, 2):
        use_count = len(uses_by_sense[sense])
        if use_count > 1 and (grain == "fine" or are_unrelated(wordnet, sense, other_sense)):
            sense_pairs += [(sense, other_sense)] * min(use_count - 1, _MOST_TRIPLES_OF_TWO_SENSES)
    triple_count = min(len(sense_pairs), _MOST_TRIPLES_OF_A_LEMMA[grain])
    for sense, other_sense in generator.sample(sense_pairs, triple_count):
        anchor, positive = generator.sample(uses_by_sense[sense], 2)
        negative = generator.choice(uses_by_sense[other_sense])
        are_different_sentences = len({anchor.words, positive.words, negative.words}) == 3
        if are_different_sentences:
            yield [anchor, positive, negative]


def _cross_validated_probabilities(scores: NDArray[np.float64], folds: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return each score's probability of the same sense, under the calibration that was fitted on the other fold."""
    probabilities = np.empty(scores.shape)
    for fold in range(2):
        in_fold = folds == fold
        threshold, platt_slope = _fit_grain(scores[~in_fold])
        probabilities[in_fold] = logistic(platt_slope * (scores[in_fold] - threshold))
    return probabilities


def _labels(scores: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return the labels of the flattened (triples, 2) scores, in which the same sense comes first."""
    return np.tile([True, False], len(scores))


def _fit_grain(scores: NDArray[np.float64]) -> GrainCalibration:
    """Fit a threshold and a Platt slope to (triples, 2) cosines by logistic regression."""
    features = scores.reshape(-1, 1)
    weights, bias = fit_logistic_regression(features, _labels(scores), C=_CALIBRATION_C, name="the grains")
    slope = float(weights[0])
    if slope > _SMALLEST_SLOPE:
        return GrainCalibration(-bias / slope, slope)
    # The cosine does not predict the labels, so keep all probabilities close to 0.5.
    return GrainCalibration(float(np.median(scores)), _SMALLEST_SLOPE)
