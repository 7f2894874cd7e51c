"""The bases of wicexp's data modules and LightningModules. A step's batches follow from the seed and the step."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule, LightningModule
from torch import Tensor
from typing_extensions import override

from wicexp.errors import WicexpError
from wicexp.training.metrics import LossSums
from wicexp.training.sampler import ExampleLengths, ExampleOrder, RandomStream

_STEPS_AHEAD = 2


class StepDataModule(LightningDataModule):
    """The base of a data module whose batches follow from the seed and the step alone.

    The step comes from the Trainer, so a run that resumes in the middle of an epoch gets its next batch. A subclass
    writes `training_batches`, and `val_dataloader` if it validates. If its batches have an attribute `step_tokens`,
    with the number of tokens in the whole step, the run reports `train/tokens`.

    Args:
        shards: The sources of training examples. Each has a `len`, and a method `lengths(indices)` that gives the
            number of tokens in each of those examples. `trainer.max_tokens` counts these tokens.
        weights: How often an epoch reads each shard.
        batch_size: The number of examples in a batch on each device.
        seed: The seed of the shuffle.

    Attributes:
        order: The shuffle. `order.examples(step)` is a (examples, 3) array with the shard, the index in the shard and
            the length of each example of that step, over all ranks and accumulated batches.
        ranks: The number of processes that share each step.
        accumulate: The number of batches that each rank accumulates in a step.
    """

    examples_are = "training examples"
    """The plural noun for the examples in messages, such as "training pairs"."""
    loads_ahead = True
    """Whether a thread makes the batches ahead of their steps."""

    def __init__(self, shards: Sequence[ExampleLengths], weights: Sequence[float], batch_size: int, seed: int) -> None:
        super().__init__()
        self._shards = shards
        self._weights = weights
        self.batch_size = batch_size
        self.seed = seed
        self.share_between(ranks=1, accumulate=1)

    def __repr__(self) -> str:
        examples = self.order.examples_per_epoch
        return (
            f"{type(self).__name__}({examples:,} {self.examples_are}, batch_size={self.batch_size}, seed={self.seed})"
        )

    def training_batches(self, step: int, rank: int) -> Iterable[Any]:
        """Make one rank's batches for one step. The result must depend on nothing but the seed and the arguments.

        Args:
            step: The optimiser's step, counted from 0 over the whole run.
            rank: The process that the batches are for.

        Returns:
            `self.accumulate` batches. Batch number `n` has the examples `order.examples(step)[self.rows_of(n, rank)]`.
        """
        raise NotImplementedError

    def rows_of(self, micro_batch: int, rank: int) -> slice:
        """Select one batch's share of a step's examples.

        Args:
            micro_batch: Which of the step's accumulated batches this is, from 0.
            rank: The process that the batch is for.

        Returns:
            A slice of the rows of `order.examples(step)`.
        """
        return slice(micro_batch * self.ranks + rank, None, self.ranks * self.accumulate)

    def dropout_seed(self, step: int, micro_batch: int, rank: int) -> int:
        """Derive a seed for one batch, so that its dropout is the same in a resumed run.

        Args:
            step: The optimiser's step.
            micro_batch: Which of the step's accumulated batches this is, from 0.
            rank: The process that the batch is for.

        Returns:
            A seed for `torch.manual_seed`.
        """
        seeds = np.random.SeedSequence([self.seed, RandomStream.DROPOUT, step, micro_batch, rank])
        return int(seeds.generate_state(1)[0])

    @property
    def rank(self) -> int:
        """The global rank of this process, or 0 without a Trainer."""
        return self.trainer.global_rank if self.trainer else 0

    def share_between(self, ranks: int, accumulate: int) -> None:
        """Plan steps that hold `accumulate` batches for each of `ranks` processes. `setup` calls this."""
        self.ranks = ranks
        self.accumulate = accumulate
        batches_per_step = ranks * accumulate
        self.order = ExampleOrder(self._shards, self._weights, self.batch_size * batches_per_step, self.seed)
        if self.order.batch_size < batches_per_step:
            raise WicexpError(
                f"There are {self.order.examples_per_epoch} {self.examples_are}, too few to share between "
                f"{batches_per_step} batches a step. Use more, or lower trainer.devices or "
                "trainer.accumulate_grad_batches."
            )

    def ready_batches(self, step: int) -> Sequence[object]:
        """Return this rank's batches for a step, ready for the loader. This may be called from a thread."""
        return list(self.training_batches(step, self.rank))

    @override
    def setup(self, stage: str) -> None:
        if self.trainer:
            self.share_between(self.trainer.world_size, self.trainer.accumulate_grad_batches)

    @override
    def train_dataloader(self) -> Iterable[object]:
        return _EpochLoader(self)


@dataclass
class _EpochLoader:
    """An epoch's worth of batches, from the Trainer's current step on."""

    data: StepDataModule

    def __len__(self) -> int:
        return self.data.order.steps_per_epoch * self.data.accumulate

    def __iter__(self) -> Iterator[object]:
        first_step = self.data.trainer.global_step if self.data.trainer else 0
        steps = range(first_step, first_step + self.data.order.steps_per_epoch)
        if self.data.loads_ahead:
            yield from self._load_ahead(steps)
            return
        for step in steps:
            yield from self.data.ready_batches(step)

    def _load_ahead(self, steps: range) -> Iterator[object]:
        """Make the batches in a thread. A worker process would die of the signal that asks the run to save."""
        with ThreadPoolExecutor(max_workers=1) as thread:
            coming: deque[Future[Sequence[object]]] = deque()
            for step in steps:
                coming.append(thread.submit(self.data.ready_batches, step))
                if len(coming) > _STEPS_AHEAD:
                    yield from coming.popleft().result()
            while coming:
                yield from coming.popleft().result()

    def state_dict(self) -> dict[str, object]:
        """Return no state. Lightning warns on resuming if a loader lacks `state_dict` and `load_state_dict`."""
        return {}

    def load_state_dict(self, state: dict[str, object]) -> None:
        """Restore nothing, since the step alone decides the next batch."""


@dataclass
class Batches:
    """A validation loader that makes each batch from its entry in a plan.

    Lightning would mistake a plain list of batches for a list of loaders.
    """

    plan: Sequence[Any]
    make: Callable[[Any], Any]

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[Any]:
        return map(self.make, self.plan)


class StepModule(LightningModule):
    """A LightningModule whose losses are summed over batches and ranks, and divided once.

    `validation_sums` is the number of groups, such as a corpus's sources, for which `valid_loss` keeps separate sums.
    """

    is_reported = False
    """Whether wicexp's engine sends the metrics to the loggers. Under a plain Trainer, `self.log` sends them."""
    logs_each_batch = True
    """Whether each batch's loss goes to `self.log`. The engine skips that if no user's code could read the loss."""

    def __init__(self, validation_sums: int = 1) -> None:
        super().__init__()
        self.train_loss = LossSums()
        self.valid_loss = LossSums(validation_sums)
        self.valid_metrics: dict[str, float] = {}

    @property
    def batches_in_a_step(self) -> int:
        """The number of batches in each step of the optimiser, over all ranks."""
        return self.trainer.world_size * self.trainer.accumulate_grad_batches

    def step_loss(self, total: Tensor, count: int, count_in_step: int) -> Tensor:
        """Record a batch's loss, summed over `count` items, and return it scaled to give the mean over the step."""
        self.record_loss(total.detach(), count)
        # Lightning averages over ranks and accumulated batches. Multiplying by their number turns that into a sum.
        return total * (self.batches_in_a_step / count_in_step)

    def record_loss(self, total: Tensor, count: int) -> None:
        """Add a loss that is summed over `count` items to `train_loss`, and log its mean."""
        self.train_loss.update(total, count)
        if self.logs_each_batch:
            # Lightning converts the values for a progress bar at every batch, which makes the host wait for a GPU.
            has_bar = self.trainer.progress_bar_callback is not None
            self.log("train/loss", total / count, prog_bar=has_bar, logger=self._to_loggers, batch_size=count)

    def validation_metrics(self, sums: Tensor) -> dict[str, float]:
        """Compute the metrics of a validation from the (groups, 2) totals and counts in `valid_loss`."""
        total, count = sums[0]
        return {"valid/loss": float(total / count)}

    @override
    def on_validation_start(self) -> None:
        self.valid_loss.reset()

    @override
    def on_validation_epoch_end(self) -> None:
        self.valid_metrics = self.validation_metrics(self.valid_loss.compute().reshape(-1, 2))
        for name, value in self.valid_metrics.items():
            self.log(name, float(value), prog_bar=name != "valid/tokens", logger=self._to_loggers, sync_dist=True)

    @property
    def _to_loggers(self) -> bool | None:
        """The argument `logger` of `self.log`, where None is the default: log if the Trainer has a logger."""
        return False if self.is_reported else None
