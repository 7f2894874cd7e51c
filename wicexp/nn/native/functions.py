"""The compiled kernels as autograd functions. A name that starts with `d_` is a gradient."""

from collections.abc import Sequence
from ctypes import CDLL, Array, Structure, byref, c_float, c_long, c_void_p
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from typing_extensions import override

from wicexp.nn.native.memory import WorkingMemory

_GATES = 4


class _LstmShape(Structure):
    """The struct LstmShape of lstm.h."""

    _fields_ = (
        ("steps", c_long),
        ("batch", c_long),
        ("width", c_long),
        ("cells", c_long),
        ("threads", c_long),
        ("training", c_long),
        ("words", c_long),
        ("sizes", c_void_p),
        ("ids", c_void_p),
        ("cell_clip", c_float),
        ("projection_clip", c_float),
    )


class _SoftmaxProblem(Structure):
    """The struct SoftmaxProblem of softmax.h."""

    _fields_ = (
        ("words", c_long),
        ("width", c_long),
        ("classes", c_long),
        ("negatives", c_long),
        ("threads", c_long),
        ("tensors", c_void_p * 8),
    )


class _LstmOptions(NamedTuple):
    library: CDLL
    is_training: bool
    cell_clip: float
    projection_clip: float


def _address(tensor: Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


def _addresses(tensors: Sequence[Tensor | None]) -> Array[c_void_p]:
    """Make a C array of pointers to the tensors' data, with a null pointer for None."""
    pointers = [None if tensor is None else tensor.data_ptr() for tensor in tensors]
    return (c_void_p * len(pointers))(*pointers)


def _lstm_memory(library: CDLL, shape: _LstmShape, *, is_backward: bool) -> tuple[int, int]:
    """Return the memory that a pass needs: (bytes saved for the backward pass, bytes of scratch space)."""
    saved_bytes = c_long()
    scratch_bytes = c_long()
    library.lstm_memory(byref(shape), c_long(is_backward), byref(saved_bytes), byref(scratch_bytes))
    return saved_bytes.value, scratch_bytes.value


class _Lstm(torch.autograd.Function):
    """One layer of both directions. With `ids`, `inputs` is an embedding matrix that the ids index."""

    @staticmethod
    @override
    def forward(
        ctx: Any, options: _LstmOptions, batch_sizes: Tensor, ids: Tensor | None, inputs: Tensor, *weights: Any
    ) -> Tensor:
        outputs = torch.empty_like(inputs) if ids is None else inputs.new_empty(*ids.shape, inputs.shape[1])
        _, steps, batch, width = outputs.shape
        shape = _LstmShape(
            steps=steps,
            batch=batch,
            width=width,
            cells=len(weights[0]) // _GATES,
            threads=torch.get_num_threads(),
            training=options.is_training,
            sizes=batch_sizes.data_ptr(),
            cell_clip=options.cell_clip,
            projection_clip=options.projection_clip,
        )
        if ids is not None:
            shape.words = len(inputs)
            shape.ids = ids.data_ptr()
        library = options.library
        saved_bytes, scratch_bytes = _lstm_memory(library, shape, is_backward=False)
        saved = WorkingMemory("saved", saved_bytes)
        scratch = WorkingMemory("scratch", scratch_bytes)
        library.lstm_forward(byref(shape), saved, scratch, _addresses(weights), _address(inputs), _address(outputs))
        # `shape` holds raw pointers into `batch_sizes` and `ids`, so both must stay alive until the backward pass.
        ctx.save_for_backward(batch_sizes, ids, *weights)
        ctx.library = library
        ctx.shape = shape
        ctx.memory = saved
        return outputs

    @staticmethod
    @once_differentiable
    @override
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        _, ids, *weights = ctx.saved_tensors
        saved = ctx.memory
        if saved is None:
            raise RuntimeError("The compiled LSTM allows one backward pass for each forward pass.")
        ctx.memory = None
        _, scratch_bytes = _lstm_memory(ctx.library, ctx.shape, is_backward=True)
        scratch = WorkingMemory("scratch", scratch_bytes)
        d_outputs = d_outputs.contiguous()
        # With ids, each direction returns a gradient for the whole embedding matrix.
        d_inputs_shape = d_outputs.shape if ids is None else (2, ctx.shape.words, ctx.shape.width)
        d_inputs = d_outputs.new_empty(d_inputs_shape)
        d_weights = [None if weight is None else torch.empty_like(weight) for weight in weights]
        ctx.library.lstm_backward(
            byref(ctx.shape),
            saved,
            scratch,
            _addresses(weights),
            _address(d_outputs),
            _address(d_inputs),
            _addresses(d_weights),
        )
        if ids is not None:
            d_inputs = d_inputs[0] + d_inputs[1]  # Both directions read the same embeddings.
        return None, None, None, d_inputs, *d_weights


def lstm_layer(
    library: CDLL,
    directions: tuple[nn.Module, nn.Module],
    inputs: Tensor,
    lengths: Tensor,
    clips: tuple[float, float] = (0, 0),
    ids: Tensor | None = None,
) -> Tensor:
    """Run two one-layer `nn.LSTM`s, and return (2, steps, batch, width) outputs that are 0 at padding.

    Args:
        library: The compiled kernels.
        directions: The forward and the backward LSTM.
        inputs: (2, steps, batch, width) vectors or, with `ids`, an embedding matrix.
        lengths: The steps of each row before its padding. The rows are sorted from the longest down.
        clips: The clipping bounds for (cells, projections), or 0 for none. Clipping supports no backward pass.
        ids: (2, steps, batch) row indices into the embedding matrix. Passing ids is faster when words repeat.
    """
    weights: list[Tensor | None] = []
    for direction in directions:
        parameters = {name: parameter.contiguous() for name, parameter in direction.named_parameters()}
        bias = parameters["bias_ih_l0"] + parameters["bias_hh_l0"]
        weights += [parameters["weight_ih_l0"], parameters["weight_hh_l0"], bias, parameters.get("weight_hr_l0")]
    steps = inputs.shape[1] if ids is None else ids.shape[1]
    batch_sizes = (lengths > torch.arange(steps)[:, None]).sum(dim=1)  # The number of rows still running at each step.
    if ids is not None:
        distinct_ids, ids = ids.unique(return_inverse=True)
        inputs = inputs.index_select(0, distinct_ids)
    cell_clip, projection_clip = clips
    options = _LstmOptions(library, torch.is_grad_enabled(), cell_clip, projection_clip)
    return _Lstm.apply(options, batch_sizes, ids, inputs.contiguous(), *weights)


class _SampledLoss(torch.autograd.Function):
    """The kernel computes the gradients together with the loss, so the backward pass only scales them."""

    @staticmethod
    @override
    def forward(
        ctx: Any, library: CDLL, negatives: int, targets: Tensor, states: Tensor, weights: Tensor, offsets: Tensor
    ) -> Tensor:
        losses = states.new_empty(len(states))
        gradients = [torch.empty_like(tensor) for tensor in (states, weights, offsets)]
        problem = _SoftmaxProblem(
            words=len(states),
            width=states.shape[1],
            classes=len(weights),
            negatives=negatives,
            threads=torch.get_num_threads(),
            tensors=_addresses([states, weights, offsets, targets, losses, *gradients]),
        )
        scratch_bytes = c_long()
        library.softmax_memory(byref(problem), byref(scratch_bytes))
        library.softmax_run(byref(problem), WorkingMemory("scratch", scratch_bytes.value))
        ctx.save_for_backward(*gradients)
        return losses.sum()

    @staticmethod
    @once_differentiable
    @override
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        d_states, d_weights, d_offsets = (gradient.mul_(d_loss) for gradient in ctx.saved_tensors)
        return None, None, None, d_states, d_weights, d_offsets


def sampled_loss(
    library: CDLL, states: Tensor, targets: Tensor, weights: Tensor, offsets: Tensor, negatives: int
) -> Tensor:
    """Compute `nn.softmax.sampled_loss` with the compiled kernel."""
    return _SampledLoss.apply(
        library, negatives, targets.contiguous(), states.contiguous(), weights.contiguous(), offsets.contiguous()
    )
