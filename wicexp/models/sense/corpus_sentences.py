"""The sentences of a plain corpus, for distillation and for the examples from monosemous relatives."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path

from wicexp.data.corpus.config import DataConfig
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import read_documents
from wicexp.data.corpus.sources import find_sources
from wicexp.data.paths import Paths
from wicexp.data.text.sentences import split_sentences
from wicexp.data.text.tokenizer import Tokenizer

_MOST_OPEN_FILES = 64
"""The maximum number of files of one source that are open at the same time."""
_CASED = Tokenizer(lowercase=False)


def corpus_sentences(config: DataConfig, paths: Paths) -> Iterator[str]:
    """Yield one sentence from each file in turn, starting with files that are spread over each source."""
    files_by_source = [source.files for source in find_sources(config, paths)]
    for files in _file_rounds(files_by_source):
        readers = [_sentences_of(path, config.max_length) for path in files]
        for texts in zip_longest(*readers):
            yield from (text for text in texts if text)


def _file_rounds(sources: Sequence[Sequence[Path]]) -> Iterator[list[Path]]:
    """Yield groups of files to read together. Each group takes every n-th file of each source."""
    strides = [len(files) // _MOST_OPEN_FILES + 1 for files in sources]
    for offset in range(max(strides)):
        this_round: list[Path] = []
        for files, stride in zip(sources, strides, strict=True):
            if offset < stride:
                this_round += files[offset::stride]
        yield this_round


def _sentences_of(path: Path, max_length: int) -> Iterator[str]:
    """Yield the sentences of all the documents in a file."""
    notes = Notes()
    for document in read_documents(path, notes):
        for paragraph in document.prose(notes).split("\n"):
            if paragraph.islower():
                yield from _lower_case_sentences(paragraph, max_length)
            else:
                yield from split_sentences(paragraph)


def _lower_case_sentences(paragraph: str, max_length: int) -> Iterator[str]:
    """Split at every full stop, and also after `max_length` tokens, since uncased text may lack full stops."""
    for tokens in _CASED.sentences(paragraph):
        for start in range(0, len(tokens), max_length):
            stretch = tokens[start : start + max_length]
            yield paragraph[stretch[0].start : stretch[-1].end]
