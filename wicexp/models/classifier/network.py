"""The trainable modules over a frozen encoder: ELMo's scalar mix of layers, and a convolutional classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_WORD_VECTOR_LENGTH = 3
_EPSILON = 1e-6
_RUNNING_MEAN_MOMENTUM = 0.1
_RUNNING_MEAN_KEY = "usual"
"""The key of `TextCnn.running_mean` in checkpoints and in classifier.safetensors."""


class ScalarMix(nn.Module):
    """ELMo's weighted sum of layers, gamma * sum(softmax(s)[j] * layer[j]), with the paper's names."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.s = nn.Parameter(torch.zeros(layers))
        self.gamma = nn.Parameter(torch.ones(()))

    def forward(self, layers: Tensor) -> Tensor:
        """Sum over the first axis, from (layers, ...) to (...)."""
        return torch.tensordot(self.gamma * self.s.softmax(0), layers, dims=1)


class TextCnn(nn.Module):
    """The scalar mix, convolutions of several sizes, the maximum over positions, dropout, and a dense layer."""

    mean: Tensor
    """Each layer's mean vector over the training text, as (layers, width)."""
    whitening: Tensor
    """A fixed (width, width) whitening matrix, fitted on the training text. It makes the convolutions learn faster."""

    def __init__(
        self, layers: int, width: int, kernel_sizes: Sequence[int], filters: int, dropout: float = 0.0
    ) -> None:
        """`filters` is the number of filters for each kernel size."""
        super().__init__()
        self.kernel_sizes = list(kernel_sizes)
        self.filters = filters
        self._widest_kernel = max(kernel_sizes)
        feature_count = len(kernel_sizes) * filters
        self.mix = ScalarMix(layers)
        self.dropout = nn.Dropout(dropout)
        self.register_buffer("mean", torch.zeros(layers, width))
        self.register_buffer("whitening", torch.eye(width))
        self.convolutions = nn.ModuleList(nn.Conv1d(width, filters, size) for size in kernel_sizes)
        self.register_buffer(_RUNNING_MEAN_KEY, torch.zeros(feature_count))
        self.dense = nn.Linear(feature_count, 1)

    @property
    def running_mean(self) -> Tensor:
        """The moving average of the pooled features, which is subtracted before dropout.

        Max-pooled features have a large mean. Without centring, dropout's noise would hide how the texts differ.
        """
        return self.get_buffer(_RUNNING_MEAN_KEY)

    def forward(self, layers: Tensor, lengths: Tensor) -> Tensor:
        """Return each text's log-odds from (layers, texts, words, width), ignoring the values at padded positions."""
        is_padding = torch.arange(layers.shape[2], device=lengths.device) >= lengths[:, None]
        words = (self.mix(layers) - self.mix(self.mean)) @ self.whitening
        # Give all word vectors the same norm, or max pooling would nearly always pick a rare word with a large norm.
        scales = _WORD_VECTOR_LENGTH * self.mix.gamma * (words.square().sum(dim=2) + _EPSILON).rsqrt()
        words = words * scales.masked_fill(is_padding, 0)[..., None]
        # Pad both ends with zeros, so that windows can overhang the text, and even an empty text has windows.
        words = functional.pad(words, (0, 0, self._widest_kernel - 1, self._widest_kernel))
        window_counts = lengths + self._widest_kernel
        maxima = [
            _MaxPooledConvolution.apply(words, convolution.weight, window_counts) + convolution.bias
            for convolution in self.convolutions
        ]
        features = torch.cat(maxima, dim=1).relu()
        if self.training:
            is_first_batch = not self.running_mean.any()
            momentum = 1.0 if is_first_batch else _RUNNING_MEAN_MOMENTUM
            self.running_mean.lerp_(features.detach().mean(dim=0), momentum)
        return self.dense(self.dropout(features - self.running_mean))[:, 0]


class _MaxPooledConvolution(torch.autograd.Function):
    """A convolution's maximum over each text's first `window_counts` windows.

    Only one window of a text has a gradient for each filter, so the backward pass is two small sparse products.
    """

    @staticmethod
    def forward(ctx: Any, words: Tensor, weight: Tensor, window_counts: Tensor) -> Tensor:  # noqa: ANN401
        """Map (texts, words, width) and a (filters, width, kernel size) weight to (texts, filters)."""
        # As an image of height 1 with its channels last, the input needs no transposed copy.
        image = words[:, None].permute(0, 3, 1, 2)
        scores = functional.conv2d(image, weight[:, :, None])[:, :, 0].transpose(1, 2)
        is_past_the_end = torch.arange(scores.shape[1], device=window_counts.device) >= window_counts[:, None]
        scores.masked_fill_(is_past_the_end[..., None], -torch.inf)
        maxima, best_starts = scores.max(dim=1)
        ctx.save_for_backward(words, weight, best_starts)
        return maxima

    @staticmethod
    def backward(ctx: Any, maxima_gradient: Tensor) -> tuple[Tensor, Tensor, None]:  # noqa: ANN401
        """Return the gradients of the words and of the weight."""
        words, weight, best_starts = ctx.saved_tensors
        texts, length, width = words.shape
        filters, _, kernel_size = weight.shape
        # A sparse matrix links each word of a best window (a row) to the kernel position applied to it (a column).
        text_starts = torch.arange(texts, device=words.device) * length
        offsets_in_window = torch.arange(kernel_size, device=words.device)
        rows = (text_starts[:, None, None] + best_starts[..., None] + offsets_in_window).flatten()
        columns = torch.arange(filters * kernel_size, device=words.device).repeat(texts)
        links = torch.sparse_coo_tensor(
            torch.stack([rows, columns]),
            maxima_gradient.repeat_interleave(kernel_size),
            size=(texts * length, filters * kernel_size),
            check_invariants=False,
        )
        words_gradient = torch.sparse.mm(links, weight.transpose(1, 2).reshape(-1, width))
        flat_weight_gradient = torch.sparse.mm(links.t(), words.reshape(-1, width))
        weight_gradient = flat_weight_gradient.view(filters, kernel_size, width).transpose(1, 2)
        return words_gradient.view_as(words), weight_gradient, None
