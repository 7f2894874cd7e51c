"""Exact word counts in bounded memory."""

import heapq
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

MOST_IN_MEMORY = 1_000_000
"""How many different words are counted in memory before the counts move to disk."""
_BUCKETS = 256


class WordCounter:
    """Counts in memory, and spills to bucket files in `folder` whenever there are too many different words.

    A word always goes to the same bucket, so the buckets can be summed one at a time.
    """

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._folder = folder
        self._counts: dict[str, int] = defaultdict(int)

    def add(self, counts: Iterable[tuple[str, int]]) -> None:
        """Add each count to its word's total."""
        for word, count in counts:
            self._counts[word] += count
        if len(self._counts) > MOST_IN_MEMORY:
            self._spill()

    def most_common(self, min_count: int, limit: int | None) -> list[tuple[str, int]]:
        """Return up to `limit` words with their counts, most frequent first, with ties in alphabetical order."""
        sort_keys = ((-count, word) for word, count in self._totals() if count >= min_count)
        ranked = heapq.nsmallest(limit, sort_keys) if limit else sorted(sort_keys)
        return [(word, -negated_count) for negated_count, word in ranked]

    def _spill(self) -> None:
        """Append the counts in memory to the bucket files, and clear them from memory."""
        buckets = defaultdict(list)
        for word, count in self._counts.items():
            spelling = word.encode()
            buckets[zlib.crc32(spelling) % _BUCKETS].append(b"%b %d\n" % (spelling, count))
        self._folder.mkdir(exist_ok=True)
        for number, lines in buckets.items():
            with (self._folder / str(number)).open("ab") as file:
                file.writelines(lines)
        self._counts.clear()

    def _totals(self) -> Iterator[tuple[str, int]]:
        """Yield each word with its total count, summing one bucket at a time if counts were spilled."""
        has_spilled = self._folder.exists()
        if not has_spilled:
            yield from self._counts.items()
            return
        self._spill()
        for bucket in self._folder.iterdir():
            totals: dict[bytes, int] = defaultdict(int)
            with bucket.open("rb") as file:
                for line in file:
                    spelling, count = line.split()
                    totals[spelling] += int(count)
            for spelling, total in totals.items():
                yield spelling.decode(), total
