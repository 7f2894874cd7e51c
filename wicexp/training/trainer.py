"""Build the Lightning Trainer of a run from its settings."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import CheckpointIO
from pytorch_lightning.plugins.environments import ClusterEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from typing_extensions import override

from wicexp.components.component import HYDRA_TARGET_KEY, Component
from wicexp.errors import WicexpError
from wicexp.training import lightning_internals
from wicexp.training.config import TrainerConfig
from wicexp.training.ddp import RepeatableDDP
from wicexp.training.hardware import Hardware
from wicexp.training.schedule import steps_between_validations, validates_each_epoch

NO_LIMIT = -1
"""Lightning's value for no limit on steps or epochs."""

_OUR_DEFAULTS = {"min_epochs": 0, "num_sanity_val_steps": 0, "inference_mode": False, "enable_model_summary": False}
_LIGHTNING_LOGGERS = ("pytorch_lightning", "lightning_fabric")
_IRRELEVANT_WARNINGS = (
    ".*LeafSpec",
    "The `srun` command is available",
    "GPU available but not used",
    "`training_step` returned `None`",  # RunControl checks for that.
    "The number of training batches",  # RunControl reports the last step, however short the run.
    "You passed in a `val_dataloader` but have no `validation_step`",  # The data module is ours, not the user's.
    "Checkpoint directory .* exists and is not empty",
    "Sparse invariant checks are implicitly disabled",  # PyTorch 2.11 says so even where they are explicitly off.
    "The AccumulateGrad node's stream does not match",  # Lightning sets DDP up on a side stream.
)


class RunTrainer(Trainer):
    """A Trainer that tells modules and callbacks how long the run is, while `RunControl` alone ends the run.

    A run of 0 steps is reported as 1 step, since schedulers such as OneCycleLR refuse a length of 0.
    """

    planned_steps: int | None = None
    planned_epochs: int | None = None

    @property
    @override
    def max_steps(self) -> int:
        return NO_LIMIT if self.planned_steps is None else max(1, self.planned_steps)

    @property
    @override
    def max_epochs(self) -> int:
        return NO_LIMIT if self.planned_epochs is None else self.planned_epochs

    @property
    @override
    def estimated_stepping_batches(self) -> int:
        if self.planned_steps is None:
            raise WicexpError(
                "The model asks for trainer.estimated_stepping_batches, but a run with only trainer.max_time has no "
                "known number of steps. Add trainer.max_steps, trainer.max_epochs or trainer.max_tokens, in a new "
                "run_dir."
            )
        return self.max_steps


def make_trainer(
    settings: TrainerConfig,
    *,
    hardware: Hardware,
    launcher: ClusterEnvironment,
    checkpoint_io: CheckpointIO,
    callbacks: Sequence[Callback],
    loggers: Sequence[Logger],
    run_folder: Path,
    steps_per_epoch: int,
    validation_batches: int | float,
) -> RunTrainer:
    """Make a Trainer without limits, since `RunControl` ends the run."""
    # The settings count optimiser steps, and Lightning counts batches.
    accumulate = settings.accumulate_grad_batches
    arguments: dict[str, Any] = {**_OUR_DEFAULTS, "profiler": settings.profiler}
    arguments.update(settings.lightning_arguments)
    for name, value in arguments.items():
        if isinstance(value, dict) and HYDRA_TARGET_KEY in value:
            arguments[name] = Component.of(f"trainer.{name}", value).build()
    arguments |= {
        "accelerator": hardware.accelerator,
        "devices": hardware.lightning_devices,
        "num_nodes": hardware.nodes,
        "strategy": _strategy(settings, hardware),
        "plugins": [hardware.precision_plugin(), checkpoint_io, launcher],
        "callbacks": list(callbacks),
        "logger": list(loggers),
        "max_steps": NO_LIMIT,
        "max_epochs": NO_LIMIT,
        "fast_dev_run": settings.fast_dev_run_steps * accumulate,
        "accumulate_grad_batches": accumulate,
        "gradient_clip_val": settings.gradient_clip_val,
        "limit_train_batches": steps_per_epoch * accumulate,
        "val_check_interval": steps_between_validations(settings, steps_per_epoch) * accumulate,
        "check_val_every_n_epoch": None,
        "limit_val_batches": validation_batches,
        "log_every_n_steps": settings.log_every_n_steps,
        "deterministic": settings.deterministic or None,
        "detect_anomaly": settings.detect_anomaly,
        "default_root_dir": run_folder,
        "use_distributed_sampler": False,
        "enable_checkpointing": True,
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
    }
    try:
        trainer = RunTrainer(**arguments)
    except (TypeError, ValueError) as error:
        raise WicexpError(f"Lightning refuses the settings in trainer: {error}") from error
    lightning_internals.skip_sigterm_broadcast(trainer)  # RunControl shares the signals.
    lightning_internals.resume_between_steps(trainer)
    lightning_internals.keep_position_in_epoch(trainer)
    lightning_internals.count_each_manual_batch_as_a_step(trainer)
    if validates_each_epoch(settings):
        lightning_internals.validate_after_each_epoch(trainer)
    if settings.fast_dev_run_steps:  # fast_dev_run has replaced these limits with its own.
        trainer.limit_val_batches = settings.fast_dev_run_steps if validation_batches else 0
        lightning_internals.stop_loop_at(trainer, NO_LIMIT)
    return trainer


def _strategy(settings: TrainerConfig, hardware: Hardware) -> RepeatableDDP | str:
    if hardware.ranks == 1 and settings.strategy != "ddp":
        return "auto"
    return RepeatableDDP(hardware, is_exact=hardware.accelerator == "cpu" or bool(settings.deterministic))


@contextmanager
def concise_lightning(monitors: Mapping[str, str]) -> Iterator[None]:
    """Silence Lightning's advice that does not apply here, and turn its complaints about a setting into one message.

    Any other error keeps its traceback. `monitors` maps each setting such as `callbacks.early_stopping.monitor` to its
    metric, so that a complaint about a missing metric can name the setting.
    """
    levels = {name: logging.getLogger(name).level for name in _LIGHTNING_LOGGERS}
    try:
        with warnings.catch_warnings():
            for pattern in _IRRELEVANT_WARNINGS:
                warnings.filterwarnings("ignore", message=pattern)
            for name in _LIGHTNING_LOGGERS:
                logging.getLogger(name).setLevel(logging.WARNING)
            logging.getLogger("pytorch_lightning.profilers").setLevel(logging.INFO)
            yield
    except MisconfigurationException as error:
        raise _refused_setting(error, monitors) from error
    except RuntimeError as error:
        if str(error).startswith("Early stopping conditioned on"):
            raise _refused_setting(error, monitors) from error
        raise
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)


def _refused_setting(error: Exception, monitors: Mapping[str, str]) -> WicexpError:
    complaint = " ".join(str(error).split())
    message = f"Lightning refuses a setting: {complaint}"
    for key, metric in monitors.items():
        # These are the words of EarlyStopping and of ModelCheckpoint.
        if f"metric `{metric}`" in complaint or f"monitor={metric!r}" in complaint:
            message += f"\nSet {key} to a metric that the model logs, in place of {metric}."
    return WicexpError(message)


def refuse_other_lightning(user_class: type, label: str) -> None:
    """Refuse a class that is built on the package `lightning`, whose classes `pytorch_lightning` does not accept."""
    if any(base.__module__.startswith("lightning.") for base in user_class.__mro__):
        raise WicexpError(
            f"{label} is built on the package lightning, and wicexp uses pytorch_lightning, which has the same "
            "interface. Change `import lightning as L` to `import pytorch_lightning as L`, or `lightning.pytorch` to "
            "`pytorch_lightning`."
        )
