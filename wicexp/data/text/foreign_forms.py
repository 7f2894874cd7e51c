"""Tell whether a word is an inflected form of another, in a language other than English."""

import regex

from wicexp.data.text.languages import without_accents
from wicexp.data.text.lemmas import is_in_dictionary, lemma_in

WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
"""Matches a word. It ends at an apostrophe, so that "avocat" is found in "l'avocat"."""

_SHORTEST_STEM = 4
_LETTERS_THAT_MAY_CHANGE = 2
_LONGEST_ENDING = 5
_PREFIXES = {
    "ar": regex.compile("[وف]?(?:[بك]?ال|لل|[بكل]|[سل]?[يتنا])?"),
    "he": regex.compile("ו?ש?[בכלמ]?ה?"),
}
"""For each language, what matches the prefixes of a word: conjunctions, prepositions, articles, and a verb's person."""
_VOWEL_MARKS = regex.compile(r"\p{M}")
_HANGUL = regex.compile(r"\p{Hangul}")


def lemmas_in(word: str, language: str) -> set[str]:
    """Return the word and its lemma, both without case. Two words are forms of each other if their sets overlap."""
    if language in _PREFIXES:
        word = _VOWEL_MARKS.sub("", word)  # Dictionaries write these marks, and running text seldom does.
    return {word.casefold(), lemma_in(word, language)}


def is_form(form: str, word: str, language: str) -> bool:
    """Tell whether the lemmatiser takes `form` for a form of `word`."""
    return not lemmas_in(form, language).isdisjoint(lemmas_in(word, language))


def may_be_form(form: str, word: str, language: str) -> bool:
    """Tell whether `form` is the stem of `word` with a short ending, for what the lemmatiser does not know."""
    if _HANGUL.match(word):  # Particles are attached to an unchanged word.
        return form.startswith(word)
    prefixes = _PREFIXES.get(language)
    # A word that the lemmatiser knows belongs to another lemma, as "carte" does for "car". Its lists for the languages
    # with prefixes are too incomplete to tell that.
    if not prefixes and is_in_dictionary(form, language):
        return False
    form = without_accents(form).casefold()
    word = without_accents(word).casefold()
    stem = word[: max(_SHORTEST_STEM, len(word) - _LETTERS_THAT_MAY_CHANGE)]
    start = form.find(stem)
    if start < 0 or len(form) - start - len(stem) > _LONGEST_ENDING:
        return False
    return start == 0 or bool(prefixes and prefixes.fullmatch(form[:start]))
