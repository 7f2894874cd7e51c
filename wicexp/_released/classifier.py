"""The release's classifier trained on plain iterables, and kept its dev figures itself."""

import tempfile
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wicexp.nn.heads import TextCnn
from wicexp.training.settings import EngineConfig, TrainerConfig
from wicexp.training.texts import module
from wicexp.training.texts.data import Padded, TextBatch, TextDataModule
from wicexp.training.texts.fit import ClassifierTraining
from wicexp.training.texts.layer_file import LayerFile


@dataclass
class Texts:
    file: LayerFile
    indices: Any
    labels: Any
    batch_size: int
    random: np.random.Generator | None = None

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        data = TextDataModule(self.file, self.labels, len(self.labels), self.batch_size)
        groups = data.groups(self.random.permutation(self.indices) if self.random else self.indices)
        for at in self.random.permutation(len(groups)) if self.random else range(len(groups)):
            yield *data.padded(groups[at]), torch.from_numpy(groups[at])


class TextClassifier(module.TextClassifier):
    def __init__(self, network: TextCnn, task: Any, dev: Texts) -> None:
        super().__init__(network, task.lr, task.lr_decay)
        self._task, self._dev, self._log_odds = task, dev, np.zeros(len(dev.labels))
        self.accuracies: list[float] = []

    def training_step(self, batch: Any) -> Tensor:
        seed = int(torch.randint(1 << 31, ()))
        return super().training_step(TextBatch([Padded(*batch[:3])], self._task.batch_size, seed=seed))

    def validation_step(self, batch: Any) -> None:
        self._log_odds[batch[3].cpu().numpy()] = self.network(*batch[:2]).cpu().numpy()

    def on_validation_epoch_end(self) -> None:
        log_odds = self._log_odds[self._dev.indices]
        self.accuracies.append(float(np.mean((log_odds > 0) == self._dev.labels[self._dev.indices])))
        since_best = len(self.accuracies) - 1 - int(np.argmax(self.accuracies))
        if not since_best:
            self.best_weights, self.best_log_odds = deepcopy(self.network.state_dict()), log_odds
        self.trainer.should_stop = since_best >= self._task.patience


def train_classifier(
    file: LayerFile, labels: Any, train: int, task: Any, seed: int, device: torch.device
) -> TextClassifier:
    trainer = TrainerConfig(device.type, devices=[device.index or 0])
    reports: list[dict[str, float]] = []
    with tempfile.TemporaryDirectory() as folder:
        training = ClassifierTraining(file, labels, train, task, seed)
        trained = training.run(EngineConfig(trainer), Path(folder), Path(folder), [lambda _, row: reports.append(row)])
    result = TextClassifier(trained.network, task, Texts(file, np.arange(train, len(labels)), labels, task.batch_size))
    result.accuracies = [row["valid/accuracy"] for row in reports if "valid/accuracy" in row]
    result.best_weights, result.best_log_odds = trained.network.state_dict(), trained.dev_log_odds
    return result
