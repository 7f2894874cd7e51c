"""Tell "be", "have" and "do" as main verbs, which have senses in WordNet, from the same words as auxiliaries."""

from collections.abc import Sequence

from wicexp.data.wordnet import WordNet

_FORMS_OF_BE = ("am", "is", "are", "was", "were", "be", "been", "being")
_FORMS_OF_HAVE = ("has", "have", "had", "having")
_FORMS_OF_DO = ("do", "does", "did")
_NEGATIONS = ("not", "n't")
_SUBJECT_PRONOUNS = ("i", "you", "he", "she", "we", "they")
_PARTICIPLES_LIKE_THEIR_LEMMA = ("become", "come", "cut", "hit", "hurt", "let", "put", "read", "run", "set", "shut")


def is_main_verb(word: str, following_words: Sequence[str], wordnet: WordNet) -> bool:
    """Say whether a word is a form of "be", "have" or "do" that no other verb follows, as in "She has a dog"."""
    word = word.lower()
    following = [following_word.lower() for following_word in following_words]
    if word not in (*_FORMS_OF_BE, *_FORMS_OF_HAVE, *_FORMS_OF_DO):
        return False
    if word in _FORMS_OF_DO and following and following[0] in (*_NEGATIONS, *_SUBJECT_PRONOUNS):
        return False

    next_word = _first_possible_verb(following, wordnet)
    if next_word is None:
        return True
    verb_lemmas = {sense.lemma for sense in wordnet.senses_of_form(next_word, "verb")}
    if word in _FORMS_OF_DO:
        return next_word not in verb_lemmas
    is_inflected_verb = bool(verb_lemmas - {next_word})
    is_participle = (is_inflected_verb and not next_word.endswith("s")) or next_word in _PARTICIPLES_LIKE_THEIR_LEMMA
    return not is_participle


def _first_possible_verb(words: Sequence[str], wordnet: WordNet) -> str | None:
    """Return the first word after any adverbs and pronouns, as "seen" is in "Have you ever seen it?"."""
    for word in words:
        is_adverb = word in _NEGATIONS or bool(wordnet.senses(word, "adv"))
        if not is_adverb and word not in _SUBJECT_PRONOUNS:
            return word
    return None
