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
from torch import Tensor, distributed
from typing_extensions import override

from wicexp.errors import Interrupted, WicexpError
from wicexp.training import lightning_internals
from wicexp.training.checkpoints import CONTROL_KEY, AtomicCheckpointIO, checkpoint_path
from wicexp.training.config import EngineConfig
from wicexp.training.optimizer import has_scaled_learning_rates, scale_learning_rates
from wicexp.training.processes import STOP_SIGNALS
from wicexp.training.schedule import Limits, lr_factor
from wicexp.training.steps import StepModule

Report = Callable[[int, dict[str, float]], None]
"""A function that is given a step and its metrics."""

_NO_SIGNAL = 0


class RunControl(CheckpointCallback):
    """The callback that counts tokens and time, reports the loss, saves checkpoints and ends the run.

    It never raises inside the loop, where one rank's exception would hang the others. It stops, and sets `failure`.
    Lightning calls a checkpoint callback after all others, so what they decide in a step is saved with that step.

    Args:
        config: The run's settings.
        limits: When the run ends.
        checkpoints: The folder of the checkpoints.
        run_folder: The folder that a user must name to resume.
        checkpoint_io: The Trainer's checkpoint plugin, which knows whether a write has failed.
        report: Where the metrics go.
        saved_step: The step of the checkpoint that the run starts from, or 0.
        uses_run_schedule: Whether the learning rates follow `optimizer.warmup` and `optimizer.decay`.
        validates_last_step: Whether the callbacks get a validation at the last step, even where none is due.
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

        self.tokens = 0
        self.seconds = 0.0
        self.valid_metrics: dict[str, float] = {}
        self.failure: WicexpError | None = None

        self._signal_on_this_rank = _NO_SIGNAL
        self._signal_on_any_rank = _NO_SIGNAL
        self._has_reached_limit = False
        self._must_save = False
        self._ends_early = False
        self._host_group: distributed.ProcessGroup | None = None
        self._losses_since_report: list[Tensor] = []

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
        if trainer.world_size > 1:
            # Flags and clocks live on the host. Sending them through NCCL would stall the GPUs.
            self._host_group = _new_host_group()
        self._take_signals()
        self._clock_zero = monotonic() - self.seconds
        self._seconds_at_save = self.seconds
        self._step = trainer.global_step
        self._reported_step = trainer.global_step
        # Earlier releases scheduled every optimiser. A checkpoint of theirs resumes as its run began.
        if any(has_scaled_learning_rates(optimizer) for optimizer in trainer.optimizers):
            self._uses_run_schedule = True
        self._set_learning_rate(trainer)

    @override
    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: object, batch: object, batch_idx: int
    ) -> None:
        if not isinstance(pl_module, StepModule) and isinstance(outputs, Mapping) and "loss" in outputs:
            # Lightning has divided the loss by the number of accumulated batches.
            self._losses_since_report.append(outputs["loss"].detach() * trainer.accumulate_grad_batches)
        if trainer.global_step == self._step:  # More batches are to be accumulated.
            return
        self._step = trainer.global_step
        self.tokens += getattr(batch, "step_tokens", 0)  # The batches of a user's own data module may lack it.
        self._share_clock_and_flags(trainer)

        self._has_reached_limit = self._limits.progress(self._step, self.seconds) >= 1
        is_checkpoint_due = self._config.checkpoint.is_due(self._step, self.seconds - self._seconds_at_save)
        self._must_save = self._has_reached_limit or bool(self._signal_on_any_rank) or is_checkpoint_due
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
            self._take_signals()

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
            (signal_number,) = self._max_over_ranks([self._signal_on_this_rank])
            self._note_interruption(int(signal_number))
        else:
            self._end_step(trainer, pl_module)

    @override
    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._has_reached_limit or self.failure:
            return
        # Neither a limit, a signal nor a failure has ended the training, so a callback has.
        self._ends_early = True
        self._report_loss(trainer, pl_module)
        if not self.failure:
            self._save(trainer, pl_module)

    def _share_clock_and_flags(self, trainer: Trainer) -> None:
        """Take rank 0's clock, and any rank's signal or request to stop."""
        clock = monotonic() - self._clock_zero if trainer.is_global_zero else 0.0
        flags = [clock, self._signal_on_this_rank, trainer.should_stop]
        self.seconds, signal_number, should_stop = self._max_over_ranks(flags)
        self._signal_on_any_rank = int(signal_number)
        trainer.should_stop = bool(should_stop)

    def _max_over_ranks(self, values: list[float]) -> list[float]:
        if self._host_group is None:
            return values
        shared = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX, self._host_group)
        return shared.tolist()

    def _validation_follows(self, trainer: Trainer) -> bool:
        if self.failure or not trainer.enable_validation:
            return False
        batch_counts = trainer.num_val_batches  # One for each loader, and none until they are set up.
        if batch_counts and not any(batch_counts):
            return False
        if self._has_reached_limit:
            return self._validates_last_step
        batches = trainer.global_step * trainer.accumulate_grad_batches
        assert trainer.val_check_batch is not None
        return batches % trainer.val_check_batch == 0

    def _end_step(self, trainer: Trainer, module: LightningModule) -> None:
        if self._must_save and not self.failure:
            is_stopped_by_callback = trainer.should_stop and not self._has_reached_limit
            self._ends_early = is_stopped_by_callback and lightning_internals.has_met_minimums(trainer)
            self._save(trainer, module)
        self._must_save = False
        self._note_interruption(self._signal_on_any_rank)
        if self._has_reached_limit or self.failure:
            trainer.limit_val_batches = 0
            _stop(trainer)
        self._set_learning_rate(trainer)

    def _take_signals(self) -> None:
        """Replace Lightning's signal handlers, which can deadlock DDP. It restores the originals when it ends."""
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, frame: object) -> None:
        self._signal_on_this_rank = number

    def _note_interruption(self, signal_number: int) -> None:
        if signal_number != _NO_SIGNAL and not self.failure:
            message = (
                f"Stopped and saved at step {self._saved_step:,}. "
                f"To resume, repeat the command with run_dir={self._run_folder}"
            )
            self.failure = Interrupted(message, signal_number)

    def _set_learning_rate(self, trainer: Trainer) -> None:
        if not self._config.optimizer or not self._uses_run_schedule or trainer.lr_scheduler_configs:
            return
        # Taken at the middle of the coming step, so that a run of very few steps still learns.
        progress = self._limits.progress(trainer.global_step + 0.5, self.seconds)
        for optimizer in trainer.optimizers:
            scale_learning_rates(optimizer, lr_factor(progress, self._config.optimizer))

    def _report_loss(self, trainer: Trainer, module: LightningModule) -> None:
        if self._reported_step == trainer.global_step:
            return
        self._reported_step = trainer.global_step
        loss = self._take_mean_loss(trainer, module)
        metrics = {} if loss is None else {"train/loss": loss}
        metrics["train/lr"] = trainer.optimizers[0].param_groups[0]["lr"]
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
        if not all(weights.isfinite().all() for weights in module.parameters()):
            self._fail_as_diverged(trainer)
            return
        trainer.save_checkpoint(checkpoint_path(self._checkpoints, trainer.global_step), weights_only=False)
        error = self._checkpoint_io.error
        (has_failed,) = self._max_over_ranks([error is not None])
        if has_failed:
            self._fail(error or "Saving failed on the first rank.")
        else:
            self._saved_step = trainer.global_step
            self._seconds_at_save = self.seconds

    def _fail_as_diverged(self, trainer: Trainer) -> None:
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


def _is_final_validation(trainer: Trainer) -> bool:
    """Return whether this is the validation that follows `fit`, after the last checkpoint."""
    return trainer.state.fn == TrainerFn.VALIDATING


def _stop(trainer: Trainer) -> None:
    """End the training. `min_steps` and `min_epochs` hold back the callbacks, but never a limit or a signal."""
    trainer.should_stop = True
    lightning_internals.lift_minimums(trainer)


def _new_host_group() -> distributed.ProcessGroup:
    try:
        return distributed.new_group(backend="gloo")
    except RuntimeError as error:
        first_line = str(error).splitlines()[0]
        raise WicexpError(
            "The ranks cannot reach each other through Gloo. Name the network interface that joins the nodes, as in "
            f"GLOO_SOCKET_IFNAME=eth0. PyTorch says: {first_line[:300]}"
        ) from error
