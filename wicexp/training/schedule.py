"""How long a run lasts, how often it validates, and how the learning rate follows its progress."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from wicexp.training.checkpoints import Checkpoint
from wicexp.training.config import AUTO, DEFAULT_VALIDATION_STEPS, OptimizerConfig, TrainerConfig
from wicexp.training.sampler import ExampleOrder

SAMPLE_EPOCHS = 3
"""The default number of epochs on the bundled sample corpus, which is tiny."""
_LOWEST_LR_FACTOR = 0.02
"""The learning rate never falls below this share of its peak, so that every step learns."""


@dataclass(frozen=True)
class Limits:
    """The step and the time at which a run ends, whichever comes first. At least one of the two is set."""

    steps: int | None
    seconds: int | None

    @classmethod
    def plan(cls, trainer: TrainerConfig, order: ExampleOrder, epochs: int | None) -> "Limits":
        """Convert the limits on epochs and tokens into a limit on steps. `order` gives the tokens in each step."""
        steps_per_epoch = steps_in_an_epoch(trainer, order)
        if trainer.fast_dev_run_steps:
            return cls(min(trainer.fast_dev_run_steps, steps_per_epoch), seconds=None)
        step_limits = []
        if trainer.max_steps is not None:
            step_limits.append(trainer.max_steps)
        if epochs is not None:
            step_limits.append(epochs * steps_per_epoch)
        steps = min(step_limits, default=None)
        if trainer.max_tokens is not None:
            steps = order.steps_to_reach(trainer.max_tokens, max_steps=steps)
        return cls(steps, trainer.max_seconds)

    @classmethod
    def from_stored(cls, stored: Mapping[str, int | None]) -> "Limits":
        """Read the entry `limits` of run.json."""
        return cls(steps=stored["steps"], seconds=stored["seconds"])

    def to_stored(self) -> dict[str, int | None]:
        """Return the entry `limits` of run.json."""
        return {"steps": self.steps, "seconds": self.seconds}

    def progress(self, step: float, seconds: float) -> float:
        """Return the share of the run that is done, from 0 to 1, by whichever limit is nearer."""
        return max(_fraction_used(step, self.steps), _fraction_used(seconds, self.seconds))

    def is_reached_by(self, checkpoint: Checkpoint | None) -> bool:
        """Return whether a run that starts from this checkpoint, or from scratch, has no step left to take."""
        if checkpoint is None:
            return self.progress(step=0, seconds=0) >= 1
        return self.progress(checkpoint.step, checkpoint.seconds) >= 1

    def extends(self, earlier: "Limits") -> bool:
        """Return whether one of the earlier limits has grown or gone, and none has shrunk. New limits are ignored."""
        old_and_new = [(earlier.steps, self.steps), (earlier.seconds, self.seconds)]
        changes = [(math.inf if new is None else new) - old for old, new in old_and_new if old is not None]
        has_grown = any(change > 0 for change in changes)
        has_shrunk = any(change < 0 for change in changes)
        return has_grown and not has_shrunk

    def __str__(self) -> str:
        limits = []
        if self.steps is not None:
            limits.append(f"{self.steps:,} steps")
        if self.seconds is not None:
            limits.append(f"{self.seconds:,} seconds")
        return " or ".join(limits)


def _fraction_used(used: float, limit: int | None) -> float:
    if limit is None:
        return 0.0
    return 1.0 if used >= limit else used / limit


def epoch_limit(trainer: TrainerConfig, default_epochs: int) -> int | None:
    """Return `trainer.max_epochs`, or the default if the run has no limit of any kind."""
    limits = [trainer.max_epochs, trainer.max_steps, trainer.max_tokens, trainer.max_time]
    if all(limit is None for limit in limits):
        return default_epochs
    return trainer.max_epochs


def lr_factor(progress: float, optimizer: OptimizerConfig) -> float:
    """Return the share of the peak learning rate. It rises during the warm-up, stays at 1, and falls in the decay."""
    rising = progress / optimizer.warmup if optimizer.warmup else 1.0
    falling = (1 - progress) / optimizer.decay if optimizer.decay else 1.0
    factor = min(1.0, rising, falling)
    return max(factor, _LOWEST_LR_FACTOR)


def steps_in_an_epoch(trainer: TrainerConfig, order: ExampleOrder) -> int:
    """Return the number of optimiser steps in an epoch, which `trainer.limit_train_batches` may lower."""
    limit = trainer.lightning_arguments.get("limit_train_batches") or 1.0
    if isinstance(limit, float):  # As in Lightning, a float is a share of the epoch, and an int counts batches.
        steps = int(limit * order.steps_per_epoch)
    else:
        steps = int(limit) // trainer.accumulate_grad_batches
    return min(order.steps_per_epoch, max(1, steps))


def steps_between_validations(trainer: TrainerConfig, steps_per_epoch: int) -> int:
    """Convert `check_val_every_n_epoch`, or else `val_check_interval`, into optimiser steps."""
    epochs = trainer.lightning_arguments.get("check_val_every_n_epoch")
    if epochs:
        return epochs * steps_per_epoch
    if trainer.val_check_interval == AUTO:
        return DEFAULT_VALIDATION_STEPS
    if isinstance(trainer.val_check_interval, float):
        return max(1, int(trainer.val_check_interval * steps_per_epoch))
    return trainer.val_check_interval


def validates_each_epoch(trainer: TrainerConfig) -> bool:
    """Return whether each epoch also ends with a validation.

    That is so only for a user's module with no interval set, since built-in models have replaced `auto` by a number.
    """
    return trainer.val_check_interval == AUTO and not trainer.lightning_arguments.get("check_val_every_n_epoch")
