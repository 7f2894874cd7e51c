"""The LightningDataModule of the text classifier, over the stored vectors of labelled texts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import override

from wicexp.models.classifier.layer_file import LayerFile
from wicexp.nn.batches import batches_by_length
from wicexp.training.steps import Batches, StepDataModule

_MOST_NUMBERS_IN_A_BUCKET = 30_000_000


class TextBucket(NamedTuple):
    """Texts of similar length, padded together. `layers` is (layers, texts, words, width)."""

    layers: Tensor
    lengths: Tensor
    labels: Tensor


class TextBatch(NamedTuple):
    """One device's batch of texts.

    Attributes:
        buckets: The texts, in buckets by length, so that one long text does not pad the whole batch.
        step_texts: The number of texts in the whole step, over all ranks and accumulated batches.
        step_tokens: The number of tokens in the whole step.
        seed: The seed of this batch's dropout.
    """

    buckets: list[TextBucket]
    step_texts: int = 0
    step_tokens: int = 0
    seed: int = 0


class _TrainingTexts:
    """The lengths of the training texts, as the sampler needs them."""

    def __init__(self, lengths: NDArray[np.int64]) -> None:
        self._lengths = lengths

    def __len__(self) -> int:
        return len(self._lengths)

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        return self._lengths[indices]


class ClassifierDataModule(StepDataModule):
    """Batches from a `LayerFile`. The first `train_count` texts are the training set, and the rest are the dev set."""

    examples_are = "training texts"

    def __init__(
        self, file: LayerFile, labels: NDArray[np.bool_], train_count: int, batch_size: int, seed: int
    ) -> None:
        sources = [_TrainingTexts(file.lengths[:train_count])]
        source_weights = [1]
        super().__init__(sources, source_weights, batch_size, seed)
        self._file = file
        self._labels = labels
        self.dev_indices = np.arange(train_count, len(labels))

    @override
    def training_batches(self, step: int, rank: int) -> Iterator[TextBatch]:
        _, indices, lengths = self.order.examples(step).T
        for micro_batch in range(self.accumulate):
            share = indices[self.rows_of(micro_batch, rank)]
            yield TextBatch(
                buckets=[self.read_bucket(group) for group in self.group_by_length(share)],
                step_texts=len(indices),
                step_tokens=int(lengths.sum()),
                seed=self.dropout_seed(step, micro_batch, rank),
            )

    @override
    def val_dataloader(self) -> Batches:
        shares = [group[self.rank :: self.ranks] for group in self.group_by_length(self.dev_indices)]
        return Batches(shares, self._validation_batch)

    def _validation_batch(self, indices: NDArray[np.int64]) -> TextBatch:
        if len(indices) == 0:  # A rank's share may be empty.
            return TextBatch(buckets=[])
        return TextBatch(buckets=[self.read_bucket(indices)])

    def group_by_length(self, indices: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        """Divide these texts into groups of similar length, each small enough for one bucket."""
        most_words = _MOST_NUMBERS_IN_A_BUCKET // (self._file.layers * self._file.width)
        groups = batches_by_length(self._file.lengths[indices], most_words, self.batch_size)
        return [indices[group] for group in groups]

    def read_bucket(self, indices: NDArray[np.int64]) -> TextBucket:
        """Read these texts' vectors from the file."""
        layers, lengths = self._file.batch(indices)
        return TextBucket(layers, lengths, torch.from_numpy(self._labels[indices]).float())
