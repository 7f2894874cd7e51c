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
Measurement = dict[str, Any]
"""A measurement as the JSON file holds it: numbers, names, and further dictionaries and lists of those."""

_SAMPLING_SECONDS = 0.1


def in_fresh_process(work: Callable[..., Result], *arguments: object) -> tuple[Result, int]:
    """Call `work` in a new process. Return its result, and the most bytes that it and its children held at once."""
    peak = 0
    done = threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(_SAMPLING_SECONDS):
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peak = max(peak, sum(child.memory_info().rss for child in children))

    threading.Thread(target=watch, daemon=True).start()
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(work, *arguments).result(), peak
    except BrokenProcessPool as error:
        raise WicexpError("A measuring process was killed. If memory ran out, lower data.batch_size.") from error
    finally:
        done.set()


def since_process_start() -> float:
    """Return the seconds since this process started, imports included."""
    return time.time() - psutil.Process().create_time()


def processor() -> str:
    """Return the processor's name and the number of cores that this process may use."""
    name = platform.processor() or platform.machine()
    with suppress(OSError):
        match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        if match:
            name = match[1]
    return f"{name}, {usable_cores()} cores"
