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
_WORDS_READ_AFTER_THE_VERB = 4


def is_main_verb(words: Sequence[str], index: int, wordnet: WordNet) -> bool:
    """Say whether `words[index]` is a form of "be", "have" or "do" that no other verb follows, as in "She has a dog".

    `words` are a line's words in lower case. The rules know no syntax, so "She is tired" counts as a passive.
    """
    word = words[index]
    if word not in (*_FORMS_OF_BE, *_FORMS_OF_HAVE, *_FORMS_OF_DO):
        return False
    opens_a_clause = index == 0 or words[index - 1] in (*_SENTENCE_ENDS, *_QUESTION_WORDS)
    if opens_a_clause and word in _FORMS_THAT_OPEN_A_QUESTION:
        return False
    following_words = words[index + 1 : index + 1 + _WORDS_READ_AFTER_THE_VERB]
    if word in _FORMS_OF_DO:
        return not _is_auxiliary_do(following_words, wordnet)
    return not _participle_follows(following_words, wordnet)


def _is_auxiliary_do(following_words: Sequence[str], wordnet: WordNet) -> bool:
    """Say whether "do" makes a negation or a question, or stresses a verb, as in "I do know"."""
    if following_words and following_words[0] in (*_NEGATIONS, *_SUBJECT_PRONOUNS):
        return True
    for word in following_words:
        if not _may_stand_between_verbs(word, wordnet):
            return bool(wordnet.senses(word, "verb"))
    return False


def _participle_follows(following_words: Sequence[str], wordnet: WordNet) -> bool:
    for word in following_words:
        if _is_participle(word, wordnet):
            return True
        if not _may_stand_between_verbs(word, wordnet):
            return False
    return False


def _may_stand_between_verbs(word: str, wordnet: WordNet) -> bool:
    """Say whether a word is a pronoun or an adverb, as "you" and "ever" are in "Have you ever seen it?"."""
    return word in (*_NEGATIONS, *_SUBJECT_PRONOUNS) or bool(wordnet.senses(word, "adv"))


def _is_participle(word: str, wordnet: WordNet) -> bool:
    verb_lemmas = {sense.lemma for sense in wordnet.senses_of_form(word, "verb")}
    is_inflected_verb = bool(verb_lemmas - {word})
    return (is_inflected_verb and not word.endswith("s")) or word in _PLAIN_PARTICIPLES
