"""The decisions that all ranks take together after each step: to report, to save, to stop, and the learning rate."""

import math
import signal
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint as CheckpointCallback
from pytorch_lightning.trainer.states import TrainerFn
from torch import Tensor
from typing_extensions import override

from wicexp.errors import Interrupted, WicexpError
from wicexp.training import lightning_internals
from wicexp.training.checkpoints import CONTROL_KEY, AtomicCheckpointIO, checkpoint_path
from wicexp.training.config import EngineConfig
from wicexp.training.flags import NO_SIGNAL, FlagExchange, Flags
from wicexp.training.optimizer import has_scaled_learning_rates, scale_learning_rates
from wicexp.training.processes import STOP_SIGNALS
from wicexp.training.schedule import Limits, lr_factor, validates_each_epoch
from wicexp.training.steps import StepModule

Report = Callable[[int, dict[str, float]], None]
"""A function that is given a step and its metrics."""

_SECONDS_BETWEEN_EXCHANGES = 0.25
"""The ranks share their flags about this often, since an exchange takes as long as a whole step on a GPU."""
_MAX_STEPS_WITHOUT_LOSS = 50
"""A module that returns no loss for this many steps from the start is taken to have forgotten its `return`."""


class RunControl(CheckpointCallback):
    """The callback that counts tokens and time, reports the loss, saves checkpoints and ends the run.

    An exception on one rank would hang the other ranks, so on a fault this callback sets `failure` and stops the loop.
    It subclasses `Checkpoint` because Lightning calls those callbacks last. A checkpoint therefore includes what the
    other callbacks, such as EarlyStopping, have decided in the same step.

    Args:
        config: The run's settings.
        limits: When the run ends.
        checkpoints: The folder of the checkpoints.
        run_folder: The folder that a user must name to resume.
        checkpoint_io: The Trainer's checkpoint plugin, which knows whether a write has failed.
        report: The function that is given the metrics.
        saved_step: The step of the checkpoint that the run starts from, or 0.
        uses_run_schedule: Whether the learning rates follow `optimizer.warmup` and `optimizer.decay`.
        validates_last_step: Whether to validate at the last step, so that the callbacks see the last weights.
        has_user_code: Whether a user's callback or module may ask to stop. The ranks then wait for each other's flags
            in every step. Otherwise they share the flags a few times a second, without waiting.
    """

    def __init__(
        self,
        config: EngineConfig,
        limits: Limits,
        *,
        checkpoints: Path,
        run_folder: Path,
        checkpoint_io: AtomicCheckpointIO,
        report: Report,
        saved_step: int,
        uses_run_schedule: bool,
        validates_last_step: bool,
        has_user_code: bool,
    ) -> None:
        self._config = config
        self._limits = limits
        self._checkpoints = checkpoints
        self._run_folder = run_folder
        self._checkpoint_io = checkpoint_io
        self._report = report
        self._saved_step = saved_step
        self._uses_run_schedule = uses_run_schedule
        self._validates_last_step = validates_last_step
        self._has_user_code = has_user_code

        self.tokens = 0
        self.seconds = 0.0
        self.valid_metrics: dict[str, float] = {}
        self.failure: WicexpError | None = None

        self._signal_on_this_rank = NO_SIGNAL
        self._agreed = Flags(seconds=0.0)
        """The latest flags that all ranks have. Decisions use this clock, and reports use `seconds`."""
        self._has_reached_limit = False
        self._must_save = False
        self._ends_early = False
        self._exchange = FlagExchange(ranks=1, initial=self._agreed)
        self._losses_since_report: list[Tensor] = []
        self._has_returned_loss = False
        self._lr_before_scheduler: float | None = None

    @property
    @override
    def state_key(self) -> str:
        return CONTROL_KEY

    @override
    def state_dict(self) -> dict[str, Any]:
        return {"tokens": self.tokens, "seconds": self.seconds, "ends_early": self._ends_early}

    @override
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.tokens = state_dict["tokens"]
        self.seconds = state_dict["seconds"]

    def speed_metrics(self) -> dict[str, float]:
        """Return the tokens and the seconds of training so far, and their ratio."""
        tokens_per_second = self.tokens / self.seconds if self.seconds else 0.0
        return {"train/tokens": self.tokens, "train/seconds": self.seconds, "train/tokens_per_s": tokens_per_second}

    @override
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._agreed = Flags(self.seconds)
        self._exchange = FlagExchange(trainer.world_size, self._agreed)
        self._install_signal_handlers()
        self._clock_zero = monotonic() - self.seconds
        self._seconds_at_save = self.seconds
        self._first_step = trainer.global_step
        self._first_seconds = self.seconds
        self._next_exchange_step = trainer.global_step
        self._step = trainer.global_step
        self._reported_step = trainer.global_step
        # Earlier releases applied the run's schedule to a module's own optimiser too. Such a run resumes with it.
        if any(has_scaled_learning_rates(optimizer) for optimizer in trainer.optimizers):
            self._uses_run_schedule = True
        self._set_learning_rate(trainer)

    @override
    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: object, batch_idx: int) -> None:
        # By `on_train_batch_end`, the module's scheduler has already set the learning rate of the next step.
        if trainer.lr_scheduler_configs:
            self._lr_before_scheduler = _current_learning_rate(trainer)

    @override
    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: object, batch: object, batch_idx: int
    ) -> None:
        if not isinstance(pl_module, StepModule) and isinstance(outputs, Mapping) and "loss" in outputs:
            # Lightning has divided the loss by the number of accumulated batches.
            self._losses_since_report.append(outputs["loss"].detach() * trainer.accumulate_grad_batches)
            self._has_returned_loss = True
        if trainer.global_step == self._step:  # More batches are to be accumulated.
            return
        self._step = trainer.global_step
        self.tokens += getattr(batch, "step_tokens", 0)  # The batches of a user's own data module may lack it.
        self._share_flags(trainer)
        self._require_a_loss(pl_module, is_last_step=self._has_reached_limit)
        if self._must_save or self._step % self._config.trainer.log_every_n_steps == 0:
            self._report_loss(trainer, pl_module)

        # A step's checkpoint waits for its validation, so that a resumed run neither repeats nor misses one.
        if not self._validation_follows(trainer):
            self._end_step(trainer, pl_module)
        elif self._has_reached_limit:
            _stop(trainer)  # Lightning validates once more before it stops.

    @override
    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if _is_final_validation(trainer):
            self._install_signal_handlers()

    @override
    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        if isinstance(pl_module, StepModule):
            self.valid_metrics = pl_module.valid_metrics
            self._report(trainer.global_step, self.valid_metrics)
        else:
            logged = trainer.callback_metrics
            self.valid_metrics = {name: float(value) for name, value in logged.items() if name.startswith("val")}
        if _is_final_validation(trainer):
            self._fail_if_signalled(self._exchange.maximum(self._signal_on_this_rank))
        else:
            self._end_step(trainer, pl_module)

    @override
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._exchange.wait()
        if self._has_reached_limit or self.failure:
            return
        # Neither a limit, a signal nor a failure has ended the training, so a callback has.
        self._ends_early = True
        self._report_loss(trainer, pl_module)
        self._require_a_loss(pl_module, is_last_step=True)
        if not self.failure:
            self._save(trainer, pl_module)

    def _require_a_loss(self, module: LightningModule, *, is_last_step: bool) -> None:
        """Fail if `training_step` has only ever returned None, for which Lightning skips the update."""
        if self._has_returned_loss or isinstance(module, StepModule) or not module.automatic_optimization:
            return
        steps_without_loss = self._step - self._first_step
        whole_run_had_no_loss = is_last_step and self._first_step == 0
        if whole_run_had_no_loss or steps_without_loss >= _MAX_STEPS_WITHOUT_LOSS:
            self.failure = WicexpError(
                f"{type(module).__name__}.training_step returned None in all {steps_without_loss} steps, so nothing "
                "was trained. End it with `return loss`, or set `self.automatic_optimization = False` if it steps the "
                "optimiser itself."
            )

    def _share_flags(self, trainer: Trainer) -> None:
        """Share rank 0's clock and any rank's signal or request to stop, and decide whether to save or to end."""
        self.seconds = monotonic() - self._clock_zero
        self._decide(self._agreed)  # What depends only on the step needs no exchange.
        is_exchange_due = self._step >= self._next_exchange_step or trainer.world_size == 1
        if is_exchange_due or self._must_save or self._has_user_code:
            previous_flags = self._exchange.send_and_take_previous(self._own_flags(trainer))
            self._decide(previous_flags)
            self._next_exchange_step = self._step + self._agreed.steps_between_exchanges
        if self._must_save or self._has_user_code:
            current_flags = self._exchange.wait()
            self._decide(current_flags)
            self.seconds = self._agreed.seconds
            trainer.should_stop = self._agreed.should_stop

    def _own_flags(self, trainer: Trainer) -> Flags:
        if not trainer.is_global_zero:  # The ranks take the maximum, so a time of 0 leaves rank 0's clock in charge.
            return Flags(seconds=0.0, signal_number=self._signal_on_this_rank, should_stop=trainer.should_stop)
        seconds_per_step = (self.seconds - self._first_seconds) / (self._step - self._first_step)
        steps_between_exchanges = int(_SECONDS_BETWEEN_EXCHANGES / seconds_per_step) if seconds_per_step else 1
        return Flags(self.seconds, self._signal_on_this_rank, trainer.should_stop, steps_between_exchanges)

    def _decide(self, agreed: Flags) -> None:
        self._agreed = agreed
        self._has_reached_limit = self._limits.progress(self._step, agreed.seconds) >= 1
        is_checkpoint_due = self._config.checkpoint.is_due(self._step, agreed.seconds - self._seconds_at_save)
        self._must_save = self._has_reached_limit or agreed.signal_number != NO_SIGNAL or is_checkpoint_due

    def _validation_follows(self, trainer: Trainer) -> bool:
        """Return whether Lightning is going to validate after the step that has just ended."""
        if self.failure or not trainer.enable_validation:
            return False
        batch_counts = trainer.num_val_batches  # A count for each loader. The list is empty before the first use.
        if batch_counts and not any(batch_counts):
            return False
        batches = trainer.global_step * trainer.accumulate_grad_batches
        ends_epoch = batches % trainer.num_training_batches == 0
        if ends_epoch and validates_each_epoch(self._config.trainer):
            return True
        if self._has_reached_limit:
            return self._validates_last_step
        assert trainer.val_check_batch is not None
        return batches % trainer.val_check_batch == 0

    def _end_step(self, trainer: Trainer, module: LightningModule) -> None:
        """Save a checkpoint if one is due, stop the run if it is over, and set the next step's learning rate."""
        if self._must_save and not self.failure:
            is_stopped_by_callback = trainer.should_stop and not self._has_reached_limit
            self._ends_early = is_stopped_by_callback and lightning_internals.has_met_minimums(trainer)
            self._save(trainer, module)
        self._must_save = False
        self._fail_if_signalled(self._agreed.signal_number)
        if self._has_reached_limit or self.failure:
            trainer.limit_val_batches = 0
            _stop(trainer)
        self._set_learning_rate(trainer)

    def _install_signal_handlers(self) -> None:
        """Replace Lightning's signal handlers, which can deadlock DDP. Lightning restores the originals later."""
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, frame: object) -> None:
        self._signal_on_this_rank = number

    def _fail_if_signalled(self, signal_number: int) -> None:
        if signal_number != NO_SIGNAL and not self.failure:
            message = (
                f"Stopped and saved at step {self._saved_step:,}. "
                f"To resume, repeat the command with run_dir={self._run_folder}\n"
                "If that is one job of -m or of sweep, give the folder that holds all the jobs instead."
            )
            self.failure = Interrupted(message, signal_number)

    def _set_learning_rate(self, trainer: Trainer) -> None:
        module_has_scheduler = bool(trainer.lr_scheduler_configs)
        if not self._config.optimizer or not self._uses_run_schedule or module_has_scheduler:
            return
        # The progress is taken at the middle of the coming step, so that a run of very few steps still learns.
        progress = self._limits.progress(trainer.global_step + 0.5, self._agreed.seconds)
        for optimizer in trainer.optimizers:
            scale_learning_rates(optimizer, lr_factor(progress, self._config.optimizer))

    def _report_loss(self, trainer: Trainer, module: LightningModule) -> None:
        """Report the loss, the learning rate and the speed, at most once a step. Fail if the loss is not finite."""
        if self._reported_step == trainer.global_step:
            return
        self._reported_step = trainer.global_step
        loss = self._take_mean_loss(trainer, module)
        metrics = {} if loss is None else {"train/loss": loss}
        if self._lr_before_scheduler is None:
            metrics["train/lr"] = _current_learning_rate(trainer)
        else:
            metrics["train/lr"] = self._lr_before_scheduler
        self._report(trainer.global_step, metrics | self.speed_metrics())
        if loss is not None and not math.isfinite(loss):
            self._fail_as_diverged(trainer)

    def _take_mean_loss(self, trainer: Trainer, module: LightningModule) -> float | None:
        """Return the mean loss over all ranks since the last report, if there was any, and start a new mean."""
        if isinstance(module, StepModule):
            if not module.train_loss.update_called:
                return None
            total, count = module.train_loss.compute().flatten().tolist()
            module.train_loss.reset()
            return total / count
        if not self._losses_since_report:
            return None
        mean_on_this_rank = torch.stack(self._losses_since_report).mean()
        self._losses_since_report = []
        return float(trainer.strategy.reduce(mean_on_this_rank))

    def _save(self, trainer: Trainer, module: LightningModule) -> None:
        """Save a checkpoint. Fail on all ranks if the weights are not finite, or if the file cannot be written."""
        if not all(weights.isfinite().all() for weights in module.parameters()):
            self._fail_as_diverged(trainer)
            return
        trainer.save_checkpoint(checkpoint_path(self._checkpoints, trainer.global_step), weights_only=False)
        error = self._checkpoint_io.error
        has_failed_on_a_rank = self._exchange.maximum(int(error is not None))
        if has_failed_on_a_rank:
            self._fail(error or "Saving failed on the first rank.")
        else:
            self._saved_step = trainer.global_step
            self._seconds_at_save = self._agreed.seconds

    def _fail_as_diverged(self, trainer: Trainer) -> None:
        """Fail with advice that names the learning rate to lower."""
        if not self._uses_run_schedule:
            learning_rate = "the one in configure_optimizers"
        elif self._config.optimizer:
            learning_rate = "optimizer.lr"
        else:
            learning_rate = "task.lr"
        self._fail(
            f"The loss or the weights turned NaN or infinite by step {trainer.global_step:,}. "
            f"Try lower learning rates, starting with {learning_rate}, or trainer.precision=32, in a new run_dir."
        )

    def _fail(self, cause: str) -> None:
        if self._saved_step:
            what_is_left = f"The last good checkpoint is {checkpoint_path(self._checkpoints, self._saved_step)}."
        else:
            what_is_left = "No checkpoint had been saved yet."
        self.failure = WicexpError(f"{cause} {what_is_left}")


def _current_learning_rate(trainer: Trainer) -> float:
    """Return the learning rate of the first optimiser's first parameter group."""
    return float(trainer.optimizers[0].param_groups[0]["lr"])


def _is_final_validation(trainer: Trainer) -> bool:
    """Return whether this is the validation that follows `fit`, after the last checkpoint."""
    return trainer.state.fn == TrainerFn.VALIDATING


def _stop(trainer: Trainer) -> None:
    """End the training. `min_steps` and `min_epochs` hold back the callbacks, but never a limit or a signal."""
    trainer.should_stop = True
    lightning_internals.lift_minimums(trainer)
