"""Optimisers whose rates the run scales. For word tables, the update touches only the rows that a step used."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from wicexp.components.component import Component
from wicexp.errors import WicexpError


def scale_rates(optimizer: torch.optim.Optimizer, factor: float) -> None:
    """Set each rate to this share of the one that the optimiser was made with."""
    for group in optimizer.param_groups:
        group["lr"] = factor * group.setdefault("peak_lr", group["lr"])


def outside_optimizer(factory: Component | Callable[..., Any], weights: Any, lr: float) -> torch.optim.Optimizer:
    """`lr` serves where the factory takes one and has not been given its own."""
    part = Component.of("optimizer", factory)
    optimizer = part.build(weights, **{"lr": lr} if part.takes("lr") else {})
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise WicexpError(f"optimizer: {part.name} gave a {type(optimizer).__name__}, not a torch.optim.Optimizer.")
    return optimizer


class _Scaled(torch.optim.Optimizer):
    scale_rates = scale_rates


def _groups(groups: list[tuple[list[Tensor], float]]) -> list[dict[str, Any]]:
    return [{"params": weights, "lr": rate, "peak_lr": rate} for weights, rate in groups]


class ScaledAdamW(_Scaled, torch.optim.AdamW):
    def __init__(self, groups: list[tuple[list[Tensor], float]], *, fused: bool) -> None:
        """Each group of weights comes with its rate."""
        super().__init__(_groups(groups), fused=fused)


class TableAdam(_Scaled):
    """Word tables take row-wise Adagrad: one running sum of squares a row, and nothing to update for a row left unused.

    Their gradients are sparse tensors in which no row comes twice.
    """

    def __init__(self, dense: list[Tensor], lr: float, tables: list[tuple[Tensor, float]], damping: float) -> None:
        """Each table comes with its rate. A row whose gradients are still small beside `damping` moves less."""
        super().__init__(_groups([(dense, lr), *(([table], rate) for table, rate in tables)]), {})
        self._damping = damping
        self._limit: float | None = None

    def clip(self, limit: float) -> None:
        """Have the next step scale all gradients down to a norm of at most `limit`."""
        self._limit = limit

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        dense, *tables = (group["params"] for group in self.param_groups)
        if any(weights.grad is not None for weights in dense):
            rows = [(table.grad._indices()[0], table.grad._values()) for (table,) in tables]
            rates = [group["lr"] for group in self.param_groups]
            self.update([weights.grad for weights in dense], rows, rates, self._limit)
        self._limit = None
        return loss

    @torch.no_grad()
    def update(
        self, dense: Sequence[Tensor], rows: Sequence[tuple[Tensor, Tensor]], rates: Sequence[Any], limit: float | None
    ) -> None:
        """From the dense gradients, each table's rows with theirs, and each group's rate, which may be a tensor."""
        excess = None
        if limit:
            flat = [gradient.flatten() for gradient in (*dense, *(values for _, values in rows))]
            excess = (torch.stack([gradient @ gradient for gradient in flat]).sum().sqrt() / limit).clamp(min=1)
        self._update_dense(self.param_groups[0]["params"], list(dense), rates[0], excess)
        for group, (indices, values), rate in zip(self.param_groups[1:], rows, rates[1:], strict=True):
            self._update_table(group["params"][0], indices, values, rate, 1.0 if excess is None else excess)

    def _update_dense(self, parameters: list[Tensor], gradients: list[Tensor], lr: Any, excess: Tensor | None) -> None:
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter] = {
                    "mean": torch.zeros_like(parameter),
                    "square": torch.zeros_like(parameter),
                    "steps": parameter.new_zeros(()),
                }
        means, squares, steps = ([self.state[p][key] for p in parameters] for key in ("mean", "square", "steps"))
        settings: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0.0, "lr": lr}
        settings |= {"fused": True, "amsgrad": False, "maximize": False, "grad_scale": excess}
        adam(parameters, gradients, means, squares, [], steps, **settings)

    def _update_table(self, table: Tensor, rows: Tensor, values: Tensor, lr: Any, excess: Any) -> None:
        state = self.state[table]
        if not state:
            state["squares"] = table.new_zeros(len(table))
        squares = state["squares"][rows] + (torch.linalg.vector_norm(values, dim=1) / excess).square() / table.shape[1]
        state["squares"].index_copy_(0, rows, squares)
        table.index_add_(0, rows, values.mul_((-lr / excess / (squares.sqrt() + self._damping))[:, None]))


class TableSgd(TableAdam):
    """Plain SGD, for the tables too."""

    def _update_dense(self, parameters: list[Tensor], gradients: list[Tensor], lr: Any, excess: Tensor | None) -> None:
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.addcmul_(gradient, parameter.new_ones(()) if excess is None else 1 / excess, value=-lr)

    def _update_table(self, table: Tensor, rows: Tensor, values: Tensor, lr: Any, excess: Any) -> None:
        table.index_add_(0, rows, values.mul_(1 / excess), alpha=-lr)
