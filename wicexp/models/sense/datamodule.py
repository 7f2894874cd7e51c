"""Lessons behind a LightningDataModule."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wicexp.data.text.uses import Use
from wicexp.models.sense.examples import UNTAGGED, Examples
from wicexp.models.sense.sense_vocabulary import ContrastiveBatch, SenseVocabulary
from wicexp.training.steps import Batches, StepDataModule

_VALIDATION_BATCH = 64


@dataclass
class SenseBatch:
    uses: list[Use]
    inputs: NDArray[np.float16] | None
    targets: NDArray[np.float16] | None
    tagged: NDArray[np.int64]
    """The rows of `contrast`'s words."""
    contrast: ContrastiveBatch
    pairs: list[tuple[int, int, bool]] = field(default_factory=list)
    """Each one's first row, its source and its label."""
    step_uses: int = 0
    step_tokens: int = 0
    """Like `step_uses`, over all ranks and accumulated batches."""
    seed: int = 0


class SenseDataModule(StepDataModule):
    def __init__(
        self, sources: Sequence[Examples], table: SenseVocabulary, triples: Examples | None, batch_size: int, seed: int
    ) -> None:
        self.sources, self._table, self._triples = sources, table, triples
        super().__init__(sources, [1] * len(sources), batch_size, seed)

    def reached(self, steps: int | None) -> dict[Examples, Sequence[int]]:
        """The examples that a run of so many steps meets."""
        if steps is None or steps >= self.order.steps_per_epoch:
            return {lessons: range(len(lessons)) for lessons in self.sources}
        rows = np.concatenate([self.order.examples(step) for step in range(max(1, steps))])
        return {lessons: sorted(rows[rows[:, 0] == at, 1].tolist()) for at, lessons in enumerate(self.sources)}

    def training_batches(self, step: int, rank: int) -> Iterator[SenseBatch]:
        rows = self.order.examples(step)
        for turn in range(self.accumulate):
            yield replace(
                self.batch(self.sources, rows[self.rows_of(turn, rank), :2].tolist()),
                step_uses=sum(len(self.sources[source].rows([index])) for source, index, _ in rows.tolist()),
                step_tokens=int(rows[:, 2].sum()),
                seed=self.dropout_seed(step, turn, rank),
            )

    def val_dataloader(self) -> Batches:
        return self.validation_batches(self.rank, self.ranks)

    def validation_batches(self, rank: int = 0, ranks: int = 1) -> Batches:
        """None stands for a rank's empty share."""
        held = [self._triples] if self._triples else []
        every = [[0, index] for index in range(len(self._triples or ()))]
        shares = [every[at : at + _VALIDATION_BATCH][rank::ranks] for at in range(0, len(every), _VALIDATION_BATCH)]
        return Batches(shares, lambda share: self.batch(held, share) if share else None)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch  # It holds text, so the module moves what it needs.

    def batch(self, sources: Sequence[Examples], examples: list[list[int]]) -> SenseBatch:
        uses, pairs, parts = list[Use](), [], []
        for source, index in examples:
            lessons = sources[source]
            parts.append((lessons, rows := slice(*lessons.starts[index : index + 2])))
            if lessons.labels:
                pairs.append((len(uses), source, lessons.labels[index]))
            uses += lessons.uses[rows]

        def gathered(name: str) -> Any:
            has_them = getattr(sources[0], name) is not None
            return np.concatenate([getattr(lessons, name)[rows] for lessons, rows in parts]) if has_them else None

        tagged = np.flatnonzero((senses := gathered("senses")) != UNTAGGED)
        contrast = self._table.contrast(senses[tagged])
        return SenseBatch(uses, gathered("inputs"), gathered("targets"), tagged, contrast, pairs)
