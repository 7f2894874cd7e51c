"""`PlainCell` in Triton: one kernel for each call. Within a direction, each tensor's rows lie end to end."""

import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 512


class FusedCell:
    """The elementwise work of one time step on a GPU. Its arguments are those of `PlainCell`."""

    @staticmethod
    def forward(gates: Tensor, previous_cell: Tensor, cell: Tensor, output: Tensor) -> None:
        """Fill `cell` and `output`."""
        _launch(_forward, gates, previous_cell, cell, output)

    @staticmethod
    def backward(gates: Tensor, previous_cell: Tensor, cell: Tensor, d_output: Tensor, d_cell: Tensor) -> None:
        """Overwrite `gates` with their gradients, and `d_cell` with the gradient of `previous_cell`."""
        _launch(_backward, gates, previous_cell, cell, d_output, d_cell)


def _launch(kernel: triton.JITFunction, *tensors: Tensor) -> None:
    """Run a kernel over blocks of cells in both directions. It is given each tensor's stride between directions."""
    _, batch, size = tensors[1].shape
    strides = [tensor.stride(0) for tensor in tensors]
    grid = (triton.cdiv(batch * size, _BLOCK), 2)
    kernel[grid](*tensors, *strides, batch * size, size, _BLOCK)


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _load_gates(gates: tl.tensor, size: tl.tensor, mask: tl.tensor) -> tuple[tl.tensor, ...]:
    input_gate = tl.sigmoid(tl.load(gates, mask).to(tl.float32))
    forget_gate = tl.sigmoid(tl.load(gates + size, mask).to(tl.float32))
    candidate = _tanh(tl.load(gates + 2 * size, mask).to(tl.float32))
    output_gate = tl.sigmoid(tl.load(gates + 3 * size, mask).to(tl.float32))
    return input_gate, forget_gate, candidate, output_gate


@triton.jit
def _forward(
    gates: tl.tensor,
    previous_cell: tl.tensor,
    cell: tl.tensor,
    output: tl.tensor,
    gates_stride: tl.tensor,
    previous_stride: tl.tensor,
    cell_stride: tl.tensor,
    output_stride: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    direction = tl.program_id(1).to(tl.int64)
    mask = index < count
    own_gates = gates + direction * gates_stride + index // size * 4 * size + index % size
    input_gate, forget_gate, candidate, output_gate = _load_gates(own_gates, size, mask)
    new_cell = forget_gate * tl.load(previous_cell + direction * previous_stride + index, mask) + input_gate * candidate
    tl.store(cell + direction * cell_stride + index, new_cell, mask)
    tl.store(output + direction * output_stride + index, output_gate * _tanh(new_cell), mask)


@triton.jit
def _backward(
    gates: tl.tensor,
    previous_cell: tl.tensor,
    cell: tl.tensor,
    d_output: tl.tensor,
    d_cell: tl.tensor,
    gates_stride: tl.tensor,
    previous_stride: tl.tensor,
    cell_stride: tl.tensor,
    output_stride: tl.tensor,
    d_cell_stride: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    direction = tl.program_id(1).to(tl.int64)
    mask = index < count
    own_gates = gates + direction * gates_stride + index // size * 4 * size + index % size
    input_gate, forget_gate, candidate, output_gate = _load_gates(own_gates, size, mask)
    tanh_cell = _tanh(tl.load(cell + direction * cell_stride + index, mask))
    d_out = tl.load(d_output + direction * output_stride + index, mask).to(tl.float32)
    d_total = tl.load(d_cell + direction * d_cell_stride + index, mask) + d_out * output_gate * (
        1 - tanh_cell * tanh_cell
    )
    tl.store(own_gates, d_total * candidate * input_gate * (1 - input_gate), mask)
    previous = tl.load(previous_cell + direction * previous_stride + index, mask)
    tl.store(own_gates + size, d_total * previous * forget_gate * (1 - forget_gate), mask)
    tl.store(own_gates + 2 * size, d_total * input_gate * (1 - candidate * candidate), mask)
    tl.store(own_gates + 3 * size, d_out * tanh_cell * output_gate * (1 - output_gate), mask)
    tl.store(d_cell + direction * d_cell_stride + index, d_total * forget_gate, mask)
