"""`PlainCell` in Triton: one kernel for each call. Within a direction, each tensor's rows lie end to end."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 512


class FusedCell:
    @staticmethod
    def forward(gates: Tensor, before: Tensor, now: Tensor, output: Tensor) -> None:
        _launch(_forward, gates, before, now, output)

    @staticmethod
    def backward(gates: Tensor, before: Tensor, now: Tensor, d_output: Tensor, d_cell: Tensor) -> None:
        _launch(_backward, gates, before, now, d_output, d_cell)


def _launch(kernel: Any, *tensors: Tensor) -> None:
    _, batch, size = tensors[1].shape
    strides = [tensor.stride(0) for tensor in tensors]
    kernel[triton.cdiv(batch * size, _BLOCK), 2](*tensors, *strides, batch * size, size, _BLOCK)


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _opened(gates: tl.tensor, size: tl.tensor, mask: tl.tensor) -> tuple:
    enter = tl.sigmoid(tl.load(gates, mask).to(tl.float32))
    forget = tl.sigmoid(tl.load(gates + size, mask).to(tl.float32))
    candidate = _tanh(tl.load(gates + 2 * size, mask).to(tl.float32))
    leave = tl.sigmoid(tl.load(gates + 3 * size, mask).to(tl.float32))
    return enter, forget, candidate, leave


@triton.jit
def _forward(
    gates: tl.tensor,
    before: tl.tensor,
    now: tl.tensor,
    output: tl.tensor,
    to_gates: tl.tensor,
    to_before: tl.tensor,
    to_now: tl.tensor,
    to_output: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    side = tl.program_id(1).to(tl.int64)
    mask = at < count
    enter, forget, candidate, leave = _opened(gates + side * to_gates + at // size * 4 * size + at % size, size, mask)
    cell = forget * tl.load(before + side * to_before + at, mask) + enter * candidate
    tl.store(now + side * to_now + at, cell, mask)
    tl.store(output + side * to_output + at, leave * _tanh(cell), mask)


@triton.jit
def _backward(
    gates: tl.tensor,
    before: tl.tensor,
    now: tl.tensor,
    d_output: tl.tensor,
    d_cell: tl.tensor,
    to_gates: tl.tensor,
    to_before: tl.tensor,
    to_now: tl.tensor,
    to_output: tl.tensor,
    to_cell: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    side = tl.program_id(1).to(tl.int64)
    mask = at < count
    own = gates + side * to_gates + at // size * 4 * size + at % size
    enter, forget, candidate, leave = _opened(own, size, mask)
    squashed = _tanh(tl.load(now + side * to_now + at, mask))
    d_out = tl.load(d_output + side * to_output + at, mask).to(tl.float32)
    d_now = tl.load(d_cell + side * to_cell + at, mask) + d_out * leave * (1 - squashed * squashed)
    tl.store(own, d_now * candidate * enter * (1 - enter), mask)
    tl.store(own + size, d_now * tl.load(before + side * to_before + at, mask) * forget * (1 - forget), mask)
    tl.store(own + 2 * size, d_now * enter * (1 - candidate * candidate), mask)
    tl.store(own + 3 * size, d_out * squashed * leave * (1 - leave), mask)
    tl.store(d_cell + side * to_cell + at, d_now * forget, mask)
