"""Refuse text in a language that an encoder cannot read, where its answers would look sure and mean nothing."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from wicexp.data.text.languages import foreign_language
from wicexp.errors import WicexpError
from wicexp.models.encoder import Encoder

log = logging.getLogger(__name__)

MULTILINGUAL_MODEL = "hf:FacebookAI/xlm-roberta-base"
_TEXTS_JUDGED = 200
"""The number of texts that suffices to judge the language of many."""


class LanguageCheck:
    """A check that text is in one of an encoder's languages. An encoder that names none is given any text."""

    def __init__(self, encoder: Encoder, stated_language: str | None = None) -> None:
        """Take the user's word that all text is in the `stated_language`, if there is one, and then examine none."""
        self._encoder = encoder
        self._is_stated = stated_language is not None
        if stated_language is not None and encoder.languages and stated_language not in encoder.languages:
            raise WicexpError(f"The text is in the language {stated_language!r:.20}, {self._way_out()}")

    def foreign_language(self, text: str) -> str | None:
        """Return the code of the text's language if the encoder cannot read it, and None otherwise."""
        if self._is_stated or not self._encoder.languages:
            return None
        return foreign_language(text, self._encoder.languages)

    def require(self, text: str, name: str) -> None:
        """Refuse one sentence if it is foreign. The message calls it `name`."""
        language = self.foreign_language(text)
        if language:
            raise self.refusal(name, language)

    def require_most(self, texts: Sequence[str], name: str) -> None:
        """Refuse many texts if half of them are foreign. A few, such as quotations, only get a warning."""
        tally = LanguageTally(self, name)
        stride = len(texts) // _TEXTS_JUDGED + 1
        tally.add(texts[::stride])
        tally.conclude()

    def refusal(self, name: str, language: str) -> WicexpError:
        """Return the error for text in a foreign language, with both ways out."""
        assert self._encoder.languages
        own = self._encoder.languages[0]
        return WicexpError(
            f"{name} seems to be in the language {language!r}, {self._way_out()} "
            f"If the text is in {own!r} after all, add --language {own}, or give language={own!r} to wicexp.load."
        )

    def _way_out(self) -> str:
        languages = ", ".join(map(repr, self._encoder.languages or ()))
        return (
            f"but this model reads only {languages}. Use a multilingual one, such as runs/multilingual after: "
            f"wicexp evaluate model_dir={MULTILINGUAL_MODEL} task=mcl_wic similarity=cosine run_dir=runs/multilingual."
        )


class LanguageTally:
    """A count of the foreign texts among many, such as the lines of a file, which messages call `name`."""

    def __init__(self, check: LanguageCheck, name: str) -> None:
        self._check = check
        self._name = name
        self._foreign_counts = Counter[str]()
        self._text_count = 0

    def add(self, texts: Iterable[str]) -> None:
        """Count several texts."""
        for text in texts:
            self.is_readable(text)

    def is_readable(self, text: str) -> bool:
        """Count one text, and say whether the encoder can read it.

        If the first texts are all foreign, the whole is refused before any more work.
        """
        language = self._check.foreign_language(text)
        if text.strip():
            self._text_count += 1
        if language:
            self._foreign_counts[language] += 1
        if self._foreign_counts.total() == self._text_count == _TEXTS_JUDGED:
            self.conclude()
        return language is None

    def conclude(self, consequence: str = "") -> None:
        """Refuse the whole if half is foreign, and warn of less. `consequence` says what became of those texts."""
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
