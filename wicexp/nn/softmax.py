"""The output layer's two losses: the full softmax for evaluation, and the sampled softmax for training."""

import torch
from torch import Tensor
from torch.nn import functional

from wicexp.nn.native import functions
from wicexp.nn.native.library import library_for

_LOGITS_AT_ONCE = 1 << 22
_FEWEST_ROWS_AT_ONCE = 128
_MASKED_LOGIT = -1e4


def full_loss(states: Tensor, targets: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """Return the summed cross-entropy of (n, width) states against (n,) classes, under the full softmax."""
    device = states.device.type
    if torch.is_autocast_enabled(device):
        weights = weights.to(torch.get_autocast_dtype(device))
    # Chunks bound the memory, unless a backward pass needs all the logits anyway.
    rows_that_fit = max(_FEWEST_ROWS_AT_ONCE, _LOGITS_AT_ONCE // len(weights))
    chunk_size = len(states) if torch.is_grad_enabled() else rows_that_fit
    losses = []
    for chunk_states, chunk_targets in zip(states.split(chunk_size), targets.split(chunk_size), strict=True):
        logits = functional.linear(chunk_states, weights, bias).float()
        losses.append(functional.cross_entropy(logits, chunk_targets, reduction="sum"))
    return torch.stack(losses).sum()


def sampled_loss(
    states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor, negatives: int, *, native: bool
) -> Tensor:
    """Return the summed cross-entropy under a sampled softmax, whose negatives are the first `negatives` classes.

    `offsets` are added to the logits: for each class, the bias minus the log of its expected count in a sample.
    With `native`, the compiled CPU kernel is used where it applies.
    """
    library = library_for(states, states.shape[1]) if native else None
    if library:
        return functions.sampled_loss(library, states, targets, weights, offsets, negatives)
    return sampled_losses(states, targets, weights, offsets, negatives).sum()


def sampled_losses(
    states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor, negatives: int, *, is_fused: bool = False
) -> Tensor:
    """Return each target's term of `sampled_loss`, as (n,). With `is_fused`, a Triton kernel handles the negatives."""
    # Unlike `index_select`, `embedding` sums the gradients of a repeated row in a fixed order on a GPU.
    target_weights = functional.embedding(targets, weights)
    target_offsets = functional.embedding(targets, offsets[:, None])[:, 0]
    target_logits = (states * target_weights).sum(dim=1) + target_offsets
    if is_fused:
        from wicexp.nn.fused_softmax import fused_logsumexp  # Triton may not be installed.

        logsumexps = fused_logsumexp(states, targets, weights[:negatives], offsets[:negatives], _MASKED_LOGIT)
    else:
        logsumexps = _plain_logsumexp(states, targets, weights[:negatives], offsets[:negatives])
    # This equals -log(exp(target) / (exp(target) + sum(exp(negatives)))).
    return functional.softplus(logsumexps - target_logits)


def _plain_logsumexp(states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor) -> Tensor:
    """Return the log-sum-exp of each state's logits over the negatives, leaving out a negative that is its target."""
    negatives = len(weights)
    logits = functional.linear(states, weights).float() + offsets
    # If a row's target is among the negatives, mask that column. Other rows add 0 to the last column, which changes
    # nothing and keeps all shapes fixed.
    masks = torch.where(targets < negatives, _MASKED_LOGIT, 0.0)
    masked_columns = targets.clamp(max=negatives - 1)
    logits.scatter_add_(1, masked_columns[:, None], masks[:, None])
    return logits.logsumexp(dim=1)
