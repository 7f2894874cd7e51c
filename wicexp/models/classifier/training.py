"""Train the text classifier on stored vectors, on one device or several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping
from pytorch_lightning.plugins.environments import LightningEnvironment
from typing_extensions import override

from wicexp.components.checks import require_memory
from wicexp.models.classifier.config import ClassifierConfig
from wicexp.models.classifier.datamodule import ClassifierDataModule
from wicexp.models.classifier.layer_file import LayerFile
from wicexp.models.classifier.lightning_module import BestEpoch, ClassifierLightningModule
from wicexp.models.classifier.network import TextCnn
from wicexp.training.config import EngineConfig
from wicexp.training.control import Report
from wicexp.training.engine import Engine
from wicexp.training.hardware import Hardware
from wicexp.training.processes import run_in_subprocess
from wicexp.training.trainable import Training

_TEXTS_FOR_WHITENING = 500
_SMALLEST_VARIANCE = 1e-12
_SHRINKAGE = 0.01
"""The fraction of the mean variance that is added to each variance, so that flat directions are not amplified."""


class Trained(NamedTuple):
    """The network at the epoch that was selected on dev, that epoch's number, and the log-odds of the dev texts."""

    network: TextCnn
    epoch: int
    dev_log_odds: NDArray[np.float64]


class ClassifierTraining(Training):
    """Training on a `LayerFile`. The first `train_count` texts are the training set, and the rest are the dev set."""

    name = "classifier"
    watched = "valid/accuracy"
    validates_at_the_end = False
    data: ClassifierDataModule

    def __init__(
        self, file: LayerFile, labels: NDArray[np.bool_], train_count: int, config: ClassifierConfig, seed: int
    ) -> None:
        require_memory(file.width * sum(config.widths) * config.filters, "task.filters or task.widths")
        self._file = file
        self._train_count = train_count
        self._config = config
        self._seed = seed
        self.data = ClassifierDataModule(file, labels, train_count, config.batch_size, seed)
        self.sources = []
        self.fingerprints = {}

    @override
    def module(self) -> ClassifierLightningModule:
        config = self._config
        torch.manual_seed(self._seed)
        network = TextCnn(self._file.layers, self._file.width, config.widths, config.filters, config.dropout)
        _fit_whitening(network, self._file, self._train_count)
        return ClassifierLightningModule(network, config.lr, config.lr_decay)

    @override
    def callbacks(self) -> list[Callback]:
        return [EarlyStopping(self.watched, mode="max", patience=self._config.patience, strict=False)]

    def run(
        self, config: EngineConfig, checkpoints: Path, run_folder: Path, listeners: Sequence[Report] = ()
    ) -> Trained:
        """Train, and return the network of the epoch that was best on dev.

        With several devices, training runs in subprocesses. Progress then goes only to metrics.csv in `checkpoints`,
        and not to the `listeners`.
        """
        max_epochs = config.trainer.max_epochs or self._config.epochs
        config = replace(config, trainer=replace(config.trainer, max_epochs=max_epochs))
        hardware = Hardware.on_this_machine(config.trainer)
        if hardware.ranks > 1:
            best = run_in_subprocess(
                "The classifier's training", self._fit, config, hardware, checkpoints, run_folder, is_new_group=True
            )
        else:
            best = self._fit(config, hardware, checkpoints, run_folder, listeners)
        assert best is not None
        assert best.weights is not None
        network = self.module().network.eval()
        network.load_state_dict(best.weights)
        network.to(hardware.take_over())
        return Trained(network, best.epoch, self._dev_log_odds(network))

    def _fit(
        self,
        config: EngineConfig,
        hardware: Hardware,
        checkpoints: Path,
        run_folder: Path,
        listeners: Sequence[Report] = (),
    ) -> BestEpoch | None:
        """Run the engine on this rank. Only the first rank returns a result."""
        engine = Engine(self, config, hardware, checkpoints, run_folder, LightningEnvironment())
        if hardware.ranks > 1 and LightningEnvironment().local_rank() > 0:
            engine.follow()
            return None
        module, _ = engine.run(checkpoints / "metrics.csv", listeners)
        assert isinstance(module, ClassifierLightningModule)
        if module.best.weights is None:  # There was no validation.
            return BestEpoch(epoch=module.current_epoch, weights=module.network.cpu().state_dict())
        return module.best

    @torch.no_grad()
    def _dev_log_odds(self, network: TextCnn) -> NDArray[np.float64]:
        """Return the network's log-odds for each dev text, in the order of the file."""
        device = network.mean.device
        log_odds = np.zeros(len(self._file.lengths))
        for indices in self.data.group_by_length(self.data.dev_indices):
            bucket = self.data.read_bucket(indices)
            log_odds[indices] = network(bucket.layers.to(device), bucket.lengths.to(device)).cpu().numpy()
        return log_odds[self.data.dev_indices]


def _fit_whitening(network: TextCnn, file: LayerFile, train_count: int) -> None:
    """Fit each layer's mean, and the matrix that whitens the average of the layers, on a sample of training texts."""
    layer_sums = torch.zeros(file.layers, file.width)
    outer_product_sum = torch.zeros(file.width, file.width)
    word_count = 1e-9  # This avoids a division by zero if all the texts are empty.
    evenly_spaced = np.linspace(0, train_count - 1, _TEXTS_FOR_WHITENING, dtype=np.int64)
    for index in np.unique(evenly_spaced):
        batch_of_one, _ = file.batch(np.array([index]))
        layers = batch_of_one[:, 0]
        mixed = layers.mean(0)
        layer_sums += layers.sum(1)
        outer_product_sum += mixed.T @ mixed
        word_count += len(mixed)
    network.mean.copy_(layer_sums / word_count)
    mixed_mean = network.mean.mean(0)
    covariance = outer_product_sum / word_count - mixed_mean.outer(mixed_mean)
    variances, axes = torch.linalg.eigh(covariance)
    variances = variances.clamp(min=0) + _SHRINKAGE * variances.mean().clamp(min=_SMALLEST_VARIANCE)
    network.whitening.copy_(axes * (variances * file.width).rsqrt() @ axes.T)
