"""A document of a corpus as the readers give it: its text, its metadata, and any lemmas and parts of speech."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from wicexp.data.corpus import wiki_prose, wikitext
from wicexp.data.corpus.notes import Notes

CLEANING = 3
"""The latest version of the cleaning rules.

Version 1 kept picture options and categories in other languages, sentences in which an extractor left a gap, and the
separators of tables. Versions 1 and 2 read TEI, HTML, CoNLL-U and lists in JSON as prose, and undid less wrapping.
"""
LONGEST_ROW = 100_000_000
"""The most characters that a line of JSON or of extracted text may have."""

_TAGS_BY_PART_OF_SPEECH = {
    "noun": re.compile(r"NOUN|PROPN|SUBST|NOM|NAM|N[NPEC12].*|N", re.I),
    "verb": re.compile(r"VER.*|AUX|MD|V[BVHDAM].*|V", re.I),
    "adj": re.compile(r"ADJ.*|JJ.*|J[CS]?|A[JFGQ].*", re.I),
    "adv": re.compile(r"ADV.*|R[BRG].*|AV.?", re.I),
}
"""The tags of Universal Dependencies, Penn Treebank, TreeTagger, CLAWS, STTS, NUPOS and MULTEXT, by part of speech."""
_MISSING_VALUES = ("", "_", "X", "<unknown>")
OTHER_PART_OF_SPEECH = "other"
_WHITE_SPACE = re.compile(r"\s+")


class Annotation(NamedTuple):
    """The lemma and the part of speech that a corpus gives to `text[start:end]`. Either may be empty."""

    start: int
    end: int
    lemma: str
    part_of_speech: str


@dataclass(frozen=True)
class Document:
    """The raw text of a document. `prose` cleans it later, so that cleaning can run in a worker process.

    Attributes:
        text: The text, with a paragraph on each line.
        kind: Plain text, a wiki page in MediaWiki's markup, or the article that an extractor made of such a page.
        name: What the document is called within its file, such as "row 7". It is empty if the file is one document.
            The sections of a very long document follow each other under the same name.
        metadata: What the corpus says about the document, such as its author or date.
        annotations: The annotated tokens, in the order of the text.
        unread_namespaces: A wiki's names for the File and Category namespaces, in lower case. Their links are dropped.
        cleaning: The version of the cleaning rules.
    """

    text: str
    kind: Literal["plain", "markup", "article"] = "plain"
    name: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)
    annotations: Sequence[Annotation] = ()
    unread_namespaces: tuple[str, ...] = ()
    cleaning: int = CLEANING

    def prose(self, notes: Notes) -> str:
        """Return the document's running text, one paragraph a line, and count in `notes` what is left out."""
        if self.kind == "plain":
            return self.text
        text = self.text
        if self.kind == "markup":
            text = wikitext.strip_markup(text, notes, self.unread_namespaces, self.cleaning)
        elif self.cleaning > 1:
            text = wiki_prose.mark_holes(text)
        return wiki_prose.tidy(text, notes, self.cleaning)


class DocumentBuilder:
    """Puts a document together from pieces of text, with single spaces, and keeps the place of each annotation."""

    def __init__(self) -> None:
        self.length = 0
        self._pieces: list[str] = []
        self._annotations: list[Annotation] = []
        self._pending_gap = ""

    def add(self, text: str, lemma: str | None = None, tag: str | None = None) -> None:
        """Add running text, or one token with its lemma and its part-of-speech tag."""
        if text[:1].isspace():
            self.add_space()
        words = _WHITE_SPACE.sub(" ", text.strip())
        if not words:
            return
        gap = self._pending_gap if self._pieces else ""
        start = self.length + len(gap)
        self._pieces.append(gap + words)
        self.length = start + len(words)
        self._pending_gap = " " if text[-1].isspace() else ""
        if lemma or tag:
            known_lemma = "" if lemma is None or lemma in _MISSING_VALUES else lemma
            self._annotations.append(Annotation(start, self.length, known_lemma, _part_of_speech(tag or "")))

    def add_space(self) -> None:
        """Separate the next text from the last by a space, unless a line ends there."""
        self._pending_gap = self._pending_gap or " "

    def remove_space(self) -> None:
        """Attach the next text to the last, unless a line ends there."""
        self._pending_gap = self._pending_gap.strip(" ")

    def end_line(self) -> None:
        """End a paragraph or a sentence."""
        self._pending_gap = "\n"

    def take_document(self, name: str, metadata: Mapping[str, str]) -> Document:
        """Return all that has been added, and start again with an empty text."""
        document = Document("".join(self._pieces), name=name, metadata=dict(metadata), annotations=self._annotations)
        self.length = 0
        self._pieces = []
        self._annotations = []
        return document


def _part_of_speech(tag: str) -> str:
    if tag in _MISSING_VALUES:
        return ""
    for part_of_speech, tags in _TAGS_BY_PART_OF_SPEECH.items():
        if tags.fullmatch(tag):
            return part_of_speech
    return OTHER_PART_OF_SPEECH
