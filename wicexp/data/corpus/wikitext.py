"""Wikipedia as clean prose: from MediaWiki markup, and from what extractors leave behind."""

import html
import re
from collections import Counter
from collections.abc import Iterator

import mwparserfromhell
from mwparserfromhell.nodes import ExternalLink, Heading, HTMLEntity, Tag, Template, Text, Wikilink
from mwparserfromhell.wikicode import Wikicode

from wicexp.data.corpus.notes import Notes

_HOLE = "\ue000"
"""Stands where markup would have shown words that we cannot know."""
_LIST_ITEM = "\ue001"

# These are over half of a dump. Cutting them out first spares the parser, which is the slow part.
_COMMENT_OR_REFERENCE = re.compile(
    r"<!--.*?(?:-->|\Z)|<ref\b[^<>]*/>|<ref\b[^<>]*>(?:(?!<ref\b).)*?</ref\s*>", re.S | re.I
)
_TABLE_EDGE = re.compile(r"^[ :]*(\{\|)|^ *\|\}(?!\})", re.M)
_BACK_MATTER = re.compile(
    r"^== *(?:see also|references|notes|footnotes|further reading|external links|bibliography) *==\s*$", re.I | re.M
)
_EMPHASIS = re.compile(r"'{2,5}")
_NOT_A_LINK_TO_READ = re.compile(r"(?i:file|image|media|category):|(?!wikt:)[a-z]{2,3}(?:-[a-z]+)*:(?!\s)|simple:")
_BLOCK_TAGS = {"table", "gallery", "timeline", "imagemap", "references", "ref", "pre", "source", "syntaxhighlight"}
_HOLE_TAGS = {"math", "chem", "ce", "score", "hiero"}
_SILENT_TEMPLATE = re.compile(
    r"(?:sfn\w*|efn.*|refn|r|rp|ref.*|harv\w*|cite .*|citation.*|cn|fact|.* needed|clarify|dubious|when\??|who\??|which"
    r"|by whom\??|vague|sic|anchor|dead link|.*-inline|ipa.*|respell|pronunciation|audio|pp-.*|use .*|infobox.*)"
)
_TEMPLATE_TEXT = {"nbsp": " ", "ndash": "–", "mdash": "—", "snd": " – ", "spaced ndash": " – ", "'": "'", "'s": "'s"}
_WRAPPER_TEMPLATES = {"nowrap", "nobr", "small", "smaller", "big", "sc", "em", "abbr", "nihongo", "val", "ill", "angbr"}
_RANGE_WORDS = {"to", "and", "or", "by", "x", "-", "–"}

_BRACKET_WITH_HOLE = re.compile(rf" *\([^()\n{_HOLE}]*{_HOLE}[^()\n]*\)")
_HOLE_BETWEEN_SENTENCES = re.compile(rf"""(?:^|(?<=[.!?])|(?<=[.!?]["”)]))[ {_HOLE}]*{_HOLE}(?= *$| *[A-Z"“])""")
_SENTENCE_GAP = re.compile(r"""(?:(?<=[.!?])|(?<=[.!?]["”)])) +(?=[^a-z])""")

_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*(?: [a-zA-Z-]+ ?=[^<>\n]*)? ?/?>")
_PLACEHOLDER = re.compile(r"formula_\d+|codice_\d+")
_MAGIC_WORD = re.compile(r"__[A-Z]+__")
_LINK = re.compile(r"\[\[(?:[^][|\n]*\|)?([^][|\n]*)\]\]")
_EMPTY_BRACKETS = re.compile(r"""\((?:[ ,;:"'/–-]|or\b|and\b)*\)""")
_EMPTY_SQUARE_BRACKETS = re.compile(r"\[ *\]")
_LOOSE_BRACKET_START = re.compile(r"\([ ,;:]+")
_LOOSE_BRACKET_END_REVERSED = re.compile(r"\)[ ,;:]*[,;:]")
_FINISHED_IN_ENGLISH = re.compile(r"""[.!?]["'”’)\]]*$""")
_FINISHED = re.compile(r"""[.!?。！？।؟۔։።]["'”’“»«」』）)\]]*$""")
_GAP_BEFORE_MARK = re.compile(r" (?<=[^\W_] )(?=[,.](?:\s|$))")
_MARK_AFTER_WORD = re.compile(r"[,.](?<=\w\w[,.])(?:\s|$)")
_PICTURE = r"[^][|:\n]{1,30}:[^][|\n]{1,250}\.(?:jpe?g|png|svg|gif|tiff?|webp|og[agv]|webm|pdf) *[]|]"
_EDGE = re.compile(
    r"\{\{|\}\}|\{\||\[\[|\]\]|\[(?=//|[a-zA-Z]{2,12}:)|\]"
    r"|<(?P<slash>/?)(?:(?P<tag>\w+)|(?=[^\s<>]))(?=(?P<rest>[^<>]{0,500}>)?)"
)
_OPENERS = {"}}": "{{", "]]": "[[", "]": "["}
_NEVER_CLOSED = {"br", "hr", "wbr"}
MOST_OPEN = 200
"""The templates, tables, links and tags that may be open at once in a page."""
_HEADING_WORDS = 5


def strip_markup(markup: str, notes: Notes, namespaces: tuple[str, ...] = (), cleaning: int = 2) -> str:
    """The running text of a page, one paragraph a line, for `tidy` to finish.

    `namespaces` are the wiki's own names for files and categories, in lower case.
    """
    markup = _BACK_MATTER.split(_COMMENT_OR_REFERENCE.sub("", markup), maxsplit=1)[0]
    markup = _EMPHASIS.sub("", _without_tables(markup))
    if _is_broken(markup):
        notes.add("pages skipped for their broken markup")
        return ""
    if cleaning > 1:
        markup = _in_english(markup, namespaces)
    text = _render(mwparserfromhell.parse(markup, skip_style_tags=True))
    paragraphs = []
    for line in map(str.strip, text.split("\n")):
        is_item, line = line.startswith(_LIST_ITEM), line.replace(_LIST_ITEM, "").strip()
        if line.startswith(("|", "!")) or (is_item and not _is_finished(line, cleaning)):
            notes.add("headings and list lines skipped")
        else:
            paragraphs.append(line)
    return "\n".join(paragraphs)


def _is_broken(markup: str) -> bool:
    """The parser searches the rest of the page for each bracket or tag that is never closed, and recurses into each."""
    opened = Counter[str]()
    total = 0
    for edge in _EDGE.finditer(markup):
        name = (edge["tag"] or _OPENERS.get(edge[0], edge[0])).lower()
        if edge["slash"] or edge[0] in _OPENERS:
            step = -min(1, opened[name])
        elif edge["rest"] and (name in _NEVER_CLOSED or edge["rest"].endswith("/>")):
            step = 0
        else:
            step = 1
        opened[name] += step
        if (total := total + step) > MOST_OPEN:
            return True
    return False


def _in_english(markup: str, namespaces: tuple[str, ...]) -> str:
    """Call every link to a file or a category a file. A wiki's older names for files are not in its dump."""
    named = "".join(rf"|{re.escape(name)} *:" for name in namespaces)
    return re.sub(rf"(?i)\[\[ *(?={_PICTURE}{named})", "[[File:", markup)


def with_holes_marked(text: str) -> str:
    """An extractor drops templates without a trace, but for the space before a comma or a full stop."""
    marked, holes = _GAP_BEFORE_MARK.subn(f" {_HOLE}", text)
    is_tokenised = holes > 3 * len(_MARK_AFTER_WORD.findall(text)) if holes else False
    return text if is_tokenised else marked


def tidy(text: str, notes: Notes, cleaning: int = 2) -> str:
    """Remove the tags, empty brackets, headings and sentences with holes that remain in extracted text."""
    if "&" in text:
        text = html.unescape(text)
    if "_" in text:
        text = _PLACEHOLDER.sub(_HOLE, text)
    text = _LINK.sub(r"\1", _MAGIC_WORD.sub("", _TAG.sub(_tag_gap, text)))
    text = _LOOSE_BRACKET_START.sub("(", _EMPTY_SQUARE_BRACKETS.sub("", _EMPTY_BRACKETS.sub("", text)))
    # Matched backwards, since a pattern that starts with one fixed character is found several times as fast.
    text = _LOOSE_BRACKET_END_REVERSED.sub(")", text[::-1])[::-1]
    lines = [line.removeprefix("BULLET::::-") for line in map(str.strip, text.split("\n")) if line]
    prose = [line for line in lines if not _is_heading(line, cleaning)]
    notes.add("headings and list lines skipped", len(lines) - len(prose))
    return "\n".join(_without_holes(line, notes) if _HOLE in line else line for line in prose)


def _without_holes(line: str, notes: Notes) -> str:
    sentences = _SENTENCE_GAP.split(_HOLE_BETWEEN_SENTENCES.sub("", _BRACKET_WITH_HOLE.sub("", line)))
    whole = [sentence for sentence in sentences if _HOLE not in sentence]
    notes.add("sentences with a formula or an unknown template skipped", len(sentences) - len(whole))
    return " ".join(whole)


def _tag_gap(tag: re.Match[str]) -> str:
    return tag[0] if tag[0].lower() == "<unk>" else " " if tag[0].lower().startswith("<br") else ""


def _is_finished(line: str, cleaning: int) -> bool:
    return bool((_FINISHED if cleaning > 1 else _FINISHED_IN_ENGLISH).search(line[-20:]))


def _is_heading(line: str, cleaning: int) -> bool:
    is_short = len(line) < 100 and len(line.split()) <= _HEADING_WORDS
    return line.startswith("Section::::") or (is_short and not _is_finished(line, cleaning))


def _without_tables(markup: str) -> str:
    kept, start, depth = [], 0, 0
    for edge in _TABLE_EDGE.finditer(markup):
        if edge[1]:
            if depth == 0:
                kept.append(markup[start : edge.start()])
                start = edge.start()
            depth += 1
        elif depth:
            depth -= 1
            start = edge.end()
    return "".join(kept) + markup[start:]


def _render(code: Wikicode) -> str:
    return "".join(_pieces(code))


def _pieces(code: Wikicode) -> Iterator[str]:
    for node in code.nodes:
        if isinstance(node, Text):
            yield node.value
        elif isinstance(node, Wikilink):
            if not _NOT_A_LINK_TO_READ.match(str(node.title).strip()):
                yield _render(node.text or node.title).lstrip(":")
        elif isinstance(node, Template):
            yield _template_text(node)
        elif isinstance(node, Tag):
            yield _tag_text(node)
        elif isinstance(node, HTMLEntity):
            yield node.normalize()
        elif isinstance(node, ExternalLink):
            yield _render(node.title) if node.title else "" if node.brackets else _HOLE
        elif isinstance(node, Heading):
            yield "\n"


def _tag_text(tag: Tag) -> str:
    name = str(tag.tag).lower()
    if name in ("li", "dd", "dt") and tag.wiki_markup:
        return _LIST_ITEM
    if name in _HOLE_TAGS:
        return _HOLE
    return " " if name == "br" or name in _BLOCK_TAGS else _render(tag.contents)


def _template_text(template: Template) -> str:
    """What the commonest inline templates show. Any other leaves a hole."""
    name = str(template.name).strip().lower().replace("_", " ")
    if _SILENT_TEMPLATE.fullmatch(name):
        return ""
    if name in _TEMPLATE_TEXT:
        return _TEMPLATE_TEXT[name]
    values = [_render(param.value).strip() for param in template.params if str(param.name).strip().isdigit()]
    if not values:
        return _HOLE
    if name in ("convert", "cvt") and len(values) > 1:
        return " ".join(values[:4] if values[1] in _RANGE_WORDS else values[:2])
    if name in ("lang", "transl"):
        return values[-1]
    if name == "as of":
        return f"{'as' if template.has('lc') else 'As'} of {values[0]}"
    return values[0] if name in _WRAPPER_TEMPLATES else _HOLE
