"""The settings that every way to train shares: the optimiser, Lightning's Trainer, checkpoints and callbacks.

docs/reference.md explains each key.
"""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Final, Literal

from wicexp.components.checks import is_positive, require, require_one_of, require_positive
from wicexp.components.component import Component, unknown_setting
from wicexp.components.traits import Trait, keys_with, traits
from wicexp.errors import WicexpError

AUTO: Final = "auto"
DEFAULT_CLIP_NORM = 1.0
"""What `gradient_clip_val=auto` means where wicexp makes the optimiser. A user's own optimiser is not clipped."""
DEFAULT_VALIDATION_STEPS = 2000
"""What `val_check_interval=auto` means. A user's own module also validates at the end of each epoch."""
PRECISIONS = {
    "32": "32-true",
    "32-true": "32-true",
    "bf16": "bf16-mixed",
    "bf16-mixed": "bf16-mixed",
    "16": "16-mixed",
    "16-mixed": "16-mixed",
}
"""Lightning's name for each value of `trainer.precision`."""
_CHOICES = {
    "accelerator": (
        ["auto", "cpu", "gpu", "cuda"],
        "The embedding matrices' sparse updates run on no other, so on a Mac give cpu",
    ),
    "strategy": (["auto", "ddp"], "Exact resuming needs whole weights on each rank, and a process for each"),
    "precision": (["auto", *PRECISIONS], "The weights are always fp32"),
}
"""The allowed values of three settings in `trainer`, each with the reason why other values are refused."""
_REFUSED: dict[str, tuple[tuple[object, ...], str]] = {
    "logger": ((), "give logger=wandb, tensorboard, none, or a file in the group logger"),
    "callbacks": ((), "give +callbacks.NAME={_target_: ...}, or a file in the group callbacks"),
    "plugins": ((None,), "wicexp sets the precision, the checkpoint writer and the cluster's environment itself"),
    "default_root_dir": ((None,), "a run writes only into its run_dir"),
    "enable_checkpointing": ((None, True), "a run needs its checkpoints to resume. See the settings in checkpoint"),
    "barebones": ((False,), "it turns off the checkpoints and the log that a run needs"),
    "use_distributed_sampler": ((False,), "the data modules share each step out between the ranks themselves"),
    "overfit_batches": ((0,), "a batch is a function of its step, so none comes again. Train on a small corpus"),
    "gradient_clip_algorithm": ((None, "norm"), "sparse gradients are clipped only by their norm"),
    "limit_test_batches": ((None,), "the tasks score a model, and Lightning's test loop is not run"),
    "limit_predict_batches": ((None,), "Lightning's prediction loop is not run"),
    "model_registry": ((None,), "the model goes to run_dir/model, and with logger.log_model=true to W&B"),
}
"""The arguments of Lightning's Trainer that are refused, each with its few harmless values and the reason."""
_LOWEST_COUNTS = {
    "fast_dev_run": 0,
    "min_steps": 0,
    "min_epochs": 0,
    "check_val_every_n_epoch": 0,
    "num_sanity_val_steps": -1,  # In Lightning, -1 means every batch.
}
"""The arguments of Lightning's Trainer that are counts, each with its lowest value."""
_NO_LIMIT = -1
"""Lightning's way to write None for `max_steps` and `max_epochs`."""
FREE_LIGHTNING_KEYS = ("trainer.enable_model_summary",)
"""The arguments of Lightning's Trainer that have no field here, and may change when a run is resumed."""


@dataclass(kw_only=True)
class OptimizerConfig:
    """The settings in the group `optimizer`."""

    lr: float
    embedding_lr: float | None = field(default=None, metadata=traits(Trait.BILM_ONLY, Trait.STORED_IF_SET))
    softmax_lr: float | None = field(default=None, metadata=traits(Trait.BILM_ONLY, Trait.STORED_IF_SET))
    damping: float | None = field(default=None, metadata=traits(Trait.BILM_ONLY, Trait.STORED_IF_SET))
    warmup: float = 0.0
    """The share of the run over which the learning rates rise from zero."""
    decay: float = 1.0
    """The share of the run, at its end, over which the learning rates fall."""
    name: str = "adam"
    component: Component | None = field(default=None, metadata=traits(Trait.INTERNAL))
    """The user's optimiser class or factory, if any. That optimiser gets all the weights, with dense gradients."""

    def __post_init__(self) -> None:
        if self.component is None:
            require_one_of("optimizer.name", self.name, ["adam", "sgd"])
        require_positive(self, "optimizer.", "lr", "embedding_lr", "softmax_lr", "damping")
        require(0 <= self.warmup <= 1, "optimizer.warmup", self.warmup, "a share of the run, from 0 to 1")
        require(0 <= self.decay <= 1, "optimizer.decay", self.decay, "a share of the run, from 0 to 1")

    def embedding_settings(self) -> dict[str, float]:
        """Return `embedding_lr`, `softmax_lr` and `damping` as keyword arguments, leaving out any that is None."""
        settings = {"embedding_lr": self.embedding_lr, "softmax_lr": self.softmax_lr, "damping": self.damping}
        return {name: value for name, value in settings.items() if value is not None}


@dataclass(kw_only=True)
class TrainerConfig:
    """The settings in the group `trainer`. Most are arguments of Lightning's Trainer."""

    accelerator: str = field(default="auto", metadata=traits(Trait.INCIDENTAL, Trait.SHARED_WITH_TASKS))
    strategy: str = field(default="auto", metadata=traits(Trait.INCIDENTAL, Trait.NEEDS_AUTOGRAD))
    devices: int | list[int] | str = field(default=1, metadata=traits(Trait.SHARED_WITH_TASKS))
    num_nodes: int = 1
    precision: str = field(default="32", metadata=traits(Trait.NEEDS_AUTOGRAD))
    kernel: str = field(default="auto", metadata=traits(Trait.INCIDENTAL, Trait.BILM_ONLY))
    max_steps: int | None = field(default=None, metadata=traits(Trait.LIMIT))
    max_epochs: int | None = field(default=None, metadata=traits(Trait.LIMIT))
    max_time: str | None = field(default=None, metadata=traits(Trait.LIMIT))
    max_tokens: int | None = field(default=None, metadata=traits(Trait.LIMIT, Trait.STORED_IF_SET))
    accumulate_grad_batches: int = field(default=1, metadata=traits(Trait.NEEDS_AUTOGRAD))
    gradient_clip_val: float | Literal["auto"] | None = field(default=None, metadata=traits(Trait.NEEDS_AUTOGRAD))
    val_check_interval: int | float | Literal["auto"] = field(
        default=1.0, metadata=traits(Trait.INCIDENTAL, Trait.NEEDS_AUTOGRAD)
    )
    """An int counts steps, and a float is a share of an epoch."""
    limit_val_batches: int | float | None = field(default=None, metadata=traits(Trait.INCIDENTAL, Trait.NEEDS_AUTOGRAD))
    """An int counts batches, and a float is a share of the validation batches."""
    log_every_n_steps: int = field(default=20, metadata=traits(Trait.FREE, Trait.SHARED_WITH_TASKS))
    enable_progress_bar: bool = field(default=True, metadata=traits(Trait.FREE, Trait.SHARED_WITH_TASKS))
    deterministic: bool | Literal["warn"] | None = field(
        default=False, metadata=traits(Trait.INCIDENTAL, Trait.SHARED_WITH_TASKS)
    )
    detect_anomaly: bool = field(default=False, metadata=traits(Trait.INCIDENTAL, Trait.NEEDS_AUTOGRAD))
    profiler: Any = field(default=None, metadata=traits(Trait.INCIDENTAL))
    """The name of one of Lightning's profilers, a section with a `_target_`, or a profiler."""
    lightning_arguments: dict[str, Any] = field(default_factory=dict, metadata=traits(Trait.INTERNAL))
    """The arguments of Lightning's Trainer that have no field here, such as trainer.fast_dev_run=true."""

    def __post_init__(self) -> None:
        if self.max_steps == _NO_LIMIT:
            self.max_steps = None
        if self.max_epochs == _NO_LIMIT:
            self.max_epochs = None
        self._check_choices()
        self._check_numbers()
        self._check_devices()
        self._check_lightning_values()
        self._check_lightning_keys()

    @property
    def fast_dev_run_steps(self) -> int:
        """The number of steps that `fast_dev_run` asks for, or 0 in an ordinary run."""
        return int(self.lightning_arguments.get("fast_dev_run") or 0)

    @property
    def max_seconds(self) -> int | None:
        """The limit `max_time` in seconds, or None without a time limit."""
        if self.max_time is None:
            return None
        is_time = re.fullmatch(r"\d+(:\d+){3}", self.max_time)
        require(is_time, "trainer.max_time", self.max_time, "DD:HH:MM:SS, such as 00:00:10:00 for ten minutes")
        days, hours, minutes, seconds = map(int, self.max_time.split(":"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds

    def with_builtin_defaults(self) -> "TrainerConfig":
        """Replace `auto` in `gradient_clip_val` and `val_check_interval` by the values for wicexp's own models."""
        return self._replace_auto(DEFAULT_CLIP_NORM, DEFAULT_VALIDATION_STEPS)

    def with_stored_values(self, stored: Mapping[str, Any]) -> "TrainerConfig":
        """Replace `auto` in three settings by the values of the run that is resumed.

        `stored` has that run's settings under dotted keys, and is empty for a new run.
        """
        clip_norm = stored.get("trainer.gradient_clip_val", AUTO)
        validation_interval = stored.get("trainer.val_check_interval", AUTO)
        kernel = stored.get("trainer.kernel", AUTO) if self.kernel == AUTO else self.kernel
        return replace(self._replace_auto(clip_norm, validation_interval), kernel=kernel)

    def _replace_auto(self, clip_norm: float | None, validation_interval: int | float) -> "TrainerConfig":
        return replace(
            self,
            gradient_clip_val=clip_norm if self.gradient_clip_val == AUTO else self.gradient_clip_val,
            val_check_interval=validation_interval if self.val_check_interval == AUTO else self.val_check_interval,
        )

    def _check_choices(self) -> None:
        for key, (choices, reason) in _CHOICES.items():
            value = getattr(self, key)
            require(value in choices, f"trainer.{key}", value, f"one of {', '.join(choices)}. {reason}")
        require_one_of("trainer.kernel", self.kernel, ["auto", "torch", "graph"])
        if isinstance(self.profiler, str):
            require_one_of("trainer.profiler", self.profiler, ["simple", "advanced", "pytorch"])

    def _check_numbers(self) -> None:
        """Refuse a count, a share or a time that is out of range."""
        require_positive(self, "trainer.", "num_nodes", "max_epochs", "max_tokens", "accumulate_grad_batches")
        require_positive(self, "trainer.", "log_every_n_steps")
        if self.val_check_interval != AUTO:
            require_positive(self, "trainer.", "val_check_interval")
        for key in ("max_steps", "gradient_clip_val", "limit_val_batches"):
            value = getattr(self, key)
            require(value in (None, AUTO) or value >= 0, f"trainer.{key}", value, "0 or more")
        for key in ("limit_val_batches", "val_check_interval"):
            value = getattr(self, key)
            require(value in (None, AUTO) or _is_count_or_share(value), f"trainer.{key}", value, "a whole number")
        require(self.max_seconds != 0, "trainer.max_time", self.max_time, "a time above zero")

    def _check_devices(self) -> None:
        devices = self.devices
        is_count = isinstance(devices, int) and devices > 0
        is_list = isinstance(devices, list) and len(devices) > 0
        is_all = devices in ("auto", -1)
        require(is_count or is_list or is_all, "trainer.devices", devices, "a count, a list or auto")
        if isinstance(devices, list):
            are_indices = min(devices) >= 0 and len(set(devices)) == len(devices)
            require(are_indices, "trainer.devices", devices, "a list of different GPUs, counted from 0")

    def _check_lightning_values(self) -> None:
        """Refuse values of Lightning's other arguments that are out of range, or would break the run."""
        for key, (harmless_values, reason) in _REFUSED.items():
            if key in self.lightning_arguments and self.lightning_arguments[key] not in harmless_values:
                raise WicexpError(f"trainer.{key}={self.lightning_arguments[key]} is refused: {reason}.")
        for key, lowest in _LOWEST_COUNTS.items():
            value = self.lightning_arguments.get(key) or 0
            require(isinstance(value, int) and value >= lowest, f"trainer.{key}", value, "a whole number")
        batches = self.lightning_arguments.get("limit_train_batches")
        if batches is not None:
            is_valid = is_positive(batches) and _is_count_or_share(batches)
            require(is_valid, "trainer.limit_train_batches", batches, "a count above 0, or a share of an epoch")

    def _check_lightning_keys(self) -> None:
        """Refuse a key that neither wicexp nor Lightning's Trainer has."""
        if not self.lightning_arguments:
            return
        from pytorch_lightning import Trainer  # Lightning is slow to import.

        known = [*inspect.signature(Trainer).parameters, "kernel", "max_tokens"]
        unknown = sorted(self.lightning_arguments.keys() - known)
        if unknown:
            known_keys = [f"trainer.{name}" for name in known]
            raise unknown_setting(f"trainer.{unknown[0]}", known_keys, "Lightning has none either.")


@dataclass(kw_only=True)
class CheckpointConfig:
    """The settings in the section `checkpoint`."""

    every_n_steps: int | None = None
    every_n_minutes: float = 5
    keep: int = 2

    def __post_init__(self) -> None:
        require_positive(self, "checkpoint.", "every_n_steps", "every_n_minutes", "keep")

    def is_due(self, step: int, seconds_since_last: float) -> bool:
        """Return whether to save a checkpoint after this step. `every_n_steps` overrides `every_n_minutes`."""
        if self.every_n_steps:
            return step % self.every_n_steps == 0
        return seconds_since_last >= 60 * self.every_n_minutes


@dataclass(kw_only=True)
class EngineConfig:
    """All the settings that the training engine reads."""

    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    callbacks: dict[str, Component] = field(default_factory=dict)
    optimizer: OptimizerConfig | None = None
    """The settings with the warm-up and the decay. With None, the engine leaves the module's learning rates alone."""


EMBEDDING_KEYS = keys_with(Trait.BILM_ONLY, OptimizerConfig, "optimizer.")
"""The settings of the optimiser of a biLM's embedding matrices."""
BILM_ONLY_KEYS = EMBEDDING_KEYS + keys_with(Trait.BILM_ONLY, TrainerConfig, "trainer.")
"""The settings outside the group `model` that have no effect on any model but the biLM."""


def _is_count_or_share(value: float) -> bool:
    return isinstance(value, int) or value <= 1
