"""The content words of a study's corpora, from which control words and candidates for a change are taken."""

from collections import Counter

from wicexp.data.index.collection import Collection
from wicexp.data.text.content_words import is_content_word
from wicexp.data.text.languages import ENGLISH
from wicexp.data.text.lemmas import lemma, lemma_in

_MOST_TERMS = 30_000
_FUNCTION_WORDS_OF_OTHER_LANGUAGES = 100
"""Outside English, so many of the commonest terms are taken for function words."""
_SHORTEST_WORD = 3


class Lexicon:
    """The commonest content words, with the forms of a word counted together.

    Attributes:
        lemma_of: The lemma of each term that is a content word.
        counts: The number of uses of each lemma.
    """

    def __init__(self, collection: Collection, language: str) -> None:
        term_counts = collection.commonest_terms(_MOST_TERMS)
        function_words = foreign_function_words(collection, language)
        self.lemma_of: dict[str, str] = {}
        self.counts = Counter[str]()
        for term, count in term_counts.items():
            base_form = lemma(term) if language == ENGLISH else lemma_in(term, language)
            is_function_word = term in function_words or base_form in function_words or not is_content_word(base_form)
            if is_content_word(term) and len(base_form) >= _SHORTEST_WORD and not is_function_word:
                self.lemma_of[term] = base_form
                self.counts[base_form] += count


def foreign_function_words(collection: Collection, language: str) -> set[str]:
    """Return the commonest terms, unless the language is English, whose function words are listed."""
    if language == ENGLISH:
        return set()
    term_counts = collection.commonest_terms(_FUNCTION_WORDS_OF_OTHER_LANGUAGES)
    return {term for term, _ in term_counts.most_common(_FUNCTION_WORDS_OF_OTHER_LANGUAGES)}
