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


class LanguageCheck:
    """An encoder that does not say which languages it reads is given any text."""

    def __init__(self, encoder: Encoder, stated_language: str | None = None) -> None:
        """A `stated_language` is the user's word for all the text, which is then not looked at."""
        self._encoder = encoder
        self._is_stated = stated_language is not None
        if stated_language is not None and encoder.languages and stated_language not in encoder.languages:
            raise WicexpError(f"The text is in the language {stated_language!r:.20}, {self._way_out()}")

    def foreign_language(self, text: str) -> str | None:
        """The code of the text's language if the encoder cannot read it, and else None."""
        if self._is_stated or not self._encoder.languages:
            return None
        return foreign_language(text, self._encoder.languages)

    def require(self, text: str, name: str) -> None:
        """Refuse one sentence, which messages call `name`."""
        if language := self.foreign_language(text):
            raise self.refusal(name, language)

    def require_most(self, texts: Sequence[str], name: str) -> None:
        """Refuse many texts if half of them are foreign. A few, such as quotations, only get a warning."""
        tally = LanguageTally(self, name)
        tally.add(texts[:: len(texts) // _TEXTS_JUDGED + 1])
        tally.conclude()

    def refusal(self, name: str, language: str) -> WicexpError:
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
    """Judges many texts together, such as the lines of a file, which messages call `name`."""

    def __init__(self, check: LanguageCheck, name: str) -> None:
        self._check, self._name = check, name
        self._foreign, self._count = Counter[str](), 0

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.is_readable(text)

    def is_readable(self, text: str) -> bool:
        """Count one text. If the first ones are all foreign, the whole is refused before any more work."""
        language = self._check.foreign_language(text)
        self._count += bool(text.strip())
        if language:
            self._foreign[language] += 1
        if self._foreign.total() == self._count == _TEXTS_JUDGED:
            self.conclude()
        return language is None

    def conclude(self, consequence: str = "") -> None:
        """Refuse the whole if half is foreign, and warn of less. `consequence` says what became of those texts."""
        if not self._foreign:
            return
        ((language, _),) = self._foreign.most_common(1)
        if 2 * self._foreign.total() >= self._count:
            raise self._check.refusal(self._name, language)
        log.warning(
            f"{self._name} has sentences in a language that the model cannot read, such as {language!r}: "
            f"{self._foreign.total():,} of the {self._count:,} that were looked at. {consequence}".rstrip()
        )
