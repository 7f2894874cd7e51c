"""Average gradients over the ranks in a few fixed buckets, each sent while the backward pass continues."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, distributed


class _SentBucket(NamedTuple):
    flat_gradients: Tensor
    all_reduce: distributed.Work


class GradientExchange:
    """The exchange of the gradients of one backward pass.

    A gradient's place in its bucket decides the order in which the ranks' terms are added. The places are the same in
    every step, so a resumed run adds them alike. Give the buckets in the order in which their gradients will be ready.
    """

    def __init__(self, buckets: Sequence[Sequence[Tensor]]) -> None:
        self._buckets: list[list[Tensor]] = []
        for bucket in buckets:
            leaves = [leaf for leaf in bucket if leaf.requires_grad]
            if leaves:
                self._buckets.append(leaves)
        self._ready: set[Tensor] = set()
        self._sent: list[_SentBucket] = []
        self._hooks = [
            leaf.register_post_accumulate_grad_hook(self._on_ready) for bucket in self._buckets for leaf in bucket
        ]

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
        """Send, in order, each bucket whose gradients are now all there."""
        self._ready.add(ready_leaf)
        for bucket in self._buckets[len(self._sent) :]:
            if not self._ready.issuperset(bucket):
                break
            flat = torch.cat([leaf.grad.flatten() for leaf in bucket if leaf.grad is not None])
            flat /= distributed.get_world_size()
            self._sent.append(_SentBucket(flat, distributed.all_reduce(flat, async_op=True)))
