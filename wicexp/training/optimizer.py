"""Build optimisers, and scale their learning rates by the run's schedule."""

from collections.abc import Callable, Iterable, Sequence

from torch import Tensor
from torch.optim import AdamW, Optimizer

from wicexp.components.component import Component
from wicexp.errors import WicexpError

_PEAK_LR = "peak_lr"
"""The stored key, in a parameter group, of the learning rate that the schedule scales."""


def scale_learning_rates(optimizer: Optimizer, factor: float) -> None:
    """Set each group's learning rate to `factor` times its peak. The first call stores the peak in the group."""
    for group in optimizer.param_groups:
        peak = group.setdefault(_PEAK_LR, group["lr"])
        group["lr"] = factor * peak


def has_scaled_learning_rates(optimizer: Optimizer) -> bool:
    """Return whether the optimiser was made for the run's schedule, or restored from a run that used it."""
    return all(_PEAK_LR in group for group in optimizer.param_groups)


def parameter_groups(groups: Sequence[tuple[list[Tensor], float]]) -> list[dict[str, object]]:
    """Convert pairs of weights and their learning rate into an optimiser's parameter groups."""
    return [{"params": weights, "lr": lr, _PEAK_LR: lr} for weights, lr in groups]


def build_user_optimizer(
    factory: Component | Callable[..., Optimizer], weights: Iterable[object], lr: float
) -> Optimizer:
    """Build a user's optimiser over weights or parameter groups. `lr` is passed as a default, if accepted."""
    component = Component.of("optimizer", factory)
    defaults = {"lr": lr} if component.takes("lr") else {}
    optimizer = component.build(weights, **defaults)
    if not isinstance(optimizer, Optimizer):
        kind = type(optimizer).__name__
        raise WicexpError(f"optimizer: {component.name} gave a {kind}, not a torch.optim.Optimizer.")
    return optimizer


class ScaledAdamW(AdamW):
    """AdamW with a separate peak learning rate for each group of weights."""

    def __init__(self, groups: Sequence[tuple[list[Tensor], float]], *, fused: bool) -> None:
        super().__init__(parameter_groups(groups), fused=fused)
