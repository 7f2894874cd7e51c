"""Giving words their WordNet senses."""

import csv
from pathlib import Path

import pytest
from support.made_up import LEMMAS, key, write
from support.running import INPUTS, refusal, succeed
from support.word_uses import ORACLE, WORD

import wicexp


@pytest.fixture
def tag(made_up):
    return ["disambiguate", ORACLE, "--data-dir", made_up]


@pytest.fixture
def tagged(real_data, made_up):
    """The rows for one of the linguists' files, with the real WordNet."""
    Path("data").mkdir()
    Path("data/wordnet").symlink_to(real_data / "wordnet")
    write("data/semcor/br-a01", ["<s snum=1>", "<wf lemma=bank lexsn=1:17:01::>bank</wf>", "</s>"])

    def rows(name, *options):
        result = succeed("disambiguate", ORACLE, INPUTS / "linguists/tagging" / name, "--data-dir", "data", *options)
        return list(csv.DictReader(result.out.splitlines()))

    return rows


@pytest.mark.parametrize("name", ["corpus/sentences", "my sentences.txt", "~/nowhere/x", "notes.conllu"])
def test_disambiguate_refuses_what_looks_like_a_file_and_is_none(tag, name):
    assert "no such file" in refusal(*tag, name)


@pytest.mark.parametrize("text", ["~50 boats <word>{}</word> river.", "cash **{}** and/or fee", "a [TGT] {} [TGT] b"])
def test_disambiguate_takes_any_mark_and_any_sentence(tag, text):
    assert succeed(*tag, text.format(WORD)).out.count(f"{WORD}%1:") == 2


def test_a_marked_word_in_a_file_is_tagged_at_its_place_in_the_line(tag):
    write("lines.txt", [line := f"river <word>{WORD}</word> boat"])
    (row,) = csv.DictReader(succeed(*tag, "lines.txt").out.splitlines())
    assert line[int(row["start"]) : int(row["end"])] == row["word"] == WORD


def test_compounds_accents_and_function_words_get_their_own_entries(tagged):
    lemmas = [row["lemma"] for row in tagged("compounds.txt") if row["word"] not in ("bought", "sent")]
    assert lemmas == ["hot dog", "ice cream", "new york", "well-known", "pilot", "e-mail", "x-ray"]
    assert {"naive", "resume", "cafe"} <= {row["lemma"] for row in tagged("accents.txt")}
    assert [row["key"] for row in tagged("function_words.txt") if row["word"] == "lest"] == [""]


def test_phrasal_verbs_and_abbreviations_get_their_own_entries(tagged):
    write("lines.txt", ["She gave up smoking in the U.S. and sat in the garden."])
    lemmas = [row["lemma"] for row in tagged(Path("lines.txt").resolve())]
    assert {"give up", "u.s."} <= set(lemmas)
    assert "sit in" not in lemmas


def test_a_phrasal_verb_that_is_named_gets_its_own_senses_though_it_is_split(tagged):
    senses = wicexp.load(ORACLE).disambiguate("She gave it up.", "give up", data_dir="data")
    assert {sense.lemma for sense in senses} == {"give up"}


def test_a_definition_is_whole_and_has_no_example(tagged):
    definitions = [row["definition"] for row in tagged("definitions.txt", "--pos", "noun", "-n", "20")]
    assert "(physics) electromagnetic radiation that can produce a visual sensation" in definitions
    assert 'significant progress (especially in the phrase "make strides")' in definitions


def test_disambiguate_gives_senses_for_a_word_and_for_a_file(made_up, monkeypatch):
    monkeypatch.setenv("WICEXP_DATA", str(made_up))
    model = wicexp.load("py:support.made_up.Oracle")
    word = LEMMAS[0]
    senses = model.disambiguate(f"cash loan {word}s fee", word)
    first, second = senses
    assert (first.key, first.definition) == (key(word, 1), "money or loan")
    assert first.probability > 0.9
    assert first.probability + second.probability + senses.no_sense_probability == pytest.approx(1)
    write("text.txt", [f"the river {word} mud", "", f"debt {word} fee"])
    result = succeed("disambiguate", "py:support.made_up.Oracle", "text.txt")
    tags = [(row["line"], row["key"]) for row in csv.DictReader(result.out.splitlines()) if row["key"]]
    assert tags == [("1", key(word, 0)), ("3", key(word, 1))]
    assert "WordNet has none that fits: 'river'" in result.err
    assert "no entry" in refusal("disambiguate", "py:support.made_up.Oracle", "a boat", "--word", "boat")


@pytest.mark.parametrize(
    ("line", "tagged_words"),
    [
        ("She has a dog.", ["has", "dog"]),
        ("She has never seen a dog.", ["never", "seen", "dog"]),
        ("The dog was not hungry.", ["dog", "was", "not", "hungry"]),
        ("The dog was barking.", ["dog", "barking"]),
        ("Did you do the work?", ["do", "work"]),
        ("She has left the house.", ["left", "house"]),
        ("Has the train arrived? What did the man say?", ["train", "arrived", "man", "say"]),
        ("Of course they went to town.", ["Of course", "went", "town"]),
    ],
)
def test_main_verbs_and_fixed_phrases_are_tagged_and_auxiliaries_are_not(tagged, line, tagged_words):
    write("lines.txt", [line])
    assert [row["word"] for row in tagged(Path("lines.txt").resolve())] == tagged_words
