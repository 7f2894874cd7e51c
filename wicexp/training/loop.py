"""Run a LightningModule under a run's limits, from the start or from the run folder's newest checkpoint."""

import logging
import warnings
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningDataModule, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import distributed

from wicexp.config import TrainConfig
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.results import Record
from wicexp.training.allocator import keep_freed_memory
from wicexp.training.checkpoints import AtomicCheckpointIO, newest_checkpoint
from wicexp.training.control import Report, RunControl, speed_metrics
from wicexp.training.ddp import RepeatableDDP
from wicexp.training.hardware import Hardware, cluster
from wicexp.training.history import MetricsFile, Progress
from wicexp.training.schedule import Limits

log = logging.getLogger(__name__)


class Loop(ABC):
    """Made on every rank. Making one reads the run folder and changes nothing."""

    def __init__(
        self, config: TrainConfig, hardware: Hardware, folder: Path, steps_per_epoch: int, limits: Limits
    ) -> None:
        self._config, self._hardware, self._folder, self._steps_per_epoch = config, hardware, folder, steps_per_epoch
        self.limits, self.checkpoint = limits, newest_checkpoint(folder / "checkpoints")
        self._first_step = self.checkpoint.step if self.checkpoint else 0
        self._listeners: list[Report] = []
        self._failure: WicexpError | None = None

    @property
    def is_done(self) -> bool:
        return self.limits.is_reached_by(self.checkpoint)

    @abstractmethod
    def run(self, report: Report | None) -> tuple[Encoder, Record]:
        """Rank 0 gives `report`, and keeps the run's history."""

    def follow(self) -> None:
        """Train as any rank but the first, which speaks for all when they stop together."""
        try:
            self.run(None)
        except WicexpError as error:
            if error is not self._failure:
                raise
            # When a rank that Lightning started fails, Lightning kills rank 0 before it can give the reason.
            if not (isinstance(cluster(), LightningEnvironment) and cluster().local_rank()):
                raise SystemExit(error.exit_code) from error

    def _train(
        self, module: Any, data: LightningDataModule, report: Report | None, watched: str, valid_batches: int | float
    ) -> dict[str, float]:
        """Give the run's metrics. `watched` is the validation's main one, taken on `valid_batches` until the end."""
        config, start = self._config, self.checkpoint
        valid_batches = 0 if config.trainer.limit_val_batches == 0 else valid_batches
        keep_freed_memory()
        io = AtomicCheckpointIO(config.checkpoint.keep)
        control = RunControl(config, self.limits, self._folder / "checkpoints", io, self._report)
        control.saved_step = start.step if start else None
        callbacks: list[Callback] = [_SameStart(self._first_step), control]
        if report:
            self._listeners += [MetricsFile(self._folder / "metrics.csv", watched, self._first_step).add, report]
            if config.trainer.enable_progress_bar:
                callbacks.append(progress := Progress(control, self.limits))
                self._listeners.append(lambda _, metrics: progress.note(metrics))
        self._announce(module)
        with warnings.catch_warnings():
            quieten_lightning()
            trainer = self._trainer(
                callbacks, io, valid_batches and (config.trainer.limit_val_batches or valid_batches)
            )
            try:
                trainer.fit(module, data, ckpt_path=start.path if start else None, weights_only=True)
                steps = trainer.global_step
                if valid_batches and not control.failure:
                    trainer.limit_val_batches = config.trainer.limit_val_batches or 1.0
                    trainer.validate(module, data, verbose=False)
            finally:
                if distributed.is_initialized():
                    distributed.destroy_process_group()
        if control.failure:
            self._failure = control.failure
            raise control.failure
        return {"train/steps": steps, **speed_metrics(control.tokens, control.seconds), **module.valid_metrics}

    def _report(self, step: int, metrics: dict[str, float]) -> None:
        for listener in self._listeners:
            listener(step, metrics)

    def _announce(self, module: Any) -> None:
        size = sum(parameter.numel() for parameter in module.parameters() if parameter.requires_grad)
        steps, seconds = self.limits.steps, self.limits.seconds
        limits = [f"{value:,} {unit}" for value, unit in ((steps, "steps"), (seconds, "seconds")) if value is not None]
        log.info(
            f"{self._config.model.name}: {size:,} parameters on {self._hardware}, for {' or '.join(limits)} "
            f"({self._steps_per_epoch:,} steps an epoch)"
        )
        if self.checkpoint:
            log.info(f"Going on from step {self.checkpoint.step:,}.")

    def _trainer(self, callbacks: list[Callback], io: AtomicCheckpointIO, valid_batches: int | float) -> Trainer:
        settings, hardware = self._config.trainer, self._hardware
        is_ddp = hardware.ranks > 1 or settings.strategy == "ddp"
        return Trainer(
            accelerator=hardware.accelerator,
            devices=hardware.devices,
            num_nodes=hardware.nodes,
            strategy=RepeatableDDP() if is_ddp else "auto",
            plugins=[hardware.precision_plugin(), io, cluster()],
            callbacks=callbacks,
            max_steps=self._first_step if self.is_done else -1,
            max_epochs=-1,
            accumulate_grad_batches=settings.accumulate_grad_batches,
            gradient_clip_val=settings.gradient_clip_val,
            val_check_interval=settings.val_check_interval * settings.accumulate_grad_batches,
            check_val_every_n_epoch=None,
            limit_val_batches=valid_batches,
            num_sanity_val_steps=0,
            deterministic=settings.deterministic or None,
            detect_anomaly=settings.detect_anomaly,
            profiler=settings.profiler,
            default_root_dir=self._folder,
            use_distributed_sampler=False,
            inference_mode=False,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )


class _SameStart(Callback):
    """Ranks that found different checkpoints would train different models without noticing."""

    def __init__(self, step: int) -> None:
        self._step = step

    def setup(self, trainer: Trainer, pl_module: Any, stage: str) -> None:
        is_same = trainer.strategy.broadcast(self._step) == self._step
        if not trainer.strategy.reduce_boolean_decision(is_same):
            raise WicexpError("The ranks see different checkpoints. Put run_dir on a disk that all nodes share.")


def quieten_lightning() -> None:
    """Silence advice that does not apply to this trainer."""
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("pytorch_lightning.profilers").setLevel(logging.INFO)
    for start in (
        ".*LeafSpec",
        "The `srun` command is available",
        "GPU available but not used",
        "Sparse invariant checks are implicitly disabled",  # PyTorch 2.11 says so even where they are explicitly off.
        "The AccumulateGrad node's stream does not match",  # Lightning sets DDP up on a side stream.
    ):
        warnings.filterwarnings("ignore", start)
