"""The examples that sense tuning makes for itself: from monosemous relatives, and by augmentation."""

from random import Random

import wicexp
from wicexp.models.sense.augmentation import Augmentation
from wicexp.models.sense.relatives import examples_from_relatives


def test_a_relative_gives_an_example_of_its_sense_unless_its_sentence_is_excluded(real_data):
    sentences = [
        "The statue has lost its arms, and only a torso is left in the museum.",
        "A secret torso was found in the garden behind the old house.",
        "The plumber came in the morning with an adjustable spanner and mended it.",
    ]
    wordnet = wicexp.load_wordnet(real_data)
    examples = examples_from_relatives(wordnet, sentences, is_excluded=lambda sentence: "secret" in sentence)
    assert all(example.use.words[example.use.focus].lower() == example.lemma for example in examples)
    assert not any("secret" in example.use.words for example in examples)
    (torso,) = (example for example in examples if "statue" in example.use.words and "torso" not in example.use.words)
    assert "torso" in wordnet.sense(torso.sense_key).synonyms


def test_augmentation_swaps_only_nouns_and_keeps_each_target_in_place():
    words = ("The", "Bank", "lends", "money")
    uses = [wicexp.Use(words, 1), wicexp.Use(words, 2)]
    swapped = Augmentation(swap_rate=1, nouns=["crane"]).apply(uses, [True, False], Random(0))
    assert swapped == [wicexp.Use(("The", "Crane", "lends", "money"), focus) for focus in (1, 2)]
    (lowered, _) = Augmentation(lowercase_rate=1).apply(uses, [True, False], Random(0))
    assert lowered.words == ("the", "bank", "lends", "money")
    assert Augmentation().apply(uses, [True, False], Random(0)) is uses
