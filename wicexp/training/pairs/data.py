"""Labelled pairs behind a LightningDataModule, for fine-tuning."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pytorch_lightning import LightningDataModule

from wicexp.config import TrainConfig
from wicexp.errors import WicexpError
from wicexp.tasks.pairs.benchmark import Benchmark, load_benchmark
from wicexp.tasks.pairs.files import read_split
from wicexp.text.focus import windowed
from wicexp.text.uses import Pair, Split, Use
from wicexp.training.order import Order

log = logging.getLogger(__name__)

_BENCHMARKS = ("wic", "mcl_wic", "sample_pairs")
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


class PairDataModule(LightningDataModule):
    """The task's training pairs and those of `data.pairs`, as one endless stream that can start at any step."""

    def __init__(self, benchmark: Benchmark, config: TrainConfig, ranks: int) -> None:
        super().__init__()
        self.first_step, self._seed = 0, config.seed
        self._ranks, self._accumulate = ranks, config.trainer.accumulate_grad_batches
        splits = {benchmark.name: benchmark.splits["train"]}
        splits |= {name: _further(name, benchmark, config) for name in config.data.pairs if name not in splits}
        reach = (config.data.max_length - 1) // 2
        self.sources = {name: Labelled(split, reach) for name, split in splits.items()}
        self._dev, shares = Labelled(benchmark.splits["dev"], reach), ranks * self._accumulate
        self.order = Order(list(self.sources.values()), [1] * len(splits), config.data.batch_size * shares, config.seed)
        if self.order.batch_size < shares:
            raise WicexpError(
                f"{self.order.examples_per_epoch} training pairs are too few to share between {shares} batches a "
                "step. Lower trainer.devices or trainer.accumulate_grad_batches."
            )

    @property
    def digest(self) -> str:
        return hashlib.sha256(ascii([(own.uses, own.labels) for own in self.sources.values()]).encode()).hexdigest()

    def train_dataloader(self) -> Iterator[PairBatch]:
        for step in count(self.first_step):
            yield from self.training_batches(step, self._rank)

    def training_batches(self, step: int, rank: int) -> Iterator[PairBatch]:
        rows, sources = self.order.examples(step), list(self.sources.values())
        for turn in range(self._accumulate):
            batch = _batch(sources, rows[turn * self._ranks + rank :: self._ranks * self._accumulate, :2].tolist())
            yield replace(
                batch,
                step_pairs=len(rows),
                step_tokens=int(rows[:, 2].sum()),
                ends_step=turn == self._accumulate - 1,
                seed=int(np.random.SeedSequence([self._seed, 4, step, turn, rank]).generate_state(1)[0]),
            )

    def val_dataloader(self) -> "_Validation":
        starts = range(0, len(self._dev), _VALIDATION_BATCH)
        shares = (range(at + self._rank, min(at + _VALIDATION_BATCH, len(self._dev)), self._ranks) for at in starts)
        return _Validation([_batch([self._dev], [[0, index] for index in own]) for own in shares])

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch  # It is text, which only the encoder can turn into tensors.

    @property
    def _rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0


@dataclass
class _Validation:
    """Lightning would take a plain list for several loaders."""

    batches: list[PairBatch]

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[PairBatch]:
        return iter(self.batches)


def _batch(sources: list[Labelled], rows: list[list[int]]) -> PairBatch:
    uses = [use for source, index in rows for use in sources[source].uses[index]]
    return PairBatch(uses, [sources[source].labels[index] for source, index in rows], [source for source, _ in rows])


def _further(name: str, benchmark: Benchmark, config: TrainConfig) -> Split:
    """A benchmark's training split or a file, less the pairs that the task will be scored on."""
    if name in _BENCHMARKS:
        task = replace(config.task, name=name, path=None, url=None, test=False, language="en")
        split = load_benchmark(task, config).splits["train"]
    else:
        split = read_split(Path(name).expanduser())
        if not config.task.test:
            log.warning(f"With task.test=false, {name} cannot be checked for test pairs. Make sure that it has none.")
    scored = {_content(pair) for part, own in benchmark.splits.items() if part != "train" for pair in own.pairs}
    kept = split.part([at for at, pair in enumerate(split.pairs) if _content(pair) not in scored])
    if not kept.pairs:
        raise WicexpError(f"Every pair of {name} is in the task's dev or test split. Take it out of data.pairs.")
    if dropped := len(split.pairs) - len(kept.pairs):
        log.warning(f"{dropped:,} pairs of {name} are in the task's dev or test split, so they are not trained on.")
    return kept


def _content(pair: Pair) -> frozenset[str]:
    return frozenset("".join(filter(str.isalnum, "".join(use.words))).casefold() for use in pair.uses)
