"""Splitting text into sentences and tokens."""

import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wicexp.data.text.tokenizer import Tokenizer

RAW = "\ufeffThe miller didn’t answer. “It’s late,” he said, and Mr. Hale\r\nwent home.\r\n\r\nWe can’t stay; the tide won’t wait."  # noqa: E501
TOKENISED = (
    "the miller did n't answer .\n`` it 's late , '' he said , and mr. hale went home .\n"
    "we ca n't stay ; the tide wo n't wait .\n"
)
FRAGMENTS = [
    "the",
    "Mr",
    "cannot",
    "U.S",
    "3",
    "1,5",
    "n't",
    "'s",
    "'S",
    "é",
    "İ",
    "<unk>",
    "-LRB-",
    *".,;!?()\"'`-— \n\u00a0",
]
english = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
words = Tokenizer().words


def sentences(text):
    return [" ".join(token.text for token in sentence) for sentence in Tokenizer().sentences(text)]


def test_raw_and_tokenised_text_give_the_same_sentences():
    assert sentences(RAW) == sentences(TOKENISED)
    assert sentences(RAW)[1] == '" it \'s late , " he said , and mr. hale went home .'


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Dr. Lee paid 3.50 in the U.S. for it. Then she left.", 2),
        ('"Stop!" she cried. "Now!" He stopped.', 3),
        ("A heading\n\nIts text\nwraps here.", 2),
        ("J. R. Smith wrote it (in 1950.) It sold.", 2),
        ("  \n", 0),
    ],
)
def test_abbreviations_quotes_and_blank_lines_decide_where_sentences_end(text, count):
    assert len(sentences(text)) == count


@pytest.mark.parametrize(
    "spelling", [unicodedata.normalize("NFD", "café"), "ca\u00adfé", "ca\u200bfé", "CAFÉ", "ｃａｆé"]
)
def test_other_spellings_give_the_plain_word(spelling):
    assert words(spelling) == ["café"]


def test_spans_point_into_the_users_own_text():
    text = "İstanbul’s\u00a0“ﬁne” bank"
    spans = [text[token.start : token.end] for token in Tokenizer().tokenize(text)]
    assert spans == ["İstanbul", "’s", "“", "ﬁne", "”", "bank"]


@given(st.text() | english, st.booleans())
def test_tokens_are_in_order_and_hold_no_space(text, lowercase):
    tokens = Tokenizer(lowercase).tokenize(text)
    assert all(0 <= token.start < token.end <= len(text) and token.text.split() == [token.text] for token in tokens)
    assert all(first.start <= second.start for first, second in pairwise(tokens))


@given(st.text() | english, st.booleans())
def test_words_and_sentences_agree_with_tokenize(text, lowercase):
    tokenizer = Tokenizer(lowercase)
    tokens = tokenizer.tokenize(text)
    assert tokenizer.words(text) == [token.text for token in tokens]
    assert [word for chunk in text.split() for word in tokenizer.words(chunk)] == [token.text for token in tokens]
    assert [token for sentence in tokenizer.sentences(text) for token in sentence] == tokens


@given(english)
def test_tokenising_twice_changes_nothing(text):
    assert words(" ".join(words(text))) == words(text)
