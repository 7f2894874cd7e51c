"""What every module and data module shares: a step's batches are a pure function of the seed and the step."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from pytorch_lightning import LightningDataModule, LightningModule
from torch import Tensor

from wicexp.errors import WicexpError
from wicexp.training.metrics import LossSums
from wicexp.training.sampler import ExampleLengths, Order

_STEPS_AHEAD = 2


class StepDataModule(LightningDataModule):
    """It takes the step from the Trainer, so a run that is resumed in the middle of an epoch gets its next batch."""

    examples_are = "training examples"

    def __init__(self, shards: Sequence[ExampleLengths], weights: Sequence[float], batch_size: int, seed: int) -> None:
        """`batch_size` is for each device."""
        super().__init__()
        self._shards, self._weights, self.batch_size, self.seed = shards, weights, batch_size, seed
        self.first_step = 0
        """Where the batches start without a Trainer."""
        self.share_between(1, 1)

    def setup(self, stage: str) -> None:
        if self.trainer:
            self.share_between(self.trainer.world_size, self.trainer.accumulate_grad_batches)

    def share_between(self, ranks: int, accumulate: int) -> None:
        self.ranks, self.accumulate, shares = ranks, accumulate, ranks * accumulate
        self.order = Order(self._shards, self._weights, self.batch_size * shares, self.seed)
        if self.order.batch_size < shares:
            raise WicexpError(
                f"There are {self.order.examples_per_epoch} {self.examples_are}, too few to share between {shares} "
                "batches a step. Use more, or lower trainer.devices or trainer.accumulate_grad_batches."
            )

    def training_batches(self, step: int, rank: int) -> Iterable[Any]:
        """This rank's batches of the step, one for each that is accumulated."""
        raise NotImplementedError

    def rows_of(self, turn: int, rank: int) -> slice:
        """Which of a step's examples go into one batch."""
        return slice(turn * self.ranks + rank, None, self.ranks * self.accumulate)

    def dropout_seed(self, step: int, turn: int, rank: int) -> int:
        return int(np.random.SeedSequence([self.seed, 4, step, turn, rank]).generate_state(1)[0])

    def train_dataloader(self) -> Iterable[Any]:
        return _Epoch(self)

    def ready_batches(self, step: int) -> list[Any]:
        """`training_batches` as the loader gives them. This runs in a thread, ahead of the step."""
        return list(self.training_batches(step, self.rank))

    @property
    def rank(self) -> int:
        return self.trainer.global_rank if self.trainer else 0


@dataclass
class _Epoch:
    data: StepDataModule

    def __len__(self) -> int:
        return self.data.order.steps_per_epoch * self.data.accumulate

    def __iter__(self) -> Iterator[Any]:
        """Batches are made ahead by a thread. A worker process would die of the signal that asks the run to save."""
        data = self.data
        first = data.trainer.global_step if data.trainer else data.first_step
        with ThreadPoolExecutor(1) as thread:
            coming: deque[Any] = deque()
            for step in range(first, first + data.order.steps_per_epoch):
                coming.append(thread.submit(data.ready_batches, step))
                if len(coming) > _STEPS_AHEAD:
                    yield from coming.popleft().result()
            while coming:
                yield from coming.popleft().result()

    def state_dict(self) -> dict[str, Any]:
        """There is no state to keep, but Lightning warns of a loader that lacks these two methods."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


@dataclass
class Batches:
    """A validation loader that makes each batch from its entry in a plan. Lightning would take a list for several."""

    plan: Sequence[Any]
    make: Callable[[Any], Any]

    def __len__(self) -> int:
        return len(self.plan)

    def __iter__(self) -> Iterator[Any]:
        return map(self.make, self.plan)


class StepModule(LightningModule):
    """It logs train/loss and its validation's metrics, which are sums over batches and ranks, divided once."""

    is_reported = False
    """The engine sets this, and then hands the loggers these metrics itself: exact, and under the optimiser's step."""

    def __init__(self, validation_sums: int = 1) -> None:
        super().__init__()
        self.train_loss, self.valid_loss = LossSums(), LossSums(validation_sums)
        self.valid_metrics: dict[str, float] = {}

    def step_loss(self, total: Tensor, count: int, count_in_step: int) -> Tensor:
        """Log a batch's summed loss, and scale it so that all items of a step weigh the same."""
        self.train_loss.update(total.detach(), count)
        self.log("train/loss", total.detach() / count, prog_bar=True, logger=self._to_loggers, batch_size=count)
        # Lightning averages over ranks and accumulated batches, which this undoes.
        return total * (self.trainer.world_size * self.trainer.accumulate_grad_batches / count_in_step)

    def validation_metrics(self, sums: Tensor) -> dict[str, float]:
        """From the (groups, 2) totals and counts in `valid_loss`."""
        return {"valid/loss": float(sums[0, 0] / sums[0, 1])}

    def on_validation_start(self) -> None:
        self.valid_loss.reset()

    def on_validation_epoch_end(self) -> None:
        self.valid_metrics = self.validation_metrics(self.valid_loss.compute().reshape(-1, 2))
        for name, value in self.valid_metrics.items():
            self.log(name, float(value), prog_bar=name != "valid/tokens", logger=self._to_loggers, sync_dist=True)

    @property
    def _to_loggers(self) -> bool | None:
        return False if self.is_reported else None
