"""From a user's sentence, and a word or character offsets, to the words that an encoder reads."""

from collections.abc import Callable

import regex

from wicexp.errors import WicexpError
from wicexp.text import forms
from wicexp.text.tokenizer import Token, Tokenizer
from wicexp.text.uses import Pair, Use

WINDOW = 64
"""The tokens that are read on each side of the focus word."""
Span = tuple[int, int]

_CASED, _PLAIN = Tokenizer(lowercase=False), Tokenizer()
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_MOST_LISTED = 5


def find_use(sentence: str, word: str | None, span: Span | None, side: str = "") -> Use:
    """Offsets win over the word. `side` is the sentence's number, for messages."""
    name = f"sentence{side}"
    if not sentence.strip():
        raise WicexpError(f"{name} is empty.")
    if span is None:
        if not (word or "").strip():
            raise WicexpError(f"There is no focus word for {name}. Give the word, or its offsets.")
        tokens = _CASED.tokenize(sentence)
        span = _only(_occurrences(sentence, tokens, str(word)), sentence, str(word).strip(), side)
        if not _UNSPACED.search(sentence, *span):
            return _use(sentence, tokens, span, name)
    start, end = span
    if not 0 <= start < end <= len(sentence):
        cause = "ends past" if max(span) > len(sentence) else "is not a stretch of"
        raise WicexpError(f"The offset {start}:{end} {cause} {name}, which has {len(sentence):,} characters.")
    # Where words have no spaces between them, only the offsets can tell where one ends.
    cuts = [at for at in span if 0 < at < len(sentence) and _UNSPACED.search(sentence, at - 1, at + 1)]
    tokens = [
        Token(token.text, token.start + first, token.end + first)
        for first, last in zip([0, *cuts], [*cuts, len(sentence)], strict=True)
        for token in _CASED.tokenize(sentence[first:last])
    ]
    return _use(sentence, tokens, span, name)


def find_pair(
    sentence1: str, sentence2: str, word: str | None = None, span1: Span | None = None, span2: Span | None = None
) -> Pair:
    """Find the focus word in two sentences, by any of its forms or by its characters."""
    first, second = find_use(sentence1, word, span1, "1"), find_use(sentence2, word, span2, "2")
    return Pair(word or first.words[first.focus], "", (first, second))


def occurrences(sentence: str, word: str) -> list[Span]:
    """The spans of the word's forms."""
    return _occurrences(sentence, _CASED.tokenize(sentence), word)


def windowed(use: Use, reach: int = WINDOW) -> Use:
    first = max(0, use.focus - reach)
    return Use(use.words[first : use.focus + reach + 1], use.focus - first)


def _occurrences(sentence: str, tokens: list[Token], word: str) -> list[Span]:
    if _UNSPACED.search(word):
        return [match.span() for match in regex.finditer(regex.escape(word.strip()), sentence)]
    wanted = _PLAIN.words(word.replace("_", " "))
    words = [token.text.lower() if token.text.isascii() else "".join(_PLAIN.words(token.text)) for token in tokens]

    def spans(matches: Callable[[str, str], bool]) -> list[Span]:
        starts = [at for at in range(len(words) - len(wanted) + 1) if wanted and matches(words[at], wanted[0])]
        whole = (at for at in starts if all(map(matches, words[at + 1 : at + len(wanted)], wanted[1:])))
        return [(tokens[at].start, tokens[at + len(wanted) - 1].end) for at in whole]

    return spans(forms.is_form) or spans(forms.may_be_form)


def _only(spans: list[Span], sentence: str, word: str, side: str) -> Span:
    if not spans:
        raise WicexpError(f"No form of {word[:60]!r} is in sentence{side}.")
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
    words = [token.text for token in tokens]
    return windowed(Use((*words[:first], focus, *words[last + 1 :]), first))
