"""Tell from the environment who has started the ranks: torchrun, SLURM's srun, or nobody yet."""

import os

from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment, TorchElasticEnvironment
from typing_extensions import override

from wicexp.training.lightning_internals import UncheckedSlurmEnvironment

_FIRST_SPECIAL_STEP_ID = 2**31
"""SLURM gives numbers near 2**32 to the steps that srun did not start, such as the shell of salloc."""


class _SrunEnvironment(UncheckedSlurmEnvironment):
    """The environment of srun's tasks. `Hardware` has taken the counts from srun, so Lightning need not check them."""

    @override
    def world_size(self) -> int:
        return _srun_tasks()

    @override
    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        pass


def cluster_environment() -> ClusterEnvironment:
    """Return the environment for torchrun, or for srun with several tasks. Otherwise Lightning starts the ranks."""
    if TorchElasticEnvironment.detect():
        return TorchElasticEnvironment()
    if _srun_tasks() > 1:
        return _SrunEnvironment(auto_requeue=False)
    return LightningEnvironment()


def has_launcher() -> bool:
    """Return whether torchrun or srun has started the ranks already."""
    return not isinstance(cluster_environment(), LightningEnvironment)


def launcher_name() -> str:
    """Return the command that has started the ranks, for messages."""
    return "torchrun" if TorchElasticEnvironment.detect() else "srun"


def launched_nodes() -> int:
    """Return the number of machines on which the launcher has started ranks."""
    if TorchElasticEnvironment.detect():
        return cluster_environment().world_size() // int(os.environ["LOCAL_WORLD_SIZE"])
    return int(os.environ.get("SLURM_STEP_NUM_NODES") or os.environ.get("SLURM_NNODES") or 1)


def _srun_tasks() -> int:
    """Count the tasks that srun has started. sbatch and salloc set SLURM_NTASKS too, but start only one process."""
    step_id = os.environ.get("SLURM_STEP_ID") or os.environ.get("SLURM_STEPID")
    if step_id:
        is_under_srun = step_id.isdecimal() and int(step_id) < _FIRST_SPECIAL_STEP_ID
    else:
        is_under_srun = "SLURM_STEP_NUM_TASKS" in os.environ
    if not is_under_srun:
        return 1
    return int(os.environ.get("SLURM_STEP_NUM_TASKS") or os.environ.get("SLURM_NTASKS") or 1)
