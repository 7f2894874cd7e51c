"""Whether a word is a form of another, in English. All words here are in lower case."""

import re
from functools import lru_cache

from wicexp.data.text.lemmas import is_known, lemma

_IRREGULAR = """
    bit>bite bore>bear born>bear bound>bind dove>dive fell>fall felt>feel found>find ground>grind lay>lie left>leave
    lit>light rent>rend rose>rise saw>see shot>shoot slew>slay smelt>smell spat>spit spoke>speak stole>steal
    thought>think wound>wind bent>bend drunk>drink won>win data>datum media>medium dice>die
    awoken>awake bade>bid bidden>bid broke>break gone>go rung>ring shook>shake spelt>spell swore>swear trod>tread
    bases>basis axes>axis worse>bad people>person
"""
_ALSO_A_FORM_OF = dict(pair.split(">") for pair in _IRREGULAR.split())
"""Irregular forms whose lemma the lemmatiser misses, mostly because it gives a word only one."""
_OTHER_SPELLINGS = [
    (r"(?<=\w{3})our(?=s?$|ed$|ing$|ite|able|ful)", "or"),
    (r"(?<=\w{3})or(?=s?$|ed$|ing$|ite|able|ful)", "our"),
    (r"(?<=\w{3}[iy])s(?=e[sd]?$|ing$|ation)", "z"),
    (r"(?<=\w{3}[iy])z(?=e[sd]?$|ing$|ation)", "s"),
    (r"(cent|theat|fib|calib|spect|lust|sab)re(?=s?$)", r"\1er"),
    (r"(cent|theat|fib|calib|spect|lust|sab)er(?=s?$)", r"\1re"),
    (r"^(defen|offen|preten|licen)c(?=es?$)", r"\1s"),
    (r"^(defen|offen|preten|licen)s(?=es?$)", r"\1c"),
]


def is_form(form: str, word: str) -> bool:
    return (
        form == word
        or form in _inflections(word, only_plurals=True)
        or word in (lemma(form), _ALSO_A_FORM_OF.get(form))
    )


def may_be_form(form: str, word: str) -> bool:
    """Looser, for when no word is surely a form: regular endings, and other forms of `word`'s own lemma."""
    return is_form(form, word) or form in _inflections(word, only_plurals=False) or is_form(form, lemma(word))


def possible_lemmas(form: str) -> set[str]:
    return {form, lemma(form), _ALSO_A_FORM_OF.get(form, form)}


def lemmas_of(word: str) -> set[str]:
    """The lemmas whose forms count as uses of this word: itself, and what it is plainly an inflection of."""
    base = lemma(word)
    return {word, base} if word in _inflections(base, only_plurals=True) else {word}


def spellings_of_forms(word: str) -> dict[str, str]:
    """The word's regular forms as British, American and older texts write them, each with the user's own spelling."""
    base = lemma(word) if len(lemmas_of(word)) > 1 else word
    sure = {
        form
        for form in _inflections(base, only_plurals=False)
        if lemma(form) in (base, f"{base}e") and not is_known(f"{base}e")
    }
    own = sorted({word, base, *_inflections(base, only_plurals=True), *sure})
    others: dict[str, str] = {}
    for pattern, replacement in _OTHER_SPELLINGS if is_known(base) else ():
        if re.search(pattern, base) and is_known(re.sub(pattern, replacement, base)):
            others |= {re.sub(pattern, replacement, form): form for form in own}
    return others | {form: form for form in own}


@lru_cache(1 << 14)
def _inflections(word: str, *, only_plurals: bool) -> frozenset[str]:
    if len(word) < 3:
        return frozenset()
    plurals = {f"{word}s", re.sub("fe?$", "ves", word), re.sub("(?<=[sxzho])$", "es", word), re.sub("y$", "ies", word)}
    if only_plurals:
        return frozenset(plurals)
    return frozenset(form for stem in _stems(word) for form in (f"{stem}ed", f"{stem}ing"))


def _stems(word: str) -> set[str]:
    """What -ed and -ing are added to."""
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", word):  # "hoping" is no form of "hop".
        return {word + word[-1]}
    if word.endswith("ee"):
        return {word}
    changes = [("e$", ""), ("(?<=[^aeiou])y$", "i"), ("ie$", "y"), ("c$", "ck"), ("([aeiou])([^aeiou])$", r"\1\2\2")]
    return {word, *(re.sub(ending, changed, word) for ending, changed in changes)}
