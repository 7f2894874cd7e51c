"""Keep the benchmarks' sentences out of training."""

import re
from collections.abc import Iterable, Iterator, Sequence

_NGRAM_LENGTH = 10
_WORD = re.compile(r"[^\W_]+")


class ContaminationFilter:
    """The benchmarks' evaluation sentences. `words in filter` tests a training sentence for overlap.

    A sentence overlaps if it equals an evaluation sentence or shares a 10-gram with an evaluation sentence. Case,
    punctuation and tokenization are ignored.
    """

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        self._ngrams: set[int] = set()
        for words in set(map(tuple, sentences)):
            self._ngrams.update(_ngram_hashes(words))

    def __contains__(self, words: Sequence[str]) -> bool:
        return not self._ngrams.isdisjoint(_ngram_hashes(words))


def _ngram_hashes(words: Sequence[str]) -> Iterator[int]:
    """Yield a hash of each 10-gram, or a single hash for a sentence of fewer than ten words."""
    text = " ".join(words).casefold().replace("’", "'").replace(" n't", "n't")
    bare_words = _WORD.findall(text)
    ngram_count = max(1, len(bare_words) - _NGRAM_LENGTH + 1)
    for start in range(ngram_count):
        yield hash(" ".join(bare_words[start : start + _NGRAM_LENGTH]))
