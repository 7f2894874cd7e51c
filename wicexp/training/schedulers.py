"""Keep a module's own learning-rate schedulers right when its run resumes or is extended."""

import copy
import warnings
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from torch.optim.lr_scheduler import LRScheduler
from typing_extensions import override


class ResumeSchedulers(Callback):
    """Corrects a module's schedulers after Lightning has restored them from a checkpoint, in two cases.

    1. The run was extended. The restored state has the old length of the run, so the schedule is planned again.
    2. The scheduler is a ReduceLROnPlateau. A checkpoint is saved before Lightning gives the scheduler that step's
       metric, so the missed update is made on resuming.
    """

    def __init__(self) -> None:
        self._resumed_state: dict[str, Any] | None = None
        self.peak_learning_rate: float | None = None
        """The learning rate of the first parameter group before scheduling. It is None until `on_fit_start`."""

    @property
    @override
    def state_key(self) -> str:
        return "ResumeSchedulers"

    @override
    def state_dict(self) -> dict[str, Any]:
        monitored = {}
        for config in self._trainer.lr_scheduler_configs:
            if config.monitor in self._trainer.callback_metrics:
                monitored[config.monitor] = self._trainer.callback_metrics[config.monitor].cpu()
        return {"length": _planned_length(self._trainer), "monitored": monitored}

    @override
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._resumed_state = state_dict

    @override
    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning has called configure_optimizers, but has not yet restored the checkpoint over its results.
        self._trainer = trainer
        self._fresh_states = [copy.deepcopy(config.scheduler.state_dict()) for config in trainer.lr_scheduler_configs]
        self._fresh_groups = []
        for group in _parameter_groups(trainer):
            hyperparameters = {key: value for key, value in group.items() if key != "params"}
            self._fresh_groups.append(copy.deepcopy(hyperparameters))
        first_group = self._fresh_groups[0]
        # A scheduler's constructor may lower "lr", and keeps the module's value under one of the other keys.
        learning_rate = first_group.get("max_lr") or first_group.get("initial_lr") or first_group.get("lr")
        self.peak_learning_rate = None if learning_rate is None else float(learning_rate)

    @override
    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._resumed_state is None or not trainer.lr_scheduler_configs:
            return
        trainer.callback_metrics.update(self._resumed_state["monitored"])
        if any(config.reduce_on_plateau for config in trainer.lr_scheduler_configs):
            _finish_plateau_updates(trainer, pl_module)
        elif self._resumed_state["length"] != _planned_length(trainer):
            self._plan_anew(trainer)

    def _plan_anew(self, trainer: Trainer) -> None:
        """Reset the schedulers to their fresh state, which has the new length, and replay the steps taken so far."""
        schedulers = [config.scheduler for config in trainer.lr_scheduler_configs]
        if not all(isinstance(scheduler, LRScheduler) for scheduler in schedulers):
            return  # Only the module knows how to step a custom scheduler.
        for group, fresh_group in zip(_parameter_groups(trainer), self._fresh_groups, strict=True):
            group.update(fresh_group)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Detected call of `lr_scheduler.step\(\)` before")
            for scheduler, fresh_state in zip(schedulers, self._fresh_states, strict=True):
                steps_taken = scheduler.last_epoch  # PyTorch's name for its count of steps.
                scheduler.load_state_dict(fresh_state)
                for _ in range(steps_taken):
                    scheduler.step()


def _planned_length(trainer: Trainer) -> dict[str, int | None]:
    return {"steps": trainer.max_steps, "epochs": trainer.max_epochs}


def _parameter_groups(trainer: Trainer) -> list[dict[str, Any]]:
    return [group for optimizer in trainer.optimizers for group in optimizer.param_groups]


def _finish_plateau_updates(trainer: Trainer, module: LightningModule) -> None:
    """Step each ReduceLROnPlateau that Lightning stepped, or would have stepped, just after the checkpoint."""
    if not module.automatic_optimization:
        return
    batches_per_epoch = int(trainer.num_training_batches)
    epochs, batches_in_epoch = divmod(trainer.global_step * trainer.accumulate_grad_batches, batches_per_epoch)
    for config in trainer.lr_scheduler_configs:
        if config.interval == "step":
            # Right at the end of an epoch, the count within the epoch has wrapped round to 0.
            last_batch_number = batches_in_epoch or batches_per_epoch
            is_due = last_batch_number % config.frequency == 0
        else:
            is_due = batches_in_epoch == 0 and epochs % config.frequency == 0
        if config.reduce_on_plateau and is_due and config.monitor in trainer.callback_metrics:
            module.lr_scheduler_step(config.scheduler, trainer.callback_metrics[config.monitor])
