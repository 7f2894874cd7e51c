"""Choose devices and precision by what the machine really has."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning.plugins import MixedPrecision, Precision
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment, SLURMEnvironment
from pytorch_lightning.plugins.environments import TorchElasticEnvironment as TorchrunEnvironment

from wicexp.corpus.workers import usable_cores
from wicexp.errors import WicexpError
from wicexp.nn.native.library import cpu_has_bf16
from wicexp.training.settings import PRECISIONS, TrainerConfig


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
        gpus = 0 if trainer.accelerator == "cpu" else torch.cuda.device_count()
        if trainer.accelerator in ("gpu", "cuda") and not gpus:
            raise WicexpError(f"trainer.accelerator={trainer.accelerator}, but PyTorch finds no CUDA device here.")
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


def cluster() -> ClusterEnvironment:
    """Who starts the ranks: torchrun, srun with several tasks, or else Lightning itself."""
    if TorchrunEnvironment.detect():
        return TorchrunEnvironment()
    if SLURMEnvironment.detect() and int(os.environ["SLURM_NTASKS"]) > 1:
        return SLURMEnvironment(auto_requeue=False)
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
    if TorchrunEnvironment.detect() and not isinstance(devices, list):
        local = int(os.environ["LOCAL_WORLD_SIZE"])
        started = local, int(os.environ["WORLD_SIZE"]) // local
        if devices not in (1, -1, "auto", started[0]) or nodes not in (1, started[1]):
            raise WicexpError(
                f"torchrun started {started[0]} processes on each of {started[1]} nodes, which is not "
                f"trainer.devices={devices} trainer.num_nodes={nodes}. Leave those two keys out."
            )
        devices, nodes = started
    elif nodes > 1 and isinstance(cluster(), LightningEnvironment) and "MASTER_ADDR" not in os.environ:
        raise WicexpError(f"trainer.num_nodes={nodes} needs a launcher: start the run with torchrun, srun or submitit.")
    return devices, nodes


def _devices(devices: Any, gpus: int) -> Any:
    if devices in ("auto", -1):
        devices = max(1, gpus)
    if isinstance(devices, list) and not gpus:
        devices = len(devices)
    if gpus and (devices if isinstance(devices, int) else max(devices) + 1) > gpus:
        raise WicexpError(f"trainer.devices={devices}, but this machine has {gpus} CUDA devices.")
    return devices
