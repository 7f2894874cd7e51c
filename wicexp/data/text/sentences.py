"""Split a paragraph of cased text into sentences as it is written, without tokenizing it.

This serves where a sentence is shown or sampled as raw text. It needs capitals, and knows the full stops of several
scripts. A prepared corpus is split by `Tokenizer.sentences` instead, which also suits lower-case and tokenized text.
The two disagree on some sentences, and stored runs depend on each, so neither can replace the other.
"""

import regex

SENTENCE_GAP = regex.compile(
    r"""
      (?<=[.!?]["'”’»)\]]{0,2})                                          # After a last mark, and any closing ones,
      (?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|St|Capt|Col|Gen|Rev|Prof|vs|No)\.)      # which end no initial or title,
      \s+(?=\P{Ll})                                                      # if no lower-case letter follows.
    | (?<=[。！？।؟])\s*
    """,
    regex.VERBOSE,
)
"""Matches the white space between two sentences, of which there may be none in an unspaced script."""


def split_sentences(paragraph: str) -> list[str]:
    """Return the paragraph's sentences as they are written."""
    return [sentence for sentence in SENTENCE_GAP.split(paragraph) if sentence.strip()]
