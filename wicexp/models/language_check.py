"""Refuse text in a language that an encoder does not support. The output would look confident but be meaningless."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

from typing_extensions import override

from wicexp.data.text.languages import ENGLISH, SAMPLE_SIZE, even_sample, foreign_language
from wicexp.errors import WicexpError

log = logging.getLogger(__name__)

READY_MULTILINGUAL = "ready_multilingual"
"""The name of the default model for languages other than English."""
_MOST_LANGUAGES_LISTED = 10


class Reader(Protocol):
    """An encoder, or anything else that may list the languages that it reads."""

    @property
    def languages(self) -> Sequence[str] | None:
        """The languages' codes, or None for any language."""


class LanguageCheck:
    """A check that text is in one of an encoder's languages. If the encoder lists no languages, any text passes."""

    def __init__(self, reader: Reader, stated_language: str | None = None) -> None:
        """If the user gives `stated_language`, check only that code, and skip language detection on the texts."""
        self._reader = reader
        self._is_stated = stated_language is not None
        if stated_language is not None and reader.languages and stated_language not in reader.languages:
            raise WicexpError(f"The text is in the language {stated_language!r:.20}, {self._reason()}")

    def foreign_language(self, text: str) -> str | None:
        """Return the code of the text's language if the encoder does not support it, and None otherwise."""
        if self._is_stated or not self._reader.languages:
            return None
        return foreign_language(text, self._reader.languages)

    def require(self, text: str, name: str) -> None:
        """Refuse a sentence in an unsupported language. `name` identifies the sentence in the error message."""
        language = self.foreign_language(text)
        if language:
            raise self.refusal(name, language)

    def require_most(self, texts: Sequence[str], name: str, *, warns: bool = True) -> None:
        """Refuse a collection if at least half of a sample is foreign. For fewer, warn if `warns` is set."""
        tally = LanguageTally(self, name)
        tally.add(even_sample(texts))
        if warns or tally.is_mostly_foreign:
            tally.conclude()

    def refusal(self, name: str, language: str) -> WicexpError:
        """Return the error for text in a foreign language, which also says how to correct a wrong guess."""
        languages = self._reader.languages or ()
        if len(languages) == 1:
            (code,) = languages
            remedy = f"If the text is in {code!r} after all, add --language {code}, or give language={code!r}"
        else:
            remedy = "If that guess is wrong, add --language CODE, or give language=CODE"
        cause = f"{name} seems to be in the language {language!r}, {self._reason()}"
        return WicexpError(f"{cause} {remedy} to wicexp.load.")

    def _reason(self) -> str:
        """Return the end of a sentence that says why a language is refused."""
        languages = self._reader.languages or ()
        if len(languages) > _MOST_LANGUAGES_LISTED:
            return f"which this model cannot read. Its languages are {', '.join(languages)}."
        listed = ", ".join(map(repr, languages))
        return f"but this model reads only {listed}. Use a multilingual one, such as the default model."


class WordNetLanguageCheck(LanguageCheck):
    """A check that text is in English, the only language that WordNet has senses for."""

    languages = (ENGLISH,)

    def __init__(self, stated_language: str | None) -> None:
        super().__init__(self, stated_language)

    @override
    def _reason(self) -> str:
        return "but WordNet has senses only for English. To cluster a word's uses, run wicexp senses."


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

        If the first `SAMPLE_SIZE` texts are all foreign, refuse the collection at once, to save the rest of the work.
        """
        language = self._check.foreign_language(text)
        if text.strip():
            self._text_count += 1
        if language:
            self._foreign_counts[language] += 1
        are_all_foreign = self._foreign_counts.total() == self._text_count
        if are_all_foreign and self._text_count == SAMPLE_SIZE:
            self.conclude()
        return language

    @property
    def is_mostly_foreign(self) -> bool:
        """Whether at least half of the texts so far are foreign."""
        return 2 * self._foreign_counts.total() >= self._text_count

    def conclude(self, consequence: str = "") -> None:
        """Refuse the collection if at least half of its texts are foreign, and warn if fewer are.

        `consequence` is a sentence to end the warning with, such as "They are not tagged."
        """
        if not self._foreign_counts:
            return
        language, _ = self._foreign_counts.most_common(1)[0]
        foreign_count = self._foreign_counts.total()
        if self.is_mostly_foreign:
            raise self._check.refusal(self._name, language)
        log.warning(
            f"{self._name} has sentences in a language that the model cannot read, such as {language!r}: "
            f"{foreign_count:,} of the {self._text_count:,} that were looked at. {consequence}".rstrip()
        )
