"""Splitting raw text into sentences as they are written."""

import pytest

from wicexp.data.text.sentences import split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee met J. Smith.", "They left."],
        ['"Stop!" she cried.', "(He did.)", "It was late."],
        ["他去了银行。", "银行关了。"],
    ],
)
def test_a_paragraph_is_split_into_its_sentences_unchanged(sentences):
    assert split_sentences(" ".join(sentences)) == sentences
