"""Run a training under its limits, from the start or from its newest checkpoint."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint, ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from torch import distributed

from wicexp.components.component import TARGET, Component
from wicexp.errors import WicexpError
from wicexp.nn.allocator import keep_freed_memory
from wicexp.training.checkpoints import AtomicCheckpointIO, newest_checkpoint
from wicexp.training.config import EngineConfig
from wicexp.training.control import Report, RunControl, speed_metrics
from wicexp.training.ddp import RepeatableDDP
from wicexp.training.hardware import Hardware, cluster
from wicexp.training.history import History, MetricsFile, Progress
from wicexp.training.processes import TO_GO_ON
from wicexp.training.schedule import Limits, steps_between_validations, steps_in_an_epoch
from wicexp.training.steps import StepModule
from wicexp.training.trainable import Training

log = logging.getLogger(__name__)

_LOST_RANK = (
    f"A rank has died or cannot be reached. {TO_GO_ON} If the nodes never reached each other, name the network "
    "interface that joins them, as in GLOO_SOCKET_IFNAME=eth0."
)


class Engine:
    """Made on every rank. Making one reads the checkpoints and changes nothing."""

    def __init__(
        self,
        training: Training,
        config: EngineConfig,
        hardware: Hardware,
        checkpoints: Path,
        run_folder: Path | None = None,
        launcher: ClusterEnvironment | None = None,
    ) -> None:
        self._training, self._config, self._hardware, self._checkpoints = training, config, hardware, checkpoints
        self._run_folder, self._launcher = run_folder or checkpoints.parent, launcher or cluster()
        training.data.share_between(hardware.ranks, config.trainer.accumulate_grad_batches)
        training.check()
        self._steps_per_epoch = steps_in_an_epoch(config.trainer, training.data.order.steps_per_epoch)
        is_sample = "sample" in training.sources
        self.limits = Limits.of(
            config.trainer, self._steps_per_epoch, is_sample=is_sample, default_epochs=training.default_epochs
        )
        self.checkpoint = newest_checkpoint(checkpoints)
        self._first_step = self.checkpoint.step if self.checkpoint else 0
        self._callbacks = [_callback(part, checkpoints) for part in config.callbacks.values()]
        self._failure: WicexpError | None = None

    @property
    def is_done(self) -> bool:
        return self.limits.is_reached_by(self.checkpoint) or bool(self.checkpoint and self.checkpoint.ends_early)

    def run(
        self, metrics_file: Path | None, listeners: Sequence[Report] = (), loggers: Sequence[Logger] = ()
    ) -> tuple[LightningModule, dict[str, float]]:
        """Give the trained module and the run's metrics. Only rank 0 has a `metrics_file`, and shows progress."""
        config, start, training = self._config, self.checkpoint, self._training
        module, history = training.module(), History(listeners, loggers)
        if isinstance(module, StepModule):
            module.is_reported = True
        keep_freed_memory()
        io = AtomicCheckpointIO(config.checkpoint.keep, self._steps_per_epoch, config.trainer.accumulate_grad_batches)
        control = _LastControl(config, self.limits, self._checkpoints, io, history.report)
        control.saved_step, control.run_folder = start.step if start else None, self._run_folder
        control.validates_last_step = bool(self._callbacks) or not training.validates_at_the_end
        callbacks = [_SameStart(self._first_step), *training.callbacks(), *self._callbacks, control]
        if metrics_file:
            history.listeners.insert(0, MetricsFile(metrics_file, training.watched, self._first_step).add)
            if config.trainer.enable_progress_bar and not self._has_progress_bar:
                callbacks.append(progress := Progress(control, self.limits))
                history.listeners.append(lambda _, metrics: progress.note(metrics))
        self._announce(module)
        with _plain_lightning():
            trainer = history.trainer = self._trainer(callbacks, io, [*loggers, history])
            validates = bool(trainer.limit_val_batches) and training.validates_at_the_end
            try:
                trainer.fit(module, training.data, ckpt_path=start.path if start else None, weights_only=True)
                steps = trainer.global_step
                if validates and not control.failure:
                    trainer.limit_val_batches = config.trainer.trial_steps or config.trainer.limit_val_batches or 1.0
                    trainer.validate(module, training.data, verbose=False)
            except RuntimeError as error:
                if trainer.world_size > 1 and (
                    isinstance(error, distributed.DistError) or "gloo" in str(error).lower()
                ):
                    raise WicexpError(_LOST_RANK) from error
                raise
            finally:
                if distributed.is_initialized():
                    distributed.destroy_process_group()
        if control.failure:
            self._failure = control.failure
            raise control.failure
        if self._callbacks and self.limits.progress(steps, control.seconds) < 1:
            log.info(f"A callback ended the training at step {steps:,}.")
        return module, {"train/steps": steps, **speed_metrics(control.tokens, control.seconds), **control.valid_metrics}

    def follow(self, loggers: Sequence[Logger] = ()) -> None:
        """Train as any rank but the first, which speaks for all when they stop together."""
        try:
            self.run(None, loggers=loggers)
        except WicexpError as error:
            if error is not self._failure:
                raise
            # When a rank that Lightning started fails, Lightning kills rank 0 before it can give the reason.
            if not (isinstance(self._launcher, LightningEnvironment) and self._launcher.local_rank()):
                raise SystemExit(error.exit_code) from error

    @property
    def _has_progress_bar(self) -> bool:
        return any(isinstance(callback, ProgressBar) for callback in self._callbacks)

    def _announce(self, module: LightningModule) -> None:
        size = sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)
        steps, seconds = self.limits.steps, self.limits.seconds
        limits = [f"{value:,} {unit}" for value, unit in ((steps, "steps"), (seconds, "seconds")) if value is not None]
        log.info(
            f"{self._training.name}: {size:,} parameters on {self._hardware}, for {' or '.join(limits)} "
            f"({self._steps_per_epoch:,} steps an epoch)"
        )
        if self.checkpoint:
            log.info(f"Going on from step {self.checkpoint.step:,}.")

    def _trainer(self, callbacks: list[Callback], io: AtomicCheckpointIO, loggers: list[Logger]) -> Trainer:
        settings, hardware, accumulate = (
            self._config.trainer,
            self._hardware,
            self._config.trainer.accumulate_grad_batches,
        )
        checked, limit = self._training.batches_in_a_check, settings.limit_val_batches
        further = {"min_epochs": 0, "num_sanity_val_steps": 0, "inference_mode": False, "enable_model_summary": False}
        further |= {"profiler": settings.profiler} | settings.further
        arguments: dict[str, Any] = {
            name: Component.of(f"trainer.{name}", value).build()
            if isinstance(value, dict) and TARGET in value
            else value
            for name, value in further.items()
        }
        arguments["fast_dev_run"] = settings.trial_steps * accumulate
        arguments |= {
            "accelerator": hardware.accelerator,
            "devices": hardware.devices,
            "num_nodes": hardware.nodes,
            "strategy": RepeatableDDP(is_exact=hardware.accelerator == "cpu" or bool(settings.deterministic))
            if hardware.ranks > 1 or settings.strategy == "ddp"
            else "auto",
            "plugins": [hardware.precision_plugin(), io, self._launcher],
            "callbacks": callbacks,
            "logger": loggers,
            # RunControl ends the run, at whichever limit comes first.
            "max_steps": self._first_step if self.is_done else -1,
            "max_epochs": -1,
            "accumulate_grad_batches": accumulate,
            "gradient_clip_val": settings.gradient_clip_val,
            "limit_train_batches": self._steps_per_epoch * accumulate,
            "val_check_interval": steps_between_validations(settings, self._steps_per_epoch) * accumulate,
            "check_val_every_n_epoch": None,
            "limit_val_batches": checked if limit is None or not checked else limit,
            "log_every_n_steps": settings.log_every_n_steps,
            "deterministic": settings.deterministic or None,
            "detect_anomaly": settings.detect_anomaly,
            "default_root_dir": self._run_folder,
            "use_distributed_sampler": False,
            "enable_checkpointing": True,
            "enable_progress_bar": self._has_progress_bar,
        }
        try:
            trainer = Trainer(**arguments)
        except (TypeError, ValueError) as error:
            raise WicexpError(f"Lightning refuses the settings in trainer: {error}") from error
        # Lightning would make the host wait for the GPU at each step, to share a signal that RunControl shares already.
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
        if settings.trial_steps:  # It has replaced these limits with its own.
            trainer.limit_val_batches = arguments["limit_val_batches"] and settings.trial_steps
            trainer.fit_loop.epoch_loop.max_steps = arguments["max_steps"]
        return trainer


def _callback(part: Component, checkpoints: Path) -> Callback:
    callback = part.build()
    if not isinstance(callback, Callback):
        raise WicexpError(f"{part.key}: {part.name} is not a subclass of pytorch_lightning.Callback.")
    if isinstance(callback, ModelCheckpoint) and callback.dirpath is None:
        callback.dirpath = str(checkpoints.resolve())
    return callback


class _LastControl(RunControl, Checkpoint):
    """Lightning calls a `Checkpoint` after the other callbacks, so what they decide in a step is saved with it."""


class _SameStart(Callback):
    """Ranks that found different checkpoints would train different models without noticing."""

    def __init__(self, step: int) -> None:
        self._step = step

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        is_same = trainer.strategy.broadcast(self._step) == self._step
        if not trainer.strategy.reduce_boolean_decision(is_same):
            raise WicexpError("The ranks see different checkpoints. Put run_dir on a disk that all nodes share.")


@contextmanager
def _plain_lightning() -> Iterator[None]:
    """Lightning's complaints about a setting become one message. Any other error keeps its traceback."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    try:
        with warnings.catch_warnings():
            quieten_lightning()
            yield
    except (MisconfigurationException, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not str(error).startswith("Early stopping conditioned on"):
            raise
        raise WicexpError(f"Lightning refuses a setting: {' '.join(str(error).split())}") from error
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


def quieten_lightning() -> None:
    """Silence advice that does not apply to this trainer."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("pytorch_lightning.profilers").setLevel(logging.INFO)
    for start in (
        ".*LeafSpec",
        "The `srun` command is available",
        "GPU available but not used",
        "`training_step` returned `None`",  # The step of trainer.kernel=graph has done its own update.
        "The number of training batches",  # RunControl reports at its own steps, and at the end.
        "Checkpoint directory .* exists and is not empty",
        "Sparse invariant checks are implicitly disabled",  # PyTorch 2.11 says so even where they are explicitly off.
        "The AccumulateGrad node's stream does not match",  # Lightning sets DDP up on a side stream.
    ):
        warnings.filterwarnings("ignore", start)
