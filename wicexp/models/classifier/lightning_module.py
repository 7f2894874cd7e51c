"""The LightningModule that trains the text classifier, and keeps the weights that were best on dev."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wicexp.models.classifier.datamodule import TextBatch
from wicexp.models.classifier.network import TextCnn
from wicexp.training.steps import StepModule


class TextClassifier(StepModule):
    def __init__(self, network: TextCnn, lr: float = 0.005, lr_decay: float = 0.7) -> None:
        """The rate is multiplied by `lr_decay` after each epoch."""
        super().__init__()
        self.network, self._lr, self._lr_decay = network, lr, lr_decay
        self.best: dict[str, Any] = {"accuracy": -1.0, "epoch": 0, "weights": None}

    def training_step(self, batch: TextBatch) -> Tensor:
        torch.manual_seed(batch.seed)
        log_odds = torch.cat([self.network(layers, lengths) for layers, lengths, _ in batch.pieces])
        labels = torch.cat([piece.labels for piece in batch.pieces])
        loss = functional.binary_cross_entropy_with_logits(log_odds.float(), labels, reduction="sum")
        return self.step_loss(loss, len(labels), batch.step_texts)

    def validation_step(self, batch: TextBatch) -> None:
        self.valid_loss.update(0.0, 0)  # A rank's share may be empty.
        for layers, lengths, labels in batch.pieces:
            self.valid_loss.update(((self.network(layers, lengths) > 0) == labels).sum(), len(labels))

    def validation_metrics(self, sums: Tensor) -> dict[str, float]:
        accuracy = float(sums[0, 0] / sums[0, 1])
        if accuracy > self.best["accuracy"] and not self.trainer.sanity_checking:
            weights = {name: tensor.cpu().clone() for name, tensor in self.network.state_dict().items()}
            self.best = {"accuracy": accuracy, "epoch": self.current_epoch + 1, "weights": weights}
        return {"valid/accuracy": accuracy}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["best"] = self.best

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.best = checkpoint["best"]

    def configure_optimizers(self) -> Any:
        mix = list(self.network.mix.parameters())
        rest = [*self.network.convolutions.parameters(), *self.network.dense.parameters()]
        # The mix is four numbers or so, and at the others' rate it could hardly move in a few epochs.
        groups: list[dict[str, Any]] = [{"params": rest}, {"params": mix, "lr": 5 * self._lr}]
        optimizer = torch.optim.Adam(groups, self._lr)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, self._lr_decay)]
