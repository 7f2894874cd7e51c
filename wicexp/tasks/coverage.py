"""Mark the score of an encoder that cannot read a task's language."""

from collections.abc import Sequence

from wicexp.data.text.uses import Use, as_written
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import MULTILINGUAL_MODEL, LanguageCheck

_USES_JUDGED = 100
_FEWEST_WORDS = 100
_MOST_FOREIGN = 0.25
"""The share of sentences. In a cross-lingual task, only half are in the other language."""


def unread_caveat(encoder: Encoder, uses: Sequence[Use], text_name: str) -> str | None:
    """A sentence that says why the encoder cannot read these uses, or None if it can."""
    stride = len(uses) // _USES_JUDGED + 1
    sample = uses[:: stride if stride % 2 else stride + 1]  # An odd stride takes both sentences of pairs.
    advice = f"so its figures there mean little. Try a multilingual one, such as {MULTILINGUAL_MODEL}."
    check = LanguageCheck(encoder)
    foreign = [use for use in sample if check.foreign_language(as_written(use.words)[0])]
    if len(foreign) > _MOST_FOREIGN * len(sample):
        languages = ", ".join(map(repr, encoder.languages or ()))
        return f"The encoder reads only {languages}, and much of {text_name} is in another language, {advice}"
    words = [word for use in sample for word in use.words if word[:1].isalpha()]
    if len(words) >= _FEWEST_WORDS and (share := sum(map(encoder.knows, words)) / len(words)) < 0.5:
        return f"The encoder knows only {share:.0%} of the words in {text_name} and cannot read it, {advice}"
    return None
