"""The stacked LSTM layer."""

import pytest
import torch
from support import reference

from wicexp.nn.lstm import TwoLstms


@pytest.mark.parametrize("cells", [3, 5])
def test_the_stacked_layer_matches_the_reference(cells):
    torch.manual_seed(0)
    layer = TwoLstms(3, cells).double()
    inputs = torch.randn(2, 4, 2, 3, dtype=torch.float64, requires_grad=True)
    for parameter in layer.parameters():
        parameter.data.normal_()
    sides = zip((layer.forwards, layer.backwards), inputs, strict=True)
    plain = torch.stack([torch.stack([reference.lstm(lstm, row) for row in x.unbind(1)], 1) for lstm, x in sides])
    ours = layer.stacked(inputs)
    probe = torch.randn_like(plain)
    leaves = [inputs, *layer.parameters()]
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(outputs, leaves, probe) for outputs in (ours, plain)))


def test_bf16_gradients_survive_at_a_large_batchs_scale():
    torch.manual_seed(0)
    layer = TwoLstms(16, 32)
    inputs = torch.randn(2, 20, 4, 16)
    found = []
    for is_mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            loss = layer.stacked(inputs).square().mean() / 4096**2
        found.append(torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(layer.parameters()))]).double())
    assert 0 < (found[1] - found[0]).norm() < 0.03 * found[0].norm()
