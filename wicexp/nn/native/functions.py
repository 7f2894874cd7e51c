"""The kernels as autograd functions."""

from ctypes import CDLL, Structure, byref, c_float, c_long, c_void_p
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from wicexp.nn.native.memory import Block


class _LstmShape(Structure):
    _fields_ = (
        *((name, c_long) for name in ("steps", "batch", "width", "cells", "threads", "training", "words")),
        ("sizes", c_void_p),
        ("ids", c_void_p),
        ("cell_clip", c_float),
        ("projection_clip", c_float),
    )


class _SoftmaxProblem(Structure):
    _fields_ = (
        *((name, c_long) for name in ("words", "width", "classes", "negatives", "threads")),
        ("tensors", c_void_p * 8),
    )


def _address(tensor: Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


def _addresses(tensors: Any) -> Any:
    return (c_void_p * len(tensors))(*(None if tensor is None else tensor.data_ptr() for tensor in tensors))


def _lstm_memory(library: CDLL, shape: _LstmShape, *, is_backward: bool) -> tuple[int, int]:
    saved, scratch = c_long(), c_long()
    library.lstm_memory(byref(shape), c_long(is_backward), byref(saved), byref(scratch))
    return saved.value, scratch.value


class _Lstm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, library: CDLL, options: tuple[Any, ...], sizes: Tensor, ids: Any, inputs: Tensor, *weights: Any
    ) -> Tensor:
        outputs = torch.empty_like(inputs) if ids is None else inputs.new_empty(*ids.shape, inputs.shape[1])
        _, steps, batch, width = outputs.shape
        cells, (is_training, *clips) = len(weights[0]) // 4, options
        shape = _LstmShape(steps, batch, width, cells, torch.get_num_threads(), is_training)
        shape.sizes, (shape.cell_clip, shape.projection_clip) = sizes.data_ptr(), clips
        if ids is not None:
            shape.words, shape.ids = len(inputs), ids.data_ptr()
        saved, scratch = map(Block, ("saved", "scratch"), _lstm_memory(library, shape, is_backward=False))
        library.lstm_forward(byref(shape), saved, scratch, _addresses(weights), _address(inputs), _address(outputs))
        ctx.save_for_backward(sizes, ids, *weights)
        ctx.library, ctx.shape, ctx.memory = library, shape, saved
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        (_, ids, *weights), saved, ctx.memory = ctx.saved_tensors, ctx.memory, None
        if saved is None:
            raise RuntimeError("The compiled LSTM allows one backward pass for each forward pass.")
        scratch = Block("scratch", _lstm_memory(ctx.library, ctx.shape, is_backward=True)[1])
        d_outputs = d_outputs.contiguous()
        d_inputs = d_outputs.new_empty(d_outputs.shape if ids is None else (2, ctx.shape.words, ctx.shape.width))
        d_weights = [None if weight is None else torch.empty_like(weight) for weight in weights]
        tensors = _addresses(weights), _address(d_outputs), _address(d_inputs), _addresses(d_weights)
        ctx.library.lstm_backward(byref(ctx.shape), saved, scratch, *tensors)
        return None, None, None, None, d_inputs if ids is None else d_inputs[0] + d_inputs[1], *d_weights


def lstm_layer(
    library: CDLL,
    directions: tuple[nn.Module, nn.Module],
    inputs: Tensor,
    lengths: Tensor,
    clips: tuple[float, float] = (0, 0),
    ids: Tensor | None = None,
) -> Tensor:
    """Run two one-layer `nn.LSTM`s on (2, steps, batch, width), whose rows have falling `lengths`. Padding gives 0.

    `clips` bound the cells and the projections, unless they are zero. Then there can be no backward pass.
    With (2, steps, batch) `ids`, the inputs are the table that they refer to. That is faster where words repeat.
    """
    weights: list[Tensor | None] = []
    for direction in directions:
        named = {name: parameter.contiguous() for name, parameter in direction.named_parameters()}
        bias = named["bias_ih_l0"] + named["bias_hh_l0"]
        weights += [named["weight_ih_l0"], named["weight_hh_l0"], bias, named.get("weight_hr_l0")]
    sizes = (lengths > torch.arange((inputs if ids is None else ids).shape[1])[:, None]).sum(1)
    if ids is not None:
        words, ids = ids.unique(return_inverse=True)
        inputs = inputs.index_select(0, words)
    return _Lstm.apply(library, (torch.is_grad_enabled(), *clips), sizes, ids, inputs.contiguous(), *weights)


class _SampledLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, library: CDLL, negatives: int, targets: Tensor, states: Tensor, weights: Tensor, offsets: Tensor
    ) -> Tensor:
        losses, gradients = states.new_empty(len(states)), [torch.empty_like(t) for t in (states, weights, offsets)]
        tensors = _addresses([states, weights, offsets, targets, losses, *gradients])
        problem, size = (
            _SoftmaxProblem(*states.shape, len(weights), negatives, torch.get_num_threads(), tensors),
            c_long(),
        )
        library.softmax_memory(byref(problem), byref(size))
        library.softmax_run(byref(problem), Block("scratch", size.value))
        ctx.save_for_backward(*gradients)
        return losses.sum()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *(gradient.mul_(d_loss) for gradient in ctx.saved_tensors)


def sampled_loss(
    library: CDLL, states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor, negatives: int
) -> Tensor:
    return _SampledLoss.apply(library, negatives, *(t.contiguous() for t in (targets, states, weights, offsets)))
