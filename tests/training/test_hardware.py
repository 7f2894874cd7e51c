"""The choice of devices, on made-up GPUs."""

from types import SimpleNamespace

import pytest
import torch
from support.running import refusal

from wicexp.errors import WicexpError
from wicexp.nn.devices import full_precision, usable_device
from wicexp.training import hardware
from wicexp.training.config import TrainerConfig
from wicexp.training.ddp import RepeatableDDP
from wicexp.training.hardware import Hardware
from wicexp.training.launchers import cluster_environment

FULL = "CUDA error: out of memory"
BROKEN = "The NVIDIA driver on your system is too old"


@pytest.fixture
def machine(monkeypatch):
    """A machine with four GPUs, which records the GPUs that are probed or made current."""
    machine = SimpleNamespace(count=4, faults={}, touched=set())

    def probe(device):
        machine.touched.add(device)
        return machine.faults.get(device)

    monkeypatch.setattr(hardware, "failure_on", probe)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: machine.count)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: machine.touched.add(str(device)))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    return machine


def start_with_srun(monkeypatch, rank, tasks):
    variables = {"JOB_ID": 7, "STEP_ID": 0, "NNODES": 1, "NODEID": 0, "NTASKS": tasks, "PROCID": rank, "LOCALID": rank}
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))


@pytest.mark.parametrize(("rank", "own_gpu"), [(0, "cuda:2"), (1, "cuda:3")])
def test_a_rank_touches_only_its_own_gpu(machine, monkeypatch, rank, own_gpu):
    machine.faults = {"cuda:0": FULL, "cuda:1": FULL}
    monkeypatch.setenv("LOCAL_RANK", str(rank))
    chosen = Hardware.choose(TrainerConfig(devices=[2, 3], precision="auto"))
    assert (str(chosen), str(chosen.device), chosen.lightning_devices) == ("2 GPUs, bf16-mixed", own_gpu, [2, 3])
    assert machine.touched == {own_gpu}


@pytest.mark.parametrize(
    ("settings", "rank"),
    [
        ({"devices": 2}, 0),
        ({"devices": 2}, 1),
        ({"devices": "auto"}, 1),
        ({"devices": [0]}, 0),
        ({"accelerator": "gpu"}, 0),
    ],
)
def test_named_or_several_gpus_never_turn_into_cpu_processes(machine, monkeypatch, settings, rank):
    machine.faults = {f"cuda:{rank}": BROKEN}
    monkeypatch.setenv("LOCAL_RANK", str(rank))
    with pytest.raises(WicexpError, match=f"cannot use GPU {rank}: {BROKEN}"):
        Hardware.choose(TrainerConfig(**settings))


def test_a_list_needs_gpus_and_a_count_does_not(machine):
    machine.count = 0
    with pytest.raises(WicexpError, match=r"trainer.devices=\[0, 1\] names GPUs"):
        Hardware.choose(TrainerConfig(devices=[0, 1]))
    assert str(Hardware.choose(TrainerConfig(devices=2))) == "2 CPU processes, 32-true"


@pytest.mark.parametrize("devices", [[1, 1], [-1, 0]])
def test_a_list_names_different_gpus(devices):
    with pytest.raises(WicexpError, match="different GPUs"):
        TrainerConfig(devices=devices)


def test_the_default_gpu_gives_way_to_the_cpu_if_it_is_broken_but_not_if_it_is_full(machine):
    machine.faults = {"cuda:0": BROKEN}
    assert Hardware.choose(TrainerConfig()).accelerator == "cpu"
    machine.faults = {"cuda:0": FULL}
    with pytest.raises(WicexpError, match="GPU 0 is in use"):
        Hardware.choose(TrainerConfig())


@pytest.mark.parametrize(("visible", "own_gpu"), [(1, "cuda:0"), (4, "cuda:3")], ids=["per task", "per node"])
def test_srun_may_show_a_task_only_its_own_gpu(machine, monkeypatch, visible, own_gpu):
    machine.count = visible
    start_with_srun(monkeypatch, rank=3, tasks=4)
    chosen = Hardware.choose(TrainerConfig())
    strategy = RepeatableDDP(chosen)
    strategy.cluster_environment = cluster_environment()
    assert (str(strategy.root_device), strategy.num_processes, chosen.ranks) == (own_gpu, 4, 4)
    assert chosen.lightning_devices == list(range(visible))
    assert machine.touched == {own_gpu}


def test_a_launcher_with_too_few_gpus_is_named(machine, monkeypatch):
    machine.count = 2
    start_with_srun(monkeypatch, rank=0, tasks=4)
    with pytest.raises(WicexpError, match="srun started 4 processes on this node, which has 2 CUDA devices"):
        Hardware.choose(TrainerConfig())


def test_a_later_training_under_a_launcher_stays_on_a_named_gpu(machine, monkeypatch):
    start_with_srun(monkeypatch, rank=0, tasks=2)
    assert Hardware.on_this_machine(TrainerConfig(devices=[2, 3])).node_devices == [torch.device("cuda:2")]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine whose CUDA does not work")
def test_encoding_leaves_a_gpu_that_does_not_work_unless_it_is_named(monkeypatch, trained):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert usable_device("auto") == "cpu"
    assert "device='cuda'" in refusal("evaluate", f"model_dir={trained}", "device=cuda")


@pytest.fixture
def backends():
    backends = [torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul]
    defaults = [backend.fp32_precision for backend in backends]
    yield backends
    for backend, default in zip(backends, defaults, strict=True):
        backend.fp32_precision = default


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize("callers_precision", ["tf32", "ieee"])
def test_full_precision_turns_tf32_off_and_restores_the_callers_settings(backends, callers_precision):
    for backend in backends:
        backend.fp32_precision = callers_precision
    with full_precision(torch.device("cuda")):
        assert [backend.fp32_precision for backend in backends] == ["ieee"] * 3
    assert [backend.fp32_precision for backend in backends] == [callers_precision] * 3


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_backends_still_follow_the_global_precision_afterwards(backends):
    for backend in backends:
        backend.fp32_precision = "none"
    try:
        torch.backends.fp32_precision = "tf32"
        with full_precision(torch.device("cuda")):
            assert [backend.fp32_precision for backend in backends] == ["ieee"] * 3
        torch.backends.fp32_precision = "ieee"
        assert [backend.fp32_precision for backend in backends] == ["ieee"] * 3
    finally:
        torch.backends.fp32_precision = "none"
