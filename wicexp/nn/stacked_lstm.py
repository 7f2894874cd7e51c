"""Both directions' LSTMs as one, for a CUDA graph: three kernels for each time step, forward and backward alike.

The products are in autocast's type. The cell states and their gradients stay in fp32.
"""

from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn


class PlainCell:
    """Its arguments are (2, batch, ...) slices of one time step. `FusedCell` does the same in one kernel."""

    @staticmethod
    def forward(gates: Tensor, before: Tensor, now: Tensor, output: Tensor) -> None:
        """Fills `now` and `output`."""
        enter, forget, candidate, leave = gates.to(now.dtype).chunk(4, 2)
        now.copy_(forget.sigmoid() * before + enter.sigmoid() * candidate.tanh())
        output.copy_(leave.sigmoid() * now.tanh())

    @staticmethod
    def backward(gates: Tensor, before: Tensor, now: Tensor, d_output: Tensor, d_cell: Tensor) -> None:
        """Overwrites `gates` with their gradients, and takes `d_cell` one step back."""
        enter, forget, candidate, leave = gates.to(now.dtype).chunk(4, 2)
        enter, forget, candidate, leave = enter.sigmoid(), forget.sigmoid(), candidate.tanh(), leave.sigmoid()
        squashed = now.tanh()
        d_now = d_cell + d_output * leave * (1 - squashed * squashed)
        d_enter, d_forget = d_now * candidate * enter * (1 - enter), d_now * before * forget * (1 - forget)
        d_candidate, d_leave = d_now * enter * (1 - candidate * candidate), d_output * squashed * leave * (1 - leave)
        gates.copy_(torch.cat([d_enter, d_forget, d_candidate, d_leave], 2))
        d_cell.copy_(d_now * forget)


def cell_for(device: torch.device) -> Any:
    if device.type == "cuda" and find_spec("triton"):
        from wicexp.nn.fused_cell import FusedCell

        return FusedCell
    return PlainCell


def stacked_layer(directions: tuple[nn.Module, nn.Module], inputs: Tensor) -> Tensor:
    """Run two one-layer `nn.LSTM`s on (2, steps, batch, width). Padding is read like any word."""
    device = inputs.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else inputs.dtype
    first, second = (dict(direction.named_parameters()) for direction in directions)
    with torch.autocast(device, enabled=False):
        both = {name.removesuffix("_l0"): torch.stack([first[name], second[name]]) for name in first}
        weights = both["weight_ih"], both["weight_hh"], both["bias_ih"] + both["bias_hh"], both.get("weight_hr")
        rounded = (None if tensor is None else tensor.to(dtype) for tensor in (inputs, *weights))
        return _Stacked.apply(cell_for(inputs.device), *rounded).to(inputs.dtype).contiguous()


class _Stacked(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, cell: Any, inputs: Tensor, weight: Tensor, recurrent: Tensor, bias: Tensor, projection: Tensor | None
    ) -> Tensor:
        (_, steps, batch, width), size = inputs.shape, weight.shape[1] // 4
        gates = torch.baddbmm(bias[:, None], inputs.flatten(1, 2), weight.mT).view(2, steps, batch, 4 * size)
        cells = inputs.new_empty(2, steps + 1, batch, size, dtype=torch.promote_types(inputs.dtype, torch.float32))
        cells[:, 0].zero_()
        # These two are laid out by step, so that each product writes to one piece of memory.
        outputs = inputs.new_zeros(steps + 1, 2, batch, width)
        unprojected = outputs[1:] if projection is None else inputs.new_empty(steps, 2, batch, size)
        for t in range(steps):
            if t:
                gates[:, t].baddbmm_(outputs[t], recurrent.mT)
            cell.forward(gates[:, t], cells[:, t], cells[:, t + 1], unprojected[t])
            if projection is not None:
                torch.bmm(unprojected[t], projection.mT, out=outputs[t + 1])
        ctx.cell, ctx.kept = cell, (inputs, weight, recurrent, projection, gates, cells, outputs, unprojected)
        return outputs[1:].transpose(0, 1).contiguous()

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight, recurrent, projection, gates, cells, outputs, unprojected), ctx.kept = ctx.kept, None
        d_outputs, d_cell = d_outputs.clone(memory_format=torch.contiguous_format), torch.zeros_like(cells[:, 0])
        for t in reversed(range(inputs.shape[1])):
            d_output = d_outputs[:, t] if projection is None else torch.bmm(d_outputs[:, t], projection)
            ctx.cell.backward(gates[:, t], cells[:, t], cells[:, t + 1], d_output, d_cell)
            if t:
                d_outputs[:, t - 1].baddbmm_(gates[:, t], recurrent)
        d_gates = gates.flatten(1, 2)
        return (
            None,
            (d_gates @ weight).view_as(inputs),
            d_gates.mT @ inputs.flatten(1, 2),
            d_gates.mT @ outputs[:-1].transpose(0, 1).flatten(1, 2),
            d_gates.sum(1),
            None if projection is None else d_outputs.flatten(1, 2).mT @ unprojected.transpose(0, 1).flatten(1, 2),
        )
