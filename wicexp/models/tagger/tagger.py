"""The probability of each of a word's senses, and of none of them.

The tagger takes three steps. It infers the word's class, such as noun. Within each class, it judges whether the nearest
sense fits at all. It then shares out the rest between that class's senses, by their similarities and frequencies.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wicexp.data.semcor import TaggedWord
from wicexp.data.wordnet import WordNet, WordNetSense
from wicexp.models.encoder import Encoder, Vectors
from wicexp.models.tagger.calibration import fit_misfit_weights, fit_softmax_weights, misfit_features, sense_features
from wicexp.models.tagger.inventory import Candidates, Inventory
from wicexp.models.tagger.tagged_text import SeenSenses, encode_tagged_text
from wicexp.models.tagger.word_classes import NAME, class_of, class_probabilities, fit_class_weights, has_class
from wicexp.results.stats import logistic

_USES_FOR_SENSE_WEIGHTS = 4000
_ODDS_OF_A_MISSING_CLASS = 0.1
"""WordNet lists most words in every part of speech that they have, so one that it does not list is discounted."""


class FittedTagger(NamedTuple):
    """All that a tagger learns from a tagged text. The last two are None if the text was too small to fit them."""

    seen: SeenSenses
    sense_weights: NDArray[np.float32]
    misfit_weights: NDArray[np.float32] | None
    class_weights: NDArray[np.float32] | None


class Prediction(NamedTuple):
    """The tagger's answer for one use. What the probabilities lack of 1 is the probability that no sense fits."""

    probabilities: NDArray[np.float64]
    similarities: NDArray[np.float64]
    word_class: str | None
    """The likeliest class, if the tagger has inferred one."""


def fit_tagger(
    encoder: Encoder, state: str, wordnet: WordNet, tagged: Sequence[TaggedWord], cache: Path | None
) -> FittedTagger:
    """Encode a tagged text, and fit the tagger's weights on a sample of its words."""
    encoded = encode_tagged_text(encoder, state, tagged, cache)
    sample = encoded.calibration_sample.first(_USES_FOR_SENSE_WEIGHTS)
    candidates = []
    for word in sample.words:
        word_class = class_of(word)
        candidates.append([] if word_class == NAME else wordnet.senses(word.lemma, word_class))
    held_out = Inventory(encoder, state, wordnet, encoded.seen, cache).held_out_uses(sample, candidates)
    return FittedTagger(
        seen=encoded.seen,
        sense_weights=fit_softmax_weights(held_out),
        misfit_weights=fit_misfit_weights(held_out),
        class_weights=fit_class_weights(encoded.calibration_sample),
    )


class Tagger:
    """Applies a `FittedTagger` to the vectors of the encoder and the state that it was fitted for."""

    def __init__(
        self, fitted: FittedTagger, encoder: Encoder, state: str, wordnet: WordNet, cache: Path | None
    ) -> None:
        self._fitted = fitted
        self._wordnet = wordnet
        self._inventory = Inventory(encoder, state, wordnet, fitted.seen, cache)

    def choose_among(self, vectors: Vectors, candidates: Candidates) -> list[NDArray[np.float64]]:
        """Return the probability of each use's candidates, given that one of them is right, as in a benchmark."""
        similarities = self._inventory.similarities(vectors, candidates)
        return [self._softmax(*pair) for pair in zip(candidates, similarities, strict=True)]

    def predict(self, vectors: Vectors, candidates: Candidates, part_of_speech: str | None = None) -> list[Prediction]:
        """Weigh each use's candidates against each other and against no sense. A `part_of_speech` is taken as given."""
        similarities = self._inventory.similarities(vectors, candidates)
        predictions = []
        for vector, senses, sense_similarities in zip(vectors, candidates, similarities, strict=True):
            if part_of_speech or self._fitted.class_weights is None:
                probabilities = self._within_class(senses, sense_similarities)
                predictions.append(Prediction(probabilities, sense_similarities, part_of_speech))
            else:
                by_class = class_probabilities(vector, self._fitted.class_weights)
                predictions.append(self._across_classes(senses, sense_similarities, by_class))
        return predictions

    def _across_classes(
        self, senses: Sequence[WordNetSense], similarities: NDArray[np.float64], by_class: dict[str, float]
    ) -> Prediction:
        """Mix the senses' probabilities in each class by the probabilities of the classes."""
        weighted = np.zeros(len(senses))
        class_odds = dict(by_class)
        for word_class, probability in by_class.items():
            rows = [row for row, sense in enumerate(senses) if has_class(self._wordnet, sense, word_class)]
            if rows:
                weighted[rows] += probability * self._within_class([senses[row] for row in rows], similarities[rows])
            elif word_class != NAME:  # WordNet lacks most names, so their absence is no evidence.
                class_odds[word_class] *= _ODDS_OF_A_MISSING_CLASS
        likeliest_class = max(class_odds, key=lambda word_class: class_odds[word_class])
        return Prediction(weighted / sum(class_odds.values()), similarities, likeliest_class)

    def _within_class(self, senses: Sequence[WordNetSense], similarities: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the probability of each sense of one class, less its share of the probability that none fits."""
        probabilities = self._softmax(senses, similarities)
        if self._fitted.misfit_weights is None:
            return probabilities
        features = misfit_features(similarities, self._inventory.counts_of(senses))
        return probabilities * (1 - logistic(features @ self._fitted.misfit_weights))

    def _softmax(self, senses: Sequence[WordNetSense], similarities: NDArray[np.float64]) -> NDArray[np.float64]:
        from scipy.special import softmax

        if not senses:
            return np.zeros(0)
        features = sense_features(senses, similarities, self._inventory.counts_of(senses))
        return softmax(features @ self._fitted.sense_weights)
