"""The decisions that all ranks must take together after each step: rate, report, save, stop."""

import math
import signal
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.trainer.states import TrainerFn
from torch import Tensor, distributed

from wicexp.errors import Interrupted, WicexpError
from wicexp.training.checkpoints import CONTROL_KEY, AtomicCheckpointIO, checkpoint_path
from wicexp.training.config import EngineConfig
from wicexp.training.metrics import LossSums
from wicexp.training.optimizer import scale_rates
from wicexp.training.processes import STOP_SIGNALS
from wicexp.training.schedule import Limits, rate_factor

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
        self, config: EngineConfig, limits: Limits, folder: Path, io: AtomicCheckpointIO, report: Report
    ) -> None:
        self._config, self._limits, self._folder, self._io, self._report = config, limits, folder, io, report
        self.tokens, self.seconds = 0, 0.0
        self.failure: WicexpError | None = None
        self.saved_step: int | None = None
        self.valid_metrics: dict[str, float] = {}
        self.run_folder = folder.parent
        self.validates_last_step = False
        """Whether the callbacks get a validation at the last step, even where none is due."""
        self._signal, self._ends_early = 0, False
        self._host_group: Any = None
        self._losses: list[Tensor] = []

    @property
    def state_key(self) -> str:
        return CONTROL_KEY

    def state_dict(self) -> dict[str, Any]:
        return {"tokens": self.tokens, "seconds": self.seconds, "ends_early": self._ends_early}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.tokens, self.seconds = state_dict["tokens"], state_dict["seconds"]

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.world_size > 1:
            # Flags and clocks live on the host. Sending them through NCCL would stall the GPUs.
            self._host_group = _host_group()
        self._take_signals()
        self._clock_zero = monotonic() - self.seconds
        self._saved_at = self.seconds
        self._step = self._reported_step = trainer.global_step
        self._must_save, self._is_done, self._stop_signal = False, False, 0.0
        self._set_rate(trainer)

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        if not _sums_its_loss(pl_module) and isinstance(outputs, Mapping) and "loss" in outputs:
            self._losses.append(outputs["loss"].detach() * trainer.accumulate_grad_batches)
        if trainer.global_step == self._step:
            return
        step = self._step = trainer.global_step
        self.tokens += getattr(batch, "step_tokens", 0)
        clock = monotonic() - self._clock_zero if trainer.is_global_zero else 0.0
        self.seconds, self._stop_signal, is_asked = self._largest([clock, self._signal, trainer.should_stop])
        trainer.should_stop = bool(is_asked)
        self._is_done = self._limits.progress(step, self.seconds) >= 1
        is_due = self._config.checkpoint.is_due(step, self.seconds - self._saved_at)
        self._must_save = self._is_done or bool(self._stop_signal) or is_due
        if self._must_save or step % self._config.trainer.log_every_n_steps == 0:
            self._report_loss(trainer, pl_module)
        if self._validation_follows(trainer):
            trainer.should_stop |= self._is_done
            self._lift_minimums(trainer, must_stop=self._is_done)
        else:
            self._end_step(trainer, pl_module)

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.state.fn == TrainerFn.VALIDATING:
            self._take_signals()

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if trainer.sanity_checking:
            return
        if _sums_its_loss(pl_module):
            self.valid_metrics = pl_module.valid_metrics
            self._report(trainer.global_step, self.valid_metrics)
        else:
            logged = trainer.callback_metrics.items()
            self.valid_metrics = {name: float(value) for name, value in logged if name.startswith("val")}
        if trainer.state.fn == TrainerFn.VALIDATING:  # The last one, after the last checkpoint.
            self._stop_if(*self._largest([self._signal]))
        else:
            self._end_step(trainer, pl_module)

    def on_train_end(self, trainer: Trainer, pl_module: Any) -> None:
        """Unless a limit, a signal or a failure has ended the training, a callback has."""
        if not (self._is_done or self.failure):
            self._ends_early = True
            self._report_loss(trainer, pl_module)
            if not self.failure:
                self._save(trainer, pl_module)

    def _validation_follows(self, trainer: Trainer) -> bool:
        """A step's checkpoint waits for its validation, so that a resumed run neither repeats nor misses one."""
        if self.failure or not trainer.enable_validation or not any(trainer.num_val_batches or [1]):
            return False
        if self._is_done and self.validates_last_step:
            return True
        batches = trainer.global_step * trainer.accumulate_grad_batches
        return not self._is_done and batches % trainer.val_check_batch == 0  # type: ignore[operator]

    def _end_step(self, trainer: Trainer, module: Any) -> None:
        if self._must_save and not self.failure:
            self._ends_early = trainer.should_stop and not self._is_done and trainer.fit_loop._can_stop_early
            self._save(trainer, module)
        self._must_save = False
        self._stop_if(self._stop_signal)
        if self._is_done or self.failure:
            trainer.should_stop, trainer.limit_val_batches = True, 0
            self._lift_minimums(trainer, must_stop=True)
        self._set_rate(trainer)

    @staticmethod
    def _lift_minimums(trainer: Trainer, *, must_stop: bool) -> None:
        """min_steps and min_epochs hold back the callbacks, but never a limit or a signal."""
        if must_stop:
            trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None

    def _take_signals(self) -> None:
        """In place of Lightning's handlers, which can deadlock DDP. It restores the originals when it ends."""
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._on_signal)

    def _stop_if(self, signal_number: float) -> None:
        if signal_number and not self.failure:
            message = f"Stopped and saved at step {self.saved_step or 0:,}. To go on, repeat the command with run_dir="
            self.failure = Interrupted(f"{message}{self.run_folder}", int(signal_number))

    def _on_signal(self, number: int, frame: object) -> None:
        self._signal = number

    def _largest(self, values: list[float]) -> list[float]:
        if self._host_group is None:
            return values
        shared = torch.tensor(values, dtype=torch.float64)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX, self._host_group)
        return shared.tolist()

    def _set_rate(self, trainer: Trainer) -> None:
        if self._config.optimizer and not trainer.lr_scheduler_configs:
            # Taken at the middle of the coming step, so that a run of very few steps still learns.
            progress = self._limits.progress(trainer.global_step + 0.5, self.seconds)
            for optimizer in trainer.optimizers:
                scale_rates(optimizer, rate_factor(progress, self._config.optimizer))

    def _report_loss(self, trainer: Trainer, module: Any) -> None:
        if self._reported_step == trainer.global_step:
            return
        self._reported_step, loss = trainer.global_step, self._mean_loss(trainer, module)
        metrics = {} if loss is None else {"train/loss": loss}
        metrics |= {"train/lr": trainer.optimizers[0].param_groups[0]["lr"], **speed_metrics(self.tokens, self.seconds)}
        self._report(trainer.global_step, metrics)
        if not math.isfinite(loss or 0):
            self._diverged(trainer)

    def _mean_loss(self, trainer: Trainer, module: Any) -> float | None:
        """Since the last report, over all ranks."""
        if not _sums_its_loss(module):
            losses, self._losses = self._losses, []
            return float(trainer.strategy.reduce(torch.stack(losses).mean())) if losses else None
        if not module.train_loss.update_called:
            return None
        total, count = module.train_loss.compute().flatten().tolist()
        module.train_loss.reset()
        return total / count

    def _save(self, trainer: Trainer, module: Any) -> None:
        if not all(weights.isfinite().all() for weights in module.parameters()):
            self._diverged(trainer)
            return
        trainer.save_checkpoint(checkpoint_path(self._folder, trainer.global_step), weights_only=False)
        if self._largest([self._io.error is not None])[0]:
            self._fail(f"{self._io.error or 'Saving failed.'} Free some space and repeat the command.")
        else:
            self.saved_step, self._saved_at = trainer.global_step, self.seconds

    def _diverged(self, trainer: Trainer) -> None:
        rate = "optimizer.lr" if self._config.optimizer else "task.lr"
        self._fail(
            f"The loss or the weights turned NaN or infinite by step {trainer.global_step:,}. "
            f"Try lower rates, starting with {rate}, or trainer.precision=32, in a new run_dir."
        )

    def _fail(self, cause: str) -> None:
        kept = f"The last good checkpoint is {checkpoint_path(self._folder, self.saved_step or 0)}."
        self.failure = WicexpError(f"{cause} {kept if self.saved_step else 'No checkpoint had been saved yet.'}")


def _host_group() -> Any:
    try:
        return distributed.new_group(backend="gloo")
    except RuntimeError as error:
        raise WicexpError(
            "The ranks cannot reach each other through Gloo. Name the network interface that joins the nodes, as in "
            f"GLOO_SOCKET_IFNAME=eth0. PyTorch says: {str(error).splitlines()[0][:300]}"
        ) from error


def _sums_its_loss(module: Any) -> bool:
    """Whether it has exact metrics over all ranks, as a StepModule does. Of any other, what it logs is taken."""
    return isinstance(getattr(module, "train_loss", None), LossSums)
