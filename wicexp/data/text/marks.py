"""Targets that are marked in the text itself, as in <word>bank</word>, <b> bank </b> or [TGT] bank [TGT]."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from wicexp.data.text.uses import Span
from wicexp.errors import WicexpError

_DELIMITER = re.compile(
    r"""
      <(?P<tag_slash>/?)(?P<tag>[a-z][\w-]{0,20})(?:\s[^<>]{0,200})?>  # <b>, </b> or <head id="1">
    | \[(?P<label_slash>/?)(?P<label>tgt|target|word)\]                # [TGT] or [/TGT]
    | (?P<opener> (?<![\w*])\*\*(?=\w) | \[\[ )                        # Markdown's bold, or a wiki's link
    | (?P<closer> (?<=\w)\*\*(?![\w*]) | \]\] )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_TARGET_TAGS = {"word", "target", "tgt", "t", "w", "head"}
"""Tags that can only mark a target. They must be closed, but the slash is optional, as in [TGT] bank [TGT]."""
_STYLE_TAGS = {"i", "em", "u", "a", "p", "div", "span", "sup", "sub", "s", "code"}


class Mark(NamedTuple):
    """A marked span, as offsets into the text after marks are removed, and the name of its tag."""

    span: Span
    tag: str

    @property
    def is_target(self) -> bool:
        """Whether the tag can mean nothing but the target."""
        return self.tag in _TARGET_TAGS

    @property
    def is_style(self) -> bool:
        """Whether the tag is more likely to be left over from a web page than to mark the target."""
        return self.tag in _STYLE_TAGS


class Unmarked(NamedTuple):
    """A sentence with its marks removed, and the positions of the marks."""

    text: str
    marks: list[Mark]
    """The innermost marks, in order."""
    removed: list[Span]
    """The spans that were taken out of the original, in order."""

    def from_original(self, span: Span) -> Span:
        """Convert offsets into the original sentence to offsets into `text`."""

        def convert(offset: int) -> int:
            removed_before = sum(min(end, offset) - start for start, end in self.removed if start < offset)
            return offset - removed_before

        return convert(span[0]), convert(span[1])

    def in_original(self, span: Span) -> Span:
        """Convert offsets into `text` to offsets into the original sentence."""
        start, end = span
        for removed_start, removed_end in self.removed:
            if removed_start <= start:
                start += removed_end - removed_start
            if removed_start < end:
                end += removed_end - removed_start
        return start, end


class _DelimiterPair(NamedTuple):
    opening: Span
    closing: Span
    tag: str


def without_marks(sentence: str, name: str = "the sentence") -> Unmarked:
    """Take the marks out of a sentence. A tag that has no partner, such as <br> or <unk>, is text like any other."""
    pairs = _delimiter_pairs(sentence, name)
    delimiters = sorted(span for pair in pairs for span in _with_padding(sentence, pair))
    removed = []
    kept_text = []
    previous_end = 0
    for start, end in delimiters:
        start = max(start, previous_end)  # Two delimiters may claim the same space.
        removed.append((start, end))
        kept_text.append(sentence[previous_end:start])
        previous_end = end
    text = "".join(kept_text) + sentence[previous_end:]
    return Unmarked(text, _innermost_marks(text, pairs, removed), removed)


def _delimiter_pairs(sentence: str, name: str) -> list[_DelimiterPair]:
    """Match opening and closing delimiters. Pairs are listed as they close, so inner pairs come first."""
    open_tags: dict[str, Span] = {}
    pairs = []
    for delimiter in _DELIMITER.finditer(sentence):
        # Delimiters without a name go by their opening symbols: "**" or "[[".
        opening_symbols = delimiter[0].replace("]]", "[[")
        tag = (delimiter["tag"] or delimiter["label"] or opening_symbols).lower()
        is_closing = bool(delimiter["tag_slash"] or delimiter["label_slash"] or delimiter["closer"])
        if tag in open_tags and (is_closing or tag in _TARGET_TAGS):
            pairs.append(_DelimiterPair(open_tags.pop(tag), delimiter.span(), tag))
        elif not is_closing or tag in _TARGET_TAGS:
            open_tags[tag] = delimiter.span()
    unclosed = _TARGET_TAGS & open_tags.keys()
    if unclosed:
        start, end = open_tags[min(unclosed)]
        raise WicexpError(f"The mark {sentence[start:end][:30]} in {name} has no partner.")
    return pairs


def _with_padding(sentence: str, pair: _DelimiterPair) -> tuple[Span, Span]:
    """Return the spans of the two delimiters, including the inner spaces of a padded mark such as "a <b> bank </b>"."""
    opening_start, opening_end = pair.opening
    closing_start, closing_end = pair.closing
    has_room_for_padding = closing_start - opening_end > 2
    if has_room_for_padding:
        character_before = sentence[opening_start - 1 : opening_start]
        character_after = sentence[closing_end : closing_end + 1]
        if sentence[opening_end] == " " and not character_before.strip():
            opening_end += 1
        if sentence[closing_start - 1] == " " and not character_after.isalnum():
            closing_start -= 1
    return (opening_start, opening_end), (closing_start, closing_end)


def _innermost_marks(text: str, pairs: list[_DelimiterPair], removed: list[Span]) -> list[Mark]:
    """Locate each delimiter pair in the unmarked text, leaving out pairs that are empty or enclose another pair."""
    removed_ends = [end for _, end in removed]
    removed_totals = list(accumulate((end - start for start, end in removed), initial=0))

    def in_text(offset: int) -> int:
        return offset - removed_totals[bisect_right(removed_ends, offset)]

    marks: list[Mark] = []
    for pair in pairs:
        start = in_text(pair.opening[0])
        end = in_text(pair.closing[1])
        encloses_previous = bool(marks) and marks[-1].span[0] >= start
        if encloses_previous:
            # In <t><b>bank</b></t>, the outer tag says that the word is the target.
            if marks[-1].span == (start, end) and pair.tag in _TARGET_TAGS:
                marks[-1] = Mark((start, end), pair.tag)
        elif text[start:end].strip():
            marks.append(Mark((start, end), pair.tag))
    return marks
