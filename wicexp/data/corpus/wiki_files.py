"""Read the articles of a MediaWiki dump, or of WikiExtractor's output."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from wicexp.data.corpus.documents import Document
from wicexp.data.corpus.markup import tag_attributes
from wicexp.data.corpus.notes import Notes
from wicexp.errors import WicexpError

MEDIAWIKI_START = re.compile(r"\s*+(?:<\?xml[^>]*>\s*+)?(?><!--.*?-->\s*)*+<mediawiki\b", re.S)
WIKIEXTRACTOR_START = re.compile(r"\s*<doc\b[^\n]*>")
DUMP_INDEX_START = re.compile(r"(?:\d{3,}:\d+:\S[^\n]*\n){3}")

_ARTICLE_NAMESPACE = "0"
_MEDIA_FILE_AND_CATEGORY_NAMESPACES = ("-2", "6", "14")
_REDIRECT = "#REDIRECT"


def read_mediawiki(fragments: Iterable[str], path: Path, notes: Notes) -> Iterator[Document]:
    """Stream the articles of a MediaWiki XML dump."""
    namespace_keys: dict[str, str] = {}
    try:
        events = _xml_events(fragments)
        _, root = next(events)
        for event, element in events:
            if event != "end":
                continue
            # Drop the XML namespace, as in {http://.../export-0.10/}page.
            tag = element.tag.rpartition("}")[2]
            if tag == "namespace" and element.text:
                namespace_keys[element.text] = element.get("key")
            elif tag == "page":
                article = _article_of(element, namespace_keys, notes)
                if article:
                    yield article
                # Free the parsed pages, so that the dump does not pile up in memory.
                root.clear()
    except ElementTree.ParseError as error:
        raise WicexpError(f"{path} is cut short or is not well-formed XML ({error}).") from error


def _xml_events(fragments: Iterable[str]) -> Iterator[Any]:
    """Yield ("start", element) and ("end", element). The standard library's types allow for other events too."""
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser(("start", "end"))
    for fragment in fragments:
        parser.feed(fragment)
        yield from parser.read_events()
    parser.close()
    yield from parser.read_events()


def _article_of(page: ElementTree.Element, namespace_keys: dict[str, str], notes: Notes) -> Document | None:
    """Return a page's last revision, or None if the page is a redirect or is not an article."""
    if not _is_in_article_namespace(page, namespace_keys):
        notes.add("pages skipped as not articles")
        return None
    # "{*}" matches any XML namespace, and so any version of the schema.
    revisions = page.findall("{*}revision/{*}text")
    markup = (revisions[-1].text or "") if revisions else ""
    has_redirect_tag = page.find("{*}redirect") is not None
    if has_redirect_tag or markup.lstrip()[: len(_REDIRECT)].upper() == _REDIRECT:
        notes.add("redirects skipped")
        return None
    unread = tuple(name.lower() for name, key in namespace_keys.items() if key in _MEDIA_FILE_AND_CATEGORY_NAMESPACES)
    title = page.findtext("{*}title", "")
    return Document(markup, kind="markup", name=title, unread_namespaces=unread)


def _is_in_article_namespace(page: ElementTree.Element, namespace_keys: dict[str, str]) -> bool:
    namespace = page.findtext("{*}ns")
    if namespace is not None:
        return namespace == _ARTICLE_NAMESPACE
    # Schemas before 0.6 have no <ns>, and mark the namespace in the title alone.
    prefix, colon, _ = page.findtext("{*}title", "").partition(":")
    return not (colon and prefix in namespace_keys)


def read_wikiextractor(text_lines: Iterable[str], path: Path) -> Iterator[Document]:
    """Yield the articles between WikiExtractor's <doc> and </doc> lines, without their titles."""
    body: list[str] | None = None  # None between two documents.
    attributes: dict[str, str] = {}
    for line in text_lines:
        if body is None:
            if WIKIEXTRACTOR_START.match(line):
                body = []
                attributes = tag_attributes(line)
            elif line.strip():
                raise WicexpError(f"{path} has text outside <doc> ... </doc>: {line.strip()[:60]!r}.")
        elif line.startswith("</doc>"):
            starts_with_title = len(body) < 2 or body[1].isspace()
            paragraphs = body[1:] if starts_with_title else body
            title = attributes.get("title", "")
            yield Document("".join(paragraphs), kind="article", name=title, metadata=attributes)
            body = None
        else:
            body.append(line)
    if body is not None:
        raise WicexpError(f"{path} is cut short: its last <doc> has no </doc>. Extract it again, or remove it.")
