"""Tagging a whole text, in Python and in spaCy."""

import csv
from pathlib import Path

import pytest
from support.made_up import key
from support.running import succeed
from support.word_uses import ORACLE, WORD

import wicexp
from wicexp.errors import WicexpError

TEXT = f"the river {WORD} mud\r\n\n  debt {WORD}s fee <script>"


@pytest.fixture
def model(made_up, monkeypatch):
    monkeypatch.setenv("WICEXP_DATA", str(made_up))
    return wicexp.load(ORACLE)


def test_each_content_word_gets_its_span_and_the_sense_that_the_command_gives(model):
    tags = model.tag(TEXT)
    assert all(TEXT[tag.start : tag.end] == tag.word for tag in tags)
    assert [tag.word for tag in tags][:3] == ["river", WORD, "mud"]
    senses = [(tag.word, tag.sense.key, tag.sense.name) for tag in tags if tag.sense]
    assert senses == [(WORD, key(WORD, 0), f"{WORD}.n.01"), (f"{WORD}s", key(WORD, 1), f"{WORD}.n.02")]
    Path("text.txt").write_text(TEXT, newline="")
    command_rows = csv.DictReader(succeed("disambiguate", ORACLE, "text.txt").out.splitlines())
    assert [(row["word"], row["name"]) for row in command_rows] == [
        (row["word"], row["name"] or "") for row in tags.rows()
    ]


def test_a_line_in_another_language_is_not_tagged(model):
    assert model.tag(f"{TEXT}\nDer König wohnt in einem alten Schloss.") == model.tag(TEXT)


def test_an_empty_text_has_no_tags_and_a_list_is_refused(model):
    assert model.tag(" \n") == []
    with pytest.raises(WicexpError, match="one text as a string"):
        model.tag([TEXT])


def test_a_notebook_shows_text_as_text():
    table = wicexp.Tags([wicexp.Tag("<b>", 0, 3, None)])._repr_html_()
    assert "<td>&lt;b&gt;</td>" in table


def test_names_are_those_of_nltk(real_data):
    wordnet = wicexp.load_wordnet(real_data)
    names = {
        "bank%1:17:01::": "bank.n.01",
        "bank%1:14:00::": "depository_financial_institution.n.01",
        "auto%1:06:00::": "car.n.01",
        "run%2:38:00::": "run.v.01",
        "good%3:00:01::": "good.a.01",
        "well%4:02:00::": "well.r.01",
        wordnet.senses("unmerited")[1].key: "unmerited.s.01",
    }
    assert {sense_key: wordnet.sense(sense_key).name for sense_key in names} == names


def test_the_spacy_component_sets_senses_that_survive_saving_and_slicing(model):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    nlp.add_pipe("wicexp", config={"model": ORACLE})
    doc = nlp(TEXT)
    expected = {tag.start: tag.sense for tag in model.tag(TEXT) if tag.sense}
    reopened = spacy.tokens.Doc(nlp.vocab).from_bytes(doc.to_bytes())
    for document in (doc, reopened):
        assert {token.idx: token._.sense for token in document if token._.sense} == expected
    second_line = doc[4:].as_doc(copy_user_data=True)
    assert [token._.sense.name for token in second_line if token._.sense] == [f"{WORD}.n.02"]
