"""How long a run lasts, and how the learning rate follows that."""

from dataclasses import astuple, dataclass

from wicexp.training.checkpoints import Checkpoint
from wicexp.training.config import OptimizerConfig, TrainerConfig

SAMPLE_EPOCHS = 3
_FLOOR = 0.02


@dataclass(frozen=True)
class Limits:
    steps: int | None
    seconds: int | None

    @classmethod
    def of(cls, trainer: TrainerConfig, steps_per_epoch: int, *, is_sample: bool, default_epochs: int = 1) -> "Limits":
        if trainer.trial_steps:
            return cls(min(trainer.trial_steps, steps_per_epoch), None)
        epochs = trainer.max_epochs
        if epochs is None and trainer.max_steps is None and trainer.max_time is None:
            epochs = max(default_epochs, SAMPLE_EPOCHS if is_sample else 1)
        steps = [n for n in (trainer.max_steps, epochs and epochs * steps_per_epoch) if n is not None]
        return cls(min(steps, default=None), trainer.max_seconds)

    def progress(self, step: float, seconds: float) -> float:
        """The share of the run that is done, by whichever limit is nearer."""
        pairs = ((step, self.steps), (seconds, self.seconds))
        return min(1.0, max(done / limit if limit else 1.0 for done, limit in pairs if limit is not None))

    def is_reached_by(self, checkpoint: Checkpoint | None) -> bool:
        return self.progress(checkpoint.step if checkpoint else 0, checkpoint.seconds if checkpoint else 0) >= 1

    def extends(self, earlier: "Limits") -> bool:
        """Whether some limit has grown or gone, and none has shrunk."""
        pairs = [(new, old) for new, old in zip(astuple(self), astuple(earlier), strict=True) if old is not None]
        return any(new != old for new, old in pairs) and all(new is None or new >= old for new, old in pairs)


def rate_factor(progress: float, optimizer: OptimizerConfig) -> float:
    """Rise over the first `warmup` of the run, stay level, and fall over its last `decay`."""
    rising = progress / optimizer.warmup if optimizer.warmup else 1.0
    falling = (1 - progress) / optimizer.decay if optimizer.decay else 1.0
    return max(_FLOOR, min(1.0, rising, falling))


def steps_in_an_epoch(trainer: TrainerConfig, whole: int) -> int:
    """`whole` is the count without trainer.limit_train_batches."""
    batches = trainer.further.get("limit_train_batches") or 1.0
    steps = int(batches * whole) if isinstance(batches, float) else batches // trainer.accumulate_grad_batches
    return min(whole, max(1, steps))


def steps_between_validations(trainer: TrainerConfig, steps_per_epoch: int) -> int:
    if epochs := trainer.further.get("check_val_every_n_epoch"):
        return epochs * steps_per_epoch
    interval = trainer.val_check_interval
    return max(1, int(interval * steps_per_epoch)) if isinstance(interval, float) else interval
