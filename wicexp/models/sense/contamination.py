"""Keep the benchmarks' sentences out of training."""

import re
from collections.abc import Iterable, Iterator, Sequence

_RUN = 10
_WORD = re.compile(r"[^\W_]+")


class Scored:
    """A sentence is among these if it has the same words as one of them, or shares a run of ten with one.

    Case, punctuation and the way that the words were split do not count.
    """

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        self._runs = {run for words in set(map(tuple, sentences)) for run in _runs(words)}

    def __contains__(self, words: Sequence[str]) -> bool:
        return not self._runs.isdisjoint(_runs(words))


def _runs(words: Sequence[str]) -> Iterator[int]:
    plain = _WORD.findall(" ".join(words).casefold().replace("’", "'").replace(" n't", "n't"))
    return (hash(" ".join(plain[at : at + _RUN])) for at in range(max(1, len(plain) - _RUN + 1)))
