"""Train the text classifier on stored vectors, and keep the epoch that is best on dev."""

import logging
import signal
import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from wicexp.config import TaskConfig
from wicexp.errors import Interrupted, WicexpError
from wicexp.nn.heads import TextCnn
from wicexp.training.allocator import keep_freed_memory
from wicexp.training.loop import quieten_lightning
from wicexp.training.texts.layer_file import LayerFile

log = logging.getLogger(__name__)

_SORTED_TOGETHER = 100
"""Batches, so that there is little padding and each epoch still has other batches."""
_MOST_NUMBERS = 30_000_000
_TEXTS_FOR_MOMENTS = 500
_SHRINKAGE = 0.01
"""Keeps the directions in which the vectors hardly vary from being blown up."""


@dataclass
class Texts:
    """Some of a file's texts, as batches of similar length. With `random`, in a new order each time."""

    file: LayerFile
    indices: NDArray[np.int64]
    labels: NDArray[np.bool_]
    """Of all texts in the file."""
    batch_size: int
    random: np.random.Generator | None = None

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
        indices = self.random.permutation(self.indices) if self.random else self.indices
        window, batches = self.batch_size * _SORTED_TOGETHER, []
        for some in np.split(indices, range(window, len(indices), window)):
            some = some[np.argsort(-self.file.lengths[some], kind="stable")]
            while len(some):
                numbers = (self.file.lengths[some[0]] + 1) * self.file.layers * self.file.width
                size = min(self.batch_size, max(1, _MOST_NUMBERS // numbers))
                batches.append(some[:size])
                some = some[size:]
        order = self.random.permutation(len(batches)) if self.random else range(len(batches))
        for at in tqdm(order, "Training" if self.random else "Validating", unit="batch", leave=False, disable=None):
            own = batches[at]
            yield *self.file.batch(own), torch.from_numpy(self.labels[own]).float(), torch.from_numpy(own)


class TextClassifier(LightningModule):
    def __init__(self, network: TextCnn, task: TaskConfig, dev: Texts) -> None:
        super().__init__()
        self.network, self._task, self._dev = network, task, dev
        self.accuracies: list[float] = []
        self._log_odds = np.zeros(len(dev.labels))

    def training_step(self, batch: tuple[Tensor, ...]) -> Tensor:
        layers, lengths, labels, _ = batch
        loss = functional.binary_cross_entropy_with_logits(self.network(layers, lengths), labels, reduction="sum")
        return loss / self._task.batch_size  # A text weighs the same in a batch that was cut short.

    def validation_step(self, batch: tuple[Tensor, ...]) -> None:
        layers, lengths, _, indices = batch
        self._log_odds[indices.cpu().numpy()] = self.network(layers, lengths).cpu().numpy()

    def on_validation_epoch_end(self) -> None:
        log_odds = self._log_odds[self._dev.indices]
        if not np.isfinite(log_odds).all():
            raise WicexpError("The classifier's weights turned NaN or infinite. Try a lower task.lr.")
        self.accuracies.append(float(np.mean((log_odds > 0) == self._dev.labels[self._dev.indices])))
        log.info(f"Epoch {len(self.accuracies)}: dev accuracy {self.accuracies[-1]:.2%}")
        since_best = len(self.accuracies) - 1 - int(np.argmax(self.accuracies))
        if not since_best:
            self.best_weights, self.best_log_odds = deepcopy(self.network.state_dict()), log_odds
        self.trainer.should_stop = since_best >= self._task.patience
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] *= self._task.lr_decay

    def configure_optimizers(self) -> torch.optim.Optimizer:
        mix = list(self.network.mix.parameters())
        rest = [*self.network.convolutions.parameters(), *self.network.dense.parameters()]
        # The mix is four numbers or so, and at the others' rate it could hardly move in a few epochs.
        groups: list[dict[str, Any]] = [{"params": rest}, {"params": mix, "lr": 5 * self._task.lr}]
        return torch.optim.Adam(groups, self._task.lr)


def train_classifier(
    file: LayerFile, labels: NDArray[np.bool_], train: int, task: TaskConfig, seed: int, device: torch.device
) -> TextClassifier:
    """The file's first `train` texts are to train on, and the rest are dev."""
    keep_freed_memory()
    torch.manual_seed(seed)
    network = TextCnn(file.layers, file.width, task.widths, task.filters, task.dropout)
    _set_moments(network, file, train)
    dev = Texts(file, np.arange(train, len(labels)), labels, task.batch_size)
    module = TextClassifier(network, task, dev)
    with warnings.catch_warnings():
        quieten_lightning()
        trainer = Trainer(
            accelerator=device.type,
            devices=[device.index] if device.type == "cuda" else 1,
            plugins=[LightningEnvironment()],
            max_epochs=task.epochs,
            num_sanity_val_steps=0,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        try:
            trainer.fit(
                module, Texts(file, np.arange(train), labels, task.batch_size, np.random.default_rng(seed)), dev
            )
        except SystemExit as error:  # Lightning's answer to a signal, which for SIGTERM has the exit code 0.
            message = "Stopped. Repeat the command to train the classifier again; the texts stay encoded."
            raise Interrupted(message, signal.SIGTERM if trainer.received_sigterm else signal.SIGINT) from error
    network.load_state_dict(module.best_weights)
    return module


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
