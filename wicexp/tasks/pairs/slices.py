"""Ways to divide pairs, to see where a system is strong."""

from collections.abc import Sequence

from wicexp.data.text.uses import Pair
from wicexp.models.encoder import Encoder

_PARTS_OF_SPEECH = {"N": "noun", "V": "verb", "ADJ": "adjective", "ADV": "adverb", "": "not given"}
_LENGTHS = {6: "up to 6", 10: "over 6, up to 10", 20: "over 10, up to 20"}
ORDER = [*_LENGTHS.values(), "over 20", "same", "different", "known", "unknown", "yes", "no"]
"""How to list the parts. Any others come after, by name."""


def slices(pairs: Sequence[Pair], train: Sequence[Pair] | None, encoder: Encoder) -> dict[str, list[str]]:
    seen = {pair.lemma.casefold() for pair in train or ()}
    forms = [[use.words[use.focus] for use in pair.uses] for pair in pairs]
    ways = {
        "part of speech": [_PARTS_OF_SPEECH.get(pair.part_of_speech, pair.part_of_speech.lower()) for pair in pairs],
        "word form": ["same" if first.casefold() == second.casefold() else "different" for first, second in forms],
        "focus word": ["known" if all(map(encoder.knows, both)) else "unknown" for both in forms],
        "lemma in train": ["yes" if pair.lemma.casefold() in seen else "no" for pair in pairs],
        "mean length": [_length(sum(len(use.words) for use in pair.uses) / 2) for pair in pairs],
    }
    return {way: parts for way, parts in ways.items() if train or way != "lemma in train"}


def _length(words: float) -> str:
    return next((name for most, name in _LENGTHS.items() if words <= most), "over 20")
