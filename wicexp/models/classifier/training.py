"""Train the text classifier on stored vectors, on one device or several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import EarlyStopping
from pytorch_lightning.plugins.environments import LightningEnvironment

from wicexp.components.checks import require_memory
from wicexp.models.classifier.config import ClassifierConfig
from wicexp.models.classifier.datamodule import TextDataModule
from wicexp.models.classifier.layer_file import LayerFile
from wicexp.models.classifier.lightning_module import TextClassifier
from wicexp.models.classifier.network import TextCnn
from wicexp.training.config import EngineConfig
from wicexp.training.control import Report
from wicexp.training.engine import Engine
from wicexp.training.hardware import Hardware
from wicexp.training.processes import run_in_subprocess
from wicexp.training.trainable import Training

_TEXTS_FOR_MOMENTS = 500
_SHRINKAGE = 0.01
"""Keeps the directions in which the vectors hardly vary from being blown up."""


class Trained(NamedTuple):
    network: TextCnn
    epoch: int
    """The one that was best on dev, whose weights the network has."""
    dev_log_odds: NDArray[np.float64]


class ClassifierTraining(Training):
    name = "classifier"
    watched = "valid/accuracy"
    validates_at_the_end = False
    data: TextDataModule

    def __init__(
        self, file: LayerFile, labels: NDArray[np.bool_], train: int, settings: ClassifierConfig, seed: int
    ) -> None:
        """The file's first `train` texts are to train on, and the rest are dev."""
        require_memory(file.width * sum(settings.widths) * settings.filters, "task.filters or task.widths")
        self._file, self._train, self._settings, self._seed = file, train, settings, seed
        self.data, self.sources, self.fingerprints = (
            TextDataModule(file, labels, train, settings.batch_size, seed),
            [],
            {},
        )

    def module(self) -> TextClassifier:
        file, settings = self._file, self._settings
        torch.manual_seed(self._seed)
        network = TextCnn(file.layers, file.width, settings.widths, settings.filters, settings.dropout)
        _set_moments(network, file, self._train)
        return TextClassifier(network, settings.lr, settings.lr_decay)

    def callbacks(self) -> list[Callback]:
        return [EarlyStopping(self.watched, mode="max", patience=self._settings.patience, strict=False)]

    def run(
        self, config: EngineConfig, checkpoints: Path, run_folder: Path, listeners: Sequence[Report] = ()
    ) -> Trained:
        """Several devices get processes of their own, whose progress goes only to the file beside the checkpoints."""
        trainer = config.trainer
        config = replace(config, trainer=replace(trainer, max_epochs=trainer.max_epochs or self._settings.epochs))
        hardware = Hardware.on_this_machine(config.trainer)
        arguments = config, hardware, checkpoints, run_folder
        if hardware.ranks > 1:
            best = run_in_subprocess("The classifier's training", self._best, *arguments, is_new_group=True)
        else:
            best = self._best(*arguments, listeners)
        network = self.module().network.eval()
        network.load_state_dict(best["weights"])
        device = hardware.take_over()
        network, log_odds = network.to(device), np.zeros(len(self._file.lengths))
        with torch.no_grad():
            for texts in self.data.groups(self.data.dev):
                layers, lengths, _ = self.data.padded(texts)
                log_odds[texts] = network(layers.to(device), lengths.to(device)).cpu().numpy()
        return Trained(network, best["epoch"], log_odds[self.data.dev])

    def _best(
        self,
        config: EngineConfig,
        hardware: Hardware,
        checkpoints: Path,
        run_folder: Path,
        listeners: Sequence[Report] = (),
    ) -> Any:
        engine = Engine(self, config, hardware, checkpoints, run_folder, LightningEnvironment())
        if hardware.ranks > 1 and LightningEnvironment().local_rank():
            return engine.follow()
        module: Any = engine.run(checkpoints / "metrics.csv", listeners)[0]
        if module.best["weights"] is None:  # There was no validation.
            return {"epoch": module.current_epoch, "weights": module.network.cpu().state_dict()}
        return module.best


def _set_moments(network: TextCnn, file: LayerFile, train: int) -> None:
    """The mean of each layer, and the map that whitens their even mix."""
    sums, products, words = torch.zeros(file.layers, file.width), torch.zeros(file.width, file.width), 1e-9
    for text in np.unique(np.linspace(0, train - 1, _TEXTS_FOR_MOMENTS, dtype=np.int64)):
        layers = file.batch(text[None])[0][:, 0]
        mixed = layers.mean(0)
        sums, products, words = sums + layers.sum(1), products + mixed.T @ mixed, words + len(mixed)
    mean = network.mean.copy_(sums / words).mean(0)
    variances, axes = torch.linalg.eigh(products / words - mean.outer(mean))
    variances = variances.clamp(min=0) + _SHRINKAGE * variances.mean().clamp(min=1e-12)
    network.whitening.copy_(axes * (variances * file.width).rsqrt() @ axes.T)
