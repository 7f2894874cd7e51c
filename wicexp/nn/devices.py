"""Which device works, and real fp32 on it."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch

from wicexp.errors import WicexpError

log = logging.getLogger(__name__)


def working_gpus() -> int:
    """PyTorch also counts the cards that it cannot run on, such as those with too old a driver. So one is tried."""
    if count := torch.cuda.device_count():
        index = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0) % count
        if fault := _fault(f"cuda:{index}"):
            log.warning(f"There is a GPU, but PyTorch cannot use it, so the CPU takes over: {fault}")
            return 0
    return count


def usable_device(device: str) -> str:
    """Take PyTorch's name for one, or auto for a GPU where there is one that works."""
    if device == "auto":
        return "cuda" if working_gpus() else "cpu"
    if fault := _fault(device):
        raise WicexpError(f"Cannot use device={device!r}: {fault}")
    return device


def _fault(device: str) -> str | None:
    try:
        torch.ones(2, device=device).sum().item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).strip().partition("\n")[0][:300]
    return None


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Real fp32. By default cuDNN rounds to TF32, and a sentence's vectors would then vary with its batch."""
    without_tf32 = (
        torch.backends.cudnn.flags(enabled=True, allow_tf32=False) if device.type == "cuda" else nullcontext()
    )
    with torch.autocast(device.type, enabled=False), without_tf32:
        yield
