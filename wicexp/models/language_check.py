"""Refuse text in a language that an encoder does not support. The output would look confident but be meaningless."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from wicexp.data.text.languages import foreign_language
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder

log = logging.getLogger(__name__)

MULTILINGUAL_MODEL = "hf:FacebookAI/xlm-roberta-base"
_SAMPLE_SIZE = 200
"""The number of texts that is enough to judge the language of a whole collection."""


class LanguageCheck:
    """A check that text is in one of an encoder's languages. If the encoder lists no languages, any text passes."""

    def __init__(self, encoder: Encoder, stated_language: str | None = None) -> None:
        """If the user gives `stated_language`, check only that code, and skip language detection on the texts."""
        self._encoder = encoder
        self._is_stated = stated_language is not None
        if stated_language is not None and encoder.languages and stated_language not in encoder.languages:
            raise WicexpError(f"The text is in the language {stated_language!r:.20}, {self._multilingual_advice()}")

    def foreign_language(self, text: str) -> str | None:
        """Return the code of the text's language if the encoder does not support it, and None otherwise."""
        if self._is_stated or not self._encoder.languages:
            return None
        return foreign_language(text, self._encoder.languages)

    def require(self, text: str, name: str) -> None:
        """Refuse a sentence in an unsupported language. `name` identifies the sentence in the error message."""
        language = self.foreign_language(text)
        if language:
            raise self.refusal(name, language)

    def require_most(self, texts: Sequence[str], name: str) -> None:
        """Refuse a collection if at least half of a sample is foreign. Fewer foreign texts only cause a warning."""
        tally = LanguageTally(self, name)
        stride = len(texts) // _SAMPLE_SIZE + 1
        tally.add(texts[::stride])
        tally.conclude()

    def refusal(self, name: str, language: str) -> WicexpError:
        """Return the error for text in a foreign language. It suggests a multilingual model, or --language."""
        assert self._encoder.languages
        model_language = self._encoder.languages[0]
        return WicexpError(
            f"{name} seems to be in the language {language!r}, {self._multilingual_advice()} "
            f"If the text is in {model_language!r} after all, add --language {model_language}, "
            f"or give language={model_language!r} to wicexp.load."
        )

    def _multilingual_advice(self) -> str:
        languages = ", ".join(map(repr, self._encoder.languages or ()))
        return (
            f"but this model reads only {languages}. Use a multilingual one, such as runs/multilingual after: "
            f"wicexp evaluate model_dir={MULTILINGUAL_MODEL} task=mcl_wic similarity=cosine run_dir=runs/multilingual."
        )


class LanguageTally:
    """Counts the foreign texts in a collection, such as a file's lines. Messages call the collection `name`."""

    def __init__(self, check: LanguageCheck, name: str) -> None:
        self._check = check
        self._name = name
        self._foreign_counts = Counter[str]()
        self._text_count = 0

    def add(self, texts: Iterable[str]) -> None:
        """Count several texts."""
        for text in texts:
            self._count(text)

    def is_readable(self, text: str) -> bool:
        """Add one text to the counts, and say whether the encoder supports its language."""
        return self._count(text) is None

    def _count(self, text: str) -> str | None:
        """Add one text to the counts, and return its language if that is foreign.

        If the first `_SAMPLE_SIZE` texts are all foreign, refuse the collection at once, to save the rest of the work.
        """
        language = self._check.foreign_language(text)
        if text.strip():
            self._text_count += 1
        if language:
            self._foreign_counts[language] += 1
        are_all_foreign = self._foreign_counts.total() == self._text_count
        if are_all_foreign and self._text_count == _SAMPLE_SIZE:
            self.conclude()
        return language

    def conclude(self, consequence: str = "") -> None:
        """Refuse the collection if at least half of its texts are foreign, and warn if fewer are.

        `consequence` is a sentence to end the warning with, such as "They are not tagged."
        """
        if not self._foreign_counts:
            return
        language, _ = self._foreign_counts.most_common(1)[0]
        foreign_count = self._foreign_counts.total()
        if 2 * foreign_count >= self._text_count:
            raise self._check.refusal(self._name, language)
        log.warning(
            f"{self._name} has sentences in a language that the model cannot read, such as {language!r}: "
            f"{foreign_count:,} of the {self._text_count:,} that were looked at. {consequence}".rstrip()
        )
