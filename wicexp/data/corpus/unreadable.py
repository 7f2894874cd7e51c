"""Recognise the formats that hold documents but that wicexp does not read, so that none is taken for prose."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from wicexp.errors import WicexpError

_FORMATS_BY_SUFFIX = {
    ".doc": "a Word document",
    ".docx": "a Word document",
    ".odt": "an OpenDocument text",
    ".pdf": "a PDF",
    ".epub": "an e-book",
    ".mobi": "an e-book",
    ".djvu": "a scanned book",
    ".pptx": "a presentation",
    ".xls": "an old Excel workbook",
    ".ods": "an OpenDocument spreadsheet",
    ".rtf": "rich text (RTF)",
    ".srt": "subtitles",
    ".vtt": "subtitles",
}
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".7z", ".rar")
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
_FORMATS_BY_START = {
    r"%PDF-": "a PDF",
    r"\{\\rtf": "rich text (RTF)",
    r"\d+\n\d\d:\d\d:\d\d[,.]\d+ *-->|WEBVTT|\[Script Info\]": "subtitles",
    r"(?:%[^\n]*\n\s*)*+\\documentclass": "LaTeX",
    r"\(\s*\(?(?:ROOT|TOP|S|SENT|IP|NP)(?:-[A-Z]+)*\s+\(": "a treebank in brackets",
    r"(?:#[^\n]*\n)*+1(?:\t\S+){3,}\n2\t|-DOCSTART-": "CoNLL columns other than the ten of CoNLL-U",
    r"@(?:UTF8|Begin)\n": "a CHAT transcript",
    r'File type = "ooTextFile': "a Praat TextGrid",
    r"<\?xml\b|<!DOCTYPE\b|<[\w:]+ xmlns\b": "XML other than TEI or a MediaWiki dump",
}
_REMEDY = "Save its text as plain text, or as a table with a column `text`."
_MOST_FILES_LISTED = 30


def format_complaint(path: Path, start: str = "") -> str | None:
    """Say what a file is, if its name or its first characters show a format that is not read."""
    suffixes = [suffix.lower() for suffix in path.suffixes if suffix.lower() not in _COMPRESSION_SUFFIXES]
    suffix = suffixes[-1] if suffixes else ""
    if suffix in _ARCHIVE_SUFFIXES:
        return f"{path} is an archive. Unpack it."
    names = [name for pattern, name in _FORMATS_BY_START.items() if re.match(pattern, start.lstrip())]
    if suffix in _FORMATS_BY_SUFFIX:
        names.append(_FORMATS_BY_SUFFIX[suffix])
    if start.strip() and suffix in (".xml", ".sgml", ".sgm"):
        names.append("XML other than TEI or a MediaWiki dump")
    if start.strip() and suffix == ".json":
        names.append("JSON, but not a list of texts or of objects")
    return f"{path} is {names[0]}, which wicexp does not read. {_REMEDY}" if names else None


def refuse_unreadable_names(files: Iterable[Path]) -> None:
    """Refuse a corpus if the names of any of its files show a format that is not read. No file is opened."""
    complaints = [complaint for complaint in map(format_complaint, files) if complaint]
    refuse_files(complaints)


def refuse_files(complaints: Sequence[str]) -> None:
    """Raise one error with the complaint about each file, if there are any."""
    if len(complaints) == 1:
        raise WicexpError(complaints[0])
    if complaints:
        listed = list(complaints[:_MOST_FILES_LISTED])
        if len(complaints) > len(listed):
            listed.append(f"And {len(complaints) - len(listed):,} more.")
        heading = f"The corpus has {len(complaints):,} files that cannot be read. Convert them, or move them away:"
        raise WicexpError("\n  ".join([heading, *listed]))
