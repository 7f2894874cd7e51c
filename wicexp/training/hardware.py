"""Choose devices and precision by what the machine really has."""

import os
from dataclasses import dataclass

import torch
from pytorch_lightning.plugins import MixedPrecision, Precision
from pytorch_lightning.plugins.environments import LightningEnvironment

from wicexp.data.corpus.workers import usable_cores
from wicexp.errors import WicexpError
from wicexp.nn.devices import failure_on, is_busy, warn_of_unusable_gpu
from wicexp.nn.native.library import cpu_has_bf16
from wicexp.training.config import PRECISIONS, TrainerConfig
from wicexp.training.launchers import cluster_environment, has_launcher, launched_nodes, launcher_name

_ALL_DEVICES = ("auto", -1)
_CPU_PROCESSES_ALWAYS_ALLOWED = 8
_USE_THE_CPU = "To train on the CPU, give trainer.accelerator=cpu."

DevicesSetting = int | list[int] | str
"""A value of `trainer.devices`: a count, the indices of GPUs, or "auto" for all GPUs."""


@dataclass(frozen=True)
class Hardware:
    """The devices that a training runs on.

    Each rank makes this choice for itself, from the settings and the number of GPUs, and probes only its own GPU.
    Only a job with a single rank may fall back to the CPU, so a fault in one GPU cannot make the ranks disagree.
    """

    node_devices: list[torch.device]
    """The device of each of this node's ranks."""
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
        devices = trainer.devices
        if has_launcher():
            devices = devices[:1] if isinstance(devices, list) else 1
        return cls._resolve(trainer, devices, nodes=1)

    @classmethod
    def _resolve(cls, trainer: TrainerConfig, devices: DevicesSetting, nodes: int) -> "Hardware":
        """Replace each `auto` by what this machine has, and make this rank's GPU the current one."""
        gpus = _working_gpus(trainer, devices, nodes)
        if gpus:
            # From here on, the plain name "cuda" means this rank's own GPU.
            torch.cuda.set_device(_own_device(gpus))
        node_devices = gpus or [torch.device("cpu")] * _cpu_processes(devices)
        precision = PRECISIONS.get(trainer.precision) or _best_precision(node_devices[0].type)
        return cls(node_devices, nodes, precision)

    @property
    def accelerator(self) -> str:
        """Lightning's name for the kind of device: "cuda" or "cpu"."""
        return self.node_devices[0].type

    @property
    def device(self) -> torch.device:
        """This rank's device."""
        return _own_device(self.node_devices)

    @property
    def ranks(self) -> int:
        """The number of processes, over all nodes."""
        return self.nodes * len(self.node_devices)

    @property
    def lightning_devices(self) -> int | list[int]:
        """The Trainer's argument `devices`, which must not repeat a GPU. The strategy gets `node_devices` itself."""
        if self.accelerator == "cpu":
            return len(self.node_devices)
        return list(dict.fromkeys(device.index for device in self.node_devices))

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
        return self.device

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


def _own_device(node_devices: list[torch.device]) -> torch.device:
    return node_devices[cluster_environment().local_rank()] if len(node_devices) > 1 else node_devices[0]


def _working_gpus(trainer: TrainerConfig, devices: DevicesSetting, nodes: int) -> list[torch.device]:
    """Return the GPU of each of this node's ranks, or an empty list for the CPU."""
    if trainer.accelerator == "cpu":
        return []
    gpu_setting = None
    if trainer.accelerator != "auto":
        gpu_setting = f"trainer.accelerator={trainer.accelerator}"
    elif isinstance(devices, list):
        gpu_setting = f"trainer.devices={devices} names GPUs"

    visible_count = torch.cuda.device_count()
    if visible_count == 0:
        if gpu_setting:
            raise WicexpError(f"{gpu_setting}, but PyTorch finds no CUDA device here that works. {_USE_THE_CPU}")
        return []

    gpus = [torch.device("cuda", index) for index in _gpu_indices(devices, visible_count)]
    own_gpu = _own_device(gpus)
    failure = failure_on(str(own_gpu))
    if failure is None:
        return gpus
    if is_busy(failure):
        raise WicexpError(
            f"GPU {own_gpu.index} is in use: {failure.rstrip('.')}. Name free ones, as in trainer.devices=[1]."
        )
    has_several_ranks = len(gpus) * nodes > 1
    if gpu_setting or has_several_ranks:
        raise WicexpError(f"PyTorch cannot use GPU {own_gpu.index}: {failure.rstrip('.')}. {_USE_THE_CPU}")
    warn_of_unusable_gpu(failure)
    return []


def _gpu_indices(devices: DevicesSetting, visible_count: int) -> list[int]:
    """Return the index of each rank's GPU on this node, among the GPUs that this process sees."""
    if isinstance(devices, list):
        indices = devices
    elif isinstance(devices, str) or devices in _ALL_DEVICES:
        indices = list(range(visible_count))
    elif visible_count == 1 and has_launcher() and launcher_name() == "srun":
        indices = [0] * devices  # Under --gpus-per-task=1, each task sees only its own GPU, as number 0.
    else:
        indices = list(range(devices))
    if max(indices) < visible_count:
        return indices
    if has_launcher() and not isinstance(devices, list):
        raise WicexpError(
            f"{launcher_name()} started {len(indices)} processes on this node, which has {visible_count} CUDA devices. "
            "Each process needs one."
        )
    raise WicexpError(f"trainer.devices={devices}, but this machine has {visible_count} CUDA devices.")


def _cpu_processes(devices: DevicesSetting) -> int:
    if isinstance(devices, str) or devices in _ALL_DEVICES:
        return 1
    count = devices if isinstance(devices, int) else len(devices)
    max_processes = max(_CPU_PROCESSES_ALWAYS_ALLOWED, usable_cores())
    if count > max_processes:
        raise WicexpError(f"trainer.devices={count} would start that many CPU processes. Give {max_processes} at most.")
    return count
