"""The corpus behind a LightningDataModule."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning import LightningDataModule
from torch import Tensor

from wicexp.config import TrainConfig
from wicexp.corpus.shards import Corpus
from wicexp.errors import WicexpError
from wicexp.nn.batches import by_length, known, make_batch, spelled_batch
from wicexp.nn.bilm import AnyBatch, Architecture
from wicexp.text.vocabulary import UNK
from wicexp.training.bilm.negatives import NegativeSampler, distinct
from wicexp.training.order import Order

_VALIDATION_BATCH_TOKENS = 2500
_STEPS_AHEAD = 2


class TrainingBatch(NamedTuple):
    """Each step has a small vocabulary of its own, the same on all ranks, and the batch's ids refer to that.

    So the tables' gradients are dense and equally shaped everywhere, whatever the size of the real vocabulary.
    """

    batch: AnyBatch
    vocabulary: Tensor
    """The real ids of the padding and the markers, then of the negative samples, then of the step's other words."""
    log_chances: Tensor | None
    """For its words from the fourth on, of being in a sample. None under the full softmax."""
    negatives: int
    step_tokens: int
    """The words in the whole step, over all ranks and accumulated batches."""
    ends_step: bool
    seed: int = 0
    """For dropout: its own for each step, rank and accumulated batch."""

    def pinned(self) -> "TrainingBatch":
        batch, log_chances = self.batch.moved(Tensor.pin_memory), self.log_chances
        log_chances = None if log_chances is None else log_chances.pin_memory()
        return self._replace(batch=batch, vocabulary=self.vocabulary.pin_memory(), log_chances=log_chances)


class ValidationBatch(NamedTuple):
    batch: AnyBatch | None
    """None where a rank's share is empty."""
    source: str


class CorpusDataModule(LightningDataModule):
    """Training is one endless stream over all epochs, which can start at any step."""

    def __init__(self, corpus: Corpus, config: TrainConfig, ranks: int) -> None:
        super().__init__()
        self.corpus, self.first_step = corpus, 0
        self._seed, self._ranks, self._accumulate = config.seed, ranks, config.trainer.accumulate_grad_batches
        self._architecture = Architecture.of(config.model, len(corpus.vocabulary))
        self._shards = list(corpus.train.values())
        is_sampled = config.model.softmax == "sampled"
        self._sampler = NegativeSampler(corpus.counts, config.model.negatives) if is_sampled else None
        shares, weights = ranks * self._accumulate, [config.data.weights.get(name, 1) for name in corpus.train]
        self.order = Order(self._shards, weights, config.data.batch_size * shares, config.seed)
        if self.order.batch_size < shares:
            raise WicexpError(
                f"The corpus gives {self.order.examples_per_epoch} training examples, too few to share between "
                f"{shares} batches a step. Use more text, or lower trainer.devices or trainer.accumulate_grad_batches."
            )

    def train_dataloader(self) -> Iterator[TrainingBatch]:
        """Batches are made ahead by a thread. A worker process would die of the signal that asks the run to save."""
        rank, device = self._rank, self.trainer.strategy.root_device if self.trainer else torch.device("cpu")

        def make(step: int) -> list[TrainingBatch]:
            batches = self.training_batches(step, rank)
            if device.type != "cuda":
                return batches
            with torch.cuda.device(device):
                return [batch.pinned() for batch in batches]

        with ThreadPoolExecutor(1) as thread:
            coming = deque(thread.submit(make, self.first_step + ahead) for ahead in range(_STEPS_AHEAD))
            for step in count(self.first_step + _STEPS_AHEAD):
                coming.append(thread.submit(make, step))
                yield from coming.popleft().result()

    def training_batches(self, step: int, rank: int) -> list[TrainingBatch]:
        rows, size = self.order.examples(step), len(self.corpus.vocabulary)
        tokens = np.concatenate([self._shards[shard][index] for shard, index, _ in rows.tolist()])
        words = known(tokens, size)
        if self._sampler:
            sample = self._sampler.sample(np.random.default_rng([self._seed, 3, step]).random())
            others = distinct(np.sort(words[~np.isin(words, sample, kind="table")]))
            vocabulary = np.concatenate([np.arange(UNK), sample, others])
            log_chances, negatives = torch.from_numpy(self._sampler.log_chances[vocabulary[UNK:] - UNK]), len(sample)
            own_ids = np.empty(size, np.int64)
            own_ids[vocabulary] = np.arange(len(vocabulary))
            words = own_ids[words]
        else:
            vocabulary, log_chances, negatives = np.arange(size), None, 0
        shares, lengths = np.arange(len(rows)) % (self._ranks * self._accumulate), rows[:, 2]
        batches = []
        for turn in range(self._accumulate):
            is_own = shares == turn * self._ranks + rank
            own = np.repeat(is_own, lengths)
            batch = self._batch(tokens[own], words[own], lengths[is_own])
            seed = int(np.random.SeedSequence([self._seed, 4, step, turn, rank]).generate_state(1)[0])
            about_step = len(words), turn == self._accumulate - 1, seed
            batches.append(TrainingBatch(batch, torch.from_numpy(vocabulary), log_chances, negatives, *about_step))
        return batches

    def _batch(self, tokens: NDArray[Any], words: NDArray[np.int64], sizes: NDArray[np.int64]) -> AnyBatch:
        if not self._architecture.filters:
            return make_batch(words, sizes)
        return spelled_batch(list(map(self.corpus.spelling, tokens.tolist())), words, sizes, self._architecture)

    def val_dataloader(self) -> "_Validation":
        return _Validation(self.corpus, self._rank, self._ranks, self._batch)

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0


class _Validation:
    """The same batches in the same order on any number of ranks, each batch shared out between them."""

    def __init__(self, corpus: Corpus, rank: int, ranks: int, batch: Callable[..., AnyBatch]) -> None:
        self._corpus, self._batch = corpus, batch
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
            shard, batch = self._corpus.valid[name], None
            if len(indices):
                tokens = np.concatenate([shard[index] for index in indices])
                batch = self._batch(tokens, known(tokens, len(self._corpus.vocabulary)), shard.lengths(indices))
            yield ValidationBatch(batch, name)
