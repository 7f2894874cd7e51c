"""Sample the uses of given words uniformly, in one pass over a corpus and in constant memory."""

import hashlib
import heapq
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import regex
from tqdm import tqdm

from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import read_documents
from wicexp.data.corpus.sources import source_at
from wicexp.data.text import foreign_forms, forms
from wicexp.data.text.find_target import use_at
from wicexp.data.text.languages import ENGLISH, SAMPLE_SIZE
from wicexp.data.text.sentences import SENTENCE_GAP
from wicexp.data.text.uses import Span, Use
from wicexp.data.text.word_search import UNSPACED, occurrences, plain_spelling
from wicexp.errors import WicexpError
from wicexp.io.files import checksum

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+(?:['’]t\b)?")
"""Matches a word together with any negation, so that "won't" is not taken for a form of "win"."""
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTEXT_CHARACTERS = 300
"""How many characters on each side of a use are searched for the boundaries of its sentence."""
_MOST_DISTINCT_WORDS = 500_000
_MOST_WORDS_COUNTED = 10_000_000
_BYTES_THAT_ORDER_A_FILE = 1 << 16


class Occurrence(NamedTuple):
    """A raw sentence from a corpus, and the character span of the target word."""

    sentence: str
    span: Span

    @property
    def use(self) -> Use:
        """The tokenized sentence, as input for an encoder."""
        return use_at(self.sentence, self.span)

    @property
    def form(self) -> str:
        """The word in lower case, normalised as the tokenizer does."""
        start, end = self.span
        return plain_spelling(self.sentence[start:end])

    def written_as(self, form: str) -> "Occurrence":
        """Return the same sentence with `form` in the word's place."""
        start, end = self.span
        return Occurrence(self.sentence[:start] + form + self.sentence[end:], (start, start + len(form)))

    def shortened(self, reach: int) -> tuple[str, str, str]:
        """Return the text before the word, the word, and the text after it, with about `reach` characters per side."""
        start, end = self.span
        before = self.sentence[:start]
        after = self.sentence[end:]
        if len(before) > reach:
            whole_words = before[start - reach :].split(" ", maxsplit=1)[-1]
            before = f"... {whole_words}"
        if len(after) > reach:
            whole_words = after[:reach].rsplit(" ", maxsplit=1)[0]
            after = f"{whole_words} ..."
        return before, self.sentence[start:end], after


class Place(NamedTuple):
    """Where a paragraph is in a corpus."""

    document: int
    """A hash of the document's text, which does not depend on the order of the files."""
    word: int
    """How many words of the document come before the paragraph."""


class _Excerpt(NamedTuple):
    """The text around a use, with the use's span in that text."""

    place: Place
    text: str
    span: Span

    def occurrence(self) -> Occurrence:
        """Narrow the excerpt to the sentence that has the use."""
        word_start, word_end = self.span
        gaps = list(SENTENCE_GAP.finditer(self.text))
        start = max((gap.end() for gap in gaps if gap.end() <= word_start), default=0)
        end = min((gap.start() for gap in gaps if gap.start() >= word_end), default=len(self.text))
        may_start_inside_a_word = start == 0 and word_start == _CONTEXT_CHARACTERS
        if may_start_inside_a_word:
            start = self.text.find(" ", 0, word_start) + 1
        return Occurrence(self.text[start:end].rstrip(), (word_start - start, word_end - start))


@dataclass
class Sample:
    """Up to `most` uses of each form of one word in one corpus.

    A use's rank is a hash of the surrounding text, and the uses with the highest ranks are kept. So the sample does not
    depend on the order in which the corpus is read, and a repeated passage is sampled at most once.
    """

    most: int
    seed: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    """How often each form occurs in the whole corpus."""
    _rank_heaps: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    _excerpts: dict[str, dict[int, _Excerpt]] = field(default_factory=lambda: defaultdict(dict))
    """The sampled uses, by form and then by rank."""

    def offer(self, form: str, place: Place, paragraph: str, span: Span) -> None:
        """Count a use, and keep it if its rank is among the `most` highest for that form."""
        self.counts[form] += 1
        start, end = span
        excerpt_start = max(0, start - _CONTEXT_CHARACTERS)
        text = paragraph[excerpt_start : end + _CONTEXT_CHARACTERS]
        content = f"{self.seed} {start - excerpt_start} {text}".encode()
        rank = int.from_bytes(hashlib.blake2s(content, digest_size=8).digest())
        heap = self._rank_heaps[form]
        if len(heap) == self.most and rank < heap[0]:
            return

        excerpt = _Excerpt(place, text, (start - excerpt_start, end - excerpt_start))
        excerpts = self._excerpts[form]
        # The passage is a repeat. Taking the minimum keeps the same copy whichever is read first.
        if rank in excerpts:
            excerpts[rank] = min(excerpts[rank], excerpt)
            return
        excerpts[rank] = excerpt
        heapq.heappush(heap, rank)
        if len(heap) > self.most:
            lowest_rank = heapq.heappop(heap)
            del excerpts[lowest_rank]

    def uses(self, form: str | None = None) -> dict[Occurrence, Place]:
        """Return up to `most` uses of `form`, or of all forms, in random order. A repeated sentence counts once."""
        wanted_forms = [form] if form else list(self._excerpts)
        ranked_excerpts: list[tuple[int, _Excerpt]] = []
        for wanted_form in wanted_forms:
            ranked_excerpts += self._excerpts.get(wanted_form, {}).items()
        highest = heapq.nlargest(self.most, ranked_excerpts)
        return {excerpt.occurrence(): excerpt.place for _, excerpt in highest}


class _Match(NamedTuple):
    """A search word or phrase that may start at a word of the text, and the matched form in the user's spelling."""

    wanted: str
    form: str


class _Matcher(dict[str, tuple[_Match, ...]]):
    """Maps a word of the text to its matches, which are computed on the first lookup and then cached."""

    def __init__(self, wanted_words: Iterable[str], language: str) -> None:
        super().__init__()
        self._language = language
        self.phrases: set[str] = set()
        self._matches_by_spelling: dict[str, list[_Match]] = defaultdict(list)
        self._wanted_by_lemma: dict[str, list[str]] = defaultdict(list)
        for wanted in wanted_words:
            first_word = _WORD.findall(wanted)[0]
            if first_word != wanted:
                self.phrases.add(wanted)
            if language == ENGLISH:
                plain_word = plain_spelling(first_word)
                for spelling, form in forms.spellings_of_forms(plain_word).items():
                    self._matches_by_spelling[spelling].append(_Match(wanted, form))
                lemmas = forms.lemmas_of(plain_word)
            else:
                lemmas = foreign_forms.lemmas_in(first_word, language)
            for lemma in lemmas:
                self._wanted_by_lemma[lemma].append(wanted)

    def __missing__(self, written: str) -> tuple[_Match, ...]:
        if len(self) > _MOST_DISTINCT_WORDS:
            self.clear()
        spelling = plain_spelling(written)
        matches = {}
        is_english = self._language == ENGLISH
        lemmas = forms.possible_lemmas(spelling) if is_english else foreign_forms.lemmas_in(written, self._language)
        for lemma in lemmas:
            for wanted in self._wanted_by_lemma.get(lemma, ()):
                matches[wanted] = _Match(wanted, spelling)
        for match in self._matches_by_spelling.get(spelling, ()):
            matches[match.wanted] = match
        self[written] = tuple(matches.values())
        return self[written]

    def find(self, paragraph: str, words: list[str]) -> Iterator[tuple[_Match, Span]]:
        """Yield each match in a paragraph with its span, given the paragraph's words."""
        # Most paragraphs have no match, and this test is much faster than the loop below.
        if not any(map(self.__getitem__, words)):
            return
        end = 0
        for written in words:
            start = paragraph.index(written, end)
            end = start + len(written)
            for match in self[written]:
                if match.wanted not in self.phrases:
                    yield match, (start, end)
                    continue
                span = _phrase_span(paragraph, start, match.wanted, self._language)
                if span:
                    yield match, span


def sample_corpus(
    words: Sequence[str], corpus: str, most: int, seed: int, language: str = ENGLISH
) -> tuple[dict[str, Sample], int]:
    """Sample up to `most` uses of each form of each word. Return the samples, and the corpus's size in words."""
    for word in words:
        if not _WORD.search(word):
            raise WicexpError(f"{word!r:.60} is not a word.")
    samples = {word: Sample(most, seed) for word in words}
    unspaced_words = [word for word in words if UNSPACED.search(word)]
    matcher = _Matcher([word for word in words if word not in unspaced_words], language)
    corpus_size = 0
    for place, paragraph, written_words in _paragraphs(corpus):
        corpus_size += len(written_words)
        for word in unspaced_words:
            if word in paragraph:
                for span in occurrences(paragraph, word):
                    samples[word].offer(word, place, paragraph, span)
        for match, span in matcher.find(paragraph, written_words):
            samples[match.wanted].offer(match.form, place, paragraph, span)
    return samples, corpus_size


def opening_paragraphs(corpus: str) -> list[str]:
    """Return enough of a corpus's start to tell its language from."""
    return [paragraph for _, paragraph, _ in islice(_paragraphs(corpus), SAMPLE_SIZE)]


def count_words(corpus: str) -> Counter[str]:
    """Count the words that are written in lower case, which leaves out names.

    Only the start of a large corpus is read, which is enough to find the most common words.
    """
    counts = Counter[str]()
    words_read = 0
    for text in _document_texts(corpus, ordered_by_content=True):
        words = _WORD.findall(text)
        counts.update(words)
        words_read += len(words)
        if words_read > _MOST_WORDS_COUNTED or len(counts) > _MOST_DISTINCT_WORDS:
            break
    lower_case_counts = {word: count for word, count in counts.items() if word == word.lower() and word.isalpha()}
    return Counter(lower_case_counts)


def _document_texts(corpus: str, *, ordered_by_content: bool = False) -> Iterator[str]:
    """Yield each document's prose, with one paragraph per line.

    Files are read in the order of their names or, with `ordered_by_content`, in the order of their checksums.
    """
    source = source_at("text", corpus)
    files = sorted(source.files, key=_content_key) if ordered_by_content else source.files
    notes = Notes()
    is_empty = True
    # disable=None hides the progress bar if stderr is not a TTY.
    for path in tqdm(files, desc="Reading", unit="file", leave=False, disable=None):
        for document in read_documents(path, notes):
            # JSON can hold a lone surrogate (half of an emoji), which cannot be encoded as UTF-8.
            text = _LONE_SURROGATE.sub("\N{REPLACEMENT CHARACTER}", document.prose(notes)).strip("\n")
            if text:
                is_empty = False
                yield text
    if is_empty:
        raise source.empty_corpus_error(notes)


def _content_key(path: Path) -> tuple[str, int]:
    return checksum(path, size=_BYTES_THAT_ORDER_A_FILE), path.stat().st_size


def _paragraphs(corpus: str) -> Iterator[tuple[Place, str, list[str]]]:
    """Yield each paragraph's place, text and words."""
    for text in _document_texts(corpus):
        document = zlib.crc32(text.encode())
        words_before = 0
        for paragraph in text.split("\n"):
            if paragraph:
                words = _WORD.findall(paragraph)
                yield Place(document, words_before), paragraph, words
                words_before += len(words)


def _phrase_span(paragraph: str, start: int, phrase: str, language: str) -> Span | None:
    """Return the span of the phrase if a form of the phrase begins at `start`, or else None."""
    # This is a generous bound on the length of the phrase when inflected.
    longest_form = 2 * len(phrase) + 20
    spans = occurrences(paragraph[start : start + longest_form], phrase, language)
    if not spans:
        return None
    form_start, form_end = spans[0]
    return (start, start + form_end) if form_start == 0 else None
