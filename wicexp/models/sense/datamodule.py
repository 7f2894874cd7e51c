"""The LightningDataModule of sense tuning."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from typing_extensions import override

from wicexp.data.text.uses import Use
from wicexp.models.sense.augmentation import Augmentation
from wicexp.models.sense.examples import UNTAGGED, SenseExamples
from wicexp.models.sense.sense_vocabulary import ContrastiveBatch, SenseVocabulary
from wicexp.training.steps import Batches, StepDataModule

_VALIDATION_BATCH_SIZE = 64


class PairInBatch(NamedTuple):
    """A labelled pair, whose uses are the batch's `first_row` and the row after it."""

    first_row: int
    source: int
    is_same: bool


@dataclass
class ExampleBatch:
    """One device's batch of examples.

    Attributes:
        uses: The uses of all the examples, concatenated.
        inputs: The head's (uses, width) inputs, if the network is frozen.
        targets: The teacher's (uses, width) vectors, or None without a teacher.
        tagged_rows: The indices of the uses that have a sense tag.
        contrast: The candidate senses of the tagged uses.
        pairs: The examples that are labelled pairs.
        step_uses: The number of uses in the whole step, over all ranks and accumulated batches.
        step_tokens: The number of tokens in the whole step.
        seed: The seed of this batch's dropout.
    """

    uses: list[Use]
    inputs: NDArray[np.float16] | None
    targets: NDArray[np.floating] | None
    tagged_rows: NDArray[np.int64]
    contrast: ContrastiveBatch
    pairs: list[PairInBatch]
    step_uses: int = 0
    step_tokens: int = 0
    seed: int = 0


class SenseDataModule(StepDataModule):
    """Batches that mix the examples of all sources. Validation uses the triples of the held-out lemmas."""

    def __init__(
        self,
        sources: Sequence[SenseExamples],
        vocabulary: SenseVocabulary,
        triples: SenseExamples | None,
        batch_size: int,
        seed: int,
        *,
        repeats: Sequence[int],
        augmentation: Augmentation,
    ) -> None:
        """`repeats` says how often an epoch reads each source."""
        super().__init__(sources, repeats, batch_size, seed)
        self._augmentation = augmentation
        self.sources = sources
        self._vocabulary = vocabulary
        self._triples = triples

    def examples_reached(self, steps: int | None) -> dict[SenseExamples, Sequence[int]]:
        """Return the indices of each source's examples that the first `steps` steps train on."""
        if steps is None or steps >= self.order.steps_per_epoch:
            return {source: range(len(source)) for source in self.sources}
        examples = np.concatenate([self.order.examples(step) for step in range(max(1, steps))])
        source_numbers, indices, _ = examples.T
        reached: dict[SenseExamples, Sequence[int]] = {}
        for number, source in enumerate(self.sources):
            source_indices = indices[source_numbers == number]
            reached[source] = sorted(set(source_indices.tolist()))
        return reached

    @override
    def training_batches(self, step: int, rank: int) -> Iterator[ExampleBatch]:
        source_numbers, indices, lengths = self.order.examples(step).T
        examples = list(zip(source_numbers.tolist(), indices.tolist(), strict=True))
        step_uses = sum(len(self.sources[number].rows([index])) for number, index in examples)
        for micro_batch in range(self.accumulate):
            rank_examples = examples[self.rows_of(micro_batch, rank)]
            seed = self.dropout_seed(step, micro_batch, rank)
            batch = self.batch(self.sources, rank_examples, Random(seed))
            yield replace(batch, step_uses=step_uses, step_tokens=int(lengths.sum()), seed=seed)

    @override
    def val_dataloader(self) -> Batches:
        return self.validation_batches(self.rank, self.ranks)

    def validation_batches(self, rank: int = 0, ranks: int = 1) -> Batches:
        """Return this rank's share of each batch of triples. An empty share is given as None."""
        sources = [self._triples] if self._triples else []
        triple_count = len(self._triples) if self._triples else 0
        source_number = 0
        examples = [(source_number, index) for index in range(triple_count)]
        shares = []
        for start in range(0, len(examples), _VALIDATION_BATCH_SIZE):
            whole_batch = examples[start : start + _VALIDATION_BATCH_SIZE]
            shares.append(whole_batch[rank::ranks])
        return Batches(shares, lambda share: self.batch(sources, share) if share else None)

    @override
    def transfer_batch_to_device(self, batch: object, device: torch.device, dataloader_idx: int) -> object:
        # The batch holds text and NumPy arrays. The LightningModule moves the arrays to the device.
        return batch

    def batch(
        self, sources: Sequence[SenseExamples], examples: Iterable[tuple[int, int]], generator: Random | None = None
    ) -> ExampleBatch:
        """Collate a batch. Each example is given as (index in `sources`, index within that source).

        With a `generator`, the tagged sentences are augmented.
        """
        uses: list[Use] = []
        pairs = []
        senses = []
        inputs = []
        targets = []
        for number, index in examples:
            source = sources[number]
            rows = source.rows([index])
            if source.labels:
                pairs.append(PairInBatch(first_row=len(uses), source=number, is_same=source.labels[index]))
            example_uses = [source.uses[row] for row in rows]
            is_tagged = source.senses[rows[0]] != UNTAGGED
            if generator and is_tagged:
                are_nouns = self._vocabulary.are_nouns(source.senses[rows])
                example_uses = self._augmentation.apply(example_uses, are_nouns, generator)
            uses += example_uses
            senses.append(source.senses[rows])
            if source.inputs is not None:
                inputs.append(source.inputs[rows])
            if source.targets is not None:
                targets.append(source.targets[rows])
        all_senses = np.concatenate(senses)
        tagged_rows = np.flatnonzero(all_senses != UNTAGGED)
        return ExampleBatch(
            uses=uses,
            inputs=np.concatenate(inputs) if inputs else None,
            targets=np.concatenate(targets) if targets else None,
            tagged_rows=tagged_rows,
            contrast=self._vocabulary.contrastive_batch(all_senses[tagged_rows]),
            pairs=pairs,
        )
