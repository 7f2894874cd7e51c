"""From a user's sentence, and a word, a mark or character offsets, to the words that an encoder reads."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from itertools import pairwise, takewhile

import regex

from wicexp.data.text import forms
from wicexp.data.text.languages import is_english_word
from wicexp.data.text.marks import Unmarked, without_marks
from wicexp.data.text.targets import Target, require_on_word
from wicexp.data.text.tokenizer import Token, Tokenizer
from wicexp.data.text.uses import Pair, Span, Use, Words, words_between
from wicexp.errors import WicexpError

WINDOW = 64
"""The tokens that are read on each side of the focus word."""
_CASED, _PLAIN = Tokenizer(lowercase=False), Tokenizer()
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_WIDEST_CONTEXT = 2000
"""In characters on each side, for text that has few spaces."""
_MOST_LISTED = 5
_MOST_MARKED_WORDS = 8
_PARTICLES = regex.compile(
    "about|across|along|apart|around|aside|away|back|by|down|forward|in|off|on|out|over|round|through|together|up"
)
_ADVICE = " If its parts stand far apart, give its offsets, or mark it as <t>word</t>."
_MOST_BETWEEN = 4
"""The words that may stand between a verb and its particle, as in "turn the old radio down"."""


def find_use(sentence: str, word: str | None, span: Span | None, side: str = "") -> Use:
    """Find a word by its offsets, by a mark or by its forms. `side` is the sentence's number, for messages."""
    target = locate(sentence, word, span, side)
    use = use_of(target)
    require_on_word([target])
    return use


def locate(sentence: str, word: str | None, span: Span | None, side: str = "") -> Target:
    """The sentence without its marks, and the target's characters there. Offsets come first, and then marks."""
    name, word = f"sentence{side}", (word or "").strip()
    if not sentence.strip():
        raise WicexpError(f"{name} is empty.")
    unmarked = without_marks(sentence, name)
    text = unmarked.text
    if span is not None:
        start, end = _meant(sentence, unmarked, word, (span[0], span[1]))
        if not 0 <= start < end <= len(text):
            cause = "ends past" if max(span) > len(sentence) else "is not a stretch of"
            raise WicexpError(f"The offset {span[0]}:{span[1]} {cause} {name}, which has {len(sentence):,} characters.")
        is_exact = text[start:end].casefold() == word.casefold()
        found = [(start, end)] if is_exact or not word else occurrences(text, word)
        return Target(text, (start, end), word, found, name)
    found = occurrences(text, word) if word else []
    if marked := _marked(unmarked, word, found, name):
        # A mark is the way to point at a form that wicexp cannot know, so it is trusted unless it is on another word.
        is_trusted = not found and not is_english_word(text[slice(*marked)], text)
        return Target(text, marked, word, [marked] if is_trusted else found, name)
    if not word:
        raise WicexpError(
            f"There is no focus word for {name}. Give the word or its offsets, or mark it as <t>word</t>."
        )
    return Target(text, _only(found, text, word, side), word, found, name)


def use_of(target: Target) -> Use:
    return use_at(target.sentence, target.span, target.name)


def use_at(sentence: str, span: Span, name: str = "the sentence") -> Use:
    """The use of the word at these very characters."""
    # Where words have no spaces between them, only the offsets can tell where one ends.
    cuts = [at for at in span if 0 < at < len(sentence) and UNSPACED.search(sentence, at - 1, at + 1)]
    tokens = [
        Token(token.text, token.start + first, token.end + first)
        for first, last in zip([0, *cuts], [*cuts, len(sentence)], strict=True)
        for token in _CASED.tokenize(sentence[first:last])
    ]
    return _use(sentence, tokens, span, name)


def uses_at(text: str, spans: list[Span]) -> list[Use]:
    """`use_at` for each of many spans in one text, in a time that grows only in step with their number."""
    chunks = [chunk.span() for chunk in regex.finditer(r"\S+", text)]
    chunk_starts = [start for start, _ in chunks]
    uses = []
    for start, end in spans:
        # Each chunk between spaces has a token or more, so this many on each side fill the window.
        first_chunk = max(0, bisect_right(chunk_starts, start) - 1 - WINDOW)
        last_chunk = min(len(chunks), bisect_left(chunk_starts, end) + WINDOW) - 1
        first = max(chunks[first_chunk][0], start - _WIDEST_CONTEXT)
        last = min(chunks[last_chunk][1], end + _WIDEST_CONTEXT)
        uses.append(use_at(text[first:last], (start - first, end - first)))
    return uses


def _meant(sentence: str, unmarked: Unmarked, word: str, span: Span) -> Span:
    """Offsets count characters. If they then miss the word, they may count without the marks, or as JavaScript does
    in UTF-16, or in bytes."""
    if (sentence.isascii() and not unmarked.cuts) or min(span) < 0:
        return span
    text, usual = unmarked.text, unmarked.moved(span)
    in_utf16, in_bytes = (
        unmarked.moved(_counted_in(sentence, span, *units)) for units in (("utf-16-le", 2), ("utf-8", 1))
    )
    readings = [usual, span, in_utf16, in_bytes]
    marks = [mark.span for mark in unmarked.marks]
    if len(set(readings)) == 1 or (not marks and text[slice(*usual)].casefold() == word.casefold() != ""):
        return usual
    for targets in (marks, occurrences(text, word) if word else []):
        if hits := [reading for reading in readings if reading in targets]:
            return hits[0]
    return next((reading for reading in readings[:3] if _is_whole_words(text, reading)), usual)


def _counted_in(sentence: str, span: Span, encoding: str, size: int) -> Span:
    units = sentence.encode(encoding, "replace")
    start, end = (len(units[: size * at].decode(encoding, "ignore")) + max(0, at - len(units) // size) for at in span)
    return start, end


def _is_whole_words(text: str, span: Span) -> bool:
    start, end = span
    if not (start < end <= len(text) and text[start].isalnum() and text[end - 1].isalnum()):
        return False
    return bool(UNSPACED.search(text, start, end)) or not (
        text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
    )


def _marked(unmarked: Unmarked, word: str, found: list[Span], name: str) -> Span | None:
    """Bold and the like mark the target only where they don't contradict the word."""
    starts, ends = [start for start, _ in found], [end for _, end in found]
    marks = [mark for mark in unmarked.marks if len(unmarked.text[slice(*mark.span)].split()) <= _MOST_MARKED_WORDS]
    on_the_word = [mark for mark in marks if bisect_left(starts, mark.span[1]) > bisect_right(ends, mark.span[0])]
    others = [] if found else [mark for mark in marks if not (word and mark.is_style)]
    targets = [mark.span for mark in marks if mark.is_target]
    spans = targets or [_word_within(mark.span, found) for mark in on_the_word] or [mark.span for mark in others]
    if len(spans) < 2:
        return next(iter(spans), None)
    if " " in word.replace("_", " ") or not unmarked.text[spans[0][1] : spans[1][0]].strip(" -"):
        return main_part(unmarked.text, spans)
    raise WicexpError(f"{name} has {len(spans):,} marked words. Mark only the one that is meant.")


def _word_within(marked: Span, found: list[Span]) -> Span:
    """A phrase in bold tells which use of the word is meant, but is not itself the target."""
    inside = [(start, end) for start, end in found if marked[0] <= start and end <= marked[1]]
    return inside[0] if len(inside) == 1 else marked


def main_part(sentence: str, spans: list[Span]) -> Span:
    """Of a target in several parts: all of them if they stand together, and else the longest, such as the verb."""
    spans = sorted(spans)
    if not any(sentence[end:start].strip(" -'’") for (_, end), (start, _) in pairwise(spans)):
        return spans[0][0], spans[-1][1]
    return max(spans, key=lambda span: span[1] - span[0])


def find_pair(
    sentence1: str, sentence2: str, word: str | None = None, span1: Span | None = None, span2: Span | None = None
) -> Pair:
    """Find the focus word in two sentences, by any of its forms or by its characters."""
    targets = locate(sentence1, word, span1, "1"), locate(sentence2, word, span2, "2")
    first, second = map(use_of, targets)
    require_on_word(targets)
    return Pair(word or first.words[first.focus], "", (first, second))


def occurrences(sentence: str, word: str) -> list[Span]:
    """The spans of the word's forms."""
    if UNSPACED.search(word):
        return [match.span() for match in regex.finditer(regex.escape(word.strip()), sentence)]
    return _occurrences(_CASED.tokenize(sentence), word)


def windowed(use: Use, reach: int = WINDOW) -> Use:
    first = max(0, use.focus - reach)
    return Use(words_between(use.words, first, use.focus + reach + 1), use.focus - first)


def _occurrences(tokens: list[Token], word: str) -> list[Span]:
    wanted = _PLAIN.words(word.replace("_", " "))
    words = [token.text.lower() if token.text.isascii() else "".join(_PLAIN.words(token.text)) for token in tokens]

    def spans(matches: Callable[[str, str], bool]) -> list[Span]:
        starts = [at for at in range(len(words) - len(wanted) + 1) if wanted and matches(words[at], wanted[0])]
        whole = (at for at in starts if all(map(matches, words[at + 1 : at + len(wanted)], wanted[1:])))
        return [(tokens[at].start, tokens[at + len(wanted) - 1].end) for at in whole]

    def apart() -> list[Span]:
        if len(wanted) != 2 or not _PARTICLES.fullmatch(wanted[1]):
            return []
        verbs = [at for at, form in enumerate(words) if forms.may_be_form(form, wanted[0])]
        clauses = ((at, takewhile(_is_word, words[at + 1 : at + 2 + _MOST_BETWEEN])) for at in verbs)
        return [(tokens[at].start, tokens[at].end) for at, clause in clauses if wanted[1] in clause]

    return spans(forms.is_form) or spans(forms.may_be_form) or apart()


def _is_word(token: str) -> bool:
    return token[-1:].isalnum()


def _only(spans: list[Span], sentence: str, word: str, side: str) -> Span:
    if not spans:
        raise WicexpError(f"No form of {word[:60]!r} is in sentence{side}.{_ADVICE * (' ' in word)}")
    if len(spans) > 1:
        times = "twice" if len(spans) == 2 else f"{len(spans):,} times"
        found = ", ".join(f"{start}:{end} ({sentence[start:end]})" for start, end in spans[:_MOST_LISTED])
        raise WicexpError(
            f"{word[:60]!r} occurs {times} in sentence{side}, at {found}{', ...' * (len(spans) > _MOST_LISTED)}. "
            f"Say which is meant with start{side} and end{side}, or --span{side} {spans[0][0]}:{spans[0][1]}."
        )
    return spans[0]


def _use(sentence: str, tokens: list[Token], span: Span, name: str) -> Use:
    """All tokens that the span touches become one word."""
    touched = [at for at, token in enumerate(tokens) if token.start < span[1] and token.end > span[0]]
    if not touched:
        raise WicexpError(f"The offset {span[0]}:{span[1]} points at no word of {name}.")
    first, last = touched[0], touched[-1]
    focus = tokens[first].text if first == last else " ".join(sentence[tokens[first].start : tokens[last].end].split())
    joined = Token(focus, tokens[first].start, tokens[last].end)
    return windowed(Use(Words.of(sentence, [*tokens[:first], joined, *tokens[last + 1 :]]), first))
