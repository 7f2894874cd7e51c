"""The output layer's two losses: the full softmax to measure with, and a sampled one to train with."""

import torch
from torch import Tensor
from torch.nn import functional

from wicexp.nn.native import functions
from wicexp.nn.native.library import library_for

_LOGITS_AT_ONCE = 1 << 22


def full_loss(states: Tensor, targets: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """The summed cross-entropy of (n, width) states against (n,) classes."""
    if torch.is_autocast_enabled(device := states.device.type):
        weights = weights.to(torch.get_autocast_dtype(device))
    rows = len(states) if torch.is_grad_enabled() else max(128, _LOGITS_AT_ONCE // len(weights))
    losses = [
        functional.cross_entropy(functional.linear(some, weights, bias).float(), theirs, reduction="sum")
        for some, theirs in zip(states.split(rows), targets.split(rows), strict=True)
    ]
    return torch.stack(losses).sum()


def sampled_loss(
    states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor, negatives: int, *, native: bool
) -> Tensor:
    """The same with each target set against the first `negatives` classes alone, itself masked among them.

    `offsets` are added to the logits: for each class, its bias less the log of its expected count in a sample.
    """
    if native and (library := library_for(states, states.shape[1])):
        return functions.sampled_loss(library, states, targets, weights, offsets, negatives)
    return sampled_losses(states, targets, weights, offsets, negatives).sum()


def sampled_losses(states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor, negatives: int) -> Tensor:
    """Each target's own, in plain PyTorch."""
    right = (states * weights.index_select(0, targets)).sum(1) + offsets.index_select(0, targets)
    wrong = functional.linear(states, weights[:negatives]).float() + offsets[:negatives]
    masks = torch.where(targets < negatives, -1e4, 0.0)
    wrong.scatter_add_(1, targets.clamp(max=negatives - 1)[:, None], masks[:, None])
    return functional.softplus(wrong.logsumexp(1) - right)
