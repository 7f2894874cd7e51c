"""Average gradients over the ranks in a few fixed buckets, each sent while the backward pass goes on."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, distributed


class Exchange:
    """One backward pass's. A gradient's place in its bucket decides the order in which the ranks' parts are added.

    The places are the same in every step, so a resumed run adds them alike.
    """

    def __init__(self, buckets: Sequence[Sequence[Tensor]]) -> None:
        """The buckets come in the order in which their gradients will be ready."""
        self._buckets = list(filter(None, ([leaf for leaf in bucket if leaf.requires_grad] for bucket in buckets)))
        self._ready: set[Tensor] = set()
        self._sent: list[tuple[Tensor, Any]] = []
        leaves = (leaf for bucket in self._buckets for leaf in bucket)
        self._hooks = [leaf.register_post_accumulate_grad_hook(self._on_ready) for leaf in leaves]

    def finish(self) -> None:
        """Give each tensor its mean gradient."""
        for hook in self._hooks:
            hook.remove()
        for bucket, (flat, work) in zip(self._buckets, self._sent, strict=True):
            work.wait()
            for leaf, mean in zip(bucket, flat.split([leaf.numel() for leaf in bucket]), strict=True):
                leaf.grad = mean.view_as(leaf)

    def _on_ready(self, leaf: Tensor) -> None:
        self._ready.add(leaf)
        for bucket in self._buckets[len(self._sent) :]:
            if not self._ready.issuperset(bucket):
                break
            flat = torch.cat([leaf.grad.flatten() for leaf in bucket if leaf.grad is not None])
            flat /= distributed.get_world_size()
            self._sent.append((flat, distributed.all_reduce(flat, async_op=True)))
