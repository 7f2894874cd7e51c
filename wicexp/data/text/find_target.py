"""Find the target in a user's sentence from a word, a mark or character offsets, and build a `Use`."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

import regex

from wicexp.data.text.languages import is_english_word, pair_language
from wicexp.data.text.marks import Mark, Unmarked, without_marks
from wicexp.data.text.offsets import intended_span
from wicexp.data.text.targets import Target, require_on_word
from wicexp.data.text.tokenizer import Token, Tokenizer
from wicexp.data.text.uses import Pair, Span, Use, Words, words_between
from wicexp.data.text.word_search import UNSPACED, occurrences
from wicexp.errors import WicexpError

WINDOW = 64
"""How many tokens are kept on each side of the target word."""

_WINDOW_IN_CHARACTERS = 2000
"""A second limit on each side, for text that has few spaces."""
_MOST_OCCURRENCES_LISTED = 5
_MOST_WORDS_IN_A_MARK = 8
_AFTER_AN_ELISION = regex.compile(r"(?<=\p{Latin}['’])\p{Latin}{3}")
_CASED = Tokenizer(lowercase=False)


def find_use(
    sentence: str,
    word: str | None = None,
    span: Span | None = None,
    side: str = "",
    *,
    occurrence: int | None = None,
    language: str | None = None,
) -> Use:
    """Tokenize a sentence and find its target word.

    The target is at `span` if that is given, or else at a mark such as `<t>bank</t>`, or else at a form of `word`.

    Args:
        sentence: Raw text. Marks are removed from it.
        word: The target word or phrase. Any inflection of it is found, such as "ran" for "run".
        span: The target's characters in `sentence`, as `(start, end)`.
        side: The number of the sentence in error messages, such as "1" for "sentence1".
        occurrence: Which form of `word` to take where there is no span and no mark: 0 for the first, and -1 for the
            last. By default, a sentence with several forms of `word` is refused.
        language: The code of the language whose inflections are looked for. By default, it is detected.

    Returns:
        The use, with at most 64 words on each side of the target.

    Raises:
        WicexpError: The target is missing or ambiguous, or the span or the mark is on another word than `word`.
    """
    target = locate(sentence, word, span, side, occurrence=occurrence, language=language)
    use = use_of(target)
    require_on_word([target])
    return use


def find_pair(
    sentence1: str,
    sentence2: str,
    word: str | None = None,
    span1: Span | None = None,
    span2: Span | None = None,
    *,
    occurrence1: int | None = None,
    occurrence2: int | None = None,
    language: str | None = None,
) -> Pair:
    """Tokenize two sentences and find the target word in each, as `find_use` does.

    Args:
        sentence1: The first sentence, as raw text.
        sentence2: The second sentence.
        word: The target word or phrase. Any inflection of it is found.
        span1: The target's characters in the first sentence, as `(start, end)`.
        span2: The target's characters in the second sentence.
        occurrence1: Which of several forms of `word` to take in the first sentence: 0 for the first, -1 for the last.
        occurrence2: Which of several forms of `word` to take in the second sentence.
        language: The code of the language whose inflections are looked for. By default, it is detected.

    Returns:
        The pair. Its lemma is `word`, or else the first sentence's target.

    Raises:
        WicexpError: A target is missing or ambiguous, or a span or a mark is on another word than `word`.
    """
    language = language or pair_language(sentence1, sentence2)
    first_target = locate(sentence1, word, span1, "1", occurrence=occurrence1, language=language)
    second_target = locate(sentence2, word, span2, "2", occurrence=occurrence2, language=language)
    first = use_of(first_target)
    second = use_of(second_target)
    require_on_word([first_target, second_target])
    lemma = word or first.words[first.focus]
    return Pair(lemma, part_of_speech="", uses=(first, second))


def locate(
    sentence: str,
    word: str | None,
    span: Span | None,
    side: str = "",
    *,
    occurrence: int | None = None,
    language: str | None = None,
) -> Target:
    """Remove a sentence's marks and find the target's span from `span`, else from a mark, else from `word`.

    `side` is "1" or "2" for a sentence of a pair, and is used only in error messages.
    """
    name = f"sentence{side}"
    word = (word or "").strip()
    if not sentence.strip():
        raise WicexpError(f"{name} is empty.")
    unmarked = without_marks(sentence, name)
    if span is not None:
        return _target_at_offsets(sentence, unmarked, word, (span[0], span[1]), name, language)

    text = unmarked.text
    word_spans = occurrences(text, word, language) if word else []
    marked_span = _marked_span(unmarked, word, word_spans, name)
    if marked_span:
        # Users mark forms that wicexp cannot recognise. So a mark counts as a form of `word`, unless `word` is found in
        # the sentence or the marked text is another English word.
        start, end = marked_span
        if not word_spans and not is_english_word(text[start:end], text):
            word_spans = [marked_span]
        return Target(text, marked_span, word, word_spans, name)

    if not word:
        raise WicexpError(
            f"There is no target word for {name}. Give the word or its offsets, or mark it as <t>word</t>."
        )
    chosen_span = _choose_occurrence(text, word, word_spans, occurrence, side)
    return Target(text, chosen_span, word, word_spans, name)


def use_of(target: Target) -> Use:
    """Tokenize the sentence of a target that `locate` found."""
    return use_at(target.sentence, target.span, target.name)


def use_at(sentence: str, span: Span, name: str = "the sentence") -> Use:
    """Return the use of the word at exactly these characters. All tokens that the span touches become one word."""
    tokens = _tokens_around(sentence, span)
    start, end = span
    touched = [index for index, token in enumerate(tokens) if token.start < end and token.end > start]
    if not touched:
        raise WicexpError(f"The offset {start}:{end} points at no word of {name}.")
    first = touched[0]
    last = touched[-1]
    target = tokens[first]
    if last > first:
        written = sentence[tokens[first].start : tokens[last].end]
        target = Token(" ".join(written.split()), tokens[first].start, tokens[last].end)
    words = Words.of(sentence, [*tokens[:first], target, *tokens[last + 1 :]])
    return crop_to_window(Use(words, first))


def uses_at(text: str, spans: list[Span]) -> list[Use]:
    """Return `use_at` for each of many spans in one text, tokenizing only the window around each."""
    chunks = list(regex.finditer(r"\S+", text))
    chunk_starts = [chunk.start() for chunk in chunks]
    uses = []
    for start, end in spans:
        # Each chunk between spaces has at least one token, so WINDOW chunks on each side fill the window.
        first_chunk = max(0, bisect_right(chunk_starts, start) - 1 - WINDOW)
        last_chunk = min(len(chunks), bisect_left(chunk_starts, end) + WINDOW) - 1
        window_start = max(chunks[first_chunk].start(), start - _WINDOW_IN_CHARACTERS)
        window_end = min(chunks[last_chunk].end(), end + _WINDOW_IN_CHARACTERS)
        uses.append(use_at(text[window_start:window_end], (start - window_start, end - window_start)))
    return uses


def crop_to_window(use: Use, reach: int = WINDOW) -> Use:
    """Shorten a use to at most `reach` words on each side of its target."""
    first = max(0, use.focus - reach)
    return Use(words_between(use.words, first, use.focus + reach + 1), use.focus - first)


def main_span(sentence: str, spans: list[Span]) -> Span:
    """Reduce the spans of a multi-word target to one: join adjacent spans, and otherwise take the longest span."""
    spans = sorted(spans)
    gaps = [sentence[end:start] for (_, end), (start, _) in pairwise(spans)]
    are_adjacent = not any(gap.strip(" -'’") for gap in gaps)
    if are_adjacent:
        return spans[0][0], spans[-1][1]
    return max(spans, key=lambda span: span[1] - span[0])


def _target_at_offsets(
    sentence: str, unmarked: Unmarked, word: str, span: Span, name: str, language: str | None
) -> Target:
    """Build the target at a user's offsets, which must lie inside the sentence."""
    text = unmarked.text
    start, end = intended_span(sentence, unmarked, word, span)
    if not 0 <= start < end <= len(text):
        cause = "ends past" if max(span) > len(sentence) else "is not a stretch of"
        raise WicexpError(f"The offset {span[0]}:{span[1]} {cause} {name}, which has {len(sentence):,} characters.")
    if not word or text[start:end].casefold() == word.casefold():
        word_spans = [(start, end)]
    else:
        word_spans = occurrences(text, word, language)
    return Target(text, (start, end), word, word_spans, name)


def _marked_span(unmarked: Unmarked, word: str, word_spans: list[Span], name: str) -> Span | None:
    """Return the span that the marks point at, or None if no mark is on the target."""
    spans = _spans_of_target_marks(unmarked, word, word_spans)
    if not spans:
        return None
    if len(spans) == 1:
        return spans[0]
    is_phrase = " " in word or "_" in word
    first_gap = unmarked.text[spans[0][1] : spans[1][0]]
    are_adjacent = not first_gap.strip(" -")
    if is_phrase or are_adjacent:
        return main_span(unmarked.text, spans)
    raise WicexpError(f"{name} has {len(spans):,} marked words. Mark only the one that is meant.")


def _spans_of_target_marks(unmarked: Unmarked, word: str, word_spans: list[Span]) -> list[Span]:
    """Return the spans of the marks that point at the target.

    A target tag such as <t> always counts. Other marks, such as bold, count only if they do not contradict `word`.
    """

    def is_short(mark: Mark) -> bool:
        start, end = mark.span
        return len(unmarked.text[start:end].split()) <= _MOST_WORDS_IN_A_MARK

    marks = [mark for mark in unmarked.marks if is_short(mark)]
    if any(mark.is_target for mark in marks):
        return [mark.span for mark in marks if mark.is_target]
    if word_spans:
        overlapping_marks = _marks_on_the_word(marks, word_spans)
        return [_word_within(mark.span, word_spans) for mark in overlapping_marks]
    if word:
        return [mark.span for mark in marks if not mark.is_style]
    return [mark.span for mark in marks]


def _marks_on_the_word(marks: list[Mark], word_spans: list[Span]) -> list[Mark]:
    """Select the marks that overlap a form of the word. Bisection keeps this quick in a long text."""
    word_starts = [start for start, _ in word_spans]
    word_ends = [end for _, end in word_spans]
    overlapping = []
    for mark in marks:
        start, end = mark.span
        words_started_before_mark_end = bisect_left(word_starts, end)
        words_ended_before_mark_start = bisect_right(word_ends, start)
        if words_started_before_mark_end > words_ended_before_mark_start:
            overlapping.append(mark)
    return overlapping


def _word_within(marked_span: Span, word_spans: list[Span]) -> Span:
    """Narrow a mark to the word inside. A phrase in bold shows which use is meant, but is not itself the target."""
    mark_start, mark_end = marked_span
    inside = [(start, end) for start, end in word_spans if mark_start <= start and end <= mark_end]
    return inside[0] if len(inside) == 1 else marked_span


def _choose_occurrence(sentence: str, word: str, spans: list[Span], occurrence: int | None, side: str) -> Span:
    """Return the span that `occurrence` selects, or the only span if it is None."""
    if not spans:
        message = f"No form of {word[:60]!r} is in sentence{side}."
        if " " in word:
            message += " If its parts stand far apart, give its offsets, or mark it as <t>word</t>."
        raise WicexpError(message)
    if occurrence is None and len(spans) == 1:
        return spans[0]
    if isinstance(occurrence, int) and -len(spans) <= occurrence < len(spans):
        return spans[occurrence]

    times = {1: "once", 2: "twice"}.get(len(spans), f"{len(spans):,} times")
    listed = ", ".join(f"{start}:{end} ({sentence[start:end]})" for start, end in spans[:_MOST_OCCURRENCES_LISTED])
    if len(spans) > _MOST_OCCURRENCES_LISTED:
        listed += ", ..."
    places = f"{word[:60]!r} occurs {times} in sentence{side}, at {listed}."
    if occurrence is not None:
        raise WicexpError(f"occurrence{side}={occurrence!r} is not valid: {places} Count from 0, or back from -1.")
    start, end = spans[0]
    error = WicexpError(f"{places} Say which is meant with start{side} and end{side}, or --span{side} {start}:{end}.")
    # A note shows in a traceback but not on the command line, which has no option `occurrence`.
    function_name = "find_pair" if side else "find_use"
    error.add_note(f"With {function_name}, occurrence{side}=0 takes the first.")
    raise error


def _tokens_around(sentence: str, span: Span) -> list[Token]:
    """Tokenize a sentence, and also split before `span` in "l'avocat", and at its ends in a script without spaces."""
    boundaries = [0]
    if _AFTER_AN_ELISION.match(sentence, span[0]):
        boundaries.append(span[0])
    for offset in span:
        if 0 < offset < len(sentence) and UNSPACED.search(sentence, offset - 1, offset + 1):
            boundaries.append(offset)
    boundaries.append(len(sentence))
    tokens = []
    for start, end in pairwise(boundaries):
        segment_tokens = _CASED.tokenize(sentence[start:end])
        tokens += [Token(token.text, start + token.start, start + token.end) for token in segment_tokens]
    return tokens
