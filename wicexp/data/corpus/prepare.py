"""Prepare a corpus: tokenise it, hold some out, count its words, and pack it into shards."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from tqdm import tqdm

from wicexp.data.corpus import ptb
from wicexp.data.corpus.blocks import Block
from wicexp.data.corpus.config import DataConfig
from wicexp.data.corpus.counting import WordCounter
from wicexp.data.corpus.holdout import Holdout, choose_holdout
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.packing import pack
from wicexp.data.corpus.shards import FORMAT, SPLITS, Corpus, ShardWriter
from wicexp.data.corpus.sources import Source
from wicexp.data.corpus.workers import make_parts
from wicexp.data.text.ptb import PtbTokenizer
from wicexp.data.text.stored_forms import make_tokenizer, tokenizer_settings
from wicexp.data.text.tokenizer import VERSION as TOKENIZER_VERSION
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.data.text.vocabulary import SPECIALS, UNK, Vocabulary
from wicexp.errors import WicexpError
from wicexp.io.files import atomic_folder, files_digest, folder_checksums, write_json

log = logging.getLogger(__name__)

_SETTINGS = ("lowercase", "min_count", "max_vocab", "max_length", "valid_fraction", "valid_tokens")


def prepare(
    sources: list[Source], data: DataConfig, cache: Path, words: tuple[Vocabulary, Tokenizer] | None = None
) -> Corpus:
    """Give the corpus from the cache, making it first if these files and settings are new.

    With the `words` of a trained model, the corpus is read with its tokeniser and numbered by its vocabulary.
    """
    settings = {name: getattr(data, name) for name in _SETTINGS}
    settings |= {"ptb": True} if data.name == "ptb" else {}
    settings |= {"lemmatize": True} if data.lemmatize else {}
    spelling: Any = "lemmas" if data.lemmatize else data.lowercase
    if words:
        spelling = tokenizer_settings(words[1]) | {"split_as_ptb": data.name == "ptb"}
        settings |= spelling | {"vocabulary": _digest(words[0].tokens)}
    inputs = _fingerprint(sources, spelling if data.cleaning == 1 else [spelling, data.cleaning])
    name = "_".join(source.name for source in sources)
    folder = cache / "shards" / f"{name}-{_digest([inputs, settings])}"
    if corpus := _kept(folder, sources):
        return corpus
    # Parts depend on the inputs alone, so they still serve after a mistaken data.min_count is put right.
    work = cache / "shards" / f".parts-{_digest([inputs, _last_changes(sources)])}"
    try:
        with _waiting_lock(work.with_name(f".parts-{inputs}.lock")):
            if corpus := _kept(folder, sources):
                return corpus
            again = ", where the shards are damaged or out of date" if folder.exists() else ""
            log.info(f"Preparing {' and '.join(source.location for source in sources)} in {folder}{again}")
            work.mkdir(exist_ok=True)
            _build(sources, data, settings, work, folder, words[0] if words else None)
            shutil.rmtree(work, ignore_errors=True)
    except OSError as error:
        raise WicexpError(f"Cannot prepare the corpus in cache_dir {cache}: {error}.") from error
    return Corpus(folder)


def _kept(folder: Path, sources: list[Source]) -> Corpus | None:
    """The corpus in the cache, unless it is damaged, or a file has changed while keeping its size and date."""
    try:
        corpus = Corpus(folder)
        corpus.check()
    except (WicexpError, KeyError, TypeError, ValueError):
        return None
    read = corpus.info.get("inputs")
    is_current = not read or read["changed"] == _last_changes(sources) or read["contents"] == _contents(sources)
    return corpus if is_current else None


def _last_changes(sources: list[Source]) -> str:
    return _digest([file.stat().st_ctime_ns for source in sources for file in source.files])


def _contents(sources: list[Source]) -> str:
    return files_digest(file for source in sources for file in source.files)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _fingerprint(sources: list[Source], spelling: object) -> str:
    def identity(file: Path) -> tuple[str, int, int]:
        status = file.stat()
        return str(file.resolve()), status.st_size, status.st_mtime_ns

    return _digest([FORMAT, TOKENIZER_VERSION, spelling, {s.name: list(map(identity, s.files)) for s in sources}])


def _waiting_lock(path: Path) -> Any:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        log.info("Another job is preparing this corpus. Waiting for it.")
        return lock.acquire()


def _build(
    sources: list[Source],
    data: DataConfig,
    settings: dict[str, Any],
    work: Path,
    folder: Path,
    vocabulary: Vocabulary | None,
) -> None:
    read = {"changed": _last_changes(sources), "contents": _contents(sources)}
    parts, holdouts = _tokenised(sources, data, make_tokenizer(settings), work)
    counter, notes = WordCounter(work / "counts"), {source.name: Notes() for source in sources}
    for source in sources:
        notes[source.name].update(source.notes)
        for part, held in _walk(parts[source.name], holdouts[source.name], f"Counting {source.name}"):
            counts = np.bincount(part.tokens[~held], minlength=len(part.words)).tolist()
            counter.add(pair for pair in zip(part.words, counts, strict=True) if pair[0] != SPECIALS[UNK])
            notes[source.name].update(part.notes)
        if not holdouts[source.name].tokens:
            raise source.without_words(notes[source.name])
    vocabulary = vocabulary or _vocabulary(counter, data)
    with atomic_folder(folder) as draft:
        writer = _CorpusWriter(draft, vocabulary, data.max_length - 2)
        described = {
            name: writer.write(name, _walk(paths, holdouts[name], f"Packing {name}"))
            | {"documents": holdouts[name].documents, "notes": notes[name].lines()}
            for name, paths in parts.items()
        }
        vocabulary.save(draft / "vocab.txt")
        info = {"settings": settings, "sources": described, "digest": writer.digest.hexdigest()}
        info |= {"files": folder_checksums(draft), "inputs": read}
        write_json(draft / "corpus.json", FORMAT, info | {"counts": writer.counts.tolist()})


def _tokenised(
    sources: list[Source], data: DataConfig, tokenizer: Tokenizer, work: Path
) -> tuple[dict[str, list[Path]], dict[str, Holdout]]:
    if data.name == "ptb" and not isinstance(tokenizer, PtbTokenizer):
        # The model reads it as it reads any text, and the corpus's own validation file is still the one held out.
        halves = [
            replace(sources[0], name=split, files=[file]) for split, file in zip(SPLITS, sources[0].files, strict=True)
        ]
        train, valid = make_parts(halves, work, tokenizer, data.workers, data.cleaning).values()
        kept, held = (sum(len(Block.load(path).tokens) for path in paths) for paths in (train, valid))
        return {"ptb": train + valid}, {"ptb": Holdout(np.empty(0, np.uint32), kept, 2, kept + held)}
    if data.name == "ptb":
        part = ptb.read_part(sources[0].files)
        part.save(work / "ptb.npz")
        size = len(part.tokens)
        return {"ptb": [work / "ptb.npz"]}, {"ptb": Holdout(part.document_keys[1:], size, 2, size)}
    parts = make_parts(sources, work, tokenizer, data.workers, data.cleaning)
    return parts, {name: choose_holdout(paths, data.valid_fraction, data.valid_tokens) for name, paths in parts.items()}


def _walk(paths: list[Path], holdout: Holdout, doing: str) -> Iterator[tuple[Block, NDArray[np.bool_]]]:
    offset = 0
    for path in tqdm(paths, desc=doing, unit="part", leave=False, disable=None):
        part = Block.load(path)
        yield part, holdout.mask(part, offset)
        offset += len(part.tokens)


def _vocabulary(counter: WordCounter, data: DataConfig) -> Vocabulary:
    words = counter.most_common(data.min_count, data.max_vocab)
    if words:
        return Vocabulary(word for word, _ in words)
    most = max((count for _, count in counter.most_common(1, 1)), default=0)
    raise WicexpError(
        f"data.min_count={data.min_count} leaves the vocabulary empty: no word of the training text has a count "
        f"above {most:,}. Lower data.min_count, or use a larger corpus."
    )


class _CorpusWriter:
    def __init__(self, folder: Path, vocabulary: Vocabulary, room: int) -> None:
        self._folder, self._vocabulary, self._room = folder, vocabulary, room
        self._rare = ShardWriter(folder, "rare")
        self.counts = np.zeros(len(vocabulary), np.int64)
        self.digest = hashlib.sha256("\n".join(vocabulary.tokens).encode())

    def write(self, name: str, parts: Iterator[tuple[Block, NDArray[np.bool_]]]) -> dict[str, Any]:
        train, valid = (ShardWriter(self._folder, f"{name}.{split}") for split in SPLITS)
        unknown = 0
        for part, held in parts:
            if not len(part.tokens):
                continue
            tokens = self._ids(part.words)[part.tokens]
            breaks = np.union1d(part.document_ends, np.flatnonzero(held[1:] != held[:-1]) + 1)
            ends = pack(part.sentence_ends, breaks, self._room)
            lengths, is_held = np.diff(ends, prepend=0), held[ends - 1]
            train.append(tokens[~held], lengths[~is_held])
            valid.append(tokens[held], lengths[is_held])
            classes = np.where(tokens < len(self.counts), tokens, UNK)
            unknown += int((classes == UNK).sum())
            self.counts += np.bincount(classes[~held], minlength=len(self.counts))
            for array in (classes, ends, is_held):
                self.digest.update(array.tobytes())
        return {"train_tokens": train.value_count, "valid_tokens": valid.value_count, "unknown_tokens": unknown}

    def _ids(self, words: list[str]) -> NDArray[np.uint32]:
        """Vocabulary ids, and for each unknown word a new id that leads to its spelling."""
        ids = np.fromiter(map(self._vocabulary.ids.get, words, repeat(-1)), np.int64, len(words))
        rare = np.flatnonzero(ids < 0)
        ids[rare] = len(self._vocabulary) + self._rare.item_count + np.arange(len(rare))
        spellings = [words[index].encode() for index in rare.tolist()]
        self._rare.append(np.frombuffer(b"".join(spellings), np.uint8), np.array(list(map(len, spellings)), np.int64))
        return ids.astype("<u4")
