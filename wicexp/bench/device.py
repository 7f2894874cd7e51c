"""Measurements that need PyTorch."""

import time
from itertools import pairwise
from statistics import median

import torch

from wicexp.bench.measure import processor

DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
_PROBE_SECONDS = 1.5


def clock(device: str) -> float:
    """The time, once the device has done all that it was given."""
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def describe(device: str) -> str:
    return f"{torch.cuda.get_device_name() if device == 'cuda' else processor()}, torch {torch.__version__}"


def gpu_peak(device: str) -> int | None:
    return torch.cuda.max_memory_allocated() if device == "cuda" else None


def matrix_rate(device: str, precision: str) -> float:
    """Floating-point operations a second in `torch.mm`: the median for each of two sizes, and the better of those."""
    rates = []
    for size in (4096, 8192) if device == "cuda" else (1024, 2048):
        left, right, result = torch.randn(3, size, size, device=device).to(DTYPES[precision])
        times = [clock(device)]
        while times[-1] - times[0] < _PROBE_SECONDS:
            torch.mm(left, right, out=result)
            times.append(clock(device))
        rates.append(2 * size**3 / median(after - before for before, after in pairwise(times)))
    return max(rates)
