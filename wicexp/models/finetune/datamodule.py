"""Labelled pairs behind a LightningDataModule, for fine-tuning."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.find_target import windowed
from wicexp.data.text.uses import Split, Use
from wicexp.training.steps import Batches, StepDataModule

_VALIDATION_BATCH = 64


@dataclass
class PairBatch:
    uses: list[Use]
    """Each pair's two, side by side."""
    labels: list[bool]
    sources: list[int]
    step_pairs: int = 0
    step_tokens: int = 0
    """Like `step_pairs`, over all ranks and accumulated batches."""
    ends_step: bool = True
    seed: int = 0


class Labelled:
    """One source's pairs, each sentence cut to `reach` words on both sides of its focus."""

    def __init__(self, split: Split, reach: int) -> None:
        self.uses = [[windowed(use, reach) for use in pair.uses] for pair in split.pairs]
        self.labels = split.labels or []
        self._lengths = np.array([sum(len(use.words) for use in uses) for uses in self.uses], np.int64)

    def __len__(self) -> int:
        return len(self.uses)

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        return self._lengths[indices]


class PairDataModule(StepDataModule):
    examples_are = "training pairs"

    def __init__(
        self, train: Mapping[str, Split], dev: Split, batch_size: int = 32, max_length: int = 50, seed: int = 0
    ) -> None:
        """`train` has the pairs of each source. Of each sentence, `max_length` words around the focus are read."""
        reach = (max_length - 1) // 2
        self.sources, self._dev = {name: Labelled(split, reach) for name, split in train.items()}, Labelled(dev, reach)
        super().__init__(list(self.sources.values()), [1] * len(train), batch_size, seed)

    @property
    def digest(self) -> str:
        contents = [(source.uses, source.labels) for source in self.sources.values()]
        return hashlib.sha256(ascii(contents).encode()).hexdigest()

    def training_batches(self, step: int, rank: int) -> Iterator[PairBatch]:
        rows, sources = self.order.examples(step), list(self.sources.values())
        for turn in range(self.accumulate):
            yield replace(
                _batch(sources, rows[self.rows_of(turn, rank), :2].tolist()),
                step_pairs=len(rows),
                step_tokens=int(rows[:, 2].sum()),
                ends_step=turn == self.accumulate - 1,
                seed=self.dropout_seed(step, turn, rank),
            )

    def val_dataloader(self) -> Batches:
        starts = range(0, len(self._dev), _VALIDATION_BATCH)
        shares = [range(at + self.rank, min(at + _VALIDATION_BATCH, len(self._dev)), self.ranks) for at in starts]
        return Batches(shares, lambda indices: _batch([self._dev], [[0, index] for index in indices]))

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch  # It is text, which only the encoder can turn into tensors.


def _batch(sources: list[Labelled], rows: list[list[int]]) -> PairBatch:
    uses = [use for source, index in rows for use in sources[source].uses[index]]
    return PairBatch(uses, [sources[source].labels[index] for source, index in rows], [source for source, _ in rows])
