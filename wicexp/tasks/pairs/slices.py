"""Ways to divide a split's pairs, to see where a system is strong. Slice names are stored with the predictions."""

from wicexp.data.text.uses import Pair
from wicexp.models.encoder import Encoder
from wicexp.tasks.pairs.benchmark import Benchmark

_PARTS_OF_SPEECH = {"N": "noun", "V": "verb", "ADJ": "adjective", "ADV": "adverb", "": "not given"}
_LENGTHS = {6: "up to 6", 10: "over 6, up to 10", 20: "over 10, up to 20"}
"""Maps the upper limit of each slice by length, in words, to the slice's name."""
_LONGEST = "over 20"
ORDER = [*_LENGTHS.values(), _LONGEST, "same", "different", "known", "unknown", "yes", "no"]
"""The order in which a report lists the slices. Any other slices follow, in alphabetical order."""


def slice_pairs(benchmark: Benchmark, split: str, encoder: Encoder) -> dict[str, list[str]]:
    """Return the name of each pair's slice, for each way to divide a split."""
    pairs = benchmark.splits[split].pairs
    slices = {
        "part of speech": [_part_of_speech(pair) for pair in pairs],
        "word form": ["same" if _has_one_form(pair) else "different" for pair in pairs],
        "focus word": ["known" if _are_targets_known(pair, encoder) else "unknown" for pair in pairs],
    }
    has_separate_train = "train" in benchmark.splits and not benchmark.folds
    if has_separate_train:
        train_lemmas = {pair.lemma.casefold() for pair in benchmark.splits["train"].pairs}
        slices["lemma in train"] = ["yes" if pair.lemma.casefold() in train_lemmas else "no" for pair in pairs]
    slices["mean length"] = [_length_slice(pair) for pair in pairs]
    if split in benchmark.languages:
        slices["language"] = benchmark.languages[split]
    return slices


def _part_of_speech(pair: Pair) -> str:
    return _PARTS_OF_SPEECH.get(pair.part_of_speech, pair.part_of_speech.lower())


def _has_one_form(pair: Pair) -> bool:
    forms = {use.words[use.focus].casefold() for use in pair.uses}
    return len(forms) == 1


def _are_targets_known(pair: Pair, encoder: Encoder) -> bool:
    return all(encoder.knows(use.words[use.focus]) for use in pair.uses)


def _length_slice(pair: Pair) -> str:
    mean_length = sum(len(use.words) for use in pair.uses) / 2
    for max_words in sorted(_LENGTHS):
        if mean_length <= max_words:
            return _LENGTHS[max_words]
    return _LONGEST
