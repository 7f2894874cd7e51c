"""A loss for sense tuning: the default one, plus a supervised contrastive term (Khosla et al. 2020).

wicexp train --config-dir examples/sense_loss experiment=supervised_contrastive
"""

import torch
from torch import nn

import wicexp


class SupervisedContrastive(nn.Module):
    """A loss that also draws each word towards the batch's other words of its sense, at a learned temperature."""

    def __init__(self, weight: float = 0.5, temperature: float = 0.1) -> None:
        super().__init__()
        self.weight = weight
        self.log_temperature = nn.Parameter(torch.tensor(temperature).log())

    def forward(self, batch: wicexp.SenseBatch) -> torch.Tensor:
        """Return a loss for each tagged word, as (words,)."""
        is_self = torch.eye(len(batch.vectors), dtype=torch.bool, device=batch.vectors.device)
        logits = batch.vectors @ batch.vectors.T / self.log_temperature.exp()
        log_probs = logits.masked_fill(is_self, -1e4).log_softmax(dim=1)
        is_positive = (batch.sense_ids[:, None] == batch.sense_ids) & ~is_self
        contrastive = -(log_probs * is_positive).sum(dim=1) / is_positive.sum(dim=1).clamp(min=1)
        return wicexp.sense_loss(batch) + self.weight * contrastive
