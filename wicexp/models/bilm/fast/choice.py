"""Decide whether a run takes the fast step or the plain one."""

import logging

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.utilities.model_helpers import is_overridden

from wicexp.models.bilm.fast.check import StepCheck
from wicexp.models.pretraining.datamodule import CorpusDataModule
from wicexp.training.lightning_internals import has_anomaly_detection

log = logging.getLogger(__name__)

_GRADIENT_HOOKS = ("on_before_backward", "on_after_backward", "on_before_optimizer_step", "on_before_zero_grad")


def takes_fast_step(module: LightningModule, stock_class: type[LightningModule]) -> bool:
    """Return whether the module trains with the fast step. Every rank must call this, and all get rank 0's answer.

    `trainer.kernel=auto` takes the fast step on a GPU that passes the check, and `graph` takes it unchecked on any
    device. `stock_class` is `LanguageModel`, whose training the fast step reproduces.
    """
    trainer = module.trainer
    kernel = module.hparams["kernel"]
    is_wanted = kernel == "graph" or (kernel == "auto" and is_fast_by_default(trainer.strategy.root_device))
    if not is_wanted:
        return False

    reason = None
    if trainer.is_global_zero:
        obstacle = _obstacle(module, stock_class)
        if obstacle:
            reason = f"The fast step cannot be used with {obstacle}."
        elif kernel == "auto":
            reason = StepCheck.for_module(module).failure()
        if reason:
            log.warning(f"This run takes the plain training step, which is much slower on a GPU. {reason}")
    reason_on_rank_zero = trainer.strategy.broadcast(reason)
    return reason_on_rank_zero is None


def is_fast_by_default(device: torch.device) -> bool:
    """Return whether `trainer.kernel=auto` tries the fast step. A CPU is faster with its compiled kernels."""
    return device.type == "cuda"


def _obstacle(module: LightningModule, stock_class: type[LightningModule]) -> str | None:
    """Return the first feature of the run that the fast step would ignore or get wrong, or None."""
    trainer = module.trainer
    data = getattr(trainer, "datamodule", None)
    obstacles = {
        f"the precision {trainer.precision}": trainer.precision not in ("32-true", "bf16-mixed"),
        "an optimiser of your own": "optimizer" not in module.hparams,
        "a subclass of LanguageModel": type(module) is not stock_class,
        "a data module of your own": not isinstance(data, CorpusDataModule),
        "frozen weights": not all(weights.requires_grad for weights in module.parameters()),
        "a callback that has hooks around the backward pass": _has_gradient_hooks(trainer),
        "trainer.detect_anomaly": has_anomaly_detection(trainer),
    }
    return next((name for name, is_present in obstacles.items() if is_present), None)


def _has_gradient_hooks(trainer: Trainer) -> bool:
    """Return whether a callback may read or change the gradients, which the fast step keeps to itself."""
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    return any(is_overridden(hook, callback, Callback) for callback in callbacks for hook in _GRADIENT_HOOKS)
