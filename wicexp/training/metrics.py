"""Metrics of training, which are summed over batches and ranks and then divided once."""

import torch
from torch import Tensor
from torchmetrics import Metric
from typing_extensions import override


class LossSums(Metric):
    """The summed loss and the number of predictions for each of `groups` kinds of text, as a (groups, 2) tensor."""

    full_state_update = False
    sums: Tensor

    def __init__(self, groups: int = 1, *, is_summed_over_ranks: bool = True) -> None:
        super().__init__(sync_on_compute=is_summed_over_ranks)
        self.add_state("sums", torch.zeros(groups, 2, dtype=torch.float64), dist_reduce_fx="sum")

    @override
    def update(self, loss: Tensor | float, predictions: int, group: int = 0) -> None:
        self.sums[group, 0] += loss
        self.sums[group, 1] += predictions

    @override
    def compute(self) -> Tensor:
        return self.sums.clone()


def perplexity(sums: Tensor) -> float:
    """Return the perplexity over all the groups of `LossSums`, or over one of its rows."""
    loss, predictions = sums.reshape(-1, 2).sum(0)
    return float((loss / predictions).exp())
