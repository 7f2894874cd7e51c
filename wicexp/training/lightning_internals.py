"""Every use of an attribute that Lightning does not document.

Check this module when raising the version of Lightning. tests/training/test_lightning_internals.py has a test for each
use, and an assignment raises if its attribute has gone, so a renamed attribute is noticed.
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
    """Stop Lightning from sharing SIGTERM between ranks, which makes the host wait for the GPU at each step."""
    _replace(trainer.fit_loop.epoch_loop, "_broadcast_sigterm_tensor", lambda: None)


def resume_between_steps(trainer: Trainer) -> None:
    """Have a resumed loop take the next step at once, even when `trainer.max_steps` is set.

    Lightning would otherwise take the run to have stopped inside a step, and finish that step's validation first.
    """
    _replace(trainer.fit_loop, "_iteration_based_training", lambda: False)


def keep_position_in_epoch(trainer: Trainer) -> None:
    """Continue the count of batches in the epoch from the checkpoint. Lightning would restart the count at 0.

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


def validate_after_each_epoch(trainer: Trainer) -> None:
    """Validate after the last batch of each epoch, in addition to every `val_check_interval` batches."""
    loop = trainer.fit_loop.epoch_loop
    is_interval_due = loop._should_check_val_fx

    def is_validation_due(data_fetcher: Any) -> bool:  # noqa: ANN401
        batches_done = loop.total_batch_idx + 1
        ends_epoch = batches_done % trainer.num_training_batches == 0
        return is_interval_due(data_fetcher) or (ends_epoch and trainer.enable_validation)

    _replace(loop, "_should_check_val_fx", is_validation_due)


def count_each_manual_batch_as_a_step(trainer: Trainer) -> None:
    """Under manual optimisation, advance `global_step` once for each batch, however often the optimisers step.

    Lightning counts the calls of `optimizer.step()`. But the step decides a run's next batch and its end, so a module
    with two optimisers would skip text on resuming, and a module that never steps would never stop.
    """
    loop = trainer.fit_loop.epoch_loop.manual_optimization
    run = loop.run

    def run_as_one_step(arguments: Any) -> dict[str, Any]:  # noqa: ANN401
        steps = loop.optim_step_progress.total
        steps_before = steps.completed
        outputs = run(arguments)
        _replace(steps, "ready", steps_before + 1)
        _replace(steps, "completed", steps_before + 1)
        return outputs

    _replace(loop, "run", run_as_one_step)


def set_logged_batch_size(trainer: Trainer, batch_size: int) -> None:
    """Set the `batch_size` that `self.log` uses for the current batch by default. Lightning would otherwise guess."""
    _replace(trainer._results, "batch_size", batch_size)


def stop_loop_at(trainer: Trainer, max_steps: int) -> None:
    """Set the step at which Lightning's own loop ends, or -1 for none."""
    _replace(trainer.fit_loop.epoch_loop, "max_steps", max_steps)


def has_met_minimums(trainer: Trainer) -> bool:
    """Return whether `min_steps` and `min_epochs` allow a callback to stop the training now."""
    return trainer.fit_loop._can_stop_early


def has_anomaly_detection(trainer: Trainer) -> bool:
    """Return whether the Trainer was made with `detect_anomaly=True`."""
    return trainer._detect_anomaly


def lift_minimums(trainer: Trainer) -> None:
    """Remove `min_steps` and `min_epochs`, so that `trainer.should_stop` takes effect at once."""
    _replace(trainer.fit_loop, "min_epochs", None)
    _replace(trainer.fit_loop.epoch_loop, "min_steps", None)


def hide_hyperparameter_from_loggers(module: LightningModule, name: str) -> None:
    """Hide one of the arguments in `save_hyperparameters` from the loggers. It stays in `module.hparams`."""
    vars(module)["_hparams_initial"].pop(name, None)


def exclude_from_ddp(module: LightningModule, parameter_names: Sequence[str]) -> None:
    """Have DistributedDataParallel neither broadcast these parameters nor average their gradients."""
    vars(module)["_ddp_params_and_buffers_to_ignore"] = list(parameter_names)


def with_counters_from_step(checkpoint: CheckpointContent, steps_per_epoch: int, accumulate: int) -> CheckpointContent:
    """Return the checkpoint with the loop's counters derived from `global_step`, as if saved between two steps.

    The run then resumes in the same way whichever hook saved the checkpoint. This also repairs the checkpoints of the
    first release, which counted one endless epoch, and had no counters and no optimiser for word2vec.
    """
    step = checkpoint["global_step"]
    epoch, step_in_epoch = divmod(step, steps_per_epoch)
    loop = checkpoint.get("loops", {}).get("fit_loop")
    if not loop:  # A fresh Trainer supplies the structure of the counters.
        loop = Trainer(accelerator="cpu", barebones=True).fit_loop.state_dict()
    loop["epoch_loop.state_dict"]["_batches_that_stepped"] = step
    loop["epoch_loop.batch_progress"]["is_last_batch"] = False
    _set_counts(loop["epoch_progress"], total=epoch, current=epoch)
    _set_counts(loop["epoch_loop.batch_progress"], total=step * accumulate, current=step_in_epoch * accumulate)
    _set_counts(loop["epoch_loop.val_loop.batch_progress"], total=0, current=0)
    for progress in loop["epoch_loop.automatic_optimization.optim_progress"]["optimizer"].values():
        _set_counts(progress, total=step, current=step_in_epoch)
    defaults = {"pytorch-lightning_version": pytorch_lightning.__version__, "optimizer_states": [], "lr_schedulers": []}
    repaired = defaults | checkpoint
    repaired["epoch"] = epoch
    repaired["loops"] = {"fit_loop": loop}
    return repaired


def _set_counts(progress: dict[str, dict[str, int]], *, total: int, current: int) -> None:
    """Set each stage's count (ready, started, completed), both over the whole run and within the epoch."""
    progress["total"] = dict.fromkeys(progress["total"], total)
    progress["current"] = dict.fromkeys(progress["current"], current)


def _replace(owner: object, name: str, value: object) -> None:
    if not hasattr(owner, name):
        raise AttributeError(f"{type(owner).__name__} has no {name} in Lightning {pytorch_lightning.__version__}.")
    setattr(owner, name, value)
