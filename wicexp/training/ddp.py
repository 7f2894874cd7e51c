"""DDP whose sums come out the same in a resumed run."""

from typing import Any

import torch
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor, distributed


class RepeatableDDP(DDPStrategy):
    """DDP regroups its buckets after a process's first step, and a gradient's place in its bucket decides the order in
    which the ranks' parts are added. From three ranks on that changes the rounding.

    So a module either has an `Exchange` of its own, or all its gradients go in one bucket, in a fixed order.
    """

    def __init__(self, *arguments: Any, is_exact: bool = True, **options: Any) -> None:
        """One bucket cannot overlap with the backward pass, so GPUs use it only if `is_exact`."""
        super().__init__(*arguments, **options)
        self._is_exact = is_exact

    def configure_ddp(self) -> None:
        super().configure_ddp()
        model: Any = self.model
        if getattr(self.lightning_module, "exchanges_gradients", False):
            model.require_backward_grad_sync = False
        elif self._is_exact and self.world_size > 2:
            model.register_comm_hook((list(model.parameters()), []), _average_at_the_end)


def _average_at_the_end(state: Any, bucket: distributed.GradBucket) -> torch.futures.Future[Tensor]:
    order, waiting = state
    done: torch.futures.Future[Tensor] = torch.futures.Future()
    waiting.append((dict(zip(bucket.parameters(), bucket.gradients(), strict=True)), bucket.buffer(), done))
    if bucket.is_last():
        found = {weights: gradient for some, _, _ in waiting for weights, gradient in some.items()}
        gradients = [found[weights] for weights in order if weights in found]
        flat = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
        distributed.all_reduce(flat)
        for gradient, mean in zip(gradients, flat.split(list(map(Tensor.numel, gradients))), strict=True):
            gradient.copy_(mean.view_as(gradient))
        while waiting:
            _, buffer, future = waiting.pop()
            future.set_result(buffer)
    return done
