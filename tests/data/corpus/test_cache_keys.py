"""The keys of a prepared corpus. A change to any literal here makes every user prepare their corpora again."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

import pytest

from wicexp.data.corpus.cache_keys import corpus_keys
from wicexp.data.corpus.sources import source_at
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.runs.jobs import train_config

SETTINGS = (
    '"lowercase": true, "min_count": 2, "max_vocab": 9, "max_length": 50, "valid_fraction": 0.1, "valid_tokens": 7'
)
MODELS_TOKENIZER = '"ptb": false, "lemmatize": false, "split_as_ptb": false'


def short_digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


VOCABULARY_DIGEST = short_digest('["<PAD>", "<START>", "<END>", "<UNK>", "bank"]')


@pytest.fixture(scope="module")
def data():
    config = train_config(["data.min_count=2", "data.max_vocab=9", "data.valid_fraction=0.1", "data.valid_tokens=7"])
    return config.data


@pytest.mark.parametrize(
    ("changes", "words", "reading", "settings"),
    [
        ({}, None, "[true, 3]", SETTINGS),
        ({"cleaning": 1}, None, "true", SETTINGS),
        ({"cleaning": 2}, None, "[true, 2]", SETTINGS),
        ({"name": "ptb"}, None, "[true, 3]", f'{SETTINGS}, "ptb": true'),
        ({"lemmatize": True}, None, '["lemmas", 3]', f'{SETTINGS}, "lemmatize": true'),
        (
            {},
            (Vocabulary(["bank"]), Tokenizer()),
            f'[{{"lowercase": true, {MODELS_TOKENIZER}}}, 3]',
            f'{SETTINGS}, {MODELS_TOKENIZER}, "vocabulary": "{VOCABULARY_DIGEST}"',
        ),
    ],
    ids=["default", "first cleaning", "second cleaning", "ptb", "lemmas", "a model's words"],
)
def test_a_corpus_keeps_its_folder_in_the_cache(data, changes, words, reading, settings):
    file = Path("book.txt").resolve()
    file.write_text("One.")
    os.utime(file, ns=(0, 3_000_000_000))
    keys = corpus_keys([source_at("text", "book.txt")], replace(data, **changes), words)

    blocks_digest = short_digest(f'[1, 1, {reading}, {{"text": [["{file}", 4, 3000000000]]}}]')
    assert keys.blocks_digest == blocks_digest
    assert keys.folder_name == "text-" + short_digest(f'["{blocks_digest}", {{{settings}}}]')
