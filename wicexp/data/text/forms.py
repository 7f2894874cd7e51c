"""Tell whether an English word is an inflected form of another. All words here are in lower case."""

import re
from functools import lru_cache

from wicexp.data.text.lemmas import is_in_dictionary, lemma

_IRREGULAR_FORMS = """
    bit>bite bore>bear born>bear bound>bind dove>dive fell>fall felt>feel found>find ground>grind lay>lie left>leave
    lit>light rent>rend rose>rise saw>see shot>shoot slew>slay smelt>smell spat>spit spoke>speak stole>steal
    thought>think wound>wind bent>bend drunk>drink won>win data>datum media>medium dice>die
    awoken>awake bade>bid bidden>bid broke>break gone>go rung>ring shook>shake spelt>spell swore>swear trod>tread
    bases>basis axes>axis worse>bad people>person
"""
_SECOND_LEMMAS = dict(pair.split(">") for pair in _IRREGULAR_FORMS.split())
"""The lemmas of irregular forms that the lemmatiser misses, mostly because it gives a word only one."""
_SPELLING_VARIANTS = [
    (r"(?<=\w{3})our(?=s?$|ed$|ing$|ite|able|ful)", "or"),
    (r"(?<=\w{3})or(?=s?$|ed$|ing$|ite|able|ful)", "our"),
    (r"(?<=\w{3}[iy])s(?=e[sd]?$|ing$|ation)", "z"),
    (r"(?<=\w{3}[iy])z(?=e[sd]?$|ing$|ation)", "s"),
    (r"(cent|theat|fib|calib|spect|lust|sab)re(?=s?$)", r"\1er"),
    (r"(cent|theat|fib|calib|spect|lust|sab)er(?=s?$)", r"\1re"),
    (r"^(defen|offen|preten|licen)c(?=es?$)", r"\1s"),
    (r"^(defen|offen|preten|licen)s(?=es?$)", r"\1c"),
]
"""Substitutions from British to American spelling and back, as in colour, organise, centre and defence."""
_PLURAL_ENDINGS = [
    ("fe?$", "ves"),  # leaves
    ("(?<=[sxzho])$", "es"),  # boxes
    ("y$", "ies"),  # cities
]
_STEM_CHANGES = [
    ("e$", ""),  # hoping
    ("(?<=[^aeiou])y$", "i"),  # tried
    ("ie$", "y"),  # dying
    ("c$", "ck"),  # panicked
    ("([aeiou])([^aeiou])$", r"\1\2\2"),  # referred
]
_SHORTEST_REGULAR_WORD = 3


def is_form(form: str, word: str) -> bool:
    """Tell whether `form` is surely a form of `word`: the word itself, its plural, or a word that has it as lemma."""
    return form == word or form in _plurals(word) or word in (lemma(form), _SECOND_LEMMAS.get(form))


def may_be_form(form: str, word: str) -> bool:
    """Tell whether `form` could be a form of `word`. This also accepts -ed, -ing, and the forms of `word`'s lemma."""
    return is_form(form, word) or form in _participles(word) or is_form(form, lemma(word))


def possible_lemmas(form: str) -> set[str]:
    """Return the words that `form` may be a form of, itself included."""
    return {form, lemma(form), _SECOND_LEMMAS.get(form, form)}


def lemmas_of(word: str) -> set[str]:
    """Return the lemmas whose forms count as uses of a word: itself, and its singular if it is a regular plural."""
    return {word, _singular(word)}


def spellings_of_forms(word: str) -> dict[str, str]:
    """Map the British and American spellings of the word's regular forms to those forms as the user spells them."""
    base = _singular(word)
    # The lemmatiser has to agree. Where the base with a final e is a word too, a participle could be that word's.
    sure_participles = {
        form for form in _participles(base) if lemma(form) in (base, f"{base}e") and not is_in_dictionary(f"{base}e")
    }
    own_forms = sorted({word, base, *_plurals(base), *sure_participles})
    spellings: dict[str, str] = {}
    if is_in_dictionary(base):
        for pattern, replacement in _SPELLING_VARIANTS:
            if re.search(pattern, base) and is_in_dictionary(re.sub(pattern, replacement, base)):
                spellings |= {re.sub(pattern, replacement, form): form for form in own_forms}
    return spellings | {form: form for form in own_forms}


def _singular(word: str) -> str:
    """Return the lemma of a regular plural, and any other word as it is."""
    base = lemma(word)
    return base if word in _plurals(base) else word


@lru_cache(1 << 14)
def _plurals(word: str) -> frozenset[str]:
    """Return every spelling that a rule for -s could give. Most are not words, and the word itself may be one."""
    if len(word) < _SHORTEST_REGULAR_WORD:
        return frozenset()
    changed = [re.sub(ending, replacement, word) for ending, replacement in _PLURAL_ENDINGS]
    return frozenset([f"{word}s", *changed])


@lru_cache(1 << 14)
def _participles(word: str) -> frozenset[str]:
    """Return every spelling that a rule for -ed or -ing could give."""
    if len(word) < _SHORTEST_REGULAR_WORD:
        return frozenset()
    return frozenset(stem + ending for stem in _stems(word) for ending in ("ed", "ing"))


def _stems(word: str) -> set[str]:
    """Return the spellings that -ed and -ing may be added to."""
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", word):  # It must double its consonant: "hoping" is not of "hop".
        return {word + word[-1]}
    if word.endswith("ee"):
        return {word}
    return {word, *(re.sub(ending, replacement, word) for ending, replacement in _STEM_CHANGES)}
