"""Speed up any network's linear layers on a CPU with oneDNN, either in the weights' precision or in int8."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from wicexp.errors import WicexpError
from wicexp.nn.native.library import cpu_has_bf16

LinearKernel = Callable[[Tensor], Tensor]
"""A function that computes one linear layer, from (rows, inputs) to (rows, outputs)."""

_TYPICAL_ROWS = 512
"""oneDNN lays the weights out for batches of about this size."""
_ROWS_WORTH_PACKING = 64
"""Packing converts weights to oneDNN's layout. It pays off from this many input rows."""
_INT8_MAX = 127
_INT7_MAX = 63
_UINT8_ZERO = 128


class _Calibration(NamedTuple):
    """What quantising a layer needs besides its weights."""

    input_peaks: Tensor
    """The largest absolute value of each input channel."""
    bias: Tensor | None


def has_int8() -> bool:
    """Whether this build of PyTorch has oneDNN, which the int8 kernels need."""
    return bool(torch.backends.mkldnn.is_available())


class FastLinears(TorchFunctionMode):
    """A context manager that replaces `functional.linear` with faster kernels. The weights must no longer change.

    A layer is identified by its weight tensor, so this works on any network without changing its modules.
    """

    def __init__(self) -> None:
        super().__init__()
        self._packed_kernels: dict[Tensor, LinearKernel] = {}
        self._int8_kernels: dict[Tensor, LinearKernel] = {}
        self._calibrations: dict[Tensor, _Calibration] = {}
        self._is_calibrating = False

    def __reduce__(self) -> tuple[type["FastLinears"], tuple[()]]:
        return FastLinears, ()  # A copy starts empty, since oneDNN's packed weights cannot be pickled.

    def quantise(self, probe: Callable[[], object]) -> None:
        """Switch to int8. `probe` runs the network on a fixed text, to measure each layer's largest inputs."""
        if not has_int8():
            raise WicexpError("precision=int8 needs oneDNN, which this build of PyTorch lacks. Give precision=32.")
        self._packed_kernels = {}
        self._calibrations = {}
        self._is_calibrating = True
        with self, torch.no_grad():
            probe()
            self._int8_kernels = {
                weight: _int8_kernel(weight, calibration) for weight, calibration in self._calibrations.items()
            }
        self._is_calibrating = False

    @property
    def int8_layers(self) -> int:
        """The number of layers that run in int8."""
        return len(self._int8_kernels)

    def keep_accurate(self, error: Callable[[], float], largest_error: float) -> None:
        """Switch layers back to fp32, the most harmful first, until `error()` is at most `largest_error`.

        `error` runs the network and measures how far its output is from fp32.
        """
        with self, torch.no_grad():
            if error() <= largest_error:
                return
            # Measure each layer's harm by running only that layer in int8.
            all_kernels = self._int8_kernels
            error_by_layer = {}
            for weight, kernel in all_kernels.items():
                self._int8_kernels = {weight: kernel}
                error_by_layer[weight] = error()
            self._int8_kernels = dict(all_kernels)
            most_harmful_first = sorted(error_by_layer, key=lambda weight: error_by_layer[weight], reverse=True)
            for weight in most_harmful_first:
                del self._int8_kernels[weight]
                if error() <= largest_error:
                    break

    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        """Intercept each PyTorch call in the context. Only `functional.linear(inputs, weight, bias)` is replaced."""
        is_linear = func is functional.linear and not kwargs
        is_cpu_layer = is_linear and isinstance(args[1], nn.Parameter) and args[1].is_cpu
        if not is_cpu_layer:
            return func(*args, **(kwargs or {}))
        inputs, weight = args[:2]
        bias = args[2] if len(args) > 2 else None
        rows = inputs.reshape(-1, inputs.shape[-1])
        if self._is_calibrating:
            self._record_input_peaks(weight, bias, rows)
            return func(*args)
        kernel = self._kernel_for(weight, bias, len(rows))
        if kernel is None:
            return func(*args)
        return kernel(rows).view(*inputs.shape[:-1], -1)

    def _record_input_peaks(self, weight: Tensor, bias: Tensor | None, rows: Tensor) -> None:
        peaks = rows.abs().amax(dim=0)
        if weight in self._calibrations:
            peaks = peaks.maximum(self._calibrations[weight].input_peaks)
        self._calibrations[weight] = _Calibration(peaks, bias)

    def _kernel_for(self, weight: Tensor, bias: Tensor | None, row_count: int) -> LinearKernel | None:
        """Return the layer's fast kernel, or None to leave it to PyTorch."""
        if self._int8_kernels:
            return self._int8_kernels.get(weight)
        if weight not in self._packed_kernels and _gains_from_packing(weight, row_count):
            self._packed_kernels[weight] = _packed_kernel(weight, bias)
        return self._packed_kernels.get(weight)


def _gains_from_packing(weight: Tensor, row_count: int) -> bool:
    """Say whether oneDNN's packed kernel is faster than PyTorch's for this layer and number of input rows."""
    if weight.dtype == torch.bfloat16:
        # The two kernels round bf16 differently, so the batch size must not decide which kernel runs.
        return cpu_has_bf16()
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return weight.dtype == torch.float32 and row_count >= _ROWS_WORTH_PACKING and is_x86 and has_int8()


def _packed_kernel(weight: Tensor, bias: Tensor | None) -> LinearKernel:
    """Lay the weights out for oneDNN once, and not on every call."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, attr="none", scalars=[], algorithm="")


def _int8_kernel(weight: Tensor, calibration: _Calibration) -> LinearKernel:
    """Return an int8 kernel for a layer.

    Each output channel has a fixed scale. Each input row is scaled separately, so results do not depend on the batch.

    A few input channels are far larger than the rest. As in SmoothQuant (Xiao et al. 2023), half of that excess is
    moved into the weights.
    """
    peaks = calibration.input_peaks
    input_ranges = peaks.clamp(min=max(float(peaks.median()), 1e-6))
    weight_ranges = weight.abs().amax(dim=0).clamp(min=1e-4)
    smoothing = (input_ranges / weight_ranges).sqrt()
    smoothed_weight = weight * smoothing
    inverse_smoothing = 1 / smoothing

    # Without VNNI instructions, the processor sums two products in 16 bits. Weights of over 7 bits could overflow.
    largest_quantised_weight = _INT8_MAX if torch.cpu._is_vnni_supported() else _INT7_MAX
    weight_scales = smoothed_weight.abs().amax(dim=1).clamp(min=1e-12) / largest_quantised_weight
    quantised_weight = (smoothed_weight / weight_scales[:, None]).round().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(quantised_weight, [_TYPICAL_ROWS, weight.shape[1]])
    weight_zero_points = torch.zeros(len(weight), dtype=torch.long)
    bias = weight.new_zeros(()) if calibration.bias is None else calibration.bias
    zero_with_rounding = torch.tensor(_UINT8_ZERO + 0.5)  # The cast to uint8 rounds down.

    def kernel(rows: Tensor) -> Tensor:
        rows = rows * inverse_smoothing
        row_peaks = rows.amax(dim=1, keepdim=True).maximum(-rows.amin(dim=1, keepdim=True))
        row_scales = row_peaks.clamp_(min=1e-12).div_(_INT8_MAX)
        quantised_rows = rows.mul_(1 / row_scales).add_(zero_with_rounding).to(torch.uint8)
        # oneDNN takes one scale for all inputs, so it is given 1, and the rows' scales and the bias come afterwards.
        products = torch.ops.onednn.qlinear_pointwise(
            quantised_rows,
            1.0,  # The inputs' scale.
            _UINT8_ZERO,
            packed,
            weight_scales,
            weight_zero_points,
            None,  # The bias.
            1.0,  # The outputs' scale.
            0,  # The outputs' zero point.
            torch.float32,
            "none",  # The fused activation. The last two arguments are its options.
            [],
            "",
        )
        return products.mul_(row_scales).add_(bias)

    return kernel
