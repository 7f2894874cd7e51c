"""Tokenize a corpus into blocks in parallel. A block that is already on disk is not made again.

The process pool is the standard library's. joblib's loky would make `_main_script_hidden` unnecessary, but loky's
workers outlive a killed parent. It also restarts any worker that has grown by 300 MB, and a worker's `ChunkTable` grows
by that much on a large corpus.
"""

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

from wicexp.data.corpus.blocks import BlockMaker
from wicexp.data.corpus.documents import CLEANING, Document
from wicexp.data.corpus.notes import Notes
from wicexp.data.corpus.readers import read_documents
from wicexp.data.corpus.sources import CorpusSource
from wicexp.data.corpus.unreadable import refuse_unreadable_names
from wicexp.data.text.tokenizer import Tokenizer
from wicexp.errors import WicexpError
from wicexp.io.files import is_whole_zip

JOB_BYTES = 2_000_000
"""Small files are grouped up to this size on disk, and read by a worker. A larger file is streamed to workers."""
STREAMED_JOB_CHARACTERS = 6_000_000
MOST_BLOCK_CHARACTERS = 16_000_000
"""Small files that unpack to more than this overflow into further blocks."""
_QUEUED_JOBS_PER_WORKER = 2


@dataclass
class _Job:
    """The text for one block: either small files for the worker to read, or documents from a large file."""

    files: list[Path] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    bytes_on_disk: int = 0


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def make_blocks(
    sources: list[CorpusSource], folder: Path, tokenizer: Tokenizer, workers: int | None, cleaning: int = CLEANING
) -> dict[str, list[Path]]:
    """Tokenize every source into `folder`, and return each source's block files in order."""
    if cleaning > 2:
        refuse_unreadable_names(file for source in sources for file in source.files)
    total_bytes = sum(file.stat().st_size for source in sources for file in source.files)
    workers = _worker_count(workers, total_bytes)
    job_outputs: dict[str, list[Path]] = {source.name: [] for source in sources}
    running: deque[tuple[Future[None], int]] = deque()
    executor = _start_executor(workers)
    # disable=None hides the progress bar if stderr is not a TTY.
    progress_bar = tqdm(total=total_bytes, desc="Tokenising", unit="B", unit_scale=True, leave=False, disable=None)

    def wait_for_jobs(most_left_running: int) -> None:
        while len(running) > most_left_running:
            future, bytes_on_disk = running.popleft()
            future.result()
            progress_bar.update(bytes_on_disk)

    try:
        for source in sources:
            for number, job in enumerate(_jobs(source.files, cleaning)):
                path = folder / f"{source.name}-{number}.npz"
                job_outputs[source.name].append(path)
                is_already_done = all(is_whole_zip(file) for file in _with_overflow(path))
                if is_already_done:
                    progress_bar.update(job.bytes_on_disk)
                    continue
                # The pool starts its workers as jobs are submitted.
                with _main_script_hidden():
                    future = executor.submit(_run_job, job, path, tokenizer, cleaning)
                running.append((future, job.bytes_on_disk))
                wait_for_jobs(most_left_running=_QUEUED_JOBS_PER_WORKER * workers)
        wait_for_jobs(most_left_running=0)
    except BrokenProcessPool as error:
        raise WicexpError("A tokenising process was killed. If memory ran out, lower data.workers.") from error
    finally:
        executor.shutdown(cancel_futures=True)
        progress_bar.close()
        _block_maker.cache_clear()

    block_files = {}
    for name, paths in job_outputs.items():
        block_files[name] = [file for path in paths for file in _with_overflow(path)]
    return block_files


def _worker_count(requested: int | None, total_bytes: int) -> int:
    """Return how many workers to start, which is no more than the corpus can keep busy."""
    if total_bytes <= JOB_BYTES:
        return 1
    most_useful = 1 + total_bytes // (JOB_BYTES // 2)
    return min(requested or usable_cores(), most_useful)


def _overflow_path(path: Path, number: int) -> Path:
    return path.with_suffix(f".{number}.npz")


def _with_overflow(path: Path) -> list[Path]:
    """List a job's first block file, and the job's overflow block files that are on disk."""
    further_paths = (_overflow_path(path, number) for number in count(1))
    return [path, *takewhile(Path.exists, further_paths)]


def _jobs(files: list[Path], cleaning: int) -> Iterator[_Job]:
    """Group small files into jobs of up to `JOB_BYTES`, and split each larger file into several jobs."""
    job = _Job()
    for file in files:
        size = file.stat().st_size
        if job.files and job.bytes_on_disk + size > JOB_BYTES:
            yield job
            job = _Job()
        if size > JOB_BYTES:
            yield from _streamed_jobs(file, size, cleaning)
        else:
            job.files.append(file)
            job.bytes_on_disk += size
    if job.files:
        yield job


def _streamed_jobs(file: Path, size: int, cleaning: int) -> Iterator[_Job]:
    """Read a large file in the main process, and divide its documents between jobs.

    The last job carries the notes on what was skipped in the whole file.
    """
    open_files: list[BinaryIO] = []
    notes = Notes()
    documents = []
    characters = 0
    bytes_handed_out = 0
    for document in read_documents(file, notes, on_open=open_files.append, cleaning=cleaning):
        documents.append(document)
        characters += len(document.text)
        if characters >= STREAMED_JOB_CHARACTERS:
            bytes_on_disk = max(0, open_files[0].tell() - bytes_handed_out)
            yield _Job(documents=documents, bytes_on_disk=bytes_on_disk)
            bytes_handed_out += bytes_on_disk
            documents = []
            characters = 0
    yield _Job(documents=documents, notes=notes, bytes_on_disk=size - bytes_handed_out)


def _start_executor(workers: int) -> Executor:
    if workers == 1:
        return ThreadPoolExecutor(1)
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_follow_parent)


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """Keep a new worker from importing the user's script, which would deadlock if it has no `__main__` guard."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _follow_parent() -> None:
    """Make a worker ignore Ctrl-C, which the parent handles, and exit when the parent does."""

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@cache
def _block_maker(tokenizer: Tokenizer) -> BlockMaker:
    """Return this process's `BlockMaker`, whose cache of chunks is shared by all jobs in the process."""
    return BlockMaker(tokenizer)


def _run_job(job: _Job, path: Path, tokenizer: Tokenizer, cleaning: int) -> None:
    """Make and save a job's blocks. The first block is saved last, so that `path` exists only if the job finished."""
    documents = _documents_of(job, cleaning)
    maker = _block_maker(tokenizer)
    first_block = maker.make(_take_one_block(documents), job.notes)
    # `_take_one_block` consumes the same iterator, so this loop runs once per overflow block, not per document.
    for number, next_document in enumerate(documents, 1):
        block = maker.make(chain([next_document], _take_one_block(documents)), job.notes)
        # The first block stores the notes of the whole job.
        block_without_notes = replace(block, notes=Notes())
        block_without_notes.save(_overflow_path(path, number))
    first_block.save(path)


def _documents_of(job: _Job, cleaning: int) -> Iterator[Document]:
    yield from job.documents
    for file in job.files:
        yield from read_documents(file, job.notes, cleaning=cleaning)


def _take_one_block(documents: Iterator[Document]) -> Iterator[Document]:
    """Yield documents until they fill a block, leaving the rest in the iterator."""
    characters = 0
    for document in documents:
        yield document
        characters += len(document.text)
        if characters >= MOST_BLOCK_CHARACTERS:
            break
