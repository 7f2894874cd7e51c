"""Read the running text and the metadata of TEI and HTML, through lxml."""

import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from wicexp.data.corpus.documents import Document, DocumentBuilder
from wicexp.data.corpus.plain_text import rejoined_word
from wicexp.errors import WicexpError

_PROLOGUE = r"\s*+(?>(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE\s[^>\[]*(?:\[.*?\]\s*)?>)\s*)*+"
TEI_START = re.compile(_PROLOGUE + r"<(?:\w+:)?(?:TEI|teiCorpus)\b", re.S)
HTML_START = re.compile(r"\s*<!DOCTYPE html|" + _PROLOGUE + r"<(?:html|head|body)[\s>]", re.S | re.I)

_ATTRIBUTE = re.compile(r"""\s([\w:.-]+)=(["'])(.*?)\2""")
_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
_TEI_DATES = (
    ".//{*}creation//{*}date",
    ".//{*}origDate",
    ".//{*}correspAction[@type='sent']/{*}date",
    ".//{*}sourceDesc//{*}bibl[@type='firstEdition']//{*}date",
    ".//{*}sourceDesc//{*}date",
)
"""Where a header may date its text, the best place first. The date in `publicationStmt` is only that of the file."""
_TEI_DATE_ATTRIBUTES = ("when", "when-iso", "from", "notBefore")
_HTML_METADATA = {
    "author": ("author", "dc.creator", "citation_author"),
    "date": ("date", "dc.date", "dcterms.created", "article:published_time", "citation_date"),
}
_FIRST_HALF = re.compile(r"\b([^\W\d_]+)[-¬\xad]\s*$")
_SECOND_HALF = re.compile(r"\s*([^\W\d_]+)(.*)", re.S)
_CLOSING_MARK = re.compile(r"[.,;:!?)\]”’»]+")

Element = etree._Element


class _Layout(NamedTuple):
    """Patterns for the elements that start a line, and of those whose content is not part of the running text."""

    blocks: re.Pattern[str]
    skipped: re.Pattern[str]


_TEI = _Layout(
    blocks=re.compile(r"p|div\d?|ab|s|u|sp|lg|head|item|cell|opener|closer|salute|signed|dateline|trailer"),
    skipped=re.compile("teiHeader|front|back|note|fw|del|figure|gap|speaker|rdg|desc"),
)
_HTML = _Layout(
    blocks=re.compile(r"p|div|h\d|li|dd|dt|td|th|blockquote|pre|section|article|caption|figcaption|hr"),
    skipped=re.compile("head|script|style|noscript|template|nav|footer|aside|select|button|svg|math"),
)
_LINE_BREAKS = ("lb", "pb", "cb", "br", "l", "space")
_REPLACED_IN_A_CHOICE = ("sic", "abbr", "orig")
"""Where an editor offers a corrected, expanded or regularised reading beside one of these, that reading is taken."""


def tag_attributes(tag: str) -> dict[str, str]:
    """Return the attributes of a start tag that stands on a line of its own, in a file that is not XML."""
    return {name: html.unescape(value) for name, _, value in _ATTRIBUTE.findall(tag)}


def read_tei(fragments: Iterable[str], path: Path) -> Iterator[Document]:
    """Yield the body of each TEI document in a file, without its notes, front matter and back matter."""
    parser = etree.XMLPullParser(["end"], tag=["{*}TEI", "{*}TEI.2"], remove_comments=True, remove_pis=True)
    number = 0
    try:
        for fragment in fragments:
            parser.feed(fragment)
            for _, tei in parser.read_events():
                number += 1
                is_whole_file = tei.getparent() is None
                name = "" if is_whole_file else tei.get(_XML_ID, f"text {number}")
                builder = DocumentBuilder()
                for text in tei.iterfind("{*}text"):
                    _join_divided_words(text)
                    _add_element(builder, text, _TEI)
                yield builder.take_document(name, _tei_metadata(tei))
                tei.clear()
        parser.close()
    except etree.XMLSyntaxError as error:
        raise WicexpError(f"{path} is cut short or is not well-formed XML ({error.msg}).") from error


def read_html(fragments: Iterable[str]) -> Iterator[Document]:
    """Yield the text of a web page, without its scripts and navigation."""
    parser = etree.HTMLParser(remove_comments=True, remove_pis=True)
    parser.feed("")
    for fragment in fragments:
        parser.feed(fragment)
    page = parser.close()
    if page is None:
        return
    builder = DocumentBuilder()
    main_content = page.find(".//main")
    _add_element(builder, page if main_content is None else main_content, _HTML)
    yield builder.take_document("", _html_metadata(page))


def _join_divided_words(text: Element) -> None:
    """Move the first half of a word that is hyphenated at a line's end to after the break."""
    for line_break in text.iter("{*}lb", "{*}pb"):
        previous = line_break.getprevious()
        holder, attribute = (line_break.getparent(), "text") if previous is None else (previous, "tail")
        before = getattr(holder, attribute) or ""
        first_half = _FIRST_HALF.search(before)
        second_half = _SECOND_HALF.match(line_break.tail or "")
        if first_half and second_half:
            setattr(holder, attribute, before[: first_half.start()])
            line_break.tail = rejoined_word(first_half[1], second_half[1]) + second_half[2]
            line_break.attrib.pop("break", "")


def _add_element(builder: DocumentBuilder, element: Element, layout: _Layout) -> None:
    """Add the text inside an element, but not the text that follows it."""
    name = _local_name(element)
    if layout.skipped.fullmatch(name):
        return
    if name in ("w", "pc"):
        _add_token(builder, element)
        return
    if layout.blocks.fullmatch(name):
        builder.end_line()
    elif name in _LINE_BREAKS:
        builder.add_space()
    builder.add(element.text or "")
    for child in element:
        is_replaced = name == "choice" and _local_name(child) in _REPLACED_IN_A_CHOICE
        if not is_replaced:
            _add_element(builder, child, layout)
        following_text = child.tail or ""
        if child.get("break") == "no":  # The break lies inside a word.
            builder.remove_space()
            following_text = following_text.lstrip()
        builder.add(following_text)
    if layout.blocks.fullmatch(name):
        builder.end_line()


def _add_token(builder: DocumentBuilder, token: Element) -> None:
    """Add a word or a punctuation mark of a tokenized text."""
    form = _text_in(token)
    if _CLOSING_MARK.fullmatch(form) or token.get("join") in ("left", "both"):
        builder.remove_space()
    builder.add(form, token.get("lemma"), token.get("pos") or token.get("type"))
    next_element = token.getnext()
    is_joined = token.get("join") in ("right", "both")
    if next_element is not None and _local_name(next_element) == "w" and not is_joined:
        builder.add_space()


def _tei_metadata(tei: Element) -> dict[str, str]:
    header = tei.find("{*}teiHeader")
    if header is None:
        return {}
    metadata = {}
    for field in ("title", "author"):
        element = header.find(".//{*}titleStmt/{*}" + field)
        if element is not None:
            metadata[field] = _text_in(element)
    dates = [date for place in _TEI_DATES for date in header.iterfind(place)]
    if dates:
        stated = [dates[0].get(attribute) for attribute in _TEI_DATE_ATTRIBUTES]
        metadata["date"] = next(filter(None, stated), _text_in(dates[0]))
    return metadata


def _html_metadata(page: Element) -> dict[str, str]:
    content_by_name = {}
    for meta in page.iter("meta"):
        name = meta.get("name") or meta.get("property") or ""
        content_by_name[name.lower()] = meta.get("content", "")
    metadata = {"title": " ".join(page.findtext("head/title", "").split())}
    for field, names in _HTML_METADATA.items():
        metadata[field] = next((content_by_name[name] for name in names if name in content_by_name), "")
    return {field: value for field, value in metadata.items() if value}


def _local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _text_in(element: Element) -> str:
    return " ".join("".join(element.itertext()).split())
