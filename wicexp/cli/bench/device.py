"""Measurements that need PyTorch."""

import time
from collections.abc import Callable
from statistics import mean

import torch

from wicexp.cli.bench.measure import Measurement, in_fresh_process, processor

DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
_WORK_PER_PROBE = 15
"""The work runs for this many times as long as a matrix product takes, before the next one is timed."""


def clock(device: str) -> float:
    """Return the time, once the device has done all that it was given."""
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def describe(device: str) -> str:
    """Name the GPU or the processor, and the version of PyTorch."""
    name = torch.cuda.get_device_name() if device == "cuda" else processor()
    return f"{name}, torch {torch.__version__}"


def costs(device: str, start_seconds: float) -> Measurement:
    """Return the values that every row has besides its speed: the start-up time, and the peak memory on a GPU."""
    gpu_peak = torch.cuda.max_memory_allocated() if device == "cuda" else None
    return {"start_seconds": start_seconds, "gpu_peak_bytes": gpu_peak}


class InterleavedTimer:
    """Times some work and, in pauses between its steps, the speed of `torch.mm`.

    A shared machine's speed can halve from one second to the next, so the two compare only if they are interleaved.
    """

    def __init__(self, device: str, precision: str) -> None:
        self._device = device
        self._size = 8192 if device == "cuda" else 2048
        self._matrices = torch.randn(3, self._size, self._size, device=device, dtype=DTYPES[precision])
        self._product_seconds: list[float] = []
        self._time_product()
        self.work_seconds = 0.0
        self._work_started = clock(device)

    def pause(self, *, force: bool = False) -> None:
        """Time a matrix product if one is due. Call this between steps of the work, and with `force` after the last."""
        is_due = time.perf_counter() - self._work_started >= _WORK_PER_PROBE * self._product_seconds[-1]
        if force or is_due:
            self.work_seconds += clock(self._device) - self._work_started
            self._time_product()
            self._work_started = clock(self._device)

    def matrix_flops(self) -> dict[str, float]:
        """Return the mean, lowest and highest floating-point operations a second of the matrix products."""
        operations = 2 * self._size**3
        return {
            "mean": operations / mean(self._product_seconds),
            "lowest": operations / max(self._product_seconds),
            "highest": operations / min(self._product_seconds),
        }

    def _time_product(self) -> None:
        left, right, result = self._matrices
        torch.mm(left, right, out=result)  # An untimed product first brings the matrices back into the cache.
        start = clock(self._device)
        torch.mm(left, right, out=result)
        self._product_seconds.append(clock(self._device) - start)


def with_limit(rows: dict[str, Measurement], flops_per_token: int) -> Measurement:
    """Add a row for the limit that the speed of matrix products sets, and the ratio of our speed to each row's."""
    matrix_flops = rows["wicexp"].pop("matrix_flops_per_s")
    rows["limit"] = {"tokens_per_s": matrix_flops["mean"] / flops_per_token}
    for row in rows.values():
        row["ratio"] = rows["wicexp"]["tokens_per_s"] / row["tokens_per_s"]
    return {"flops_per_token": flops_per_token, "matrix_flops_per_s": matrix_flops, "rows": rows}


def measure_encoding(tokens: int, work: Callable[[], Measurement]) -> Measurement:
    """Run an encoding benchmark in a fresh process, and add its speed and its peak memory to its result."""
    measurement, peak_bytes = in_fresh_process(work)
    return measurement | {"tokens_per_s": tokens / measurement["seconds"], "peak_bytes": peak_bytes}
