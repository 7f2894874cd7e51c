"""Low-rank adapters (LoRA, Hu et al. 2021), which change a transformer through a few megabytes of weights.

An adapter adds the product of two thin matrices, `up @ down`, to a linear layer's weights. After training the product
is merged into those weights, so an adapted network is as fast as the plain one.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wicexp.errors import WicexpError

Adapters = dict[str, Tensor]
"""The fp16 matrices LAYER.down and LAYER.up of each adapted linear layer, where LAYER is its name in the network."""


class AdaptedLinear(nn.Linear):
    """A frozen linear layer with an adapter that learns. At first the adapter changes nothing."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__(frozen.in_features, frozen.out_features, device="meta")
        self.weight = frozen.weight
        self.bias = frozen.bias
        bound = 1 / math.sqrt(self.in_features)
        self.down = nn.Parameter(frozen.weight.new_empty(rank, self.in_features).uniform_(-bound, bound))
        self.up = nn.Parameter(frozen.weight.new_zeros(self.out_features, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        """Apply the two thin matrices in turn, which spares the gradient of a full weight matrix."""
        change = functional.linear(functional.linear(inputs, self.down), self.up)
        return super().forward(inputs) + change

    def without_adapter(self) -> nn.Linear:
        """Return a plain layer with the frozen weights."""
        plain = nn.Linear(self.in_features, self.out_features, device="meta")
        plain.weight = self.weight
        plain.bias = self.bias
        return plain


def attach_adapters(network: nn.Module, blocks: Sequence[nn.Module], rank: int) -> None:
    """Freeze the network, and give each linear layer in `blocks` an adapter."""
    network.requires_grad_(requires_grad=False)
    for block in blocks:
        linear_layers = {name: module for name, module in block.named_modules() if isinstance(module, nn.Linear)}
        if not linear_layers:
            raise WicexpError("This network has no linear layers that can take adapters. Give model.adapter_rank=0.")
        for name, layer in linear_layers.items():
            block.set_submodule(name, AdaptedLinear(layer, rank))


def detach_adapters(network: nn.Module) -> Adapters:
    """Remove the adapters from a network, and return their matrices, rounded as they will be stored."""
    adapters = {}
    for name, module in list(network.named_modules()):
        if isinstance(module, AdaptedLinear):
            adapters[f"{name}.down"] = module.down.detach().half().cpu()
            adapters[f"{name}.up"] = module.up.detach().half().cpu()
            network.set_submodule(name, module.without_adapter())
    return adapters


@torch.no_grad()
def merge_adapters(network: nn.Module, adapters: Adapters) -> None:
    """Add each adapter to the weights of its layer."""
    for name in _layer_names(adapters):
        weight = network.get_parameter(f"{name}.weight")
        up = adapters[f"{name}.up"].to(weight.device, torch.float32)
        down = adapters[f"{name}.down"].to(weight.device, torch.float32)
        weight.data = torch.addmm(weight.float(), up, down).to(weight.dtype)


def join_adapters(earlier: Adapters, later: Adapters) -> Adapters:
    """Return adapters that have the effect of both. In a layer that both adapt, the ranks add up."""
    joined = earlier | later
    for name in set(_layer_names(earlier)) & set(_layer_names(later)):
        joined[f"{name}.down"] = torch.cat([earlier[f"{name}.down"], later[f"{name}.down"]], dim=0)
        joined[f"{name}.up"] = torch.cat([earlier[f"{name}.up"], later[f"{name}.up"]], dim=1)
    return joined


def _layer_names(adapters: Adapters) -> list[str]:
    return [key.removesuffix(".up") for key in adapters if key.endswith(".up")]
