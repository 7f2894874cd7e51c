"""The LightningDataModule of fine-tuning, over labelled pairs."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from typing_extensions import override

from wicexp.data.text.find_target import crop_to_window
from wicexp.data.text.stored_forms import ascii_bytes, spell_list, spell_use
from wicexp.data.text.uses import Split, Use
from wicexp.training.steps import Batches, StepDataModule

_VALIDATION_BATCH_SIZE = 64


@dataclass
class PairBatch:
    """One device's batch of labelled pairs.

    Attributes:
        uses: The uses of all pairs. Pair i has the uses 2i and 2i + 1.
        labels: Whether each pair has the same sense.
        sources: The number of each pair's source.
        step_pairs: The number of pairs in the whole step, over all ranks and accumulated batches.
        step_tokens: The number of tokens in the whole step.
        seed: The seed of this batch's dropout.
    """

    uses: list[Use]
    labels: list[bool]
    sources: list[int]
    step_pairs: int = 0
    step_tokens: int = 0
    seed: int = 0


class PairExamples:
    """The pairs of one source, with each sentence cut to at most `max_length` words around its target word."""

    def __init__(self, split: Split, max_length: int) -> None:
        words_on_each_side = (max_length - 1) // 2
        self.pairs = [[crop_to_window(use, words_on_each_side) for use in pair.uses] for pair in split.pairs]
        self.labels = split.labels or []
        self._lengths = np.array([len(first.words) + len(second.words) for first, second in self.pairs], np.int64)

    def __len__(self) -> int:
        return len(self.pairs)

    def lengths(self, indices: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the number of words in both sentences of each of these pairs."""
        return self._lengths[indices]

    def serialise(self) -> str:
        """Serialise the pairs and labels for the digest. Stored runs depend on every character."""
        pair_texts = [spell_list(map(spell_use, uses)) for uses in self.pairs]
        return f"({spell_list(pair_texts)}, {self.labels!r})"


class FineTuneDataModule(StepDataModule):
    """Batches that mix the training pairs of all sources. Validation uses the dev pairs."""

    examples_are = "training pairs"

    def __init__(self, train: Mapping[str, Split], dev: Split, batch_size: int, max_length: int, seed: int) -> None:
        """`train` maps each source's name to its training pairs."""
        sources = [PairExamples(split, max_length) for split in train.values()]
        equal_weights = [1] * len(sources)
        super().__init__(sources, equal_weights, batch_size, seed)
        self._sources = sources
        self._dev = PairExamples(dev, max_length)

    @property
    def digest(self) -> str:
        """A hash of the training pairs and their labels, which identifies the training data on resume."""
        text = spell_list(source.serialise() for source in self._sources)
        return hashlib.sha256(ascii_bytes(text)).hexdigest()

    @override
    def training_batches(self, step: int, rank: int) -> Iterator[PairBatch]:
        source_numbers, indices, lengths = self.order.examples(step).T
        examples = list(zip(source_numbers.tolist(), indices.tolist(), strict=True))
        for micro_batch in range(self.accumulate):
            rank_examples = examples[self.rows_of(micro_batch, rank)]
            yield replace(
                _batch(self._sources, rank_examples),
                step_pairs=len(examples),
                step_tokens=int(lengths.sum()),
                seed=self.dropout_seed(step, micro_batch, rank),
            )

    @override
    def val_dataloader(self) -> Batches:
        source_number = 0
        examples = [(source_number, index) for index in range(len(self._dev))]
        shares = []
        for start in range(0, len(examples), _VALIDATION_BATCH_SIZE):
            whole_batch = examples[start : start + _VALIDATION_BATCH_SIZE]
            shares.append(whole_batch[self.rank :: self.ranks])
        return Batches(shares, lambda share: _batch([self._dev], share))

    @override
    def transfer_batch_to_device(self, batch: object, device: torch.device, dataloader_idx: int) -> object:
        return batch  # The batch holds text, which the encoder turns into tensors.


def _batch(sources: Sequence[PairExamples], examples: Iterable[tuple[int, int]]) -> PairBatch:
    """Collate a batch. Each pair is given as (index in `sources`, index within that source)."""
    batch = PairBatch(uses=[], labels=[], sources=[])
    for number, index in examples:
        batch.uses += sources[number].pairs[index]
        batch.labels.append(sources[number].labels[index])
        batch.sources.append(number)
    return batch
