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
from wicexp.models.tagger.tagged_text import SeenSenses, WordSample, encode_tagged_text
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
    sense_weights, misfit_weights = fit_sense_weights(
        Inventory(encoder, state, wordnet, encoded.seen, cache), wordnet, encoded.calibration_sample
    )
    return FittedTagger(encoded.seen, sense_weights, misfit_weights, fit_class_weights(encoded.calibration_sample))


def fit_sense_weights(
    inventory: Inventory, wordnet: WordNet, sample: WordSample
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
    """Fit the weights that choose among a word's senses, and those that say whether any of them fits."""
    sample = sample.first(_USES_FOR_SENSE_WEIGHTS)
    candidates = []
    for word in sample.words:
        word_class = class_of(word)
        candidates.append([] if word_class == NAME else wordnet.senses(word.lemma, word_class))
    held_out = inventory.held_out_uses(sample, candidates)
    ambiguous = [use for use in held_out if len(use.senses) > 1]
    to_definitions = inventory.definition_similarities(
        [use.vector for use in ambiguous], [use.senses for use in ambiguous]
    )
    return fit_softmax_weights(ambiguous, to_definitions), fit_misfit_weights(held_out)


class _Evidence(NamedTuple):
    """One use's candidate senses, and its cosines with each one's own vector and with its definition's."""

    senses: Sequence[WordNetSense]
    similarities: NDArray[np.float64]
    definition_similarities: NDArray[np.float64]

    def subset(self, rows: list[int]) -> "_Evidence":
        """Return the evidence for some of the senses."""
        senses = [self.senses[row] for row in rows]
        return _Evidence(senses, self.similarities[rows], self.definition_similarities[rows])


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
        return [self._softmax(evidence) for evidence in self._evidence(vectors, candidates)]

    def predict(self, vectors: Vectors, candidates: Candidates, part_of_speech: str | None = None) -> list[Prediction]:
        """Weigh each use's candidates against each other and against no sense. A `part_of_speech` is taken as given."""
        predictions = []
        for vector, evidence in zip(vectors, self._evidence(vectors, candidates), strict=True):
            if part_of_speech or self._fitted.class_weights is None:
                predictions.append(Prediction(self._within_class(evidence), evidence.similarities, part_of_speech))
            else:
                by_class = class_probabilities(vector, self._fitted.class_weights)
                predictions.append(self._across_classes(evidence, by_class))
        return predictions

    def _evidence(self, vectors: Vectors, candidates: Candidates) -> list[_Evidence]:
        to_definitions = self._inventory.definition_similarities(vectors, candidates)
        similarities = self._inventory.similarities(vectors, candidates)
        return [_Evidence(*fields) for fields in zip(candidates, similarities, to_definitions, strict=True)]

    def _across_classes(self, evidence: _Evidence, by_class: dict[str, float]) -> Prediction:
        """Mix the senses' probabilities in each class by the probabilities of the classes."""
        weighted = np.zeros(len(evidence.senses))
        class_odds = dict(by_class)
        for word_class, probability in by_class.items():
            rows = [row for row, sense in enumerate(evidence.senses) if has_class(self._wordnet, sense, word_class)]
            if rows:
                weighted[rows] += probability * self._within_class(evidence.subset(rows))
            elif word_class != NAME:  # WordNet lacks most names, so their absence is no evidence.
                class_odds[word_class] *= _ODDS_OF_A_MISSING_CLASS
        likeliest_class = max(class_odds, key=lambda word_class: class_odds[word_class])
        return Prediction(weighted / sum(class_odds.values()), evidence.similarities, likeliest_class)

    def _within_class(self, evidence: _Evidence) -> NDArray[np.float64]:
        """Return the probability of each sense of one class, less its share of the probability that none fits."""
        probabilities = self._softmax(evidence)
        if self._fitted.misfit_weights is None:
            return probabilities
        features = misfit_features(evidence.similarities, self._inventory.counts_of(evidence.senses))
        return probabilities * (1 - logistic(features @ self._fitted.misfit_weights))

    def _softmax(self, evidence: _Evidence) -> NDArray[np.float64]:
        from scipy.special import softmax

        if not evidence.senses:
            return np.zeros(0)
        features = sense_features(*evidence, counts=self._inventory.counts_of(evidence.senses))
        return softmax(features @ self._fitted.sense_weights)
