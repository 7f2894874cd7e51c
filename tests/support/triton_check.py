"""Each Triton kernel against its plain reference, in a process of its own.

Triton reads TRITON_INTERPRET when it is imported. With that variable the kernels run in its interpreter. Without it
they are compiled for an H100, which needs no GPU, and finds the faults that only the compiler sees.
"""

import os

import torch
import triton
from triton.backends.compiler import GPUTarget

from wicexp.nn import fused_cell, fused_softmax, stacked_lstm
from wicexp.nn.lstm import TwoLstms
from wicexp.nn.softmax import sampled_losses


def assert_near(ours, plain, dtype):
    tolerance = 1e-5 if dtype == torch.float32 else 0.03
    for tensor, reference in zip(ours, plain, strict=True):
        assert (tensor - reference).norm() <= tolerance * reference.norm()


def check_cell(cells, dtype):
    layer = TwoLstms(12, cells)
    inputs = torch.randn(2, 4, 3, 12, requires_grad=True)
    results = []
    for cell in (fused_cell.FusedCell, stacked_lstm.PlainCell):
        stacked_lstm.cell_for = lambda device, cell=cell: cell
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            outputs = layer.stacked(inputs)
        results.append([outputs, *torch.autograd.grad(outputs.square().sum(), [inputs, *layer.parameters()])])
    assert_near(*results, dtype)


def check_softmax(negatives, dtype):
    states = torch.randn(6, 8, requires_grad=True)
    weights = torch.randn(negatives + 3, 8, requires_grad=True)
    offsets = torch.randn(negatives + 3, requires_grad=True)
    targets = torch.tensor([0, 1, negatives - 1, negatives, negatives + 2, 1])
    row_weights = torch.tensor([1, 2, 0.5, 1, 3, 0]) / 4096
    results = []
    for is_fused in (True, False):
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
            losses = sampled_losses(states, targets, weights, offsets, negatives, is_fused=is_fused)
        results.append([losses, *torch.autograd.grad(losses, [states, weights, offsets], row_weights)])
    assert_near(*results, dtype)


def compile_for_h100(kernel, pointer_types, **constants):
    """`pointer_types` are those of the first arguments. The other arguments are integers, except for `mask_value`."""
    signature = dict.fromkeys(kernel.arg_names, "i32") | dict(zip(kernel.arg_names, pointer_types, strict=False))
    signature |= dict.fromkeys(constants, "constexpr")
    if "mask_value" in signature:
        signature["mask_value"] = "fp32"
    source = triton.compiler.ASTSource(kernel, signature, constants)
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]


torch.manual_seed(0)
if os.environ.get("TRITON_INTERPRET"):
    for dtype in (torch.float32, torch.bfloat16):
        for cells in (12, 200):  # Without a projection in one block, and with one in several blocks.
            check_cell(cells, dtype)
        for negatives in (5, 8192, 9000):  # Part of a block, whole blocks, and both.
            check_softmax(negatives, dtype)
else:
    for low in ("*bf16", "*fp32"):
        compile_for_h100(fused_cell._forward, [low, "*fp32", "*fp32", low], BLOCK=512)
        compile_for_h100(fused_cell._backward, [low, "*fp32", "*fp32", low, "*fp32"], BLOCK=512)
        compile_for_h100(fused_softmax._softmax_in_place, [low, "*fp32", "*i64", "*fp32"], NEGATIVES=8192, BLOCK=4096)
