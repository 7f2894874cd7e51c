"""Targets that are marked in the text itself, as in <word>bank</word>, <b> bank </b> or [TGT] bank [TGT]."""

import re
from bisect import bisect_right
from itertools import accumulate
from typing import NamedTuple

from wicexp.data.text.uses import Span
from wicexp.errors import WicexpError

_EDGE = re.compile(
    r"<(?P<slash>/?)(?P<tag>[a-z][\w-]{0,20})(?:\s[^<>]{0,200})?>|\[(?P<bar>/?)(?P<label>tgt|target|word)\]"
    r"|(?P<opener>(?<![\w*])\*\*(?=\w)|\[\[)|(?P<closer>(?<=\w)\*\*(?![\w*])|\]\])",
    re.I,
)
_OF_TARGETS = {"word", "target", "tgt", "t", "w", "head"}
"""These mean nothing else, so one that is left open is a fault, and a second one without its slash closes it."""
_OF_STYLE = {"i", "em", "u", "a", "p", "div", "span", "sup", "sub", "s", "code"}


class Mark(NamedTuple):
    span: Span
    name: str

    @property
    def is_target(self) -> bool:
        return self.name in _OF_TARGETS

    @property
    def is_style(self) -> bool:
        """Whether it is more likely to be left over from a web page than to mark the target."""
        return self.name in _OF_STYLE


class Unmarked(NamedTuple):
    text: str
    marks: list[Mark]
    """The innermost ones, in order."""
    cuts: list[Span]
    """What was taken out of the original."""

    def moved(self, span: Span) -> Span:
        """From the original's characters to those of `text`."""
        start, end = (at - sum(min(b, at) - a for a, b in self.cuts if a < at) for at in span)
        return start, end

    def in_original(self, span: Span) -> Span:
        """From the characters of `text` to those of the original."""
        start, end = span
        for first, last in self.cuts:
            start += last - first if first <= start else 0
            end += last - first if first < end else 0
        return start, end


def without_marks(sentence: str, name: str = "the sentence") -> Unmarked:
    """A tag that has no partner, such as <br> or <unk>, is text like any other."""
    opened: dict[str, Span] = {}
    pairs: list[tuple[Span, Span, str]] = []
    for edge in _EDGE.finditer(sentence):
        tag = (edge["tag"] or edge["label"] or edge[0].replace("]", "[")).lower()
        closes = edge["slash"] or edge["bar"] or edge["closer"] or (tag in _OF_TARGETS and tag in opened)
        if closes and tag in opened:
            pairs.append((opened.pop(tag), edge.span(), tag))
        elif not closes or tag in _OF_TARGETS:
            opened[tag] = edge.span()
    if unclosed := _OF_TARGETS & opened.keys():
        raise WicexpError(f"The mark {sentence[slice(*opened[min(unclosed)])][:30]} in {name} has no partner.")
    cuts = sorted(cut for opening, closing, _ in pairs for cut in _with_padding(sentence, opening, closing))
    cuts = [(max(a, before), b) for (a, b), (_, before) in zip(cuts, [(0, 0), *cuts], strict=False)]
    ends, removed = [b for _, b in cuts], list(accumulate((b - a for a, b in cuts), initial=0))
    text = "".join(sentence[a:b] for a, b in zip([0, *ends], [*(a for a, _ in cuts), None], strict=True))
    marks: list[Mark] = []
    for (start, _), (_, end), tag in pairs:  # An inner pair closes first.
        start, end = (at - removed[bisect_right(ends, at)] for at in (start, end))
        if marks and marks[-1].span[0] >= start:
            marks[-1] = (
                marks[-1]._replace(name=tag) if marks[-1].span == (start, end) and tag in _OF_TARGETS else marks[-1]
            )
        elif text[start:end].strip():
            marks.append(Mark((start, end), tag))
    return Unmarked(text, marks, cuts)


def _with_padding(sentence: str, opening: Span, closing: Span) -> tuple[Span, Span]:
    """A mark that stands between two spaces takes the inner one along."""
    (a, b), (c, d) = opening, closing
    if c - b > 2:
        b += sentence[b] == " " and not sentence[a - 1 : a].strip()
        c -= sentence[c - 1] == " " and not sentence[d : d + 1].isalnum()
    return (a, b), (c, d)
