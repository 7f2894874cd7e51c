"""Run both directions' LSTMs as one batched computation, which a CUDA graph can capture.

Each time step launches at most three kernels, in the forward and in the backward pass. A name that starts with `d_` is
a gradient. The matrix products are in autocast's type. The cell states and their gradients stay in fp32.
"""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from typing_extensions import override

from wicexp.nn.devices import has_triton

if TYPE_CHECKING:
    from wicexp.nn.fused_cell import FusedCell


class PlainCell:
    """The elementwise work of one time step. `FusedCell` does the same in one kernel.

    Every argument is a (2, batch, ...) slice, and `gates` holds the four gates' inputs in PyTorch's order.
    """

    @staticmethod
    def forward(gates: Tensor, previous_cell: Tensor, cell: Tensor, output: Tensor) -> None:
        """Fill `cell` and `output`."""
        input_gate, forget_gate, candidate, output_gate = _activate(gates.to(cell.dtype))
        cell.copy_(forget_gate * previous_cell + input_gate * candidate)
        output.copy_(output_gate * cell.tanh())

    @staticmethod
    def backward(gates: Tensor, previous_cell: Tensor, cell: Tensor, d_output: Tensor, d_cell: Tensor) -> None:
        """Overwrite `gates` with their gradients, and `d_cell` with the gradient of `previous_cell`."""
        input_gate, forget_gate, candidate, output_gate = _activate(gates.to(cell.dtype))
        tanh_cell = cell.tanh()
        d_total = d_cell + d_output * output_gate * (1 - tanh_cell * tanh_cell)
        d_input_gate = d_total * candidate * input_gate * (1 - input_gate)
        d_forget_gate = d_total * previous_cell * forget_gate * (1 - forget_gate)
        d_candidate = d_total * input_gate * (1 - candidate * candidate)
        d_output_gate = d_output * tanh_cell * output_gate * (1 - output_gate)
        gates.copy_(torch.cat([d_input_gate, d_forget_gate, d_candidate, d_output_gate], dim=2))
        d_cell.copy_(d_total * forget_gate)


def _activate(gates: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=2)
    return input_gate.sigmoid(), forget_gate.sigmoid(), candidate.tanh(), output_gate.sigmoid()


def cell_for(device: torch.device) -> "type[PlainCell | FusedCell]":
    """Return the fused cell on a GPU where Triton is installed, and the plain one elsewhere."""
    if has_triton(device):
        from wicexp.nn.fused_cell import FusedCell

        return FusedCell
    return PlainCell


def stacked_layer(directions: tuple[nn.Module, nn.Module], inputs: Tensor) -> Tensor:
    """Run two one-layer `nn.LSTM`s on (2, steps, batch, width). Padding is processed like any word."""
    device = inputs.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else inputs.dtype
    forwards, backwards = (dict(direction.named_parameters()) for direction in directions)
    with torch.autocast(device, enabled=False):
        stacked = {name: torch.stack([forwards[name], backwards[name]]) for name in forwards}
        bias = stacked["bias_ih_l0"] + stacked["bias_hh_l0"]
        projection = stacked.get("weight_hr_l0")
        outputs = _StackedLstm.apply(
            cell_for(inputs.device),
            inputs.to(dtype),
            stacked["weight_ih_l0"].to(dtype),
            stacked["weight_hh_l0"].to(dtype),
            bias.to(dtype),
            None if projection is None else projection.to(dtype),
        )
        return outputs.to(inputs.dtype).contiguous()


class _StackedLstm(torch.autograd.Function):
    """Two LSTMs whose inputs and weights are stacked along a first dimension of size 2."""

    @staticmethod
    @override
    def forward(
        ctx: Any,
        cell: "type[PlainCell | FusedCell]",
        inputs: Tensor,
        weight: Tensor,
        recurrent: Tensor,
        bias: Tensor,
        projection: Tensor | None,
    ) -> Tensor:
        _, steps, batch, width = inputs.shape
        cell_count = weight.shape[1] // 4
        gates = torch.baddbmm(bias[:, None], inputs.flatten(1, 2), weight.mT).view(2, steps, batch, 4 * cell_count)
        cells = inputs.new_empty(
            2, steps + 1, batch, cell_count, dtype=torch.promote_types(inputs.dtype, torch.float32)
        )
        cells[:, 0].zero_()
        # `outputs` and `unprojected` have the step as their first dimension, so that each step's slice is contiguous.
        outputs = inputs.new_zeros(steps + 1, 2, batch, width)
        unprojected = outputs[1:] if projection is None else inputs.new_empty(steps, 2, batch, cell_count)
        for step in range(steps):
            if step > 0:
                gates[:, step].baddbmm_(outputs[step], recurrent.mT)
            cell.forward(gates[:, step], cells[:, step], cells[:, step + 1], unprojected[step])
            if projection is not None:
                torch.bmm(unprojected[step], projection.mT, out=outputs[step + 1])
        ctx.cell = cell
        ctx.kept = (inputs, weight, recurrent, projection, gates, cells, outputs, unprojected)
        return outputs[1:].transpose(0, 1).contiguous()

    @staticmethod
    @override
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, recurrent, projection, gates, cells, outputs, unprojected = ctx.kept
        ctx.kept = None
        d_outputs = d_outputs.clone(memory_format=torch.contiguous_format)
        d_cell = torch.zeros_like(cells[:, 0])
        for step in reversed(range(inputs.shape[1])):
            d_output = d_outputs[:, step] if projection is None else torch.bmm(d_outputs[:, step], projection)
            ctx.cell.backward(gates[:, step], cells[:, step], cells[:, step + 1], d_output, d_cell)
            if step > 0:
                d_outputs[:, step - 1].baddbmm_(gates[:, step], recurrent)

        d_gates = gates.flatten(1, 2)  # The cell has overwritten the gates with their gradients.
        d_inputs = (d_gates @ weight).view_as(inputs)
        d_weight = d_gates.mT @ inputs.flatten(1, 2)
        d_recurrent = d_gates.mT @ outputs[:-1].transpose(0, 1).flatten(1, 2)
        d_bias = d_gates.sum(dim=1)
        d_projection = None
        if projection is not None:
            d_projection = d_outputs.flatten(1, 2).mT @ unprojected.transpose(0, 1).flatten(1, 2)
        return None, d_inputs, d_weight, d_recurrent, d_bias, d_projection
