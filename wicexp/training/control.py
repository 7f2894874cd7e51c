"""The decisions that all ranks must take together after each step: rate, report, save, stop."""

import math
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.trainer.states import TrainerFn
from torch import distributed

from wicexp.config import TrainConfig
from wicexp.errors import Interrupted, WicexpError
from wicexp.training.checkpoints import AtomicCheckpointIO, checkpoint_path
from wicexp.training.schedule import Limits, rate_factor

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2)
"""SLURM warns of the end of a job's time with a user signal."""
Report = Callable[[int, dict[str, float]], None]
"""Takes a step and its metrics."""


def speed_metrics(tokens: int, seconds: float) -> dict[str, float]:
    return {
        "train/tokens": tokens,
        "train/seconds": seconds,
        "train/tokens_per_s": tokens / seconds if seconds else 0.0,
    }


class RunControl(Callback):
    """Never raises inside the loop, where one rank's exception would hang the rest. It stops, and sets `failure`."""

    def __init__(
        self, config: TrainConfig, limits: Limits, folder: Path, io: AtomicCheckpointIO, report: Report
    ) -> None:
        self._config, self._limits, self._folder, self._io, self._report = config, limits, folder, io, report
        self.tokens, self.seconds = 0, 0.0
        self.failure: WicexpError | None = None
        self.saved_step: int | None = None
        self._signal = 0
        self._host_group: Any = None

    def state_dict(self) -> dict[str, Any]:
        return {"tokens": self.tokens, "seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.tokens, self.seconds = state_dict["tokens"], state_dict["seconds"]

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.world_size > 1:
            # Flags and clocks live on the host. Sending them through NCCL would stall the GPUs.
            self._host_group = distributed.new_group(backend="gloo")
        self._take_signals()
        self._clock_zero = monotonic() - self.seconds
        self._saved_at = self.seconds
        self._set_rate(trainer)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if not batch.ends_step:
            return
        step = trainer.global_step
        self.tokens += batch.step_tokens
        own_clock = monotonic() - self._clock_zero if trainer.is_global_zero else 0.0
        self.seconds, stop_signal = self._largest([own_clock, self._signal])
        is_done = self._limits.progress(step, self.seconds) >= 1
        must_save = is_done or bool(stop_signal) or self._config.checkpoint.is_due(step, self.seconds - self._saved_at)
        if must_save or step % self._config.trainer.log_every_n_steps == 0:
            self._report_loss(trainer, pl_module)
        if must_save and not self.failure:
            self._save(trainer, pl_module)
        self._stop_if(stop_signal)
        if is_done or self.failure:
            trainer.should_stop, trainer.limit_val_batches = True, 0
        self._set_rate(trainer)

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn == TrainerFn.VALIDATING:
            self._take_signals()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._report(trainer.global_step, pl_module.valid_metrics)
        if trainer.state.fn == TrainerFn.VALIDATING:  # The last one, after the last checkpoint.
            self._stop_if(*self._largest([self._signal]))

    def _take_signals(self) -> None:
        """In place of Lightning's handlers, which can deadlock DDP. It restores the originals when it ends."""
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._on_signal)

    def _stop_if(self, signal_number: float) -> None:
        if signal_number and not self.failure:
            message = f"Stopped and saved at step {self.saved_step or 0:,}. To go on, repeat the command with run_dir="
            self.failure = Interrupted(f"{message}{self._folder.parent}", int(signal_number))

    def _on_signal(self, number: int, frame: object) -> None:
        self._signal = number

    def _largest(self, values: list[float]) -> list[float]:
        if self._host_group is None:
            return values
        shared = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX, self._host_group)
        return shared.tolist()

    def _set_rate(self, trainer: Trainer) -> None:
        optimizer: Any = trainer.optimizers[0]
        # Taken at the middle of the coming step, so that a run of very few steps still learns.
        progress = self._limits.progress(trainer.global_step + 0.5, self.seconds)
        optimizer.scale_rates(rate_factor(progress, self._config.optimizer))

    def _report_loss(self, trainer: Trainer, module: Any) -> None:
        total, predictions = module.train_loss.compute().flatten().tolist()
        module.train_loss.reset()
        metrics = {
            "train/loss": total / predictions,
            "train/lr": trainer.optimizers[0].param_groups[0]["lr"],
            **speed_metrics(self.tokens, self.seconds),
        }
        self._report(trainer.global_step, metrics)
        if not math.isfinite(total):
            self._diverged(trainer)

    def _save(self, trainer: Trainer, module: Any) -> None:
        if not all(parameter.isfinite().all() for parameter in module.parameters()):
            self._diverged(trainer)
            return
        trainer.save_checkpoint(checkpoint_path(self._folder, trainer.global_step), weights_only=False)
        if self._largest([self._io.error is not None])[0]:
            self._fail(f"{self._io.error or 'Saving failed.'} Free some space and repeat the command.")
        else:
            self.saved_step, self._saved_at = trainer.global_step, self.seconds

    def _diverged(self, trainer: Trainer) -> None:
        self._fail(
            f"The loss or the weights turned NaN or infinite by step {trainer.global_step:,}. "
            "Try lower rates, starting with optimizer.lr, or trainer.precision=32, in a new run_dir."
        )

    def _fail(self, cause: str) -> None:
        kept = f"The last good checkpoint is {checkpoint_path(self._folder, self.saved_step or 0)}."
        self.failure = WicexpError(f"{cause} {kept if self.saved_step else 'No checkpoint had been saved yet.'}")
