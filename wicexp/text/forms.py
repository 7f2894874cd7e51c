"""Whether a word is a form of another, in English. All words here are in lower case."""

import re
from functools import lru_cache

from wicexp.text.lemmas import lemma

_IRREGULAR = """
    bit>bite bore>bear born>bear bound>bind dove>dive fell>fall felt>feel found>find ground>grind lay>lie left>leave
    lit>light rent>rend rose>rise saw>see shot>shoot slew>slay smelt>smell spat>spit spoke>speak stole>steal
    thought>think wound>wind bent>bend drunk>drink won>win data>datum media>medium dice>die
    awoken>awake bade>bid bidden>bid broke>break gone>go rung>ring shook>shake spelt>spell swore>swear trod>tread
    bases>basis axes>axis worse>bad people>person
"""
_ALSO_A_FORM_OF = dict(pair.split(">") for pair in _IRREGULAR.split())
"""Irregular forms whose lemma the lemmatiser misses, mostly because it gives a word only one."""


def is_form(form: str, word: str) -> bool:
    return form == word or form in _inflections(word, True) or word in (lemma(form), _ALSO_A_FORM_OF.get(form))


def may_be_form(form: str, word: str) -> bool:
    """Looser, for when no word is surely a form: regular endings, and other forms of `word`'s own lemma."""
    return (
        is_form(form, word) or (form in _inflections(word, False) and lemma(form) == form) or is_form(form, lemma(word))
    )


@lru_cache(1 << 14)
def _inflections(word: str, only_plurals: bool) -> frozenset[str]:
    if len(word) < 3:
        return frozenset()
    stems = {word, re.sub("e$", "", word), re.sub("(?<=[^aeiou])y$", "i", word), re.sub("ie$", "y", word)}
    plurals = {f"{word}s", re.sub("fe?$", "ves", word), re.sub("(?<=[sxzho])$", "es", word), re.sub("y$", "ies", word)}
    if only_plurals:
        return frozenset(plurals)
    stems = {word} if word.endswith("ee") else stems | {word + word[-1]}
    return frozenset(stem + ending for stem in stems for ending in ("ed", "ing"))
