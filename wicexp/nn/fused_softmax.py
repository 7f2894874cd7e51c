"""The negatives' part of the sampled softmax in Triton: one kernel, and no fp32 copy of the logits."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from typing_extensions import override

_LARGEST_BLOCK = 4096
_WARPS = 8


def fused_logsumexp(states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor, mask_value: float) -> Tensor:
    """Return the log-sum-exp of each row of `states @ weights.T + offsets`, as (n,) in fp32.

    Args:
        states: (n, width).
        targets: (n,). If a row's target is the index of a negative, `mask_value` is added to that logit.
        weights: (negatives, width).
        offsets: (negatives,).
        mask_value: A large negative number.
    """
    device = states.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else states.dtype
    with torch.autocast(device, enabled=False):
        return _FusedLogSumExp.apply(states.to(dtype), targets, weights.to(dtype), offsets, mask_value)


class _FusedLogSumExp(torch.autograd.Function):
    """The kernel overwrites the logits with their softmax, which is the gradient of their log-sum-exp."""

    @staticmethod
    @override
    def forward(
        ctx: Any, states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor, mask_value: float
    ) -> Tensor:
        logits = states @ weights.T
        rows, negatives = logits.shape
        logsumexps = offsets.new_empty(rows)
        block = min(_LARGEST_BLOCK, triton.next_power_of_2(negatives))
        tensors = (logits, offsets.contiguous(), targets.contiguous(), logsumexps)
        _softmax_in_place[(rows,)](*tensors, mask_value, negatives, block, num_warps=_WARPS)
        ctx.save_for_backward(states, weights, logits)
        return logsumexps

    @staticmethod
    @override
    def backward(ctx: Any, d_logsumexps: Tensor) -> tuple[Tensor | None, ...]:
        states, weights, probabilities = ctx.saved_tensors
        # Each row's gradient scales the small matrices, which saves a pass over the (n, negatives) probabilities.
        row_scales = d_logsumexps.to(states.dtype)[:, None]
        d_states = (probabilities @ weights) * row_scales
        d_weights = probabilities.T @ (states * row_scales)
        d_offsets = (row_scales.T @ probabilities)[0]
        return d_states, None, d_weights, d_offsets.to(d_logsumexps.dtype), None


@triton.jit
def _load_logits(
    row_logits: tl.tensor,
    offsets: tl.tensor,
    columns: tl.tensor,
    target: tl.tensor,
    mask_value: tl.tensor,
    NEGATIVES: tl.constexpr,
) -> tl.tensor:
    """Load a block of one row in fp32, with the offsets and the mask. Columns past the row's end are -inf."""
    is_inside = columns < NEGATIVES
    logits = tl.load(row_logits + columns, is_inside, other=0.0).to(tl.float32)
    logits += tl.load(offsets + columns, is_inside, other=float("-inf"))
    return logits + tl.where(columns == target, mask_value, 0.0)


@triton.jit
def _softmax_in_place(
    logits: tl.tensor,
    offsets: tl.tensor,
    targets: tl.tensor,
    logsumexps: tl.tensor,
    mask_value: tl.tensor,
    NEGATIVES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    row_logits = logits + row * NEGATIVES
    target = tl.load(targets + row)

    # `total` is the sum of exp(logit - largest) so far. It is rescaled whenever `largest` grows.
    largest = float("-inf")
    total = 0.0
    for start in range(0, NEGATIVES, BLOCK):
        block = _load_logits(row_logits, offsets, start + tl.arange(0, BLOCK), target, mask_value, NEGATIVES)
        new_largest = tl.maximum(largest, tl.max(block, axis=0))
        total = total * tl.exp(largest - new_largest) + tl.sum(tl.exp(block - new_largest), axis=0)
        largest = new_largest
    logsumexp = largest + tl.log(total)
    tl.store(logsumexps + row, logsumexp)

    for start in range(0, NEGATIVES, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        block = _load_logits(row_logits, offsets, columns, target, mask_value, NEGATIVES)
        tl.store(row_logits + columns, tl.exp(block - logsumexp), columns < NEGATIVES)
