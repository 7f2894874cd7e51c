"""Share the first pass out between processes. A part that is already on disk is not made again."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, count, takewhile
from pathlib import Path
from types import ModuleType
from typing import BinaryIO

from tqdm import tqdm

from wicexp.data.corpus.blocks import PartMaker
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import CLEANING, Document, read_documents
from wicexp.data.corpus.sources import Source
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.errors import WicexpError
from wicexp.io.files import is_whole_zip

PART_BYTES = 2_000_000
"""Small files are grouped up to this size on disk, and read by a worker. A larger one is streamed to the workers."""
PART_CHARACTERS = 6_000_000
MOST_CHARACTERS = 16_000_000
"""Small files that unpack to more than this overflow into further parts."""


@dataclass
class _Job:
    files: list[Path] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    bytes_on_disk: int = 0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def make_parts(
    sources: list[Source], folder: Path, tokenizer: Tokenizer, workers: int | None, cleaning: int = CLEANING
) -> dict[str, list[Path]]:
    """Tokenise every source into `folder`, and give each one's parts in order."""
    total = sum(file.stat().st_size for source in sources for file in source.files)
    workers = min(workers or usable_cores(), 1 + total // (PART_BYTES // 2)) if total > PART_BYTES else 1
    parts: dict[str, list[Path]] = {source.name: [] for source in sources}
    running: deque[tuple[Future[None], int]] = deque()
    executor = _executor(workers)
    bar = tqdm(total=total, desc="Tokenising", unit="B", unit_scale=True, leave=False, disable=None)

    def wait_until(at_most: int) -> None:
        while len(running) > at_most:
            future, size = running.popleft()
            future.result()
            bar.update(size)

    try:
        for source in sources:
            for number, job in enumerate(_jobs(source.files, cleaning)):
                path = folder / f"{source.name}-{number}.npz"
                parts[source.name].append(path)
                if all(map(is_whole_zip, _with_overflow(path))):
                    bar.update(job.bytes_on_disk)
                else:
                    with _script_hidden():
                        running.append((executor.submit(_make_part, job, path, tokenizer, cleaning), job.bytes_on_disk))
                    wait_until(2 * workers)
        wait_until(0)
    except BrokenProcessPool as error:
        raise WicexpError("A tokenising process was killed. If memory ran out, lower data.workers.") from error
    finally:
        executor.shutdown(cancel_futures=True)
        bar.close()
        _part_maker.cache_clear()
    return {name: [part for path in paths for part in _with_overflow(path)] for name, paths in parts.items()}


def _with_overflow(path: Path) -> list[Path]:
    further = (path.with_suffix(f".{number}.npz") for number in count(1))
    return [path, *takewhile(Path.exists, further)]


def _jobs(files: list[Path], cleaning: int) -> Iterator[_Job]:
    job = _Job()
    for file in files:
        size = file.stat().st_size
        if job.files and job.bytes_on_disk + size > PART_BYTES:
            yield job
            job = _Job()
        if size > PART_BYTES:
            yield from _streamed_jobs(file, size, cleaning)
        else:
            job.files.append(file)
            job.bytes_on_disk += size
    if job.files:
        yield job


def _streamed_jobs(file: Path, size: int, cleaning: int) -> Iterator[_Job]:
    opened: list[BinaryIO] = []
    notes, job, characters, position = Notes(), _Job(), 0, 0
    for document in read_documents(file, notes, opened.append, cleaning):
        job.documents.append(document)
        characters += len(document.text)
        if characters >= PART_CHARACTERS:
            job.bytes_on_disk = max(0, opened[0].tell() - position)
            position += job.bytes_on_disk
            yield job
            job, characters = _Job(), 0
    yield _Job(documents=job.documents, notes=notes, bytes_on_disk=size - position)


def _executor(workers: int) -> Executor:
    if workers == 1:
        return ThreadPoolExecutor(1)
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_follow_parent)


@contextmanager
def _script_hidden() -> Iterator[None]:
    """A new worker would run the user's script again, and one without a `__main__` guard would wait for itself."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


_part_maker = cache(PartMaker)


def _make_part(job: _Job, path: Path, tokenizer: Tokenizer, cleaning: int) -> None:
    """The part at `path` is saved last, so that it is there only if its overflow is."""
    documents = chain(job.documents, *(read_documents(file, job.notes, None, cleaning) for file in job.files))
    maker = _part_maker(tokenizer)
    first = maker.make(_some(documents), job.notes)
    for number, document in enumerate(documents, 1):
        part = maker.make(chain([document], _some(documents)), job.notes)
        replace(part, notes=Notes()).save(path.with_suffix(f".{number}.npz"))
    first.save(path)


def _some(documents: Iterator[Document]) -> Iterator[Document]:
    characters = 0
    while characters < MOST_CHARACTERS and (document := next(documents, None)):
        characters += len(document.text)
        yield document
