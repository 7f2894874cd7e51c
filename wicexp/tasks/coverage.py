"""Add a caveat to the score of an encoder that does not support a task's language."""

from collections.abc import Sequence

from wicexp.data.text.uses import Use, as_written
from wicexp.models.encoder import Encoder
from wicexp.models.language_check import READY_MULTILINGUAL, LanguageCheck

_SAMPLE_SIZE = 100
"""The approximate number of uses to check."""
_MAX_FOREIGN_SHARE = 0.25
"""The share of sentences that may be in another language. A cross-lingual task has a share of one half."""
_MIN_KNOWN_SHARE = 0.5
"""The share of the words that an encoder must know."""
_MIN_WORDS = 100
"""In a sample with fewer words than this, the share of known words is too noisy to use."""
_ADVICE = f"so its figures there mean little. Try a multilingual one, such as model_dir={READY_MULTILINGUAL}."


def language_caveat(encoder: Encoder, uses: Sequence[Use], text_name: str) -> str | None:
    """Return a sentence that says why the encoder does not support the uses' language, or None if it does."""
    stride = len(uses) // _SAMPLE_SIZE + 1
    if stride % 2 == 0:
        stride += 1  # An odd stride takes both the first and the second sentences of pairs.
    sample = uses[::stride]

    check = LanguageCheck(encoder)
    foreign_count = 0
    for use in sample:
        sentence, _ = as_written(use.words)
        if check.foreign_language(sentence):
            foreign_count += 1
    if foreign_count > _MAX_FOREIGN_SHARE * len(sample):
        if encoder.languages and len(encoder.languages) > 1:
            return f"Much of {text_name} is in a language that the encoder cannot read, so its figures mean little."
        languages = ", ".join(map(repr, encoder.languages or ()))
        return f"The encoder reads only {languages}, and much of {text_name} is in another language, {_ADVICE}"

    words = [word for use in sample for word in use.words if word[:1].isalpha()]
    if len(words) < _MIN_WORDS:
        return None
    known_words = [word for word in words if encoder.knows(word)]
    known_share = len(known_words) / len(words)
    if known_share < _MIN_KNOWN_SHARE:
        return f"The encoder knows only {known_share:.0%} of the words in {text_name} and cannot read it, {_ADVICE}"
    return None
