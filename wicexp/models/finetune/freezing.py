"""Freeze layers of a network, for fine-tuning and sense tuning.

`requires_grad=False` does not freeze a BatchNorm layer, whose running statistics change in every forward pass in
training mode. So frozen normalisation layers run in eval mode. Other modules, such as dropout, keep their mode.
"""

from collections.abc import Iterator, Sequence

from torch import Tensor, nn


def freeze_unused_parameters(network: nn.Module, outputs: Tensor) -> None:
    """Freeze the parameters that get no gradient from `outputs`, and leave no gradients behind."""
    if outputs.requires_grad:
        outputs.sum().backward()
    for parameter in network.parameters():
        parameter.requires_grad_(parameter.grad is not None)
    network.zero_grad()


def freeze_running_statistics(network: nn.Module, tuned_layers: Sequence[nn.Module] = ()) -> None:
    """Put the normalisation layers that have running statistics in eval mode, except where the network is tuned.

    A submodule of `tuned_layers` still counts as frozen if all its parameters are frozen. `network.train()` undoes the
    effect of this function.
    """
    tuned_modules = {module for layer in tuned_layers for module in _unfrozen_modules(layer)}
    for module in network.modules():
        has_running_statistics = getattr(module, "track_running_stats", False)
        if has_running_statistics and module not in tuned_modules:
            module.eval()


def _unfrozen_modules(module: nn.Module) -> Iterator[nn.Module]:
    """Yield a module and its descendants, but skip every branch whose parameters are all frozen.

    A module without parameters, such as `BatchNorm1d(affine=False)`, is frozen only if its parent is frozen.
    """
    requires_grad = [parameter.requires_grad for parameter in module.parameters()]
    is_frozen = bool(requires_grad) and not any(requires_grad)
    if not is_frozen:
        yield module
        for child in module.children():
            yield from _unfrozen_modules(child)
