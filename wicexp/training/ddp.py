"""Distributed data parallelism whose gradients are summed in the same order in a resumed run."""

import os
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor, distributed
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel
from typing_extensions import override

from wicexp.errors import WicexpError
from wicexp.training.hardware import Hardware


@runtime_checkable
class ExchangesGradients(Protocol):
    """A LightningModule that may average its gradients over the ranks itself, in place of DDP."""

    exchanges_gradients: bool


class RepeatableDDP(DDPStrategy):
    """A DDP strategy that gives the same bits whether or not the run was interrupted.

    DDP regroups its buckets after a process's first step, and a gradient's place in its bucket decides the order in
    which the ranks' terms are added. From three ranks on, that changes the rounding. So all gradients are averaged in
    one bucket, in a fixed order, unless the module exchanges its gradients itself.

    A single bucket is slower, since it cannot be sent during the backward pass. It is used only if `is_exact`.
    """

    def __init__(self, hardware: Hardware, *, is_exact: bool = True) -> None:
        super().__init__(parallel_devices=hardware.node_devices)
        self._hardware = hardware
        self._is_exact = is_exact

    @override
    def setup_distributed(self) -> None:
        if distributed.is_initialized():
            super().setup_distributed()
            return
        # The process group is going to use the same server, so the store is kept until that group exists.
        store = self._meet_other_ranks()
        self._require_same_hardware(store)
        super().setup_distributed()

    @override
    def configure_ddp(self) -> None:
        module = self.lightning_module
        assert module is not None
        if isinstance(module, ExchangesGradients) and module.exchanges_gradients:
            # Such a module needs nothing of DDP but equal weights at the start.
            for weights in module.parameters():
                distributed.broadcast(weights.data, src=0)
            return
        super().configure_ddp()
        assert isinstance(self.model, DistributedDataParallel)
        if self._is_exact and self.world_size > 2:
            one_bucket = _OneBucket(list(self.model.parameters()))
            self.model.register_comm_hook(state=one_bucket, hook=_average_at_the_end)

    def _meet_other_ranks(self) -> distributed.Store:
        """Connect to the job's key-value store, which needs neither NCCL nor Gloo."""
        self.set_world_ranks()
        assert self.cluster_environment is not None
        os.environ["MASTER_ADDR"] = self.cluster_environment.main_address
        os.environ["MASTER_PORT"] = str(self.cluster_environment.main_port)
        store, _, _ = next(distributed.rendezvous("env://", self.global_rank, self.world_size))
        return store

    def _require_same_hardware(self, store: distributed.Store) -> None:
        """Refuse ranks that differ from rank 0. Ranks on a CPU and on a GPU would wait for each other forever."""
        store.set(f"wicexp/hardware/{self.global_rank}", str(self._hardware))
        choices = [store.get(f"wicexp/hardware/{rank}").decode() for rank in range(self.world_size)]
        for rank, choice in enumerate(choices):
            if choice != choices[0]:
                raise WicexpError(
                    f"Rank 0 would train on {choices[0]}, but rank {rank} on {choice}. Use nodes of one kind, or set "
                    "trainer.accelerator and trainer.precision to what all of them have."
                )


class _WaitingBucket(NamedTuple):
    buffer: Tensor
    future: Future[Tensor]


class _OneBucket:
    """Collects the buckets of one backward pass, and averages them all at once."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self._parameters = parameters
        self._gradients: dict[Tensor, Tensor] = {}
        self._waiting: list[_WaitingBucket] = []

    def add(self, bucket: distributed.GradBucket) -> Future[Tensor]:
        """Take a bucket, and return the future that gives it back averaged."""
        future: Future[Tensor] = Future()
        self._gradients.update(zip(bucket.parameters(), bucket.gradients(), strict=True))
        self._waiting.append(_WaitingBucket(bucket.buffer(), future))
        return future

    def average(self) -> None:
        """Replace each gradient, which is a view of its bucket's buffer, by its mean over the ranks."""
        gradients = [self._gradients[parameter] for parameter in self._parameters if parameter in self._gradients]
        flat = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
        distributed.all_reduce(flat)
        means = flat.split([gradient.numel() for gradient in gradients])
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean.view_as(gradient))
        self._gradients.clear()
        while self._waiting:
            bucket = self._waiting.pop()
            bucket.future.set_result(bucket.buffer)


def _average_at_the_end(state: _OneBucket, bucket: distributed.GradBucket) -> Future[Tensor]:
    """Serve as DDP's communication hook: hold each bucket back, and average all buckets when the last arrives."""
    future = state.add(bucket)
    if bucket.is_last():
        state.average()
    return future
