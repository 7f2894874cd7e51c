"""The tagger's three steps: the word's class, whether any sense fits, and which."""

import numpy as np
import pytest
from support.made_up import LEMMAS, key

import wicexp
from wicexp.data.semcor import TaggedWord
from wicexp.models.tagger.storage import load_tagger, save_tagger
from wicexp.models.tagger.tagged_text import SeenSenses, WordSample
from wicexp.models.tagger.tagger import FittedTagger, Tagger
from wicexp.models.tagger.word_classes import WORD_CLASSES, class_probabilities, fit_class_weights

WORD = LEMMAS[0]
# The first five dimensions show the word's class, and the last three its topic: river, money or neither.
NOUN, VERB, _, _, NAME, RIVER, MONEY, OTHER = np.eye(8, dtype=np.float32)
FITTED = FittedTagger(
    seen=SeenSenses([key(WORD, 0), key(WORD, 1)], np.array([3, 3]), np.array([NOUN + RIVER, NOUN + MONEY])),
    sense_weights=np.array([2, 0, 0, 0, 1, 0, 0], np.float32),
    misfit_weights=np.array([-2, 0, 15], np.float32),
    class_weights=10 * np.eye(5, 9, dtype=np.float32),
)


class Definitions(wicexp.Encoder):
    """An encoder by which a word at the head of a definition is a noun, with the definition's topic."""

    def encode(self, words):
        return [NOUN + RIVER * ("river" in words) + MONEY * ("money" in words)] * len(words)


@pytest.fixture
def predict(made_up):
    wordnet = wicexp.load_wordnet(made_up)
    tagger = Tagger(FITTED, Definitions(), "hidden", wordnet, cache=None)
    return lambda vector, *pos: tagger.predict(vector[None], [wordnet.senses(WORD)], *pos)[0]


def test_a_use_near_a_sense_of_its_class_gets_that_sense(predict):
    prediction = predict(NOUN + MONEY)
    assert prediction.word_class == "noun"
    assert prediction.probabilities[1] > 0.95


@pytest.mark.parametrize(
    ("vector", "word_class"), [(VERB + MONEY, "verb"), (NAME + MONEY, "name"), (NOUN + OTHER, "noun")]
)
def test_no_sense_fits_a_class_that_wordnet_lacks_or_a_use_that_is_far_from_all(predict, vector, word_class):
    prediction = predict(vector)
    assert prediction.word_class == word_class
    assert prediction.probabilities.sum() < 0.05


def test_a_given_part_of_speech_overrides_the_inferred_one(predict):
    assert predict(0.6 * VERB + 0.4 * NOUN + MONEY, "noun").word_class == "noun"


def test_the_classes_are_learned_from_sense_keys_and_semcors_names():
    keys = ["dog%1:05:00::", "run%2:38:00::", "red%3:00:01::", "well%4:02:00::", "person%1:03:00::"]
    words = [TaggedWord(wicexp.Use(("Smith",), 0), (sense_key,), sense_key.partition("%")[0]) for sense_key in keys]
    vectors = np.eye(5, dtype=np.float32)
    weights = fit_class_weights(WordSample(words * 20, np.tile(vectors, (20, 1))))
    predicted = [class_probabilities(vector, weights) for vector in vectors]
    assert [max(by_class, key=by_class.get) for by_class in predicted] == list(WORD_CLASSES)
    assert fit_class_weights(WordSample(words[:4], vectors[:4])) is None


def test_a_stored_tagger_comes_back_within_the_rounding_to_int8(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(2, 8)).astype(np.float32)
    fitted = FITTED._replace(seen=FITTED.seen._replace(vectors=vectors), misfit_weights=None)
    loaded = load_tagger(tmp_path, save_tagger(tmp_path, fitted))
    assert (loaded.seen.keys, loaded.misfit_weights) == (fitted.seen.keys, None)
    np.testing.assert_allclose(loaded.seen.vectors, vectors, atol=0.01)
    np.testing.assert_array_equal(loaded.class_weights, fitted.class_weights)
    with pytest.raises(wicexp.WicexpError, match="newer wicexp"):
        load_tagger(tmp_path, {"format": 3})
    assert load_tagger(tmp_path, {"format": 1}) is None


def test_a_definition_outweighs_the_mean_of_a_single_odd_use(made_up):
    wordnet = wicexp.load_wordnet(made_up)
    odd_vectors = np.array([NOUN + RIVER + 0.5 * MONEY, NOUN + OTHER])
    seen = FITTED.seen._replace(counts=np.array([1, 1]), vectors=odd_vectors)
    fitted = FITTED._replace(seen=seen, sense_weights=np.array([1, -1, 1, 0, 0, 0, 0], np.float32))
    tagger = Tagger(fitted, Definitions(), "hidden", wordnet, cache=None)
    (prediction,) = tagger.predict((NOUN + MONEY)[None], [wordnet.senses(WORD)])
    assert prediction.similarities.argmax() == 0
    assert prediction.probabilities.argmax() == 1
