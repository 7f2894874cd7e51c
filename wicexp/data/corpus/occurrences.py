"""Even samples of some words' uses, from one reading of a corpus, in memory that does not grow with the corpus."""

import hashlib
import heapq
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex
from tqdm import tqdm

from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import read_documents
from wicexp.data.corpus.sources import source_at
from wicexp.data.text import forms
from wicexp.data.text.find_target import use_at
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.uses import Span, Use
from wicexp.data.text.word_search import UNSPACED, occurrences
from wicexp.errors import WicexpError
from wicexp.io.files import checksum

_MOST_REMEMBERED = 500_000
_MOST_COUNTED = 10_000_000
_BYTES_THAT_ORDER = 1 << 16
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_REACH = 300
"""Characters on each side of a use, within which its sentence is looked for."""
WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:['’]t\b)?")
"""With its negation, so that "won't" is no form of "win"."""
_SENTENCE_GAP = regex.compile(
    r"""(?<=[.!?]["'”’»)\]]{0,2})(?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|St|Capt|Col|Gen|Rev|Prof|vs|No)\.)\s+(?=\P{Ll})"""
    r"|(?<=[。！？।؟])\s*"
)
_PLAIN = Tokenizer()


class Occurrence(NamedTuple):
    sentence: str
    span: Span

    @property
    def use(self) -> Use:
        return use_at(self.sentence, self.span)

    @property
    def form(self) -> str:
        return plain_spelling(self.sentence[slice(*self.span)])

    def written_as(self, form: str) -> "Occurrence":
        start, end = self.span
        return Occurrence(self.sentence[:start] + form + self.sentence[end:], (start, start + len(form)))

    def shortened(self, reach: int) -> tuple[str, str, str]:
        """The text before the word, the word, and the text after it, with about `reach` characters on each side."""
        text, (start, end) = self
        before = text[:start] if start <= reach else "... " + text[start - reach : start].split(" ", 1)[-1]
        after = text[end:] if len(text) - end <= reach else text[end : end + reach].rsplit(" ", 1)[0] + " ..."
        return before, text[start:end], after


class Place(NamedTuple):
    document: int
    """A hash of its text, which does not depend on the order of the files."""
    word: int
    """How many words of the document come before its paragraph."""


class _Kept(NamedTuple):
    place: Place
    text: str
    span: Span


@dataclass
class Sample:
    """One word's uses in one corpus, apart for each of its forms.

    A use's rank is a hash of the text around it, and those with the highest ranks are the sample. So the sample does
    not depend on the order in which the corpus is read, and a passage that the corpus repeats takes one place in it.
    """

    most: int
    seed: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    _ranks: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """For each form, a heap."""
    _kept: dict[str, dict[int, _Kept]] = field(default_factory=lambda: defaultdict(dict))

    def offer(self, form: str, place: Place, line: str, start: int, end: int) -> None:
        self.counts[form] += 1
        first = max(0, start - _REACH)
        text, span = line[first : end + _REACH], (start - first, end - first)
        content = f"{self.seed} {span[0]} {text}".encode()
        rank = int.from_bytes(hashlib.blake2s(content, digest_size=8).digest())
        ranks, kept = self._ranks[form], self._kept[form]
        if len(ranks) == self.most and rank < ranks[0]:
            return
        use = _Kept(place, text, span)
        if rank in kept:
            kept[rank] = min(kept[rank], use)
            return
        kept[rank] = use
        heapq.heappush(ranks, rank)
        if len(ranks) > self.most:
            del kept[heapq.heappop(ranks)]

    def uses(self, form: str | None = None) -> dict[Occurrence, Place]:
        """Of one form or of all, in random order. A sentence that the corpus repeats counts once."""
        of_forms = [self._kept.get(form, {})] if form else self._kept.values()
        ranked = heapq.nlargest(self.most, (entry for kept in of_forms for entry in kept.items()))
        return {_sentence(use.text, use.span): use.place for _, use in ranked}


class _Targets(dict[str, tuple[tuple[str, str], ...]]):
    """For each word of the text, the wanted words that it begins, each with the form that it is of that word."""

    def __init__(self, words: Iterable[str]) -> None:
        self.phrases: set[str] = set()
        self._by_form: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._by_lemma: dict[str, list[str]] = defaultdict(list)
        for word in words:
            first = WORD.search(word)[0]  # type: ignore[index]
            if first != word:
                self.phrases.add(word)
            for written, form in forms.spellings_of_forms(plain_spelling(first)).items():
                self._by_form[written].append((word, form))
            for lemma in forms.lemmas_of(plain_spelling(first)):
                self._by_lemma[lemma].append(word)

    def __missing__(self, written: str) -> tuple[tuple[str, str], ...]:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        form = plain_spelling(written)
        found = {word: form for lemma in forms.possible_lemmas(form) for word in self._by_lemma.get(lemma, ())}
        self[written] = tuple((found | dict(self._by_form.get(form, ()))).items())
        return self[written]


def plain_spelling(word: str) -> str:
    return word.lower() if word.isascii() else "".join(_PLAIN.words(word))


def documents(corpus: str, *, is_order_fixed: bool = False) -> Iterator[str]:
    """The text of each, a paragraph a line. With `is_order_fixed`, the files' content orders them, not their names."""
    source, notes, is_empty = source_at("text", corpus), Notes(), True
    files = source.files
    if is_order_fixed:
        files = sorted(files, key=lambda path: (checksum(path, _BYTES_THAT_ORDER), path.stat().st_size))
    for path in tqdm(files, "Reading", unit="file", leave=False, disable=None):
        for document in read_documents(path, notes):
            # JSON can hold half of an emoji, which no output could.
            if text := _HALF_CHARACTER.sub("\ufffd", document.prose(notes)).strip("\n"):
                is_empty = False
                yield text
    if is_empty:
        raise source.without_words(notes)


def _paragraphs(corpus: str) -> Iterator[tuple[Place, str, list[str]]]:
    """Each with its place and its words."""
    for text in documents(corpus):
        document, words_before = zlib.crc32(text.encode()), 0
        for line in filter(None, text.split("\n")):
            words = WORD.findall(line)
            yield Place(document, words_before), line, words
            words_before += len(words)


def sample_corpus(words: Sequence[str], corpus: str, most: int, seed: int) -> tuple[dict[str, Sample], int]:
    """Up to `most` uses of each form of each word, and the corpus's size in words."""
    for word in (word for word in words if not WORD.search(word)):
        raise WicexpError(f"{word!r:.60} is not a word.")
    samples, size = {word: Sample(most, seed) for word in words}, 0
    unspaced = [word for word in words if UNSPACED.search(word)]
    targets = _Targets(word for word in words if word not in unspaced)
    for place, line, written in _paragraphs(corpus):
        size += len(written)
        for word in unspaced:
            for start, end in occurrences(line, word) if word in line else ():
                samples[word].offer(word, place, line, start, end)
        if not any(map(targets.__getitem__, written)):
            continue
        end = 0
        for text in written:
            end = line.index(text, end) + len(text)
            for word, form in targets[text]:
                span = (end - len(text), end) if word not in targets.phrases else _phrase(line, end - len(text), word)
                if span:
                    samples[word].offer(form, place, line, *span)
    return samples, size


def count_words(corpus: str) -> Counter[str]:
    """Of the words in lower case, which leaves out names. The start of a large corpus is enough for the commonest."""
    counts, size = Counter[str](), 0
    for text in documents(corpus, is_order_fixed=True):
        counts.update(written := WORD.findall(text))
        if (size := size + len(written)) > _MOST_COUNTED or len(counts) > _MOST_REMEMBERED:
            break
    return Counter({word: count for word, count in counts.items() if word == word.lower() and word.isalpha()})


def sentences(paragraph: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_GAP.split(paragraph) if sentence.strip()]


def _phrase(line: str, start: int, word: str) -> Span | None:
    found = occurrences(line[start : start + 2 * len(word) + 20], word)
    return (start, start + found[0][1]) if found and not found[0][0] else None


def _sentence(text: str, span: Span) -> Occurrence:
    gaps = [gap.span() for gap in _SENTENCE_GAP.finditer(text)]
    start = max((end for _, end in gaps if end <= span[0]), default=0)
    end = min((start for start, _ in gaps if start >= span[1]), default=len(text))
    if not start and span[0] == _REACH:  # The first word may have been cut.
        start = text.find(" ", 0, span[0]) + 1
    return Occurrence(text[start:end].rstrip(), (span[0] - start, span[1] - start))
