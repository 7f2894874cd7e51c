"""Keep the benchmarks' sentences out of training."""

import re
from collections.abc import Iterable, Iterator, Sequence

_NGRAM_LENGTH = 10
_WORD = re.compile(r"[^\W_]+")


class ContaminationFilter:
    """The sentences that benchmarks score, as a set to test training sentences against with `in`.

    A sentence is in it if it has the same words as one of them, or shares a run of ten words with one. Case,
    punctuation and the way that the words were split do not count.
    """

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        self._ngrams: set[int] = set()
        for words in set(map(tuple, sentences)):
            self._ngrams.update(_ngram_hashes(words))

    def __contains__(self, words: Sequence[str]) -> bool:
        return not self._ngrams.isdisjoint(_ngram_hashes(words))


def _ngram_hashes(words: Sequence[str]) -> Iterator[int]:
    """Yield a hash of each run of ten words, or of the whole sentence if it is shorter."""
    text = " ".join(words).casefold().replace("’", "'").replace(" n't", "n't")
    bare_words = _WORD.findall(text)
    ngram_count = max(1, len(bare_words) - _NGRAM_LENGTH + 1)
    for start in range(ngram_count):
        yield hash(" ".join(bare_words[start : start + _NGRAM_LENGTH]))
