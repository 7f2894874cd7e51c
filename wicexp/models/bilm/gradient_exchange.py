"""Average gradients over the ranks in a few fixed buckets, each sent while the backward pass continues."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, distributed


class _SentBucket(NamedTuple):
    flat_gradients: Tensor
    all_reduce: distributed.Work


class GradientExchange:
    """Averages the gradients of one backward pass over the ranks.

    A gradient's position in its bucket decides the order of the floating-point additions. The positions are the same in
    every step, so a resumed run gives the same bits. List the buckets in the order in which their gradients get ready.
    """

    def __init__(self, buckets: Sequence[Sequence[Tensor]]) -> None:
        self._buckets: list[list[Tensor]] = []
        for bucket in buckets:
            leaves = [leaf for leaf in bucket if leaf.requires_grad]
            if leaves:
                self._buckets.append(leaves)
        self._ready: set[Tensor] = set()
        self._sent: list[_SentBucket] = []
        all_leaves = [leaf for bucket in self._buckets for leaf in bucket]
        self._hooks = [leaf.register_post_accumulate_grad_hook(self._on_ready) for leaf in all_leaves]

    def finish(self) -> None:
        """Wait for all buckets, and give each tensor its mean gradient."""
        for hook in self._hooks:
            hook.remove()
        for bucket, sent in zip(self._buckets, self._sent, strict=True):
            sent.all_reduce.wait()
            means = sent.flat_gradients.split([leaf.numel() for leaf in bucket])
            for leaf, mean in zip(bucket, means, strict=True):
                leaf.grad = mean.view_as(leaf)

    def _on_ready(self, ready_leaf: Tensor) -> None:
        """Record that a tensor has its gradient, and start the all-reduce of each complete bucket, in order."""
        self._ready.add(ready_leaf)
        for bucket in self._buckets[len(self._sent) :]:
            if not self._ready.issuperset(bucket):
                break
            flat = torch.cat([leaf.grad.flatten() for leaf in bucket if leaf.grad is not None])
            flat /= distributed.get_world_size()
            self._sent.append(_SentBucket(flat, distributed.all_reduce(flat, async_op=True)))
