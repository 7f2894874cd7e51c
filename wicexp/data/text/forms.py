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
"""The lemmas of irregular forms that the lemmatiser misses, mostly because it returns one lemma per word."""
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
    """Tell whether `form` is surely a form of `word`: the word itself, its plural, or a word whose lemma is `word`."""
    return form == word or form in _plurals(word) or word in (lemma(form), _SECOND_LEMMAS.get(form))


def may_be_form(form: str, word: str) -> bool:
    """Tell whether `form` could be a form of `word`. This also accepts -ed, -ing, and the forms of `word`'s lemma."""
    return is_form(form, word) or form in _participles(word) or is_form(form, lemma(word))


def possible_lemmas(form: str) -> set[str]:
    """Return the words that `form` may be a form of, itself included."""
    return {form, lemma(form), _SECOND_LEMMAS.get(form, form)}


def spellings_of_forms(word: str) -> dict[str, str]:
    """Map each British or American spelling of the word's regular forms to the spelling that matches `word`.

    For "colour", both "colors" and "colours" map to "colours".
    """
    base = singular(word)
    regular_forms = sorted({word, base, *_plurals(base), *_unambiguous_participles(base)})
    spellings: dict[str, str] = {}
    if is_in_dictionary(base):
        for pattern, replacement in _SPELLING_VARIANTS:
            has_variant = re.search(pattern, base) and is_in_dictionary(re.sub(pattern, replacement, base))
            if has_variant:
                for form in regular_forms:
                    spellings[re.sub(pattern, replacement, form)] = form
    # A form in the user's spelling always maps to itself, even if it is also a variant of another form.
    for form in regular_forms:
        spellings[form] = form
    return spellings


def _unambiguous_participles(base: str) -> set[str]:
    """Return the -ed and -ing forms of `base` that the lemmatiser confirms and that belong to no other word."""
    base_with_e = f"{base}e"
    # For example, "singed" is a form of "singe" and not of "sing".
    if is_in_dictionary(base_with_e):
        return set()
    return {form for form in _participles(base) if lemma(form) in (base, base_with_e)}


def singular(word: str) -> str:
    """Return the lemma of a regular plural, and any other word as it is."""
    base = lemma(word)
    return base if word in _plurals(base) else word


@lru_cache(1 << 14)
def _plurals(word: str) -> frozenset[str]:
    """Return every spelling that a rule for -s could give. Most are not real words. The set may include `word`."""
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
    # "hop" gives "hopping", and never "hoping".
    must_double_consonant = re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", word)
    if must_double_consonant:
        return {word + word[-1]}
    if word.endswith("ee"):
        return {word}
    changed_stems = [re.sub(ending, replacement, word) for ending, replacement in _STEM_CHANGES]
    return {word, *changed_stems}
