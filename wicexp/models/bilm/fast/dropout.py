"""Dropout whose masks are drawn before a CUDA graph runs, so that they are the masks of the plain step."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class PresetDropout(nn.Module):
    """A stand-in for `nn.Dropout` that applies the masks given to `start`, one in each call."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self._rate = rate
        self._masks: Iterator[Tensor] = iter(())

    def draw(self, masks: Sequence[Tensor], shapes: Sequence[tuple[int, ...]]) -> None:
        """Fill the boolean masks of a padded batch. `shapes` are the masks' shapes without the padding."""
        for mask, shape in zip(masks, shapes, strict=True):
            kept = functional.dropout(torch.ones(shape, device=mask.device), self._rate)
            without_padding = tuple(slice(size) for size in shape)
            mask[without_padding] = kept

    def start(self, masks: Sequence[Tensor]) -> None:
        """Set the masks of the coming forward pass."""
        self._masks = iter(masks)

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the next mask, and scale the values that are kept."""
        if not self._rate:
            return inputs
        return inputs * next(self._masks) / (1 - self._rate)
