"""Run a training under its limits, from the start or from its newest checkpoint."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from torch import distributed
from typing_extensions import override

from wicexp.components.component import Component
from wicexp.errors import WicexpError
from wicexp.nn.allocator import keep_freed_memory
from wicexp.training import lightning_internals
from wicexp.training.checkpoints import AtomicCheckpointIO, newest_checkpoint
from wicexp.training.config import EngineConfig
from wicexp.training.control import Report, RunControl
from wicexp.training.hardware import Hardware
from wicexp.training.history import History, MetricsFile
from wicexp.training.launchers import cluster_environment
from wicexp.training.processes import RESUME_ADVICE
from wicexp.training.progress import RunProgress
from wicexp.training.schedule import SAMPLE_EPOCHS, Limits, epoch_limit, steps_in_an_epoch
from wicexp.training.steps import StepModule
from wicexp.training.trainable import Training
from wicexp.training.trainer import RunTrainer, concise_lightning, make_trainer, refuse_other_lightning

log = logging.getLogger(__name__)

_LOST_RANK = (
    f"A rank has died or cannot be reached. {RESUME_ADVICE} If the nodes never reached each other, name the network "
    "interface that joins them, as in GLOO_SOCKET_IFNAME=eth0."
)


class TrainedModule(NamedTuple):
    """A module at the end of its training, with the training's last metrics."""

    module: LightningModule
    metrics: dict[str, float]


class Engine:
    """Trains a `Training`. Every rank makes an engine, which reads the checkpoints and changes nothing on disk."""

    def __init__(
        self,
        training: Training,
        config: EngineConfig,
        hardware: Hardware,
        checkpoints: Path,
        run_folder: Path | None = None,
        launcher: ClusterEnvironment | None = None,
    ) -> None:
        self._training = training
        self._config = config
        self._hardware = hardware
        self._checkpoints = checkpoints
        self._run_folder = run_folder or checkpoints.parent
        self._launcher = launcher or cluster_environment()

        training.data.share_between(hardware.ranks, config.trainer.accumulate_grad_batches)
        training.check()
        default_epochs = training.default_epochs
        if "sample" in training.sources:
            default_epochs = max(default_epochs, SAMPLE_EPOCHS)
        self._epochs = epoch_limit(config.trainer, default_epochs)
        self._steps_per_epoch = steps_in_an_epoch(config.trainer, training.data.order)
        self.limits = Limits.plan(config.trainer, training.data.order, self._epochs)

        self.checkpoint = newest_checkpoint(checkpoints)
        self._first_step = self.checkpoint.step if self.checkpoint else 0
        self._user_callbacks = [_build_callback(component, checkpoints) for component in config.callbacks.values()]
        self._shared_failure: WicexpError | None = None

    @property
    def is_done(self) -> bool:
        """Whether no step is left, because a limit is reached or a callback has ended the run."""
        if self.checkpoint and self.checkpoint.ends_early:
            return True
        return self.limits.is_reached_by(self.checkpoint)

    def run(
        self,
        metrics_file: Path | None,
        listeners: Sequence[Report] = (),
        loggers: Sequence[Logger] = (),
        *,
        experiment: Callable[[], object] | None = None,
    ) -> TrainedModule:
        """Train until a limit, and validate at the end.

        Args:
            metrics_file: The path of metrics.csv. Only rank 0 has one, and only that rank shows progress.
            listeners: Functions that are given each step's metrics.
            loggers: The run's Lightning loggers.
            experiment: A function that returns the live W&B run, or None. Without a Lightning logger, the module
                finds that run as `self.logger.experiment`.
        """
        module = self._training.module()
        if isinstance(module, StepModule):
            module.is_reported = True
        keep_freed_memory()

        history = History(listeners, loggers, experiment)
        checkpoint_io = AtomicCheckpointIO(
            self._config.checkpoint.keep, self._steps_per_epoch, self._config.trainer.accumulate_grad_batches
        )
        control = self._make_control(checkpoint_io, history)
        callbacks = [_SameStart(self._first_step), *self._training.callbacks(), *self._user_callbacks, control]
        if metrics_file:
            history.listeners.insert(0, MetricsFile(metrics_file, self._training.watched, self._first_step).add)
            has_own_bar = any(isinstance(callback, ProgressBar) for callback in self._user_callbacks)
            if self._config.trainer.enable_progress_bar and not has_own_bar:
                progress = RunProgress(control, self.limits)
                callbacks.append(progress)
                history.listeners.append(progress.note)

        self._announce(module)
        with concise_lightning():
            trainer = self._make_trainer(callbacks, checkpoint_io, [*loggers, history])
            history.trainer = trainer
            steps = self._fit_and_validate(trainer, module, control)
        if control.failure:
            self._shared_failure = control.failure
            raise control.failure
        if self._user_callbacks and self.limits.progress(steps, control.seconds) < 1:
            log.info(f"A callback ended the training at step {steps:,}.")
        return TrainedModule(module, {"train/steps": steps, **control.speed_metrics(), **control.valid_metrics})

    def follow(self, loggers: Sequence[Logger] = ()) -> None:
        """Train as a rank other than the first. When all ranks stop together, only the first gives the reason."""
        try:
            self.run(None, loggers=loggers)
        except WicexpError as error:
            if error is not self._shared_failure:
                raise
            # When a rank that Lightning started fails, Lightning kills rank 0 before it can give the reason.
            was_started_by_lightning = isinstance(self._launcher, LightningEnvironment) and self._launcher.local_rank()
            if not was_started_by_lightning:
                raise SystemExit(error.exit_code) from error

    def _announce(self, module: LightningModule) -> None:
        size = sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)
        log.info(
            f"{self._training.name}: {size:,} parameters on {self._hardware}, for {self.limits} "
            f"({self._steps_per_epoch:,} steps an epoch)"
        )
        if self.checkpoint:
            log.info(f"Resuming from step {self.checkpoint.step:,}.")

    def _make_control(self, checkpoint_io: AtomicCheckpointIO, history: History) -> RunControl:
        return RunControl(
            self._config,
            self.limits,
            checkpoints=self._checkpoints,
            run_folder=self._run_folder,
            checkpoint_io=checkpoint_io,
            report=history.report,
            saved_step=self._first_step,
            uses_run_schedule=self._training.uses_run_schedule,
            validates_last_step=bool(self._user_callbacks) or not self._training.validates_at_the_end,
        )

    def _make_trainer(
        self, callbacks: Sequence[Callback], checkpoint_io: AtomicCheckpointIO, loggers: Sequence[Logger]
    ) -> RunTrainer:
        settings = self._config.trainer
        validation_batches = self._training.batches_in_a_check
        if validation_batches and settings.limit_val_batches is not None:
            validation_batches = settings.limit_val_batches
        trainer = make_trainer(
            settings,
            hardware=self._hardware,
            launcher=self._launcher,
            checkpoint_io=checkpoint_io,
            callbacks=callbacks,
            loggers=loggers,
            run_folder=self._run_folder,
            steps_per_epoch=self._steps_per_epoch,
            validation_batches=validation_batches,
        )
        trainer.planned_steps = self.limits.steps
        trainer.planned_epochs = self._epochs
        if self.is_done:  # `fit` then only restores the checkpoint.
            lightning_internals.stop_loop_at(trainer, self._first_step)
        return trainer

    def _fit_and_validate(self, trainer: Trainer, module: LightningModule, control: RunControl) -> int:
        """Return the number of steps at the end."""
        settings = self._config.trainer
        data = self._training.data
        # Read before `fit`, at whose end RunControl turns validation off.
        validates_at_the_end = bool(trainer.limit_val_batches) and self._training.validates_at_the_end
        try:
            trainer.fit(module, data, ckpt_path=self.checkpoint.path if self.checkpoint else None, weights_only=True)
            steps = trainer.global_step
            if validates_at_the_end and not control.failure:
                trainer.limit_val_batches = settings.trial_steps or settings.limit_val_batches or 1.0
                trainer.validate(module, data, verbose=False)
        except RuntimeError as error:
            is_network_error = isinstance(error, distributed.DistError) or "gloo" in str(error).lower()
            if trainer.world_size > 1 and is_network_error:
                raise WicexpError(_LOST_RANK) from error
            raise
        finally:
            if distributed.is_initialized():
                distributed.destroy_process_group()
        return steps


def _build_callback(component: Component, checkpoints: Path) -> Callback:
    callback = component.build()
    if not isinstance(callback, Callback):
        refuse_other_lightning(type(callback), f"{component.key}: {component.name}")
        raise WicexpError(f"{component.key}: {component.name} is not a subclass of pytorch_lightning.Callback.")
    if isinstance(callback, ModelCheckpoint) and callback.dirpath is None:
        callback.dirpath = str(checkpoints.resolve())
    return callback


class _SameStart(Callback):
    """Refuses ranks that found different checkpoints, which would train different models without noticing."""

    def __init__(self, step: int) -> None:
        self._step = step

    @override
    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        is_same_as_rank_zero = trainer.strategy.broadcast(self._step) == self._step
        if not trainer.strategy.reduce_boolean_decision(is_same_as_rank_zero):
            raise WicexpError("The ranks see different checkpoints. Put run_dir on a disk that all nodes share.")
