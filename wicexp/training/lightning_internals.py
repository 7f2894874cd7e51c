"""Every use of an attribute that Lightning does not document.

Check this module when raising the version of Lightning. tests/training/test_lightning_internals.py has a test for each
use, and an assignment raises if its attribute has gone, so that a renamed one cannot fail silently.
"""

from collections.abc import Sequence
from typing import Any

import pytorch_lightning
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.plugins.environments import SLURMEnvironment

CheckpointContent = dict[str, Any]
"""A Lightning checkpoint in memory."""


class UncheckedSlurmEnvironment(SLURMEnvironment):
    """A SLURM environment that accepts `--ntasks`, which Lightning refuses in favour of `--ntasks-per-node`."""

    @staticmethod
    def _validate_srun_variables() -> None:
        pass


def skip_sigterm_broadcast(trainer: Trainer) -> None:
    """Stop Lightning from sharing SIGTERM between ranks, for which the host would wait for the GPU at each step."""
    _replace(trainer.fit_loop.epoch_loop, "_broadcast_sigterm_tensor", lambda: None)


def resume_between_steps(trainer: Trainer) -> None:
    """Have a resumed loop take the next step at once, even when `trainer.max_steps` is set.

    Lightning would otherwise take the run to have stopped inside a step, and finish that step's validation first.
    """
    _replace(trainer.fit_loop, "_iteration_based_training", lambda: False)


def keep_position_in_epoch(trainer: Trainer) -> None:
    """Have the first epoch of a resumed loop count on from the checkpoint's batch, where Lightning would start at 0.

    Epochs then end at the same steps as in an uninterrupted run, which a scheduler that steps by epochs needs.
    """
    loop = trainer.fit_loop.epoch_loop
    reset = loop.reset

    def first_reset() -> None:
        position = loop.batch_progress.current.state_dict()
        reset()
        loop.batch_progress.current.load_state_dict(position)
        _replace(loop, "reset", reset)

    _replace(loop, "reset", first_reset)


def stop_loop_at(trainer: Trainer, max_steps: int) -> None:
    """Set the step at which Lightning's own loop ends, or -1 for none."""
    _replace(trainer.fit_loop.epoch_loop, "max_steps", max_steps)


def has_met_minimums(trainer: Trainer) -> bool:
    """Return whether `min_steps` and `min_epochs` allow a callback to stop the training now."""
    return trainer.fit_loop._can_stop_early


def lift_minimums(trainer: Trainer) -> None:
    """Remove `min_steps` and `min_epochs`, so that `trainer.should_stop` takes effect at once."""
    _replace(trainer.fit_loop, "min_epochs", None)
    _replace(trainer.fit_loop.epoch_loop, "min_steps", None)


def hide_hyperparameter_from_loggers(module: LightningModule, name: str) -> None:
    """Keep an argument that `save_hyperparameters` took from the loggers. It stays in `module.hparams`."""
    vars(module)["_hparams_initial"].pop(name, None)


def exclude_from_ddp(module: LightningModule, parameter_names: Sequence[str]) -> None:
    """Have DistributedDataParallel neither broadcast these parameters nor average their gradients."""
    vars(module)["_ddp_params_and_buffers_to_ignore"] = list(parameter_names)


def with_counters_from_step(checkpoint: CheckpointContent, steps_per_epoch: int, accumulate: int) -> CheckpointContent:
    """Return the checkpoint with all of the loop's counters worked out from its step, as they are between two steps.

    It then does not matter in which hook the checkpoint was saved. The first release's checkpoints open too: they
    counted one endless epoch, and those of word2vec had no counters and no optimiser.
    """
    step = checkpoint["global_step"]
    epoch, step_in_epoch = divmod(step, steps_per_epoch)
    loop = checkpoint.get("loops", {}).get("fit_loop")
    if not loop:
        loop = Trainer(accelerator="cpu", barebones=True).fit_loop.state_dict()
    loop["epoch_loop.state_dict"]["_batches_that_stepped"] = step
    loop["epoch_loop.batch_progress"]["is_last_batch"] = False
    _set_counts(loop["epoch_progress"], total=epoch, current=epoch)
    _set_counts(loop["epoch_loop.batch_progress"], total=step * accumulate, current=step_in_epoch * accumulate)
    _set_counts(loop["epoch_loop.val_loop.batch_progress"], total=0, current=0)
    for progress in loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"].values():
        _set_counts(progress, total=step, current=step_in_epoch)
    defaults = {"pytorch-lightning_version": pytorch_lightning.__version__, "optimizer_states": [], "lr_schedulers": []}
    return defaults | checkpoint | {"epoch": epoch, "loops": {"fit_loop": loop}}


def _set_counts(progress: dict[str, dict[str, int]], *, total: int, current: int) -> None:
    """Set each stage's count (ready, started, completed), both over the whole run and within the epoch."""
    progress["total"] = dict.fromkeys(progress["total"], total)
    progress["current"] = dict.fromkeys(progress["current"], current)


def _replace(owner: object, name: str, value: object) -> None:
    if not hasattr(owner, name):
        raise AttributeError(f"{type(owner).__name__} has no {name} in Lightning {pytorch_lightning.__version__}.")
    setattr(owner, name, value)
