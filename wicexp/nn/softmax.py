"""The output layer: a full softmax to measure with, and a sampled one to train with."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_FLATTENING = 0.75
_LOGITS_AT_ONCE = 1 << 22


class NegativeSampler(nn.Module):
    """Draws `size` different classes, each with a known chance that grows as count^0.75 until it reaches 1."""

    cumulative: Tensor
    log_chance: Tensor

    def __init__(self, counts: Tensor, size: int) -> None:
        super().__init__()
        self.size = min(size, len(counts))
        weights = counts.double().clamp(min=1) ** _FLATTENING
        ranked = weights.sort(descending=True).values
        # If the k heaviest classes are certain, the others share size - k. The right k gives the largest scale.
        scales = (self.size - torch.arange(self.size)) / ranked.flip(0).cumsum(0).flip(0)[: self.size]
        chance = (weights * scales.max()).clamp(max=1)
        self.register_buffer("cumulative", chance.cumsum(0), persistent=False)
        self.register_buffer("log_chance", chance.log().float(), persistent=False)

    def forward(self, draw: float) -> Tensor:
        """Systematic sampling: one number in [0, 1) decides the whole sample, which comes out sorted."""
        points = draw + torch.arange(self.size, dtype=torch.float64, device=self.cumulative.device)
        return torch.searchsorted(self.cumulative, points, right=True).clamp(max=len(self.cumulative) - 1)


class Softmax(nn.Module):
    def __init__(self, width: int, classes: int, bias: bool) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(classes, width) * 0.01)
        self.bias = nn.Parameter(torch.zeros(classes, 1)) if bias else None

    @torch.no_grad()
    def start_from(self, counts: Tensor) -> None:
        """Set the bias so that the untrained layer predicts each class by its frequency."""
        if self.bias is not None:
            smoothed = counts.double().clamp(min=1)
            self.bias.copy_((smoothed / smoothed.sum()).log()[:, None])

    def full_loss(self, states: Tensor, targets: Tensor) -> Tensor:
        """The summed cross-entropy of (n, width) states against (n,) classes."""
        bias = None if self.bias is None else self.bias[:, 0]
        rows = len(states) if torch.is_grad_enabled() else max(128, _LOGITS_AT_ONCE // len(self.weight))
        losses = [
            functional.cross_entropy(functional.linear(some, self.weight, bias).float(), theirs, reduction="sum")
            for some, theirs in zip(states.split(rows), targets.split(rows), strict=True)
        ]
        return torch.stack(losses).sum()

    def sampled_loss(self, states: Tensor, targets: Tensor, negatives: Tensor, log_chance: Tensor) -> Tensor:
        """The same against sorted, distinct `negatives` alone. Gradients are sparse: only the rows used.

        Each logit is lowered by the log of its class's expected count in a sample, and a negative that equals the
        target is masked.
        """
        sizes = [len(targets), len(negatives)]
        classes = torch.cat([targets, negatives])
        offsets = -log_chance[classes]
        if self.bias is not None:
            offsets = offsets + functional.embedding(classes, self.bias, sparse=True)[:, 0]
        target_rows, negative_rows = functional.embedding(classes, self.weight, sparse=True).split(sizes)
        target_offsets, negative_offsets = offsets.split(sizes)

        right = (states * target_rows).sum(1) + target_offsets
        wrong = functional.linear(states, negative_rows).float() + negative_offsets
        nearest = torch.searchsorted(negatives, targets).clamp(max=len(negatives) - 1)
        wrong.scatter_add_(1, nearest[:, None], torch.where(negatives[nearest] == targets, -1e4, 0.0)[:, None])
        return functional.softplus(wrong.logsumexp(1) - right).sum()
