"""Even samples of some words' uses, from one reading of a corpus, in memory that does not grow with the corpus."""

import heapq
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex
from tqdm import tqdm

from wicexp.corpus.notes import Notes
from wicexp.corpus.readers import read_documents
from wicexp.corpus.sources import source_at
from wicexp.errors import WicexpError
from wicexp.text import forms
from wicexp.text.focus import UNSPACED, occurrences, use_at
from wicexp.text.tokenizer import Tokenizer
from wicexp.text.uses import Span, Use

_MOST_REMEMBERED = 500_000
_MOST_COUNTED = 10_000_000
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
    word: int
    """How many words of the corpus come before its paragraph."""


class _Kept(NamedTuple):
    rank: float
    """Random. The uses with the highest ranks are the sample."""
    text: str
    span: Span
    place: Place


@dataclass
class Sample:
    """One word's uses in one corpus, apart for each of its forms."""

    most: int
    counts: Counter[str] = field(default_factory=Counter)
    _kept: dict[str, list[_Kept]] = field(default_factory=lambda: defaultdict(list))

    def offer(self, form: str, rank: float, place: Place, line: str, start: int, end: int) -> None:
        self.counts[form] += 1
        kept = self._kept[form]
        if len(kept) < self.most or rank > kept[0].rank:
            first = max(0, start - _REACH)
            use = _Kept(rank, line[first : end + _REACH], (start - first, end - first), place)
            (heapq.heappush if len(kept) < self.most else heapq.heapreplace)(kept, use)

    def uses(self, form: str | None = None) -> dict[Occurrence, Place]:
        """Of one form or of all, in random order. A sentence that the corpus repeats counts once."""
        kept = self._kept.get(form, []) if form else [use for some in self._kept.values() for use in some]
        return {_sentence(use.text, use.span): use.place for use in heapq.nlargest(self.most, kept)}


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


def paragraphs(corpus: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its document."""
    source, notes, is_empty, number = source_at("text", corpus), Notes(), True, 0
    for path in tqdm(source.files, "Reading", unit="file", leave=False, disable=None):
        for document in read_documents(path, notes):
            number += 1
            for line in filter(None, document.prose(notes).split("\n")):
                is_empty = False
                yield number, line
    if is_empty:
        raise source.without_words(notes)


def sample_corpus(words: Sequence[str], corpus: str, most: int, seed: int) -> tuple[dict[str, Sample], int]:
    """Up to `most` uses of each form of each word, and the corpus's size in words."""
    for word in (word for word in words if not WORD.search(word)):
        raise WicexpError(f"{word!r:.60} is not a word.")
    samples, rank, size = {word: Sample(most) for word in words}, random.Random(seed).random, 0
    unspaced = [word for word in words if UNSPACED.search(word)]
    targets = _Targets(word for word in words if word not in unspaced)
    for document, line in paragraphs(corpus):
        written, place = WORD.findall(line), Place(document, size)
        size += len(written)
        for word in unspaced:
            for start, end in occurrences(line, word) if word in line else ():
                samples[word].offer(word, rank(), place, line, start, end)
        if not any(map(targets.__getitem__, written)):
            continue
        end = 0
        for text in written:
            end = line.index(text, end) + len(text)
            for word, form in targets[text]:
                span = (end - len(text), end) if word not in targets.phrases else _phrase(line, end - len(text), word)
                if span:
                    samples[word].offer(form, rank(), place, line, *span)
    return samples, size


def count_words(corpus: str) -> Counter[str]:
    """Of the words in lower case, which leaves out names. The start of a large corpus is enough for the commonest."""
    counts, size = Counter[str](), 0
    for _, line in paragraphs(corpus):
        counts.update(written := WORD.findall(line))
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
