"""What is trained on top of a frozen encoder: ELMo's mix of layers, and a convolutional classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_LENGTH = 3


class ScalarMix(nn.Module):
    """gamma * sum(softmax(s)[j] * layer[j])."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.s, self.gamma = nn.Parameter(torch.zeros(layers)), nn.Parameter(torch.ones(()))

    def forward(self, layers: Tensor) -> Tensor:
        """From (layers, ...) to (...)."""
        return torch.tensordot(self.gamma * self.s.softmax(0), layers, 1)


class TextCnn(nn.Module):
    """The mix, convolutions of several widths, the maximum over positions, dropout, and a dense layer."""

    mean: Tensor
    whitening: Tensor
    usual: Tensor

    def __init__(self, layers: int, width: int, spans: Sequence[int], filters: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape = {"layers": layers, "width": width, "spans": list(spans), "filters": filters}
        self.mix, self.dropout, self._widest = ScalarMix(layers), nn.Dropout(dropout), max(spans)
        # Fixed from the training text. The convolutions learn far faster from whitened vectors.
        self.register_buffer("mean", torch.zeros(layers, width))
        self.register_buffer("whitening", torch.eye(width))
        self.convolutions = nn.ModuleList(nn.Conv1d(width, filters, span) for span in spans)
        self.register_buffer("usual", torch.zeros(len(spans) * filters))
        self.dense = nn.Linear(len(spans) * filters, 1)

    def forward(self, layers: Tensor, lengths: Tensor) -> Tensor:
        """The log-odds for each text, from (layers, texts, words, width), whatever the padding holds."""
        is_padding = torch.arange(layers.shape[2], device=lengths.device) >= lengths[:, None]
        words, margin = (self.mix(layers) - self.mix(self.mean)) @ self.whitening, self._widest
        # Of equal length, or the maximum would nearly always fall on some rare word with a long vector.
        scales = _LENGTH * self.mix.gamma * (words.square().sum(2) + 1e-6).rsqrt()
        words = functional.pad(words * scales.masked_fill(is_padding, 0)[..., None], (0, 0, margin - 1, margin))
        features = [_BestWindows.apply(words, conv.weight, lengths + margin) + conv.bias for conv in self.convolutions]
        pooled = torch.cat(features, 1).relu()
        # A maximum over many words is always large. Dropout's noise would drown the little by which texts differ.
        if self.training:
            self.usual.lerp_(pooled.detach().mean(0), 0.1 if self.usual.any() else 1.0)
        return self.dense(self.dropout(pooled - self.usual))[:, 0]


class _BestWindows(torch.autograd.Function):
    """A convolution's maximum over each text's first `counts` windows.

    Only one window of a text has a gradient for each filter, so the backward pass is two small sparse products.
    """

    @staticmethod
    def forward(ctx: Any, words: Tensor, weight: Tensor, counts: Tensor) -> Tensor:
        scores = functional.conv2d(words[:, None].permute(0, 3, 1, 2), weight[:, :, None])[:, :, 0].transpose(1, 2)
        scores.masked_fill_(
            (torch.arange(scores.shape[1], device=counts.device) >= counts[:, None])[..., None], -torch.inf
        )
        best, starts = scores.max(1)
        ctx.save_for_backward(words, weight, starts)
        return best

    @staticmethod
    def backward(ctx: Any, d_best: Tensor) -> tuple[Tensor, Tensor, None]:
        words, weight, starts = ctx.saved_tensors
        (texts, length, width), (filters, _, span) = words.shape, weight.shape
        steps = torch.arange(max(texts, filters * span), device=words.device)
        rows = (steps[:texts, None, None] * length + starts[..., None] + steps[:span]).flatten()
        places = torch.stack([rows, steps[: filters * span].repeat(texts)])
        values = d_best.repeat_interleave(span).flatten()
        used = torch.sparse_coo_tensor(places, values, (texts * length, filters * span), check_invariants=False)
        d_words = torch.sparse.mm(used, weight.transpose(1, 2).reshape(-1, width))
        d_weight = torch.sparse.mm(used.t(), words.reshape(-1, width))
        return d_words.view_as(words), d_weight.view(filters, span, width).transpose(1, 2), None
