"""The settings that every way to train shares: the optimiser, Lightning's Trainer, checkpoints and callbacks."""

import inspect
import re
from dataclasses import dataclass, field
from typing import Any

from wicexp.components.checks import is_positive, require, require_one_of, require_positive
from wicexp.components.component import Component, unknown_setting
from wicexp.errors import WicexpError

PRECISIONS = {
    "32": "32-true",
    "32-true": "32-true",
    "bf16": "bf16-mixed",
    "bf16-mixed": "bf16-mixed",
    "16": "16-mixed",
    "16-mixed": "16-mixed",
}
_CHOICES = {
    "accelerator": (
        ["auto", "cpu", "gpu", "cuda"],
        "The word tables' sparse updates run on no other, so on a Mac give cpu",
    ),
    "strategy": (["auto", "ddp"], "Exact resuming needs whole weights on each rank, and a process for each"),
    "precision": (["auto", *PRECISIONS], "The weights are always fp32"),
}
_REFUSED: dict[str, tuple[tuple[Any, ...], str]] = {
    "logger": ((), "give logger=wandb, tensorboard, none, or a file in the group logger"),
    "callbacks": ((), "give +callbacks.NAME={_target_: ...}, or a file in the group callbacks"),
    "plugins": ((None,), "wicexp sets the precision, the checkpoint writer and the cluster's environment itself"),
    "default_root_dir": ((None,), "a run writes only into its run_dir"),
    "enable_checkpointing": ((None, True), "a run needs its checkpoints to go on. See the settings in checkpoint"),
    "barebones": ((False,), "it turns off the checkpoints and the log that a run needs"),
    "use_distributed_sampler": ((False,), "the data modules share each step out between the ranks themselves"),
    "overfit_batches": ((0,), "a batch is a function of its step, so none comes again. Train on a small corpus"),
    "gradient_clip_algorithm": ((None, "norm"), "the word tables' sparse gradients are clipped only by their norm"),
    "limit_test_batches": ((None,), "the tasks score a model, and Lightning's test loop is not run"),
    "limit_predict_batches": ((None,), "Lightning's prediction loop is not run"),
    "model_registry": ((None,), "the model goes to run_dir/model, and with logger.log_model=true to W&B"),
}
"""For each such argument of Lightning's Trainer: the values that do no harm, and why the others are refused."""


@dataclass
class OptimizerConfig:
    lr: float
    embedding_lr: float = 1.0
    softmax_lr: float = 1.0
    damping: float = 1.0
    warmup: float = 0.0
    decay: float = 1.0
    name: str = "adam"
    part: Component | None = field(default=None, kw_only=True)
    """A Part that makes an optimiser from outside wicexp. It gets all the weights, with dense gradients."""

    def __post_init__(self) -> None:
        if self.part is None:
            require_one_of("optimizer.name", self.name, ["adam", "sgd"])
        require_positive(self, "optimizer.", "lr", "embedding_lr", "softmax_lr", "damping")
        require(0 <= self.warmup <= 1, "optimizer.warmup", self.warmup, "a share of the run, from 0 to 1")
        require(0 <= self.decay <= 1, "optimizer.decay", self.decay, "a share of the run, from 0 to 1")

    def embedding_settings(self) -> dict[str, float]:
        """Return those of `embedding_lr`, `softmax_lr` and `damping` that are set, as keyword arguments."""
        return {"embedding_lr": self.embedding_lr, "softmax_lr": self.softmax_lr, "damping": self.damping}

    @property
    def component(self) -> Component | None:
        return self.part


@dataclass
class TrainerConfig:
    accelerator: str = "auto"
    strategy: str = "auto"
    devices: Any = 1
    num_nodes: int = 1
    precision: str = "32"
    kernel: str = "auto"
    max_steps: int | None = None
    max_epochs: int | None = None
    max_time: str | None = None
    max_tokens: int | None = field(default=None, kw_only=True)
    accumulate_grad_batches: int = 1
    gradient_clip_val: float | None = None
    val_check_interval: int | float = 1.0
    """Steps, or a share of an epoch."""
    limit_val_batches: int | float | None = None
    log_every_n_steps: int = 20
    enable_progress_bar: bool = True
    deterministic: Any = False
    detect_anomaly: bool = False
    profiler: Any = None
    further: dict[str, Any] = field(default_factory=dict, kw_only=True)
    """Lightning's other arguments, which are given like the rest: trainer.fast_dev_run=true."""

    def __post_init__(self) -> None:
        self.max_steps = None if self.max_steps == -1 else self.max_steps
        self.max_epochs = None if self.max_epochs == -1 else self.max_epochs
        for key, (choices, reason) in _CHOICES.items():
            value = getattr(self, key)
            require(value in choices, f"trainer.{key}", value, f"one of {', '.join(choices)}. {reason}")
        require_one_of("trainer.kernel", self.kernel, ["auto", "torch", "graph"])
        if isinstance(self.profiler, str):
            require_one_of("trainer.profiler", self.profiler, ["simple", "advanced", "pytorch"])
        require_positive(self, "trainer.", "num_nodes", "max_epochs", "max_tokens", "accumulate_grad_batches")
        require_positive(self, "trainer.", "val_check_interval", "log_every_n_steps")
        for name in ("max_steps", "gradient_clip_val", "limit_val_batches"):
            require((getattr(self, name) or 0) >= 0, f"trainer.{name}", getattr(self, name), "0 or more")
        batches = self.limit_val_batches
        require(not isinstance(batches, float) or batches <= 1, "trainer.limit_val_batches", batches, "a whole number")
        devices = self.devices
        is_count = type(devices) is int and devices > 0
        is_list = isinstance(devices, list) and bool(devices) and all(type(index) is int for index in devices)
        require(is_count or is_list or devices in ("auto", -1), "trainer.devices", devices, "a count, a list or auto")
        require(self.max_seconds != 0, "trainer.max_time", self.max_time, "a time above zero")
        interval = self.val_check_interval
        require(isinstance(interval, int) or interval <= 1, "trainer.val_check_interval", interval, "a whole number")
        self._check_further()

    def _check_further(self) -> None:
        for key, value in self.further.items():
            if key in _REFUSED and value not in _REFUSED[key][0]:
                raise WicexpError(f"trainer.{key}={value} is refused: {_REFUSED[key][1]}.")
        for key in ("fast_dev_run", "min_steps", "min_epochs", "check_val_every_n_epoch", "num_sanity_val_steps"):
            value = self.further.get(key) or 0
            require(isinstance(value, int) and value >= -(key[0] == "n"), f"trainer.{key}", value, "a whole number")
        if (batches := self.further.get("limit_train_batches")) is not None:
            is_valid = is_positive(batches) and (isinstance(batches, int) or batches <= 1)
            require(is_valid, "trainer.limit_train_batches", batches, "a count above 0, or a share of an epoch")
        if self.further:
            from pytorch_lightning import Trainer

            known = [*inspect.signature(Trainer).parameters, "kernel"]
            for key in self.further.keys() - known:
                raise unknown_setting(
                    f"trainer.{key}", [f"trainer.{name}" for name in known], "Lightning has none either."
                )

    @property
    def trial_steps(self) -> int:
        return int(self.further.get("fast_dev_run") or 0)

    @property
    def max_seconds(self) -> int | None:
        if self.max_time is None:
            return None
        is_time = bool(re.fullmatch(r"\d+(:\d+){3}", self.max_time))
        require(is_time, "trainer.max_time", self.max_time, "DD:HH:MM:SS, such as 00:00:10:00 for ten minutes")
        days, hours, minutes, seconds = map(int, self.max_time.split(":"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


@dataclass
class CheckpointConfig:
    every_n_steps: int | None = None
    every_n_minutes: float = 5
    keep: int = 2

    def __post_init__(self) -> None:
        require_positive(self, "checkpoint.", "every_n_steps", "every_n_minutes", "keep")

    def is_due(self, step: int, seconds_since_last: float) -> bool:
        return step % self.every_n_steps == 0 if self.every_n_steps else seconds_since_last >= 60 * self.every_n_minutes


@dataclass
class EngineConfig:
    """All that the engine reads."""

    trainer: TrainerConfig = field(default_factory=TrainerConfig)
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    callbacks: dict[str, Component] = field(default_factory=dict)
    optimizer: OptimizerConfig | None = None
    """Gives the warm-up and the decay of the rates. Without it the module keeps its own schedule."""


BILM_ONLY_KEYS = ("optimizer.embedding_lr", "optimizer.softmax_lr", "optimizer.damping", "trainer.kernel")
