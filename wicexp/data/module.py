"""The corpus behind a LightningDataModule."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from pytorch_lightning import LightningDataModule

from wicexp.data.batches import Batch, by_length, make_batch
from wicexp.data.corpus.shards import Corpus
from wicexp.data.order import Order
from wicexp.errors import WicexpError

_VALIDATION_BATCH_TOKENS = 2500


class TrainingBatch(NamedTuple):
    batch: Batch
    draw: float
    """Decides the negative samples."""
    step_tokens: int
    """The words in the whole step, over all ranks and accumulated batches."""
    ends_step: bool


class ValidationBatch(NamedTuple):
    batch: Batch | None
    """None where a rank's share is empty."""
    source: str


class CorpusDataModule(LightningDataModule):
    """Training is one endless stream over all epochs, which can start at any step."""

    def __init__(
        self, corpus: Corpus, weights: dict[str, float], batch_size: int, seed: int, ranks: int, accumulate: int
    ) -> None:
        super().__init__()
        self.corpus, self.first_step = corpus, 0
        self._seed, self._ranks, self._accumulate = seed, ranks, accumulate
        self._shards = list(corpus.train.values())
        shares = ranks * accumulate
        self.order = Order(self._shards, [weights.get(name, 1) for name in corpus.train], batch_size * shares, seed)
        if self.order.batch_size < shares:
            raise WicexpError(
                f"The corpus gives {self.order.examples_per_epoch} training examples, too few to share between "
                f"{shares} batches a step. Use more text, or lower trainer.devices or trainer.accumulate_grad_batches."
            )

    def train_dataloader(self) -> Iterator[TrainingBatch]:
        return (batch for step in count(self.first_step) for batch in self.training_batches(step, self._rank))

    def training_batches(self, step: int, rank: int) -> Iterator[TrainingBatch]:
        rows = self.order.examples(step)
        for turn in range(self._accumulate):
            share = turn * self._ranks + rank
            own = rows[share :: self._ranks * self._accumulate].tolist()
            yield TrainingBatch(
                make_batch([self._shards[shard][index] for shard, index, _ in own], len(self.corpus.vocabulary)),
                draw=np.random.default_rng([self._seed, 3, step, share]).random(),
                step_tokens=int(rows[:, 2].sum()),
                ends_step=turn == self._accumulate - 1,
            )

    def val_dataloader(self) -> "_Validation":
        return _Validation(self.corpus, self._rank, self._ranks)

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0


class _Validation:
    """The same batches in the same order on any number of ranks, each batch shared out between them."""

    def __init__(self, corpus: Corpus, rank: int, ranks: int) -> None:
        self._corpus = corpus
        plan = [
            (name, indices[rank::ranks])
            for name, shard in corpus.valid.items()
            for indices in by_length(np.diff(shard.offsets), _VALIDATION_BATCH_TOKENS)
        ]
        self._plan = [plan[number] for number in np.random.default_rng(0).permutation(len(plan))]

    def __len__(self) -> int:
        return len(self._plan)

    def __iter__(self) -> Iterator[ValidationBatch]:
        for name, indices in self._plan:
            examples = [self._corpus.valid[name][index] for index in indices]
            yield ValidationBatch(make_batch(examples, len(self._corpus.vocabulary)) if examples else None, name)
