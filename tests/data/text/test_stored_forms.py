"""The spellings that stored files and digests depend on. A change to any literal here breaks stored runs."""

from dataclasses import dataclass

import pytest

from wicexp.data.text import stored_forms
from wicexp.data.text.entries import EntryTokenizer
from wicexp.data.text.lemmas import LemmaTokenizer
from wicexp.data.text.ptb import PtbTokenizer
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Pair, Split, Use, Words

FIRST = Use(Words.of("Café's", [("Café", 0, 4), ("'s", 4, 6)]), 0)
SECOND = Use(("银行",), 0)
PAIR = Pair("café", "N", (FIRST, SECOND))
SPELLED_PAIR = (
    "Pair(lemma='café', part_of_speech='N', uses=(Use(words=('Café', \"'s\"), focus=0), Use(words=('银行',), focus=0)))"
)


@pytest.mark.parametrize(
    ("tokenizer", "spelled"),
    [
        (Tokenizer(), "Tokenizer(lowercase=True)"),
        (Tokenizer(lowercase=False), "Tokenizer(lowercase=False)"),
        (LemmaTokenizer(), "LemmaTokenizer(lowercase=True)"),
        (PtbTokenizer(), "PtbTokenizer(lowercase=True)"),
        (EntryTokenizer(lowercase=False, entries={"x-ray"}), "EntryTokenizer(lowercase=False)"),
    ],
)
def test_each_tokenizer_keeps_its_spelling(tokenizer, spelled):
    assert stored_forms.spell_tokenizer(tokenizer) == spelled


def test_a_users_tokenizer_is_spelled_with_its_own_name_and_fields():
    @dataclass(frozen=True)
    class Truncating(Tokenizer):
        letters: int = 4

    assert stored_forms.spell_tokenizer(Truncating()).endswith("Truncating(lowercase=True, letters=4)")


def test_a_pair_and_its_uses_keep_their_spelling():
    assert stored_forms.spell_pair(PAIR) == SPELLED_PAIR


def test_a_split_is_spelled_without_its_ids():
    split = Split([PAIR, PAIR], [True, False], ids=["a", "b"])
    assert stored_forms.spell_split(split) == f"Split(pairs=[{SPELLED_PAIR}, {SPELLED_PAIR}], labels=[True, False])"
    assert stored_forms.spell_split(Split([], None)) == "Split(pairs=[], labels=None)"


def test_ascii_bytes_escapes_as_the_built_in_does():
    words = ["é", "银", "😀", "\ud800", "\\", "\n"]
    assert stored_forms.ascii_bytes(repr(words)) == ascii(words).encode()


@pytest.mark.parametrize(
    ("tokenizer", "settings"),
    [
        (Tokenizer(lowercase=False), [("lowercase", False), ("ptb", False), ("lemmatize", False)]),
        (PtbTokenizer(), [("lowercase", True), ("ptb", True), ("lemmatize", False)]),
        (LemmaTokenizer(), [("lowercase", True), ("ptb", False), ("lemmatize", True)]),
    ],
)
def test_a_tokenizer_is_stored_under_the_same_keys_and_built_again(tokenizer, settings):
    assert list(stored_forms.tokenizer_settings(tokenizer).items()) == settings
    assert stored_forms.make_tokenizer(dict(settings)) == tokenizer
