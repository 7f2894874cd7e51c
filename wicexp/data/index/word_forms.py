"""A word that is looked for in an index, and the terms that count as its forms."""

from dataclasses import dataclass
from typing import NamedTuple

from wicexp.data.index.terms import terms_in
from wicexp.data.text import foreign_forms, forms
from wicexp.data.text.languages import ENGLISH
from wicexp.data.text.word_search import plain_spelling
from wicexp.errors import WicexpError

_DEGREE_ENDINGS = ("er", "est")


@dataclass(frozen=True)
class Query:
    """A word or a phrase, with its other spellings, and perhaps one part of speech that its uses must have."""

    word: str
    variants: tuple[str, ...] = ()
    part_of_speech: str | None = None

    def __post_init__(self) -> None:
        for spelling in self.spellings:
            if not terms_in(spelling):
                raise WicexpError(f"{spelling!r:.60} is not a word.")

    @property
    def spellings(self) -> tuple[str, ...]:
        """The word and its variants."""
        return (self.word, *self.variants)


class Forms(NamedTuple):
    """How a word is found: by terms that follow from rules, and by the lemmas that further terms may have."""

    terms: set[str]
    lemmas: set[str]


def forms_of(term: str, language: str, *, has_capital: bool) -> Forms:
    """Return the forms of one word of a query. In English, they include the British and the American spellings.

    An English plural stands only for itself: someone who asks for "goods" or "arms" does not want "good" or "arm".
    """
    if language != ENGLISH:
        # The capital tells the German noun "Schloss" from a form of the verb "schließen".
        lemmas = foreign_forms.lemmas_in(term.capitalize() if has_capital else term, language)
        return Forms({term, *lemmas}, lemmas)
    spellings = forms.spellings_of_forms(term)
    if forms.singular(term) != term:
        return Forms({spelling for spelling, form in spellings.items() if form == term}, {term})
    return Forms(set(spellings), {term})


def spelling_to_encode(written: str, word: str, language: str, *, keeps_number: bool) -> str:
    """Return what the encoder reads in a use's place, so that a difference of form does not pass for one of meaning.

    An English verb keeps its tense, since "was fined" would otherwise become "was fine". With `keeps_number`, an
    English noun keeps its number too, and only its spelling is levelled. A phrase stays as it is.
    """
    plain_word = plain_spelling(word)
    plain_written = plain_spelling(written)
    if plain_written == plain_word or len(terms_in(written)) > 1:
        return written
    spelling = word
    if language == ENGLISH:
        spellings = forms.spellings_of_forms(plain_word)
        is_form = plain_written in spellings or plain_word in forms.possible_lemmas(plain_written)
        levelled_endings = _DEGREE_ENDINGS if keeps_number else ("s", *_DEGREE_ENDINGS)
        if is_form and not plain_written.endswith(levelled_endings):
            spelling = spellings.get(plain_written, plain_written)
    first_letter = spelling[0].upper() if written[0].isupper() else spelling[0].lower()
    return first_letter + spelling[1:]


def possible_lemmas(term: str, language: str) -> set[str]:
    """Return the words that a term of the corpus may be a form of."""
    if language == ENGLISH:
        return forms.possible_lemmas(term)
    # A term has lost its capital, which the lemmatiser needs in order to tell a German noun from a verb.
    return foreign_forms.lemmas_in(term, language) | foreign_forms.lemmas_in(term.capitalize(), language)
