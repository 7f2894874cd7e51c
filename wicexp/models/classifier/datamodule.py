"""Stored vectors of labelled texts behind a LightningDataModule."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.models.classifier.layer_file import LayerFile
from wicexp.nn.batches import by_length
from wicexp.training.steps import Batches, StepDataModule

_MOST_NUMBERS = 30_000_000


class Padded(NamedTuple):
    layers: Tensor
    """(layers, texts, words, width)."""
    lengths: Tensor
    labels: Tensor


class TextBatch(NamedTuple):
    pieces: list[Padded]
    """Texts of similar length are padded together, so that one long text does not swell the whole batch."""
    step_texts: int = 0
    step_tokens: int = 0
    seed: int = 0


class _First:
    def __init__(self, file: LayerFile, count: int) -> None:
        self._lengths = file.lengths[:count]

    def __len__(self) -> int:
        return len(self._lengths)

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        return self._lengths[indices]


class TextDataModule(StepDataModule):
    examples_are = "training texts"

    def __init__(
        self, file: LayerFile, labels: NDArray[np.bool_], train: int, batch_size: int = 50, seed: int = 0
    ) -> None:
        """The file's first `train` texts are to train on, and the rest are dev."""
        super().__init__([_First(file, train)], [1], batch_size, seed)
        self._file, self._labels, self.dev = file, labels, np.arange(train, len(labels))

    def training_batches(self, step: int, rank: int) -> Iterator[TextBatch]:
        rows = self.order.examples(step)
        for turn in range(self.accumulate):
            pieces = list(map(self.padded, self.groups(rows[self.rows_of(turn, rank), 1])))
            yield TextBatch(pieces, len(rows), int(rows[:, 2].sum()), self.dropout_seed(step, turn, rank))

    def val_dataloader(self) -> Batches:
        shares = [texts[self.rank :: self.ranks] for texts in self.groups(self.dev)]
        return Batches(shares, lambda texts: TextBatch([self.padded(texts)] if len(texts) else []))

    def groups(self, texts: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        words = _MOST_NUMBERS // (self._file.layers * self._file.width)
        return [texts[group] for group in by_length(self._file.lengths[texts], words, self.batch_size)]

    def padded(self, texts: NDArray[np.int64]) -> Padded:
        return Padded(*self._file.batch(texts), torch.from_numpy(self._labels[texts]).float())
