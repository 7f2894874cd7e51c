"""A process of its own, since Triton reads TRITON_INTERPRET when it is imported."""

import torch

from wicexp.nn import stacked_lstm
from wicexp.nn.fused_cell import FusedCell
from wicexp.nn.lstm import TwoLstms

for cells in (12, 200):
    torch.manual_seed(0)
    layer = TwoLstms(12, cells)
    inputs = torch.randn(2, 4, 3, 12, requires_grad=True)
    found = []
    for cell in (stacked_lstm.PlainCell, FusedCell):
        stacked_lstm.cell_for = lambda device, cell=cell: cell
        outputs = layer.stacked(inputs)
        found.append([outputs, *torch.autograd.grad(outputs.square().sum(), [inputs, *layer.parameters()])])
    torch.testing.assert_close(*found, atol=1e-5, rtol=1e-4)
