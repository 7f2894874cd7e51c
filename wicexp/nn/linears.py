"""Any network's linear layers on a CPU, through oneDNN: in their own precision, or in int8."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from wicexp.errors import WicexpError
from wicexp.nn.native.library import cpu_has_bf16

Product = Callable[[Tensor], Tensor]
"""One layer's, from (rows, inputs) to (rows, outputs)."""

_USUAL_ROWS = 512
_ROWS_WORTH_PACKING = 64


def has_int8() -> bool:
    """Whether this build of PyTorch has oneDNN, which the int8 products need."""
    return bool(torch.backends.mkldnn.is_available())


class FastLinears(TorchFunctionMode):
    """Within `with`, it takes over `functional.linear`. The weights must no longer change."""

    def __init__(self) -> None:
        super().__init__()
        self._products: dict[Tensor, Product] = {}
        self._int8_products: dict[Tensor, Product] = {}
        self._peaks: dict[Tensor, tuple[Tensor, Tensor | None]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return FastLinears, ()  # oneDNN's own layouts cannot be copied.

    def quantise(self, probe: Callable[[], object]) -> None:
        """Go over to int8. `probe` runs the network on a fixed text, which shows each layer's largest inputs."""
        if not has_int8():
            raise WicexpError("precision=int8 needs oneDNN, which this build of PyTorch lacks. Give precision=32.")
        self._peaks = {}
        with self, torch.no_grad():
            probe()
            self._int8_products = {weight: _int8_product(weight, *seen) for weight, seen in self._peaks.items()}
        self._products, self._peaks = {}, None

    @property
    def int8_layers(self) -> int:
        return len(self._int8_products)

    def keep_accurate(self, error: Callable[[], float], largest_error: float) -> None:
        """Take the most harmful layers back to fp32, one by one, until `error` is small enough. It runs the network."""
        with self, torch.no_grad():
            if error() <= largest_error:
                return
            products, harm = self._int8_products, {}
            for weight, product in products.items():
                self._int8_products = {weight: product}
                harm[weight] = error()
            self._int8_products = dict(products)
            for weight in sorted(harm, key=harm.__getitem__, reverse=True):
                del self._int8_products[weight]
                if error() <= largest_error:
                    break

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if func is not functional.linear or kwargs or not (isinstance(args[1], nn.Parameter) and args[1].is_cpu):
            return func(*args, **(kwargs or {}))
        inputs, weight, bias = args[0], args[1], args[2] if len(args) > 2 else None
        rows = inputs.reshape(-1, inputs.shape[-1])
        if self._peaks is not None:
            peaks = rows.abs().amax(0)
            self._peaks[weight] = peaks.maximum(self._peaks.get(weight, (peaks, None))[0]), bias
        elif weight in self._int8_products:
            return self._int8_products[weight](rows).view(*inputs.shape[:-1], -1)
        elif not self._int8_products and weight not in self._products and _gains_from_packing(weight, len(rows)):
            self._products[weight] = _packed_product(weight, bias)
        if product := self._products.get(weight):
            return product(rows).view(*inputs.shape[:-1], -1)
        return func(*args)


def _gains_from_packing(weight: Tensor, rows: int) -> bool:
    if weight.dtype == torch.bfloat16:  # At any size, since the two ways round differently.
        return cpu_has_bf16()
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return weight.dtype == torch.float32 and rows >= _ROWS_WORTH_PACKING and is_x86 and has_int8()


def _packed_product(weight: Tensor, bias: Tensor | None) -> Product:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")


def _int8_product(weight: Tensor, peaks: Tensor, bias: Tensor | None) -> Product:
    """Each output has a fixed scale, and each row of inputs takes its own from itself alone, never from its batch.

    A few input channels are far larger than the rest. As in SmoothQuant (Xiao et al. 2023), half of that excess is
    moved into the weights.
    """
    smoothing = (peaks.clamp(min=max(float(peaks.median()), 1e-6)) / weight.abs().amax(0).clamp(min=1e-4)).sqrt()
    smoothed, inverse = weight * smoothing, 1 / smoothing
    # Without VNNI, the processor sums two products in 16 bits, which leaves the weights only 7.
    scales = smoothed.abs().amax(1).clamp(min=1e-12) / (127 if torch.cpu._is_vnni_supported() else 63)
    whole = (smoothed / scales[:, None]).round().to(torch.int8)
    packed = torch.ops.onednn.qlinear_prepack(whole, [_USUAL_ROWS, whole.shape[1]])
    zeros, offsets = torch.zeros(len(whole), dtype=torch.long), weight.new_zeros(()) if bias is None else bias
    middle = torch.tensor(128.5)

    def product(rows: Tensor) -> Tensor:
        rows = rows * inverse
        steps = rows.amax(1, True).maximum(-rows.amin(1, True)).clamp_(min=1e-12).div_(127)
        levels = rows.mul_(1 / steps).add_(middle).to(torch.uint8)
        sums = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, packed, scales, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return sums.mul_(steps).add_(offsets)

    return product
