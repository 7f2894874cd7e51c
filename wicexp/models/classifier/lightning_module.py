"""The LightningModule that trains the text classifier, and keeps the weights that were best on dev."""

from typing import Any, NamedTuple

import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.nn import functional
from typing_extensions import override

from wicexp.models.classifier.datamodule import TextBatch
from wicexp.models.classifier.network import TextCnn
from wicexp.training.steps import StepModule

_MIX_LR_FACTOR = 5
"""The scalar mix has only a few parameters, which would hardly move in a few epochs at the base learning rate."""


class BestEpoch(NamedTuple):
    """The epoch with the highest dev accuracy so far. `weights` is None before the first validation."""

    accuracy: float = -1.0
    epoch: int = 0
    weights: dict[str, Tensor] | None = None


class ClassifierLightningModule(StepModule):
    """A module with binary cross-entropy and Adam. The learning rate is multiplied by `lr_decay` after each epoch."""

    def __init__(self, network: TextCnn, lr: float, lr_decay: float) -> None:
        super().__init__()
        self.network = network
        self.best = BestEpoch()
        self._lr = lr
        self._lr_decay = lr_decay

    @override
    def training_step(self, batch: TextBatch) -> Tensor:
        torch.manual_seed(batch.seed)
        log_odds = torch.cat([self.network(bucket.layers, bucket.lengths) for bucket in batch.buckets])
        labels = torch.cat([bucket.labels for bucket in batch.buckets])
        loss = functional.binary_cross_entropy_with_logits(log_odds.float(), labels, reduction="sum")
        return self.step_loss(loss, len(labels), batch.step_texts)

    @override
    def validation_step(self, batch: TextBatch) -> None:
        # Add nothing, so that the metric counts as updated even on a rank whose share is empty.
        self.valid_loss.update(0.0, 0)
        for bucket in batch.buckets:
            predictions = self.network(bucket.layers, bucket.lengths) > 0
            self.valid_loss.update((predictions == bucket.labels).sum(), len(bucket.labels))

    @override
    def validation_metrics(self, sums: Tensor) -> dict[str, float]:
        correct, total = sums[0]
        accuracy = float(correct / total)
        if accuracy > self.best.accuracy and not self.trainer.sanity_checking:
            weights = {name: tensor.cpu().clone() for name, tensor in self.network.state_dict().items()}
            self.best = BestEpoch(accuracy, self.current_epoch + 1, weights)
        return {"valid/accuracy": accuracy}

    @override
    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["best"] = {"accuracy": self.best.accuracy, "epoch": self.best.epoch, "weights": self.best.weights}

    @override
    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stored = checkpoint["best"]
        self.best = BestEpoch(stored["accuracy"], stored["epoch"], stored["weights"])

    @override
    def configure_optimizers(self) -> OptimizerLRScheduler:
        groups: list[dict[str, Any]] = [
            {"params": [*self.network.convolutions.parameters(), *self.network.dense.parameters()]},
            {"params": list(self.network.mix.parameters()), "lr": _MIX_LR_FACTOR * self._lr},
        ]
        optimizer = torch.optim.Adam(groups, self._lr)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, self._lr_decay)]
