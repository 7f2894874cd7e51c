"""Find a device that works, and compute in full fp32 precision on it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from wicexp.errors import WicexpError

log = logging.getLogger(__name__)


def working_gpus() -> int:
    """Return the number of GPUs, or 0 if the GPU assigned to this process does not work.

    PyTorch also counts GPUs that it cannot use, for example because the driver is too old. So run a small test first.
    """
    count = torch.cuda.device_count()
    if count == 0:
        return 0
    local_rank = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0)
    failure = _failure_on(f"cuda:{local_rank % count}")
    if failure:
        log.warning(f"There is a GPU, but PyTorch cannot use it, so the CPU takes over: {failure}")
        return 0
    return count


def usable_device(device: str) -> str:
    """Check PyTorch's name for a device, or resolve "auto" to "cuda" if a GPU works and to "cpu" otherwise."""
    if device == "auto":
        return "cuda" if working_gpus() else "cpu"
    failure = _failure_on(device)
    if failure:
        raise WicexpError(f"Cannot use device={device!r}: {failure}")
    return device


def _failure_on(device: str) -> str | None:
    """Try a small sum on the device, and return the first line of any error."""
    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).strip().partition("\n")[0][:300]
    return None


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Compute in real fp32. By default cuDNN rounds to TF32, which makes a sentence's vectors vary with its batch."""
    without_tf32 = (
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if device.type == "cuda" else nullcontext()
    )
    with torch.autocast(device.type, enabled=False), without_tf32:
        yield
