"""DDP whose sums come out the same in a resumed run."""

from typing import Any

import torch
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor, distributed


class RepeatableDDP(DDPStrategy):
    """DDP regroups its buckets after a process's first step, and a gradient's place in its bucket decides the order in
    which the ranks' parts are added. From three ranks on that changes the rounding, so each gradient is summed alone.
    """

    def __init__(self, is_exact: bool = True, **options: Any) -> None:
        """Summing each alone cannot overlap with the backward pass, so GPUs do it only if `is_exact`."""
        super().__init__(**options)
        self._is_exact = is_exact

    def configure_ddp(self) -> None:
        super().configure_ddp()
        if self._is_exact and self.world_size > 2:
            model: Any = self.model
            model.register_comm_hook(None, _average_each_alone)


def _average_each_alone(state: object, bucket: distributed.GradBucket) -> torch.futures.Future[Tensor]:
    for gradient in bucket.gradients():
        distributed.all_reduce(gradient.div_(distributed.get_world_size()))
    done: torch.futures.Future[Tensor] = torch.futures.Future()
    done.set_result(bucket.buffer())
    return done
