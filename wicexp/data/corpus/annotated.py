"""Read corpora with a lemma or a tag for each token: CoNLL-U, vertical files, and text in the form word_TAG."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import conllu
from conllu.exceptions import ParseException

from wicexp.data.corpus.documents import Document, DocumentBuilder
from wicexp.data.corpus.markup import tag_attributes
from wicexp.data.corpus.plain_text import SECTION_LENGTH
from wicexp.errors import WicexpError

CONLLU_START = re.compile(r"(?:#[^\n]*\n|[^\S\n]*\n)*+\d+(?:-\d+)?(?:\t[^\t\n]*){9}\n")
_SENTENCE_COMMENT = re.compile(r"sent_id|text|text_.*|s_.*|newpar.*|newdoc.*|global\..*|speaker|addressee|transition")
"""The comments of CoNLL-U that describe one sentence or the format, even where they stand at a document's start."""
_METADATA_PREFIX = "meta::"

_STRUCTURE = re.compile(r"<(/?)([\w:-]+)(?:\s[^\t]*?)?(/?)>")
_DOCUMENT_TAGS = ("doc", "text")
_GLUE_TAG = "g"
_LINE_TAGS = ("s", "p", "u", "sentence", "paragraph", "head")
_LEMMA_SUFFIX = re.compile(r"(?<=\w)-[a-z]$")
"""Sketch Engine adds the part of speech to a lemma, as in bank-n."""
_TAGGED_WORD = re.compile(r"(\S+)[_/]([A-Z][A-Za-z0-9$+*-]*|[a-z]{2,3}[$*]?(?:-[a-z]+)*|[^\w\s]+)")
_CLOSING_TOKEN = re.compile(r"[.,;:!?)\]”’»%]+|['’](?:s|re|ve|ll|d|m)|n['’]t", re.I)
_SENTENCE_END = (".", "!", "?")
_LEAST_SHARE_OF_TOKEN_LINES = 0.9
_LEAST_SHARE_OF_TAGGED_WORDS = 0.8
_FEWEST_TOKENS = 5


def read_conllu(text_lines: Iterable[str], path: Path) -> Iterator[Document]:
    """Yield the documents that `# newdoc` marks. The other comments at a document's start are its metadata."""
    builder = DocumentBuilder()
    name = ""
    metadata: dict[str, str] = {}
    document_count = 0
    for sentence in _conllu_sentences(text_lines, path):
        comments = sentence.metadata
        starts_document = "newdoc" in comments or "newdoc id" in comments
        if starts_document or builder.length > SECTION_LENGTH:
            yield builder.take_document(name, metadata)
        if starts_document:
            document_count += 1
            name = comments.get("newdoc id") or f"document {document_count}"
            metadata = _document_comments(comments)
        _add_conllu_sentence(builder, sentence)
    yield builder.take_document(name, metadata)


def _conllu_sentences(text_lines: Iterable[str], path: Path) -> Iterator[conllu.TokenList]:
    numbered_lines = enumerate(text_lines, 1)
    for is_blank, group in groupby(numbered_lines, key=lambda numbered: numbered[1].isspace()):
        if is_blank:
            continue
        numbers, block = zip(*group, strict=True)
        try:
            yield from conllu.parse("".join(block))
        except ParseException as error:
            raise WicexpError(f"{path}, the sentence from line {numbers[0]}: not valid CoNLL-U ({error}).") from error


def _document_comments(comments: dict[str, str | None]) -> dict[str, str]:
    metadata = {}
    for key, value in comments.items():
        if value and not _SENTENCE_COMMENT.fullmatch(key):
            metadata[key.removeprefix(_METADATA_PREFIX)] = value
    return metadata


def _add_conllu_sentence(builder: DocumentBuilder, sentence: conllu.TokenList) -> None:
    """Add the tokens as they were written. A contraction, such as "don't", is annotated as its first word is."""
    words = {token["id"]: token for token in sentence if isinstance(token["id"], int)}
    last_written_id = 0
    for token in sentence:
        # An id is a number, or (first, "-", last) for a contraction, or (after, ".", number) for an empty node.
        first_id, kind, last_id = (token["id"], "-", token["id"]) if isinstance(token["id"], int) else token["id"]
        if kind != "-" or first_id <= last_written_id:
            continue
        word = words.get(first_id, token)
        builder.add(token.get("form") or "", word.get("lemma"), word.get("upos"))
        if (token.get("misc") or {}).get("SpaceAfter") != "No":
            builder.add_space()
        last_written_id = last_id
    builder.end_line()


def is_vertical(start: str) -> bool:
    """Tell from a file's start whether it has a token on each line, with columns after it or with tags around it."""
    first_lines = [line for line in start.split("\n")[:-1] if line.strip()]
    token_lines = [line for line in first_lines if not line.startswith("<")]
    if len(token_lines) < _FEWEST_TOKENS:
        return False
    has_sentence_tags = any(line.strip() in ("</s>", "</p>") for line in first_lines)
    fitting_lines = [line for line in token_lines if " " not in line and (has_sentence_tags or "\t" in line)]
    numbered_lines = [line for line in token_lines if line[0].isdigit()]
    if 2 * len(numbered_lines) > len(token_lines):  # The first column holds ids, and not tokens.
        return False
    return len(fitting_lines) >= _LEAST_SHARE_OF_TOKEN_LINES * len(token_lines)


def read_vertical(text_lines: Iterable[str], start: str) -> Iterator[Document]:
    """Yield each `<doc>` or `<text>` of a vertical file, with the tag's attributes as its metadata."""
    lemma_column, tag_column = _vertical_columns(start)
    builder = DocumentBuilder()
    name = ""
    metadata: dict[str, str] = {}
    document_count = 0
    for line in map(str.strip, text_lines):
        structure = _STRUCTURE.fullmatch(line)
        if line and not structure and not line.startswith(("<?", "<!")):
            cells = dict(enumerate(line.split("\t")))
            _add_token(builder, cells[0], _LEMMA_SUFFIX.sub("", cells.get(lemma_column, "")), cells.get(tag_column))
            if builder.length > SECTION_LENGTH and cells[0] in _SENTENCE_END:
                yield builder.take_document(name, metadata)
        elif not structure or structure[2] in _LINE_TAGS:
            builder.end_line()
        elif structure[2] == _GLUE_TAG:
            builder.remove_space()
        elif structure[2] in _DOCUMENT_TAGS and not structure[1]:
            yield builder.take_document(name, metadata)
            document_count += 1
            metadata = tag_attributes(line)
            name = metadata.get("id", f"document {document_count}")
    yield builder.take_document(name, metadata)


def _vertical_columns(start: str) -> tuple[int, int]:
    """Return the columns of the lemma and of the tag, whose order differs between corpora. A missing one is -1."""
    rows = [line.split("\t") for line in start.split("\n") if "\t" in line]
    columns = [1, 2]
    lemma_column = next((column for column in columns if _holds_lemmas(rows, column)), -1)
    tag_column = next(column for column in columns if column != lemma_column)
    return lemma_column, tag_column


def _holds_lemmas(rows: Sequence[list[str]], column: int) -> bool:
    """Tell whether most of a column's cells begin as their tokens do."""
    alike = [row for row in rows if len(row) > column and row[column][:2].lower() == row[0][:2].lower()]
    return 2 * len(alike) > len(rows)


def is_tagged_text(start: str) -> bool:
    """Tell from a file's start whether nearly every word has a tag attached, as in bank_NOUN or bank/NN."""
    words = start.split(maxsplit=1000)[:-1]
    tagged_words = [word for word in words if _TAGGED_WORD.fullmatch(word)]
    return len(words) >= _FEWEST_TOKENS and len(tagged_words) >= _LEAST_SHARE_OF_TAGGED_WORDS * len(words)


def read_tagged_text(text_lines: Iterable[str]) -> Iterator[Document]:
    """Yield a file of tagged words as one document, without the tags in its text."""
    builder = DocumentBuilder()
    for line in text_lines:
        for word in line.split():
            tagged = _TAGGED_WORD.fullmatch(word)
            form, tag = tagged.groups() if tagged else (word, None)
            _add_token(builder, form, lemma=None, tag=tag)
        builder.end_line()
        if builder.length > SECTION_LENGTH:
            yield builder.take_document("", {})
    yield builder.take_document("", {})


def _add_token(builder: DocumentBuilder, form: str, lemma: str | None, tag: str | None) -> None:
    """Add a token of a format that does not record spaces, and space it as in prose."""
    if _CLOSING_TOKEN.fullmatch(form):
        builder.remove_space()
    builder.add(form, lemma, tag)
    builder.add_space()
