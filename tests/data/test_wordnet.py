"""Reading WordNet."""

import pickle

import pytest
from support.made_up import HELD_OUT, LEMMAS, key

from wicexp.data.wordnet import load_wordnet
from wicexp.errors import WicexpError

LEMMA = LEMMAS[0]


@pytest.fixture
def wordnet(made_up):
    return load_wordnet(made_up)


def test_a_lemmas_senses_come_in_order_with_keys_glosses_and_examples(wordnet):
    first, second = wordnet.senses(LEMMA.upper(), "noun")
    assert (first.key, second.key) == (key(LEMMA, 0), key(LEMMA, 1))
    assert (first.gloss, second.gloss) == ("river or water", "money or loan")
    assert first.examples == ["an example to stay away from"]
    assert first.synonyms == [LEMMA]
    assert repr(first) == f"WordNetSense(key={first.key!r}, gloss='river or water')"


def test_a_sense_is_found_by_its_key_and_by_an_inflected_form(wordnet):
    assert wordnet.sense(key(LEMMA, 1)) == wordnet.senses(LEMMA)[1]
    assert wordnet.senses_of_form(f"{LEMMA}s") == wordnet.senses(LEMMA)


def test_what_wordnet_lacks_has_no_senses(wordnet):
    assert wordnet.senses("absent") == []
    assert wordnet.senses(LEMMA, "verb") == []
    assert wordnet.sense("absent%1:05:00::") is None
    assert sorted(wordnet.lemmas()) == sorted(LEMMAS + HELD_OUT)


def test_an_unknown_key_of_a_known_lemma_gives_none(wordnet):
    assert wordnet.senses(LEMMA)
    assert wordnet.sense(f"{LEMMA}%1:99:00::") is None


def test_an_unknown_form_has_no_senses(wordnet):
    assert wordnet.senses_of_form("absent") == []


def test_a_misnamed_part_of_speech_is_refused(wordnet):
    with pytest.raises(WicexpError, match="'n' is not valid: give one of noun, verb"):
        wordnet.senses(LEMMA, "n")


def test_a_sense_can_be_sent_to_another_process(wordnet):
    sense = wordnet.senses(LEMMA)[0]
    copy = pickle.loads(pickle.dumps(sense))
    assert (copy, copy.gloss) == (sense, sense.gloss)


def test_real_wordnet_has_its_known_senses(real_data):
    senses = load_wordnet(real_data).senses("bank", "noun")
    assert len(senses) == 10
    assert senses[0].key == "bank%1:17:01::"
    assert senses[0].gloss == "sloping land (especially the slope beside a body of water)"
    assert senses[0].examples == [
        "they pulled the canoe up on the bank",
        "he sat on the bank of the river and watched the currents",
    ]
