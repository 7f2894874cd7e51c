"""The LightningModule that fine-tunes an encoder on labelled pairs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wicexp.components.component import Component
from wicexp.models.encoder import Tunable
from wicexp.models.finetune.datamodule import PairBatch
from wicexp.training.optimizer import ScaledAdamW, outside_optimizer
from wicexp.training.steps import StepModule

_SLOPE = 10
_THRESHOLD_RATE = 2e-3


class PairTuner(StepModule):
    """Both sentences go through the one encoder, each alone, so their order cannot matter.

    The log-odds of the same sense are the focus words' cosine less a threshold. Each source of pairs has its own,
    since some divide senses more finely than others.
    """

    def __init__(
        self,
        tunable: Tunable,
        state: str,
        sources: int = 1,
        lr: float = 3e-5,
        optimizer: Component | Callable[..., torch.optim.Optimizer] | None = None,
    ) -> None:
        """`optimizer` makes one from groups of weights, in place of AdamW."""
        super().__init__()
        self.network, self._states, self._state = tunable.network, tunable.states, state
        self._lr, self._optimizer = lr, optimizer
        self.thresholds = nn.Parameter(torch.zeros(sources))

    def start_from(self, batch: PairBatch) -> None:
        """Put the thresholds amid these pairs' cosines, and freeze what the state does not depend on."""
        cosines = self._cosines(batch)
        self.thresholds.data.fill_(cosines.detach().median())
        if cosines.requires_grad:
            cosines.sum().backward()
        for weights in self.network.parameters():
            weights.requires_grad_(weights.grad is not None)
        self.train().zero_grad()

    def training_step(self, batch: PairBatch) -> Tensor:
        torch.manual_seed(batch.seed)
        return self.step_loss(self._loss(batch), len(batch.labels), batch.step_pairs)

    def validation_step(self, batch: PairBatch) -> None:
        self.valid_loss.update(self._loss(batch) if batch.labels else 0.0, len(batch.labels))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        tuned = [weights for weights in self.network.parameters() if weights.requires_grad]
        if self._optimizer:
            weights = [{"params": tuned}, {"params": [self.thresholds], "lr": _THRESHOLD_RATE}]
            return outside_optimizer(self._optimizer, weights, self._lr)
        groups: Any = [(tuned, self._lr), ([self.thresholds], _THRESHOLD_RATE)]
        # Under fp16 a fused optimiser unscales the gradients itself, too late for clipping.
        return ScaledAdamW(groups, fused=self.trainer.precision != "16-mixed")

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        if gradient_clip_val:  # Lightning's own clipping refuses a fused optimiser, even under bf16.
            nn.utils.clip_grad_norm_(self.parameters(), gradient_clip_val)

    def _cosines(self, batch: PairBatch) -> Tensor:
        first, second = self._states(batch.uses, self._state).float().unflatten(0, (-1, 2)).unbind(1)
        return functional.cosine_similarity(first, second)

    def _loss(self, batch: PairBatch) -> Tensor:
        log_odds = _SLOPE * (self._cosines(batch) - self.thresholds[batch.sources])
        return functional.binary_cross_entropy_with_logits(log_odds, log_odds.new_tensor(batch.labels), reduction="sum")
