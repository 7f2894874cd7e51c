"""Reading SemCor."""

import shutil

from support.made_up import HELD_OUT, LEMMAS, key, write

from wicexp.data.semcor import load_semcor
from wicexp.data.text.uses import Use


def test_each_tagged_word_is_a_use_of_its_sentence_with_a_sense_key(made_up):
    sentences = load_semcor(made_up)
    assert len(sentences) == 16 * len(LEMMAS + HELD_OUT)
    (word,) = sentences[0].tagged_words
    assert word.use == Use(sentences[0].words, sentences[0].words.index(LEMMAS[0]))
    assert (word.sense_key, word.lemma, word.part_of_speech) == (key(LEMMAS[0], 0), LEMMAS[0], "noun")


def test_tagged_words_are_grouped_by_sentence_even_if_a_sentence_is_repeated(made_up, monkeypatch):
    shutil.copytree(made_up / "wordnet", "data/wordnet")
    tokens = [f"<wf lemma={lemma} lexsn={key(lemma, 0).partition('%')[2]}>{lemma}</wf>" for lemma in LEMMAS[:2]]
    tokens.append("<wf lemma=absent lexsn=1:05:00::>absent</wf>")
    write("data/semcor/br-a01", 2 * ["<s snum=1>", *tokens, "</s>"])
    monkeypatch.setenv("WICEXP_DATA", "data")
    assert [[word.lemma for word in sentence.tagged_words] for sentence in load_semcor()] == 2 * [LEMMAS[:2]]


def test_all_of_semcor_is_read(real_data):
    tagged_words = sum(len(sentence.tagged_words) for sentence in load_semcor(real_data))
    assert tagged_words == 226_036  # As Raganato et al. (2017) count them.
