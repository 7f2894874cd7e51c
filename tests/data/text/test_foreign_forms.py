"""Finding a word's forms in languages other than English."""

import pytest
from support.indexes import found_words
from support.made_up import write

import wicexp
from wicexp.data.text.languages import main_language, pair_language


@pytest.mark.parametrize(
    ("sentence", "word", "form"),
    [
        ("Die alten Schlösser stehen hoch über dem Fluss.", "Schloss", "Schlösser"),
        ("Hier, il a longtemps parlé avec l'avocat de sa sœur.", "avocat", "avocat"),
        ("Nous avons vu deux chevaux dans le pré.", "cheval", "chevaux"),
        ("Он открыл дверь своими ключами.", "ключ", "ключами"),
        ("ذهبت إلى السوق واشتريت الكتاب الجديد.", "كتاب", "الكتاب"),
        ("나는 어제 은행에서 돈을 찾았다.", "은행", "은행에서"),
    ],
)
def test_a_word_is_found_in_an_inflected_form(sentence, word, form):
    use = wicexp.find_use(sentence, word)
    assert use.words[use.focus] == form


def test_a_word_that_only_shares_letters_is_not_found():
    with pytest.raises(wicexp.WicexpError, match="No form of"):
        wicexp.find_use("Die Sandbank liegt weit draußen vor der Küste.", "Band")


def test_a_stated_language_decides_where_a_sentence_is_too_short_to_tell():
    use = wicexp.find_use("Los peces.", "pez", language="es")
    assert use.words[use.focus] == "peces"


def test_a_corpus_is_searched_for_the_forms_of_its_language():
    write("text.txt", ["Das Haus ist alt.", "Die Häuser sind neu.", "Der Hausarzt kommt."])
    assert found_words("Haus", "text.txt", language="de") == ["Haus", "Häuser"]
    assert found_words("Schloss", ["Das Schloss ist geschlossen."], language="de") == ["Schloss"]


def test_a_collection_has_the_language_of_most_of_it_and_a_pair_that_of_its_foreign_half():
    english = "The old bank raised its rates."
    german = "Der König wohnt in einem alten Schloss."
    assert main_language([english, english, german]) == "en"
    assert main_language([english, german, german, ""]) == "de"
    assert pair_language(english, english) == "en"
    assert pair_language(english * 5, german) == "de"


@pytest.mark.parametrize(
    ("sentence", "word"), [("La maison est grande et très belle.", "main"), ("Il regarde la carte du pays.", "car")]
)
def test_another_word_with_the_same_beginning_is_not_a_form(sentence, word):
    with pytest.raises(wicexp.WicexpError, match="No form of"):
        wicexp.find_use(sentence, word)


def test_the_english_half_of_a_pair_keeps_english_forms():
    pair = wicexp.find_pair("She went to see the goat.", "Elle est <t>allée</t> voir la chèvre.", "go")
    assert [use.words[use.focus] for use in pair.uses] == ["went", "allée"]
