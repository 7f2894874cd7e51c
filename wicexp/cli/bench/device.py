"""Measurements that need PyTorch."""

import time
from statistics import mean
from typing import Any

import torch

from wicexp.cli.bench.measure import processor

DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
_WORK_PER_PROBE = 15


def clock(device: str) -> float:
    """The time, once the device has done all that it was given."""
    if device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def describe(device: str) -> str:
    return f"{torch.cuda.get_device_name() if device == 'cuda' else processor()}, torch {torch.__version__}"


def gpu_peak(device: str) -> int | None:
    return torch.cuda.max_memory_allocated() if device == "cuda" else None


class Pace:
    """Times some work, and between its pieces the rate of `torch.mm`.

    A shared machine's speed can halve from one second to the next, so the two compare only if they are interleaved.
    """

    def __init__(self, device: str, precision: str) -> None:
        self._device, self._size = device, 8192 if device == "cuda" else 2048
        self._matrices = torch.randn(3, self._size, self._size, device=device, dtype=DTYPES[precision])
        self._probe_seconds: list[float] = []
        self._probe()
        self.seconds, self._since = 0.0, clock(device)

    def pause(self, *, force: bool = False) -> None:
        """Call this between pieces of the work, and with `force` after the last."""
        if force or time.perf_counter() - self._since >= _WORK_PER_PROBE * self._probe_seconds[-1]:
            self.seconds += clock(self._device) - self._since
            self._probe()
            self._since = clock(self._device)

    def rates(self) -> dict[str, float]:
        """Floating-point operations a second."""
        work, seconds = 2 * self._size**3, self._probe_seconds
        return {"mean": work / mean(seconds), "lowest": work / max(seconds), "highest": work / min(seconds)}

    def _probe(self) -> None:
        left, right, result = self._matrices
        torch.mm(left, right, out=result)  # Untimed: it brings the matrices back into the cache.
        start = clock(self._device)
        torch.mm(left, right, out=result)
        self._probe_seconds.append(clock(self._device) - start)


def with_limit(rows: dict[str, dict[str, Any]], flops_per_token: int) -> dict[str, Any]:
    """Add the limit that the matrix rate sets, and the ratio of our speed to each row's."""
    rates = rows["wicexp"].pop("matrix_flops_per_s")
    rows["limit"] = {"tokens_per_s": rates["mean"] / flops_per_token}
    for row in rows.values():
        row["ratio"] = rows["wicexp"]["tokens_per_s"] / row["tokens_per_s"]
    return {"flops_per_token": flops_per_token, "matrix_flops_per_s": rates, "rows": rows}
