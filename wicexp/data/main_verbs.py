"""Tell "be", "have" and "do" as main verbs, which have senses in WordNet, from the same words as auxiliaries."""

from collections.abc import Sequence

from wicexp.data.wordnet import WordNet

_FORMS_OF_BE = ("am", "is", "are", "was", "were", "be", "been", "being")
_FORMS_OF_HAVE = ("has", "have", "had", "having")
_FORMS_OF_DO = ("do", "does", "did")
_NEGATIONS = ("not", "n't")
_SUBJECT_PRONOUNS = ("i", "you", "he", "she", "we", "they")
_SENTENCE_ENDS = (".", "?", "!")
_QUESTION_WORDS = ("what", "when", "where", "why", "how")
_FORMS_THAT_OPEN_A_QUESTION = ("has", "had", "does", "did")
"""A sentence that begins with "have" or "do" may be a command instead, as "Have a seat" is."""
_PLAIN_PARTICIPLES = ("become", "come", "cost", "cut", "hit", "hurt", "let", "put", "read", "run", "set", "shut")


def is_main_verb(word: str, previous_word: str, following_words: Sequence[str], wordnet: WordNet) -> bool:
    """Say whether a word is a form of "be", "have" or "do" that no other verb follows, as in "She has a dog".

    `previous_word` is empty at the start of a line. The rules know no syntax, so "She is tired" counts as a passive.
    """
    word = word.lower()
    if word not in (*_FORMS_OF_BE, *_FORMS_OF_HAVE, *_FORMS_OF_DO):
        return False
    following = [following_word.lower() for following_word in following_words]
    opens_a_clause = previous_word.lower() in ("", *_SENTENCE_ENDS, *_QUESTION_WORDS)
    if opens_a_clause and word in _FORMS_THAT_OPEN_A_QUESTION:
        return False
    if word in _FORMS_OF_DO and following and following[0] in (*_NEGATIONS, *_SUBJECT_PRONOUNS):
        return False

    # Look past adverbs and pronouns, as in "Have you ever seen it?".
    for next_word in following:
        if word not in _FORMS_OF_DO and _is_participle(next_word, wordnet):
            return False
        is_adverb = next_word in _NEGATIONS or bool(wordnet.senses(next_word, "adv"))
        if not is_adverb and next_word not in _SUBJECT_PRONOUNS:
            is_emphatic_do = word in _FORMS_OF_DO and bool(wordnet.senses(next_word, "verb"))
            return not is_emphatic_do
    return True


def _is_participle(word: str, wordnet: WordNet) -> bool:
    verb_lemmas = {sense.lemma for sense in wordnet.senses_of_form(word, "verb")}
    is_inflected_verb = bool(verb_lemmas - {word})
    return (is_inflected_verb and not word.endswith("s")) or word in _PLAIN_PARTICIPLES
