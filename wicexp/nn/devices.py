"""Find a device that works, and compute in full fp32 precision on it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch

from wicexp.errors import WicexpError

log = logging.getLogger(__name__)


def usable_device(device: str) -> str:
    """Check PyTorch's name for a device, or resolve "auto" to "cuda" if that GPU works and to "cpu" otherwise."""
    if device == "auto":
        return "cuda" if _default_gpu_works() else "cpu"
    failure = failure_on(device)
    if failure:
        raise WicexpError(f"Cannot use device={device!r}: {failure}")
    return device


def _default_gpu_works() -> bool:
    if torch.cuda.device_count() == 0:
        return False
    failure = failure_on("cuda")
    if failure:
        warn_of_unusable_gpu(failure)
    return failure is None


def warn_of_unusable_gpu(failure: str) -> None:
    """Tell the user that the CPU is used in place of a GPU, with the reason from `failure_on`."""
    log.warning(f"There is a GPU, but PyTorch cannot use it, so the CPU takes over: {failure}")


def failure_on(device: str) -> str | None:
    """Try a small sum on the device, and return the first line of any error.

    PyTorch also counts GPUs that it cannot use, for example because the driver is too old.
    """
    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return first_line(error)
    return None


def first_line(error: Exception) -> str:
    """Return the start of an error's message. PyTorch follows a CUDA error with several lines of general advice."""
    return str(error).strip().partition("\n")[0][:300]


def is_busy(failure: str) -> bool:
    """Return whether a GPU's error may only mean that another process is using the GPU."""
    return "out of memory" in failure or "busy or unavailable" in failure


def has_triton(device: torch.device) -> bool:
    """Return whether Triton's kernels can run on the device. PyTorch's CUDA builds for Linux bring Triton."""
    return device.type == "cuda" and find_spec("triton") is not None and _triton_starts()


@cache
def _triton_starts() -> bool:
    """Start Triton's driver, which needs a C compiler and Python's headers. Slim containers often lack them."""
    try:
        import_module("triton.runtime").driver.active.get_current_device()
    except Exception as error:
        log.warning(f"Triton cannot start, so the fast step uses PyTorch's slower kernels: {first_line(error)}")
        return False
    return True


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Compute in real fp32. By default cuDNN rounds to TF32, which makes a sentence's vectors vary with its batch."""
    backends: list[Any] = []  # PyTorch creates these settings at run time, so they have no types.
    if device.type == "cuda":
        cudnn: Any = torch.backends.cudnn
        backends = [cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul]
    earlier_precisions = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for backend, precision in zip(backends, earlier_precisions, strict=True):
            # "none" inherits the global setting. A backend that did so before must go on doing so.
            backend.fp32_precision = "none"
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision
