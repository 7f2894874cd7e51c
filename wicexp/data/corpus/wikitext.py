"""Turn MediaWiki's markup into running text."""

import re
from collections import Counter

import mwparserfromhell
from mwparserfromhell.nodes import ExternalLink, Heading, HTMLEntity, Node, Tag, Template, Text, Wikilink
from mwparserfromhell.wikicode import Wikicode

from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.wiki_prose import HEADINGS_SKIPPED, HOLE, ends_a_sentence

MOST_OPEN = 200
"""How many templates, tables, links and tags may be open at once in a page."""

_LIST_ITEM = "\ue001"
"""A private-use character that marks the start of a list item."""

# Comments and references are over half of a dump. Removing them first saves time in the slow parser.
_COMMENT_OR_REFERENCE = re.compile(
    r"<!--.*?(?:-->|\Z)|<ref\b[^<>]*/>|<ref\b[^<>]*>(?:(?!<ref\b).)*?</ref\s*>", re.S | re.I
)
_TABLE_DELIMITER = re.compile(r"^[ :]*(?P<opener>\{\|)|^ *\|\}(?!\})", re.M)
_BACK_MATTER = re.compile(
    r"^== *(?:see also|references|notes|footnotes|further reading|external links|bibliography) *==\s*$", re.I | re.M
)
_EMPHASIS = re.compile(r"'{2,5}")

_DELIMITER = re.compile(
    r"""
      \{\{ | \}\} | \{\| | \[\[ | \]\]        # Templates, tables and links
    | \[(?=//|[a-zA-Z]{2,12}:) | \]           # External links
    | <(?P<slash>/?) (?:(?P<tag>\w+)|(?=[^\s<>])) (?=(?P<rest_of_tag>[^<>]{0,500}>)?)
    """,
    re.VERBOSE,
)
_OPENER_OF = {"}}": "{{", "]]": "[[", "]": "["}
_VOID_TAGS = {"br", "hr", "wbr"}

_PICTURE_LINK = r"[^][|:\n]{1,30}:[^][|\n]{1,250}\.(?:jpe?g|png|svg|gif|tiff?|webp|og[agv]|webm|pdf) *[]|]"
_UNREAD_LINK = re.compile(r"(?i:file|image|media|category):|(?!wikt:)[a-z]{2,3}(?:-[a-z]+)*:(?!\s)|simple:")
"""Matches the title of a link to a file, a category or another language's wiki, which shows no words in the text."""

_LIST_TAGS = {"li", "dd", "dt"}
_BLOCK_TAGS = {"table", "gallery", "timeline", "imagemap", "references", "ref", "pre", "source", "syntaxhighlight"}
_FORMULA_TAGS = {"math", "chem", "ce", "score", "hiero"}

_SILENT_TEMPLATE = re.compile(
    r"(?:sfn\w*|efn.*|refn|r|rp|ref.*|harv\w*|cite .*|citation.*|cn|fact|.* needed|clarify|dubious|when\??|who\??|which"
    r"|by whom\??|vague|sic|anchor|dead link|.*-inline|ipa.*|respell|pronunciation|audio|pp-.*|use .*|infobox.*)"
)
"""Matches the names of templates that can be dropped without leaving a gap in the sentence, such as citations."""
_TEMPLATE_TEXT = {"nbsp": " ", "ndash": "–", "mdash": "—", "snd": " – ", "spaced ndash": " – ", "'": "'", "'s": "'s"}
_WRAPPER_TEMPLATES = {"nowrap", "nobr", "small", "smaller", "big", "sc", "em", "abbr", "nihongo", "val", "ill", "angbr"}
"""Templates that show their first argument."""
_RANGE_WORDS = {"to", "and", "or", "by", "x", "-", "–"}


def strip_markup(markup: str, notes: Notes, unread_namespaces: tuple[str, ...] = (), cleaning: int = 2) -> str:
    """Return the running text of a page, one paragraph a line, for `wiki_prose.tidy` to finish.

    `unread_namespaces` are the wiki's local names for the File and Category namespaces, in lower case.
    """
    markup = _COMMENT_OR_REFERENCE.sub("", markup)
    markup = _BACK_MATTER.split(markup, maxsplit=1)[0]
    markup = _without_tables(markup)
    markup = _EMPHASIS.sub("", markup)
    if _has_too_much_open(markup):
        notes.add("pages skipped for their broken markup")
        return ""
    if cleaning > 1:
        markup = _mark_unread_links(markup, unread_namespaces)
    text = _render(mwparserfromhell.parse(markup, skip_style_tags=True))

    paragraphs = []
    for raw_line in text.split("\n"):
        is_list_item = raw_line.lstrip().startswith(_LIST_ITEM)
        line = raw_line.replace(_LIST_ITEM, "").strip()
        is_table_row = line.startswith(("|", "!"))
        if is_table_row or (is_list_item and not ends_a_sentence(line, cleaning)):
            notes.add(HEADINGS_SKIPPED)
        else:
            paragraphs.append(line)
    return "\n".join(paragraphs)


def _without_tables(markup: str) -> str:
    """Remove tables, which may be nested. The unclosed remainder of a table is left to the parser."""
    kept = []
    rest_start = 0
    depth = 0
    for delimiter in _TABLE_DELIMITER.finditer(markup):
        if delimiter["opener"]:
            if depth == 0:
                kept.append(markup[rest_start : delimiter.start()])
                rest_start = delimiter.start()
            depth += 1
        elif depth > 0:
            depth -= 1
            rest_start = delimiter.end()
    return "".join(kept) + markup[rest_start:]


def _has_too_much_open(markup: str) -> bool:
    """Tell whether a page has so many unclosed delimiters that it would stall the parser.

    The parser searches the whole rest of the page for each unclosed delimiter.
    """
    open_counts = Counter[str]()
    total_open = 0
    for delimiter in _DELIMITER.finditer(markup):
        # An opener and its closer are counted under one name: the tag's name, or else the opening brackets.
        name = (delimiter["tag"] or _OPENER_OF.get(delimiter[0], delimiter[0])).lower()
        rest_of_tag = delimiter["rest_of_tag"]
        is_closer = delimiter["slash"] or delimiter[0] in _OPENER_OF
        closes_itself = rest_of_tag and (name in _VOID_TAGS or rest_of_tag.endswith("/>"))
        if is_closer:
            if open_counts[name] > 0:
                open_counts[name] -= 1
                total_open -= 1
        elif not closes_itself:
            open_counts[name] += 1
            total_open += 1
            if total_open > MOST_OPEN:
                return True
    return False


def _mark_unread_links(markup: str, unread_namespaces: tuple[str, ...]) -> str:
    """Put the English "File:" before every link to a file or a category, whatever the wiki's language.

    A dump does not list older names of the File namespace, so a picture is also recognised by its file extension.
    """
    namespace_prefixes = [f"{re.escape(name)} *:" for name in unread_namespaces]
    link_start = "|".join([_PICTURE_LINK, *namespace_prefixes])
    return re.sub(rf"(?i)\[\[ *(?={link_start})", "[[File:", markup)


def _render(code: Wikicode) -> str:
    return "".join([_node_text(node) for node in code.nodes])


def _node_text(node: Node) -> str:
    """Return the text that a node of the parse tree shows to a reader."""
    if isinstance(node, Text):
        return node.value
    if isinstance(node, Wikilink):
        if _UNREAD_LINK.match(str(node.title).strip()):
            return ""
        return _render(node.text or node.title).lstrip(":")
    if isinstance(node, Template):
        return _template_text(node)
    if isinstance(node, Tag):
        return _tag_text(node)
    if isinstance(node, HTMLEntity):
        return node.normalize()
    if isinstance(node, ExternalLink):
        if node.title:
            return _render(node.title)
        # An untitled link in brackets shows as a footnote's number. A bare address is one of the sentence's words.
        return "" if node.brackets else HOLE
    if isinstance(node, Heading):
        return "\n"
    return ""


def _tag_text(tag: Tag) -> str:
    """Return the text that an HTML or wiki tag shows. A formula leaves a hole."""
    name = str(tag.tag).lower()
    if name in _LIST_TAGS and tag.wiki_markup:
        return _LIST_ITEM
    if name in _FORMULA_TAGS:
        return HOLE
    if name == "br" or name in _BLOCK_TAGS:
        return " "
    return _render(tag.contents)


def _template_text(template: Template) -> str:
    """Return the text that a common inline template shows. Any other template leaves a hole."""
    name = str(template.name).strip().lower().replace("_", " ")
    if _SILENT_TEMPLATE.fullmatch(name):
        return ""
    if name in _TEMPLATE_TEXT:
        return _TEMPLATE_TEXT[name]
    positional = [parameter for parameter in template.params if str(parameter.name).strip().isdigit()]
    values = [_render(parameter.value).strip() for parameter in positional]
    if not values:
        return HOLE
    if name in ("convert", "cvt") and len(values) > 1:
        # A range is {{convert|3|to|5|km}}, and a single value is {{convert|3|km}}.
        is_range = values[1] in _RANGE_WORDS
        return " ".join(values[:4] if is_range else values[:2])
    if name in ("lang", "transl"):
        return values[-1]
    if name == "as of":
        is_lower_case = template.has("lc")
        return f"as of {values[0]}" if is_lower_case else f"As of {values[0]}"
    return values[0] if name in _WRAPPER_TEMPLATES else HOLE
