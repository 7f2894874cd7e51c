"""Prepare a corpus: tokenize it, hold out validation text, count its words, and pack it into shards."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.data.corpus import ptb
from wicexp.data.corpus.blocks import TokenBlock
from wicexp.data.corpus.cache_keys import change_times_digest, contents_digest, corpus_keys, json_digest
from wicexp.data.corpus.config import DataConfig
from wicexp.data.corpus.corpus_writer import CorpusWriter
from wicexp.data.corpus.counting import WordCounter
from wicexp.data.corpus.holdout import NO_DOCUMENTS, Holdout, choose_holdout
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.shards import FORMAT, INFO_FILE, VOCABULARY_FILE, Corpus
from wicexp.data.corpus.sources import CorpusSource
from wicexp.data.corpus.workers import make_blocks
from wicexp.data.text.ptb import PtbTokenizer
from wicexp.data.text.stored_forms import make_tokenizer
from wicexp.data.text.tokenizer import UNKNOWN_TOKEN, Tokenizer
from wicexp.data.text.vocabulary import Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_folder, folder_checksums, write_json

log = logging.getLogger(__name__)

_BOUNDARY_TOKENS = 2
"""<START> and <END>, which data.max_length counts but the shards do not store."""


@dataclass
class _TokenizedSource:
    """A source after the first pass: its blocks on disk, and which of their tokens are for validation."""

    source: CorpusSource
    block_files: list[Path]
    holdout: Holdout

    def blocks(self, activity: str) -> Iterator[tuple[TokenBlock, NDArray[np.bool_]]]:
        """Yield each block with a mask of its held-out tokens, under a progress bar that names the activity."""
        description = f"{activity} {self.source.name}"
        offset = 0
        for path in tqdm(self.block_files, desc=description, unit="block", leave=False, disable=None):
            block = TokenBlock.load(path)
            yield block, self.holdout.mask(block, offset)
            offset += len(block.tokens)


def prepare(
    sources: list[CorpusSource], data: DataConfig, cache: Path, words: tuple[Vocabulary, Tokenizer] | None = None
) -> Corpus:
    """Return the corpus from the cache, making it first if these files and settings are new.

    `words` is a trained model's vocabulary and tokenizer. If it is given, no new vocabulary is built.
    """
    keys = corpus_keys(sources, data, words)
    folder = cache / "shards" / keys.folder_name
    corpus = _cached_corpus(folder, sources)
    if corpus:
        return corpus

    # Blocks do not depend on the vocabulary, so they are reused after a bad data.min_count is corrected.
    work_digest = json_digest([keys.blocks_digest, change_times_digest(sources)])
    work_folder = cache / "shards" / f".parts-{work_digest}"
    try:
        with _wait_for_lock(cache / "shards" / f".parts-{keys.blocks_digest}.lock"):
            corpus = _cached_corpus(folder, sources)  # Another job may have made it meanwhile.
            if corpus:
                return corpus
            locations = " and ".join(source.location for source in sources)
            reason = ", where the shards are damaged or out of date" if folder.exists() else ""
            log.info(f"Preparing {locations} in {folder}{reason}")
            work_folder.mkdir(exist_ok=True)
            vocabulary = words[0] if words else None
            _build(sources, data, keys.settings, vocabulary, work_folder=work_folder, folder=folder)
            shutil.rmtree(work_folder, ignore_errors=True)
    except OSError as error:
        raise WicexpError(f"Cannot prepare the corpus in cache_dir {cache}: {error}.") from error
    return Corpus(folder)


def _cached_corpus(folder: Path, sources: list[CorpusSource]) -> Corpus | None:
    """Open the cached corpus. Return None if it is missing or damaged, or if the content of a source file changed."""
    try:
        corpus = Corpus(folder)
        corpus.check()
    except (WicexpError, KeyError, TypeError, ValueError):
        return None
    inputs = corpus.info.get("inputs")
    # The first release did not record the inputs.
    if not inputs:
        return corpus
    # The change times are compared first, since hashing the contents reads the whole corpus.
    if inputs["changed"] == change_times_digest(sources) or inputs["contents"] == contents_digest(sources):
        return corpus
    return None


def _wait_for_lock(path: Path) -> AbstractContextManager[object]:
    """Acquire a file lock, and log a message if another job holds the lock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        log.info("Another job is preparing this corpus. Waiting for it.")
        return lock.acquire()


def _build(
    sources: list[CorpusSource],
    data: DataConfig,
    settings: dict[str, object],
    vocabulary: Vocabulary | None,
    *,
    work_folder: Path,
    folder: Path,
) -> None:
    """Make the corpus in three passes: tokenize, count, and pack. `folder` appears only once it is whole."""
    inputs = {"changed": change_times_digest(sources), "contents": contents_digest(sources)}
    tokenized_sources = _tokenize(sources, data, make_tokenizer(settings), work_folder)

    counter = WordCounter(work_folder / "counts")
    notes = {}
    for tokenized in tokenized_sources:
        notes[tokenized.source.name] = _count_training_words(tokenized, counter)
    if vocabulary is None:
        vocabulary = _choose_vocabulary(counter, data)

    with atomic_folder(folder) as draft:
        writer = CorpusWriter(draft, vocabulary, words_per_example=data.max_length - _BOUNDARY_TOKENS)
        source_summaries = {}
        for tokenized in tokenized_sources:
            name = tokenized.source.name
            token_counts = writer.write_source(name, tokenized.blocks("Packing"))
            source_summaries[name] = {
                "train_tokens": token_counts.train,
                "valid_tokens": token_counts.valid,
                "unknown_tokens": token_counts.unknown,
                "documents": tokenized.holdout.source_documents,
                "notes": notes[name].lines(),
            }
        vocabulary.save(draft / VOCABULARY_FILE)
        info = {
            "settings": settings,
            "sources": source_summaries,
            "digest": writer.digest.hexdigest(),
            "files": folder_checksums(draft),
            "inputs": inputs,
            "counts": writer.counts.tolist(),
        }
        write_json(draft / INFO_FILE, FORMAT, info)


def _tokenize(
    sources: list[CorpusSource], data: DataConfig, tokenizer: Tokenizer, folder: Path
) -> list[_TokenizedSource]:
    """Write each source's blocks into `folder`, and choose its validation text."""
    if data.name == "ptb":
        (source,) = sources
        if isinstance(tokenizer, PtbTokenizer):
            return [_read_pretokenized_ptb(source, folder)]
        return [_retokenize_ptb(source, data, tokenizer, folder)]
    block_files = make_blocks(sources, folder, tokenizer, data.workers, data.cleaning)
    tokenized_sources = []
    for source in sources:
        holdout = choose_holdout(block_files[source.name], data.valid_fraction, data.valid_tokens)
        tokenized_sources.append(_TokenizedSource(source, block_files[source.name], holdout))
    return tokenized_sources


def _read_pretokenized_ptb(source: CorpusSource, folder: Path) -> _TokenizedSource:
    """Keep Penn Treebank's original tokens. Each of the two files is a document, and the second is held out."""
    block = ptb.read_block(source.files)
    path = folder / "ptb.npz"
    block.save(path)
    size = len(block.tokens)
    holdout = Holdout(document_keys=block.document_keys[1:], tail_start=size, source_documents=2, source_tokens=size)
    return _TokenizedSource(source, [path], holdout)


def _retokenize_ptb(source: CorpusSource, data: DataConfig, tokenizer: Tokenizer, folder: Path) -> _TokenizedSource:
    """Tokenize Penn Treebank with a trained model's tokenizer, and hold out the standard validation file."""
    train_file, valid_file = source.files
    splits = [replace(source, name="train", files=[train_file]), replace(source, name="valid", files=[valid_file])]
    block_files = make_blocks(splits, folder, tokenizer, data.workers, data.cleaning)
    train_tokens = sum(len(TokenBlock.load(path).tokens) for path in block_files["train"])
    valid_tokens = sum(len(TokenBlock.load(path).tokens) for path in block_files["valid"])
    holdout = Holdout(
        document_keys=NO_DOCUMENTS,
        tail_start=train_tokens,
        source_documents=2,
        source_tokens=train_tokens + valid_tokens,
    )
    return _TokenizedSource(source, block_files["train"] + block_files["valid"], holdout)


def _count_training_words(tokenized: _TokenizedSource, counter: WordCounter) -> Notes:
    """Add a source's training words to the counter, and return the notes on what was skipped in the source."""
    notes = Notes()
    notes.update(tokenized.source.notes)
    for block, is_held in tokenized.blocks("Counting"):
        counts = np.bincount(block.tokens[~is_held], minlength=len(block.words)).tolist()
        counter.add((word, count) for word, count in zip(block.words, counts, strict=True) if word != UNKNOWN_TOKEN)
        notes.update(block.notes)
    if not tokenized.holdout.source_tokens:
        raise tokenized.source.empty_corpus_error(notes)
    return notes


def _choose_vocabulary(counter: WordCounter, data: DataConfig) -> Vocabulary:
    """Build the vocabulary from the most frequent words, or explain why it would be empty."""
    words = counter.most_common(data.min_count, data.max_vocab)
    if words:
        return Vocabulary(word for word, _ in words)
    highest_count = max((count for _, count in counter.most_common(min_count=1, limit=1)), default=0)
    raise WicexpError(
        f"data.min_count={data.min_count} leaves the vocabulary empty: no word of the training text has a count "
        f"above {highest_count:,}. Lower data.min_count, or use a larger corpus."
    )
