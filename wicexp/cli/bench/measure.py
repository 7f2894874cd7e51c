"""Measurements that need no PyTorch: a process's time and memory, and the processor's name."""

import multiprocessing
import platform
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

from wicexp.data.corpus.workers import usable_cores
from wicexp.errors import WicexpError

Result = TypeVar("Result")

_SAMPLING_SECONDS = 0.1


def in_fresh_process(work: Callable[..., Result], *arguments: Any) -> tuple[Result, int]:
    """The result, and the most bytes that the process and its children held at once, sampled ten times a second."""
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(_SAMPLING_SECONDS):
            with suppress(psutil.Error):
                peak = max(peak, sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)))

    threading.Thread(target=watch, daemon=True).start()
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(work, *arguments).result(), peak
    except BrokenProcessPool as error:
        raise WicexpError("A measuring process was killed. If memory ran out, lower data.batch_size.") from error
    finally:
        done.set()


def since_process_start() -> float:
    return time.time() - psutil.Process().create_time()


def processor() -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            name = found[1]
    return f"{name}, {usable_cores()} cores"
