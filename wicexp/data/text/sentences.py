"""Split a paragraph of cased text into raw sentences, without tokenizing.

Use this splitter where a sentence is shown or sampled as raw text. It relies on capitals, and knows the full stops of
several scripts. A prepared corpus is split by `Tokenizer.sentences`, which also suits lower-case and tokenized text.
The two splitters disagree on some sentences, and stored runs depend on both, so neither can replace the other.
"""

import regex

SENTENCE_GAP = regex.compile(
    r"""
      (?<=[.!?]["'”’»)\]]{0,2})                                          # After . ! or ? and any closing marks,
      (?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|St|Capt|Col|Gen|Rev|Prof|vs|No)\.)      # but not after an initial or a title,
      \s+(?=\P{Ll})                                                      # if no lower-case letter follows.
    | (?<=[。！？।؟])\s*
    """,
    regex.VERBOSE,
)
"""Matches the white space between two sentences. The match may be empty in a script without spaces."""


def split_sentences(paragraph: str) -> list[str]:
    """Return the paragraph's sentences as they are written."""
    return [sentence for sentence in SENTENCE_GAP.split(paragraph) if sentence.strip()]
