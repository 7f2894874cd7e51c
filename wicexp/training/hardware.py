"""Choose devices and precision by what the machine really has."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning.plugins import MixedPrecision, Precision
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment, SLURMEnvironment
from pytorch_lightning.plugins.environments import TorchElasticEnvironment as TorchrunEnvironment

from wicexp.data.corpus.workers import usable_cores
from wicexp.errors import WicexpError
from wicexp.nn.devices import working_gpus
from wicexp.nn.native.library import cpu_has_bf16
from wicexp.training.config import PRECISIONS, TrainerConfig


@dataclass(frozen=True)
class Hardware:
    accelerator: str
    devices: int | list[int]
    nodes: int
    precision: str

    @classmethod
    def choose(cls, trainer: TrainerConfig) -> "Hardware":
        return cls._of(trainer, *_started(trainer))

    @classmethod
    def on_this_machine(cls, trainer: TrainerConfig) -> "Hardware":
        """For a training that rank 0 starts by itself. Under a launcher, the job has just the one device here."""
        return cls._of(trainer, 1 if has_launcher() else trainer.devices, 1)

    @classmethod
    def _of(cls, trainer: TrainerConfig, devices: Any, nodes: int) -> "Hardware":
        gpus = 0 if trainer.accelerator == "cpu" else working_gpus()
        if trainer.accelerator in ("gpu", "cuda") and not gpus:
            raise WicexpError(
                f"trainer.accelerator={trainer.accelerator}, but PyTorch finds no CUDA device here that works."
            )
        accelerator = "cuda" if gpus else "cpu"
        precision = PRECISIONS.get(trainer.precision) or best_precision(accelerator)
        return cls(accelerator, _devices(devices, gpus), nodes, precision)

    @property
    def ranks(self) -> int:
        return self.nodes * (self.devices if isinstance(self.devices, int) else len(self.devices))

    def precision_plugin(self) -> Precision:
        if self.precision == "32-true":
            return Precision()
        if self.precision == "bf16-mixed":
            return MixedPrecision("bf16-mixed", self.accelerator)
        return MixedPrecision("16-mixed", self.accelerator, torch.amp.GradScaler(self.accelerator))

    def take_over(self) -> torch.device:
        """For rank 0 once the others are done: take back all cores, and give the device to score on."""
        if self.ranks > 1:
            torch.set_num_threads(usable_cores())
        if self.accelerator == "cpu":
            return torch.device("cpu")
        return torch.device("cuda", self.devices[0] if isinstance(self.devices, list) else 0)

    def __str__(self) -> str:
        unit = ("GPU", "GPUs") if self.accelerator == "cuda" else ("CPU process", "CPU processes")
        return f"{self.ranks} {unit[self.ranks > 1]}, {self.precision}"


def best_precision(accelerator: str) -> str:
    """Emulated bf16 is slower than fp32, so it counts only where the hardware has it."""
    if accelerator == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if cpu_has_bf16() else "32-true"


class _JobStep(SLURMEnvironment):
    """The tasks that srun started. `_started` takes their counts, so Lightning's checks of those are not needed."""

    def world_size(self) -> int:
        return _step_tasks()

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        pass

    @staticmethod
    def _validate_srun_variables() -> None:
        pass


def _step_tasks() -> int:
    """sbatch and salloc set SLURM_NTASKS too, but start only one process. Only srun gives a step an ordinary number."""
    found = os.environ
    step = found.get("SLURM_STEP_ID") or found.get("SLURM_STEPID") or ("0" if "SLURM_STEP_NUM_TASKS" in found else "")
    is_step = step.isdecimal() and int(step) < 1 << 31
    return int(found.get("SLURM_STEP_NUM_TASKS") or found.get("SLURM_NTASKS") or 1) if is_step else 1


def cluster() -> ClusterEnvironment:
    """Who starts the ranks: torchrun, srun with several tasks, or else Lightning itself."""
    if TorchrunEnvironment.detect():
        return TorchrunEnvironment()
    if _step_tasks() > 1:
        return _JobStep(auto_requeue=False)
    return LightningEnvironment()


def has_launcher() -> bool:
    """Whether torchrun or srun has started the ranks already."""
    return not isinstance(cluster(), LightningEnvironment)


def global_rank() -> int:
    """Known before Lightning has set anything up, and 0 on only one process of a job."""
    launcher = cluster()
    if isinstance(launcher, LightningEnvironment):
        return launcher.node_rank() or launcher.local_rank()
    return launcher.global_rank()


def _started(trainer: TrainerConfig) -> tuple[Any, int]:
    """The devices and the nodes, by the launcher if there is one."""
    devices, nodes = trainer.devices, trainer.num_nodes
    if not has_launcher():
        if nodes > 1 and "MASTER_ADDR" not in os.environ:
            raise WicexpError(
                f"trainer.num_nodes={nodes} needs a launcher: start the run with torchrun, srun or submitit."
            )
        return devices, nodes
    launcher, total = "torchrun" if TorchrunEnvironment.detect() else "srun", cluster().world_size()
    if launcher == "torchrun":
        machines = total // int(os.environ["LOCAL_WORLD_SIZE"])
    else:
        machines = int(os.environ.get("SLURM_STEP_NUM_NODES") or os.environ.get("SLURM_NNODES") or 1)
    local = total // machines
    if local * machines != total or cluster().local_rank() >= local:
        raise WicexpError(f"{launcher} must start as many processes on each node. Give it --ntasks-per-node.")
    fits = len(devices) == local if isinstance(devices, list) else devices in (1, -1, "auto", local)
    if not fits or nodes not in (1, machines):
        raise WicexpError(
            f"{launcher} started {local} processes on each of {machines} nodes, which is not "
            f"trainer.devices={devices} trainer.num_nodes={nodes}. Leave those two keys out."
        )
    return devices if isinstance(devices, list) else local, machines


def _devices(devices: Any, gpus: int) -> Any:
    if devices in ("auto", -1):
        devices = max(1, gpus)
    if isinstance(devices, list) and not gpus:
        devices = len(devices)
    if not gpus and devices > (most := max(8, usable_cores())):
        raise WicexpError(f"trainer.devices={devices} would start that many CPU processes. Give {most} at most.")
    if gpus and (devices if isinstance(devices, int) else max(devices) + 1) > gpus:
        raise WicexpError(f"trainer.devices={devices}, but this machine has {gpus} CUDA devices.")
    return devices
