"""Exact word counts in bounded memory."""

import heapq
import shutil
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

MOST_IN_MEMORY = 1_000_000
_BUCKETS = 256


class WordCounter:
    """Counts in memory, and spills to buckets in `folder` whenever there are too many different words."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._folder = folder
        self._counts: dict[str, int] = defaultdict(int)

    def add(self, counts: Iterable[tuple[str, int]]) -> None:
        for word, count in counts:
            self._counts[word] += count
        if len(self._counts) > MOST_IN_MEMORY:
            self._spill()

    def most_common(self, min_count: int, limit: int | None) -> list[tuple[str, int]]:
        """By falling count, and alphabetically among equals."""
        ranked = ((-count, word) for word, count in self._totals() if count >= min_count)
        return [(word, -count) for count, word in (heapq.nsmallest(limit, ranked) if limit else sorted(ranked))]

    def _spill(self) -> None:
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
        if not self._folder.exists():
            yield from self._counts.items()
            return
        self._spill()
        for bucket in self._folder.iterdir():
            totals: dict[bytes, int] = defaultdict(int)
            with bucket.open("rb") as file:
                for spelling, count in map(bytes.split, file):
                    totals[spelling] += int(count)
            yield from ((spelling.decode(), count) for spelling, count in totals.items())
