"""Run a training under its limits, from the start or from its newest checkpoint."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from torch import distributed
from typing_extensions import override

from wicexp.components import registry
from wicexp.components.component import Component
from wicexp.errors import WicexpError
from wicexp.nn.allocator import keep_freed_memory
from wicexp.training import lightning_internals
from wicexp.training.checkpoints import AtomicCheckpointIO, newest_checkpoint
from wicexp.training.config import AUTO, DEFAULT_CLIP_NORM, EngineConfig, TrainerConfig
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
_SHARED_GPU = "Several ranks were given the same GPU. Ask srun for one each, as in --gpus-per-task=1."


class TrainedModule(NamedTuple):
    """A module at the end of its training, with the training's last metrics."""

    module: LightningModule
    metrics: dict[str, float]


class Engine:
    """Trains a `Training`. Every rank makes an engine. The constructor reads checkpoints and writes nothing."""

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
            metrics_file: The path of metrics.csv. The ranks above 0 give None, and show no progress.
            listeners: Functions that are given each step's metrics.
            loggers: The run's Lightning loggers.
            experiment: A function that returns the live W&B run, or None. Without a Lightning logger, the module
                finds that run as `self.logger.experiment`.
        """
        module = self._training.module()
        has_user_code = bool(self._user_callbacks) or not registry.is_builtin(type(module).__module__)
        if isinstance(module, StepModule):
            module.is_reported = True
            module.logs_each_batch = has_user_code
        keep_freed_memory()

        history = History(listeners, loggers, experiment)
        checkpoint_io = AtomicCheckpointIO(
            self._config.checkpoint.keep, self._steps_per_epoch, self._config.trainer.accumulate_grad_batches
        )
        control = self._make_control(checkpoint_io, history, has_user_code=has_user_code)
        callbacks = [_SameStart(self._first_step), *self._training.callbacks(), *self._user_callbacks, control]
        if metrics_file:
            csv_writer = MetricsFile(metrics_file, self._training.watched, self._first_step)
            history.listeners.insert(0, csv_writer.add)
            has_user_bar = any(isinstance(callback, ProgressBar) for callback in self._user_callbacks)
            if self._config.trainer.enable_progress_bar and not has_user_bar:
                progress = RunProgress(control, self.limits)
                callbacks.append(progress)
                history.listeners.append(progress.update_metrics)

        self._announce(module)
        with concise_lightning(self._monitors()):
            trainer = self._make_trainer(module, callbacks, checkpoint_io, [*loggers, history])
            history.trainer = trainer
            steps = self._fit_and_validate(trainer, module, control)
        if control.failure:
            self._shared_failure = control.failure
            raise control.failure
        if self._user_callbacks and self.limits.progress(steps, control.seconds) < 1:
            log.info(f"A callback ended the training at step {steps:,}.")
        self._warn_if_time_cut_the_schedule(trainer, steps, control.seconds)
        return TrainedModule(module, {"train/steps": steps, **control.speed_metrics(), **control.valid_metrics})

    def follow(self, loggers: Sequence[Logger] = ()) -> None:
        """Train as a rank other than the first. When all ranks stop together, only the first gives the reason."""
        try:
            self.run(None, loggers=loggers)
        except WicexpError as error:
            if error is not self._shared_failure:
                raise
            # When a rank that Lightning started fails, Lightning kills rank 0 before rank 0 gives the reason.
            was_started_by_lightning = isinstance(self._launcher, LightningEnvironment) and self._launcher.local_rank()
            if not was_started_by_lightning:
                raise SystemExit(error.exit_code) from error

    def _announce(self, module: LightningModule) -> None:
        parameter_count = sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)
        log.info(
            f"{self._training.name}: {parameter_count:,} parameters on {self._hardware}, for {self.limits} "
            f"({self._steps_per_epoch:,} steps an epoch)"
        )
        if self.checkpoint:
            log.info(f"Resuming from step {self.checkpoint.step:,}.")

    def _monitors(self) -> dict[str, str]:
        """Map each setting `callbacks.NAME.monitor` to the metric that it names."""
        callbacks = self._config.callbacks.values()
        monitoring = [callback for callback in callbacks if "monitor" in callback.arguments]
        return {f"{callback.key}.monitor": callback.arguments["monitor"] for callback in monitoring}

    def _warn_if_time_cut_the_schedule(self, trainer: Trainer, steps: int, seconds: float) -> None:
        """Warn if the clock ended the run before the last step that the module's scheduler was planned for."""
        if self.limits.steps is None or self.limits.seconds is None:
            return
        was_cut_short = seconds >= self.limits.seconds and steps < self.limits.steps
        has_planned_schedule = any(not config.reduce_on_plateau for config in trainer.lr_scheduler_configs)
        if was_cut_short and has_planned_schedule:
            log.warning(
                f"trainer.max_time ended the training at step {steps:,} of {self.limits.steps:,}, which cut the "
                "model's own learning-rate schedule short. Raise trainer.max_time to finish the schedule, or plan "
                "fewer steps in a new run_dir."
            )

    def _make_control(self, checkpoint_io: AtomicCheckpointIO, history: History, *, has_user_code: bool) -> RunControl:
        """Make the callback that reports the loss, saves checkpoints and ends the run."""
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
            has_user_code=has_user_code,
        )

    def _make_trainer(
        self,
        module: LightningModule,
        callbacks: Sequence[Callback],
        checkpoint_io: AtomicCheckpointIO,
        loggers: Sequence[Logger],
    ) -> RunTrainer:
        """Make the Trainer for this module, and tell the Trainer the planned length of the run."""
        settings = _with_resolved_clipping(self._config.trainer, module)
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
        """Train, validate on all batches, and return the number of steps that the run has taken."""
        settings = self._config.trainer
        data = self._training.data
        # This is read before `fit`, because RunControl sets limit_val_batches to 0 when the training ends.
        validates_at_the_end = bool(trainer.limit_val_batches) and self._training.validates_at_the_end
        resume_from = self.checkpoint.path if self.checkpoint else None
        try:
            trainer.fit(module, data, ckpt_path=resume_from, weights_only=True)
            steps = trainer.global_step
            if validates_at_the_end and not control.failure:
                trainer.limit_val_batches = settings.fast_dev_run_steps or settings.limit_val_batches or 1.0
                trainer.validate(module, data, verbose=False)
        except RuntimeError as error:
            if "Duplicate GPU" in str(error):  # These are NCCL's words.
                raise WicexpError(_SHARED_GPU) from error
            is_network_error = isinstance(error, distributed.DistError) or "gloo" in str(error).lower()
            if trainer.world_size > 1 and is_network_error:
                raise WicexpError(_LOST_RANK) from error
            raise
        finally:
            if distributed.is_initialized():
                distributed.destroy_process_group()
        return steps


def _with_resolved_clipping(settings: TrainerConfig, module: LightningModule) -> TrainerConfig:
    """Resolve `gradient_clip_val=auto`. As in Lightning, an optimiser that the user makes or steps is not clipped."""
    if settings.gradient_clip_val != AUTO:
        return settings
    wicexp_makes_optimizer = registry.is_builtin(module.configure_optimizers.__module__)
    is_clipped = wicexp_makes_optimizer and module.automatic_optimization
    return replace(settings, gradient_clip_val=DEFAULT_CLIP_NORM if is_clipped else None)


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
