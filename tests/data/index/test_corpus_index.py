"""The index of a corpus: what it finds, in which order, and when it is built again."""

import json
import os
from pathlib import Path

import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.indexes import collection_of, found_uses, found_words
from support.made_up import write
from support.word_uses import WORD, uses

from wicexp.data.index import corpus_index
from wicexp.data.index.terms import sentences_in, term_spans, terms_in, tidy
from wicexp.data.index.word_forms import Query, spelling_to_encode
from wicexp.data.text.sentences import split_sentences
from wicexp.errors import WicexpError

TEXTS = st.lists(st.sampled_from([*"aB. .!'’”t-_é银。\n", "Mr", "://", "www.", "n'T", "\xad", "ſ"]), max_size=30).map(
    "".join
)


@given(TEXTS)
def test_sentences_and_terms_fit_their_places(text):
    text = tidy(text)
    plain_sentences = [sentence.strip() for line in text.split("\n") for sentence in split_sentences(line)]
    assert [sentence for _, sentence in sentences_in(text)] == plain_sentences
    for offset, sentence in sentences_in(text):
        assert text[offset:].startswith(sentence)
        assert len(terms_in(sentence)) == len(term_spans(sentence))


def test_forms_spellings_and_variants_are_found_and_other_words_are_not():
    write("text.txt", ["She won't win.", "He won.", "The colours and the Color.", "They shewed it.", "A winner."])
    assert found_words("win", "text.txt") == ["win", "won"]
    assert found_words("colour", "text.txt") == ["Color", "colours"]
    assert found_words("show", "text.txt", variants=("shewed",)) == ["shewed"]


def test_a_phrase_is_found_in_its_forms_but_not_across_punctuation():
    write(
        "text.txt",
        ["Two hot dogs, please.", "It was hot, dog and all.", "A hot-dog stand.", "他去银行了。", "银色的行李。"],
    )
    assert found_words("hot dog", "text.txt") == ["hot dogs", "hot-dog"]
    assert found_words("银行", "text.txt", language="zh") == ["银行"]


@pytest.mark.parametrize(
    ("written", "word", "encoded"),
    [
        ("Fines", "fine", "Fine"),
        ("fined", "fine", "fined"),
        ("colored", "colour", "coloured"),
        ("shew", "show", "show"),
    ],
)
def test_number_and_spelling_are_levelled_for_the_encoder_but_tense_is_not(written, word, encoded):
    assert spelling_to_encode(written, word, "en", keeps_number=False) == encoded


def test_copies_of_a_sentence_are_counted_but_sampled_once():
    boilerplate = [json.dumps({"text": f"Read more about this {WORD}. Issue {number}."}) for number in range(300)]
    write("corpus/news.jsonl", boilerplate)
    write("corpus/real.txt", uses(0, count=10))
    found = collection_of("corpus").find(Query(WORD), "en", seed=0)
    assert (found.counts.tolist(), len(found.hits)) == ([310], 11)


def test_the_order_of_uses_follows_the_seed_and_not_the_files():
    sentences = uses(0)
    write("a/1.txt", sentences[:10])
    write("a/2.txt", sentences[10:])
    write("b/1.txt", reversed(sentences))

    def order(corpus, seed):
        return [use.sentence for use in found_uses(WORD, corpus, seed=seed)]

    assert order("a", seed=0) == order("b", seed=0)
    assert order("a", seed=0) != order("a", seed=1)


def test_a_corpus_is_read_again_only_when_a_file_has_changed(monkeypatch):
    write("corpus/a.txt", ["The old bank."])
    assert found_words("bank", "corpus") == ["bank"]
    with monkeypatch.context() as patch:
        patch.delattr(corpus_index, "build_index")
        assert found_words("old", "corpus") == ["old"]
    status = Path("corpus/a.txt").stat()
    write("corpus/a.txt", ["The old Bank."])
    os.utime("corpus/a.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert found_words("bank", "corpus") == ["Bank"]


def test_a_damaged_index_is_built_again(monkeypatch):
    monkeypatch.setenv("WICEXP_CACHE", "cache")
    write("text.txt", ["The old bank."])
    found_words("bank", "text.txt")
    (index,) = Path("cache/indexes").glob("*.sqlite")
    index.write_bytes(b"not a database")
    assert found_words("bank", "text.txt") == ["bank"]


def test_a_dataframe_and_a_list_of_texts_are_corpora():
    frame = pandas.DataFrame({"year": [1901.0, None], "text": ["The bank fell.", "The bank rose."], "word": ["a", "b"]})
    (use,) = found_uses("bank", frame, by="year")
    assert use.period == "1901"
    assert (use.row()["word"], use.row()["meta_word"], use.row()["year"]) == ("bank", "a", "1901")
    assert found_words("bank", ["The bank fell.", "Banks"]) == ["Banks", "bank"]
    with pytest.raises(WicexpError, match="no such file"):
        found_words("bank", ["my novels/", "old texts.txt"])
