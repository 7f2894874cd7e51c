"""Finish Wikipedia's prose: remove what an extractor, or our own stripping of markup, leaves behind."""

import html
import re

from wicexp.data.corpus.notes import Notes

HOLE = "\ue000"
"""A private-use character that marks a hole: a place where words are missing, such as a formula or a template."""
HEADINGS_SKIPPED = "headings and list lines skipped"

_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*(?: [a-zA-Z-]+ ?=[^<>\n]*)? ?/?>")
_EXTRACTOR_PLACEHOLDER = re.compile(r"formula_\d+|codice_\d+")
_EXTRACTOR_BULLET = "BULLET::::-"
_EXTRACTOR_HEADING = "Section::::"
_MAGIC_WORD = re.compile(r"__[A-Z]+__")
# A wiki link, [[title]] or [[title|text]]. The group is the text that is shown.
_LINK = re.compile(r"\[\[(?:[^][|\n]*\|)?([^][|\n]*)\]\]")
_EMPTY_BRACKETS = re.compile(r"""\((?:[ ,;:"'/–-]|or\b|and\b)*\)""")
_EMPTY_SQUARE_BRACKETS = re.compile(r"\[ *\]")
_LOOSE_BRACKET_START = re.compile(r"\([ ,;:]+")
_LOOSE_BRACKET_END_REVERSED = re.compile(r"\)[ ,;:]*[,;:]")

_ENGLISH_SENTENCE_END = re.compile(r"""[.!?]["'”’)\]]*$""")
_SENTENCE_END = re.compile(r"""[.!?。！？।؟۔։።]["'”’“»«」』）)\]]*$""")
_LINE_END_CHARACTERS = 20  # Only this much of a line is searched for the end of a sentence.
_LONGEST_HEADING = 99
_MOST_WORDS_IN_A_HEADING = 5

_SPACE_BEFORE_MARK = re.compile(r" (?<=[^\W_] )(?=[,.](?:\s|$))")
_MARK_AFTER_WORD = re.compile(r"[,.](?<=\w\w[,.])(?:\s|$)")
_MOST_HOLES_PER_ATTACHED_MARK = 3
_BRACKET_WITH_HOLE = re.compile(rf" *\([^()\n{HOLE}]*{HOLE}[^()\n]*\)")
_HOLE_BETWEEN_SENTENCES = re.compile(rf"""(?:^|(?<=[.!?])|(?<=[.!?]["”)]))[ {HOLE}]*{HOLE}(?= *$| *[A-Z"“])""")
_SENTENCE_GAP = re.compile(r"""(?:(?<=[.!?])|(?<=[.!?]["”)])) +(?=[^a-z])""")


def mark_holes(text: str) -> str:
    """Mark where an extractor dropped a template, whose only trace is a space before a comma or a full stop."""
    marked, holes = _SPACE_BEFORE_MARK.subn(f" {HOLE}", text)
    if not holes:
        return text
    # In text that is tokenized already, nearly every mark follows a space.
    is_tokenized = holes > _MOST_HOLES_PER_ATTACHED_MARK * len(_MARK_AFTER_WORD.findall(text))
    return text if is_tokenized else marked


def tidy(text: str, notes: Notes, cleaning: int) -> str:
    """Remove the tags, empty brackets, headings and sentences with holes that remain in an article's text."""
    text = _without_loose_brackets(_without_leftover_markup(text))
    stripped_lines = map(str.strip, text.split("\n"))
    lines = [line.removeprefix(_EXTRACTOR_BULLET) for line in stripped_lines if line]
    paragraphs = [line for line in lines if not _is_heading(line, cleaning)]
    notes.add(HEADINGS_SKIPPED, len(lines) - len(paragraphs))
    return "\n".join(_without_holes(line, notes) if HOLE in line else line for line in paragraphs)


def ends_a_sentence(line: str, cleaning: int) -> bool:
    """Tell whether a line ends with sentence-final punctuation. With `cleaning` 1, only English marks count."""
    sentence_end = _SENTENCE_END if cleaning > 1 else _ENGLISH_SENTENCE_END
    return bool(sentence_end.search(line[-_LINE_END_CHARACTERS:]))


def _without_leftover_markup(text: str) -> str:
    """Remove or resolve HTML entities and tags, extractor placeholders, words such as __TOC__, and wiki links."""
    # Looking for one character first spares most articles these two slow steps.
    if "&" in text:
        text = html.unescape(text)
    if "_" in text:
        text = _EXTRACTOR_PLACEHOLDER.sub(HOLE, text)
    text = _TAG.sub(_tag_replacement, text)
    text = _MAGIC_WORD.sub("", text)
    return _LINK.sub(r"\1", text)


def _tag_replacement(tag: re.Match[str]) -> str:
    lower_case = tag[0].lower()
    if lower_case == "<unk>":
        return tag[0]
    return " " if lower_case.startswith("<br") else ""


def _without_loose_brackets(text: str) -> str:
    """Remove brackets that have lost their content, and the punctuation left just inside other brackets."""
    text = _EMPTY_BRACKETS.sub("", text)
    text = _EMPTY_SQUARE_BRACKETS.sub("", text)
    text = _LOOSE_BRACKET_START.sub("(", text)
    # Matched backwards, since a pattern that starts with one fixed character is found several times as fast.
    reversed_text = _LOOSE_BRACKET_END_REVERSED.sub(")", text[::-1])
    return reversed_text[::-1]


def _is_heading(line: str, cleaning: int) -> bool:
    if line.startswith(_EXTRACTOR_HEADING):
        return True
    is_short = len(line) <= _LONGEST_HEADING and len(line.split()) <= _MOST_WORDS_IN_A_HEADING
    return is_short and not ends_a_sentence(line, cleaning)


def _without_holes(paragraph: str, notes: Notes) -> str:
    """Drop each sentence that has a hole. If the hole is inside brackets, drop only the bracketed text."""
    paragraph = _BRACKET_WITH_HOLE.sub("", paragraph)
    paragraph = _HOLE_BETWEEN_SENTENCES.sub("", paragraph)
    sentences = _SENTENCE_GAP.split(paragraph)
    whole_sentences = [sentence for sentence in sentences if HOLE not in sentence]
    notes.add("sentences with a formula or an unknown template skipped", len(sentences) - len(whole_sentences))
    return " ".join(whole_sentences)
