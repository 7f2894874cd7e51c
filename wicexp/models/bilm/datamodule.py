"""The corpus behind a LightningDataModule."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.data.corpus.shards import Corpus
from wicexp.data.text.vocabulary import UNK
from wicexp.models.bilm.cuda_graph import FixedBatch, fixed_batch
from wicexp.models.bilm.negatives import NegativeSampler, distinct
from wicexp.nn.batches import AnyBatch, Batch, by_length, known, make_batch, spell_batch
from wicexp.nn.characters import Spellings
from wicexp.training.steps import Batches, StepDataModule

_VALIDATION_BATCH_TOKENS = 2500


class TrainingBatch(NamedTuple):
    """Each step has a small vocabulary of its own, the same on all ranks, and the batch's ids refer to that.

    So the tables' gradients are dense and equally shaped everywhere, whatever the size of the real vocabulary.
    """

    batch: AnyBatch
    vocabulary: Tensor
    """The real ids of the padding and the markers, then of the negative samples, then of the step's other words."""
    log_probs: Tensor | None
    """For its words from the fourth on, of being in a sample. None under the full softmax."""
    negatives: int
    step_tokens: int
    """The words in the whole step, over all ranks and accumulated batches."""
    ends_step: bool
    seed: int = 0
    """For dropout. It differs for each step, rank and accumulated batch."""
    fixed: FixedBatch | None = None
    """All of it again in padded shapes, for a module that asks for those."""

    def pinned(self) -> "TrainingBatch":
        if self.fixed:
            return self._replace(fixed=FixedBatch(*map(Tensor.pin_memory, self.fixed)))
        batch, log_probs = self.batch.moved(Tensor.pin_memory), self.log_probs
        log_probs = None if log_probs is None else log_probs.pin_memory()
        return self._replace(batch=batch, vocabulary=self.vocabulary.pin_memory(), log_probs=log_probs)


class ValidationBatch(NamedTuple):
    batch: AnyBatch | None
    """None where a rank's share is empty."""
    source: str


class CorpusDataModule(StepDataModule):
    """A prepared corpus, as `TrainingBatch`es and `ValidationBatch`es.

    It serves what the Trainer's module asks for: a sample of `module.negatives` words with each step, and the words'
    spellings if there is a `module.spell`.
    """

    def __init__(
        self, corpus: Corpus, batch_size: int = 64, seed: int = 0, weights: Mapping[str, float] | None = None
    ) -> None:
        """`weights` says how often an epoch reads each of the corpus's sources."""
        shares = [(weights or {}).get(name, 1) for name in corpus.train]
        super().__init__(list(corpus.train.values()), shares, batch_size, seed)
        self.corpus = corpus
        self.serve(None, None)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if self.trainer:
            module = self.trainer.lightning_module
            self.serve(getattr(module, "negatives", None), getattr(module, "spell", None))

    def serve(self, negatives: int | None, spell: Callable[[Sequence[str]], Spellings] | None) -> None:
        self._sampler = NegativeSampler(self.corpus.counts, negatives) if negatives else None
        self._spell = spell

    def ready_batches(self, step: int) -> list[TrainingBatch]:
        batches = self.training_batches(step, self.rank)
        if self.trainer and getattr(self.trainer.lightning_module, "has_fixed_shapes", False):
            batches = list(map(self.with_fixed_shapes, batches))
        if not self.trainer or (device := self.trainer.strategy.root_device).type != "cuda":
            return batches
        with torch.cuda.device(device):
            return [batch.pinned() for batch in batches]

    def with_fixed_shapes(self, item: TrainingBatch) -> TrainingBatch:
        assert isinstance(item.batch, Batch) and item.log_probs is not None
        return item._replace(
            fixed=fixed_batch(item.batch, item.vocabulary, item.log_probs, len(self.corpus.vocabulary))
        )

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        if isinstance(batch, TrainingBatch) and batch.fixed:
            return batch  # Its step copies it straight into the graph's own inputs.
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    def training_batches(self, step: int, rank: int) -> list[TrainingBatch]:
        rows, size, shards = self.order.examples(step), len(self.corpus.vocabulary), list(self.corpus.train.values())
        tokens = np.concatenate([shards[shard][index] for shard, index, _ in rows.tolist()])
        words = known(tokens, size)
        if self._sampler:
            sample = self._sampler.sample(np.random.default_rng([self.seed, 3, step]).random())
            others = distinct(np.sort(words[~np.isin(words, sample, kind="table")]))
            vocabulary = np.concatenate([np.arange(UNK), sample, others])
            log_probs, negatives = torch.from_numpy(self._sampler.log_probs[vocabulary[UNK:] - UNK]), len(sample)
            step_ids = np.empty(size, np.int64)
            step_ids[vocabulary] = np.arange(len(vocabulary))
            words = step_ids[words]
        else:
            vocabulary, log_probs, negatives = np.arange(size), None, 0
        batches, lengths = [], rows[:, 2]
        for turn in range(self.accumulate):
            in_batch = np.zeros(len(rows), bool)
            in_batch[self.rows_of(turn, rank)] = True
            kept = np.repeat(in_batch, lengths)
            batch = self._batch(tokens[kept], words[kept], lengths[in_batch])
            about_step = len(words), turn == self.accumulate - 1, self.dropout_seed(step, turn, rank)
            batches.append(TrainingBatch(batch, torch.from_numpy(vocabulary), log_probs, negatives, *about_step))
        return batches

    def val_dataloader(self) -> Batches:
        """The same batches in the same order on any number of ranks, each batch shared out between them."""
        return self.validation_batches(self.rank, self.ranks)

    def validation_batches(self, rank: int = 0, ranks: int = 1) -> Batches:
        plan = [
            (name, indices[rank::ranks])
            for name, shard in self.corpus.valid.items()
            for indices in by_length(np.diff(shard.offsets), _VALIDATION_BATCH_TOKENS)
        ]
        return Batches([plan[at] for at in np.random.default_rng(0).permutation(len(plan))], self._validation_batch)

    def _validation_batch(self, entry: tuple[str, NDArray[np.int64]]) -> ValidationBatch:
        name, indices = entry
        if not len(indices):
            return ValidationBatch(None, name)
        shard = self.corpus.valid[name]
        tokens = np.concatenate([shard[index] for index in indices])
        words = known(tokens, len(self.corpus.vocabulary))
        return ValidationBatch(self._batch(tokens, words, shard.lengths(indices)), name)

    def _batch(self, tokens: NDArray[Any], words: NDArray[np.int64], sizes: NDArray[np.int64]) -> AnyBatch:
        if not self._spell:
            return make_batch(words, sizes)
        return spell_batch(list(map(self.corpus.spelling, tokens.tolist())), words, sizes, self._spell)
