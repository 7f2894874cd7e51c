"""Choose devices and precision by what the machine really has."""

import os
from dataclasses import dataclass

import torch
from pytorch_lightning.plugins import MixedPrecision, Precision
from pytorch_lightning.plugins.environments import LightningEnvironment

from wicexp.data.corpus.workers import usable_cores
from wicexp.errors import WicexpError
from wicexp.nn.devices import working_gpus
from wicexp.nn.native.library import cpu_has_bf16
from wicexp.training.config import PRECISIONS, TrainerConfig
from wicexp.training.launchers import cluster_environment, has_launcher, launched_nodes, launcher_name

_ALL_DEVICES = ("auto", -1)
_CPU_PROCESSES_ALWAYS_ALLOWED = 8

DevicesSetting = int | list[int] | str
"""A value of `trainer.devices`: a count, the indices of GPUs, or "auto" for all GPUs."""


@dataclass(frozen=True)
class Hardware:
    """The devices that a training runs on, in Lightning's terms. `devices` counts or lists the devices per node."""

    accelerator: str
    devices: int | list[int]
    nodes: int
    precision: str

    @classmethod
    def choose(cls, trainer: TrainerConfig) -> "Hardware":
        """Choose the hardware of a whole job. Under torchrun or srun, the counts are the launcher's."""
        if has_launcher():
            return cls._resolve(trainer, _launched_devices(trainer), launched_nodes())
        if trainer.num_nodes > 1 and "MASTER_ADDR" not in os.environ:
            raise WicexpError(
                f"trainer.num_nodes={trainer.num_nodes} needs a launcher: start the run with torchrun, srun or "
                "submitit."
            )
        return cls._resolve(trainer, trainer.devices, trainer.num_nodes)

    @classmethod
    def on_this_machine(cls, trainer: TrainerConfig) -> "Hardware":
        """Choose the hardware of a training that rank 0 starts by itself. Under a launcher, one device is used."""
        return cls._resolve(trainer, 1 if has_launcher() else trainer.devices, nodes=1)

    @classmethod
    def _resolve(cls, trainer: TrainerConfig, devices: DevicesSetting, nodes: int) -> "Hardware":
        """Replace each `auto` by what this machine has, and check that the devices exist."""
        gpus = 0 if trainer.accelerator == "cpu" else working_gpus()
        if trainer.accelerator in ("gpu", "cuda") and not gpus:
            raise WicexpError(
                f"trainer.accelerator={trainer.accelerator}, but PyTorch finds no CUDA device here that works."
            )
        accelerator = "cuda" if gpus else "cpu"
        precision = PRECISIONS.get(trainer.precision) or _best_precision(accelerator)
        if isinstance(devices, str) or devices in _ALL_DEVICES:
            devices = max(1, gpus)
        checked_devices = _checked_gpus(devices, gpus) if gpus else _cpu_processes(devices)
        return cls(accelerator, checked_devices, nodes, precision)

    @property
    def ranks(self) -> int:
        """The number of processes, over all nodes."""
        return self.nodes * _count(self.devices)

    def precision_plugin(self) -> Precision:
        """Make the precision plugin. Given only the precision's name, Lightning would replace fp16 by bf16 on a CPU."""
        if self.precision == "32-true":
            return Precision()
        if self.precision == "bf16-mixed":
            return MixedPrecision("bf16-mixed", self.accelerator)
        return MixedPrecision("16-mixed", self.accelerator, torch.amp.GradScaler(self.accelerator))

    def take_over(self) -> torch.device:
        """Take back all cores for rank 0 once the other ranks are done, and return the device to score on."""
        if self.ranks > 1:
            torch.set_num_threads(usable_cores())
        if self.accelerator == "cpu":
            return torch.device("cpu")
        return torch.device("cuda", self.devices[0] if isinstance(self.devices, list) else 0)

    def __str__(self) -> str:
        if self.accelerator == "cuda":
            unit = "GPUs" if self.ranks > 1 else "GPU"
        else:
            unit = "CPU processes" if self.ranks > 1 else "CPU process"
        return f"{self.ranks} {unit}, {self.precision}"


def global_rank() -> int:
    """Return 0 on the job's first process and a positive number on the others, even before Lightning is set up."""
    launcher = cluster_environment()
    if isinstance(launcher, LightningEnvironment):
        return launcher.node_rank() or launcher.local_rank()
    return launcher.global_rank()


def _best_precision(accelerator: str) -> str:
    """Choose bf16 only where the hardware has it, since emulated bf16 is slower than fp32."""
    if accelerator == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    return "bf16-mixed" if cpu_has_bf16() else "32-true"


def _launched_devices(trainer: TrainerConfig) -> int | list[int]:
    """Return each node's devices under a launcher, and refuse settings that contradict the launcher's counts."""
    launcher = cluster_environment()
    nodes = launched_nodes()
    ranks_per_node, remainder = divmod(launcher.world_size(), nodes)
    if remainder or launcher.local_rank() >= ranks_per_node:
        raise WicexpError(f"{launcher_name()} must start as many processes on each node. Give it --ntasks-per-node.")
    if isinstance(trainer.devices, list):
        devices_agree = len(trainer.devices) == ranks_per_node
    else:
        devices_agree = trainer.devices in (1, ranks_per_node, *_ALL_DEVICES)
    if not devices_agree or trainer.num_nodes not in (1, nodes):
        raise WicexpError(
            f"{launcher_name()} started {ranks_per_node} processes on each of {nodes} nodes, which is not "
            f"trainer.devices={trainer.devices} trainer.num_nodes={trainer.num_nodes}. Leave those two keys out."
        )
    return trainer.devices if isinstance(trainer.devices, list) else ranks_per_node


def _count(devices: int | list[int]) -> int:
    return devices if isinstance(devices, int) else len(devices)


def _cpu_processes(devices: int | list[int]) -> int:
    count = _count(devices)
    max_processes = max(_CPU_PROCESSES_ALWAYS_ALLOWED, usable_cores())
    if count > max_processes:
        raise WicexpError(f"trainer.devices={count} would start that many CPU processes. Give {max_processes} at most.")
    return count


def _checked_gpus(devices: int | list[int], gpus: int) -> int | list[int]:
    needed = devices if isinstance(devices, int) else max(devices) + 1
    if needed > gpus:
        raise WicexpError(f"trainer.devices={devices}, but this machine has {gpus} CUDA devices.")
    return devices
