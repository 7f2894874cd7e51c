"""A callback of your own. What it logs reaches metrics.csv and the run's logger."""

import torch
from pytorch_lightning import Callback, LightningModule, Trainer


class WeightNorm(Callback):
    """Tracks the weights whose names start with `prefix`."""

    def __init__(self, prefix: str = "") -> None:
        self.prefix = prefix

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: object, batch: object, batch_idx: int
    ) -> None:
        """Log the joint norm of those weights."""
        norms = [weights.norm() for name, weights in pl_module.named_parameters() if name.startswith(self.prefix)]
        pl_module.log("train/weight_norm", torch.stack(norms).norm())
