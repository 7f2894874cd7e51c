"""Tell a word's class from its vector: one of WordNet's four parts of speech, or a name."""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wicexp.data.semcor import TaggedWord
from wicexp.data.wordnet import PARTS_OF_SPEECH, WordNet, WordNetSense, part_of_speech_of_key
from wicexp.models.encoder import Vectors
from wicexp.models.tagger.tagged_text import WordSample

NAME = "name"
WORD_CLASSES = (*PARTS_OF_SPEECH, NAME)

_KEYS_OF_NAMES = {"person%1:03:00::", "group%1:03:00::", "location%1:03:00::"}
"""SemCor tags the name of a person, an organisation or a place with one of these senses."""
_C = 0.03
_MAX_ITERATIONS = 200
_SMALLEST_STD = 1e-6


def has_class(wordnet: WordNet, sense: WordNetSense, word_class: str) -> bool:
    """Say whether a word of this class can have the sense. A name's senses are the nouns that WordNet capitalises."""
    if word_class != NAME:
        return sense.part_of_speech == word_class
    if sense.part_of_speech != "noun":
        return False
    lemma = sense.lemma.replace("_", " ")
    return any(word.lower() == lemma and word != lemma for word in wordnet.synset(sense.synset).words)


def class_of(tagged: TaggedWord) -> str:
    """Return the class of a tagged word."""
    written = tagged.use.words[tagged.use.focus]
    is_common_noun = written.lower().startswith(tagged.lemma)  # The word is "person" or "groups" itself.
    if tagged.sense_key in _KEYS_OF_NAMES and not is_common_noun:
        return NAME
    return part_of_speech_of_key(tagged.sense_key)


def fit_class_weights(sample: WordSample) -> NDArray[np.float32] | None:
    """Fit a softmax regression, as (classes, width + 1) with the biases last. Return None if a class is missing."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    labels = [WORD_CLASSES.index(class_of(word)) for word in sample.words]
    if len(set(labels)) < len(WORD_CLASSES):
        return None
    mean = sample.vectors.mean(axis=0)
    std = sample.vectors.std(axis=0).clip(min=_SMALLEST_STD)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit = LogisticRegression(C=_C, max_iter=_MAX_ITERATIONS).fit((sample.vectors - mean) / std, labels)
    # Fold the standardisation into the weights, so that they apply to plain vectors.
    weights = fit.coef_ / std
    biases = fit.intercept_ - weights @ mean
    return np.column_stack([weights, biases]).astype(np.float32)


def class_probabilities(vector: Vectors, class_weights: NDArray[np.float32]) -> dict[str, float]:
    """Return the probability of each class for one word."""
    from scipy.special import softmax

    logits = class_weights[:, :-1] @ vector + class_weights[:, -1]
    return dict(zip(WORD_CLASSES, softmax(logits.astype(np.float64)).tolist(), strict=True))


def likeliest_parts_of_speech(
    vectors: Vectors, class_weights: NDArray[np.float32], possible: Sequence[str]
) -> list[str]:
    """Return the likeliest of the `possible` parts of speech for each vector. A name counts as a noun."""
    parts_of_speech = []
    for vector in vectors:
        probabilities = class_probabilities(vector, class_weights)
        probabilities["noun"] += probabilities[NAME]
        parts_of_speech.append(max(possible, key=probabilities.__getitem__))
    return parts_of_speech
