"""The prose that is read from a corpus's file."""

from pathlib import Path

from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import read_documents


def prose(path):
    notes = Notes()
    return "\n".join(document.prose(notes) for document in read_documents(Path(path), notes)).strip(), notes.lines()
