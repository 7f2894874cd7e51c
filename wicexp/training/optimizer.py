"""Optimisers whose rates the run scales. For word tables, the update touches only the rows that a step used."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from wicexp.errors import WicexpError
from wicexp.parts import Part


def scale_rates(optimizer: torch.optim.Optimizer, factor: float) -> None:
    """Set each rate to this share of the one that the optimiser was made with."""
    for group in optimizer.param_groups:
        group["lr"] = factor * group.setdefault("peak_lr", group["lr"])


def outside_optimizer(factory: Part | Callable[..., Any], weights: Any, lr: float) -> torch.optim.Optimizer:
    """`lr` serves where the factory takes one and has not been given its own."""
    part = Part.of("optimizer", factory)
    optimizer = part.build(weights, **{"lr": lr} if part.takes("lr") else {})
    if not isinstance(optimizer, torch.optim.Optimizer):
        raise WicexpError(f"optimizer: {part.name} gave a {type(optimizer).__name__}, not a torch.optim.Optimizer.")
    return optimizer


class _Scaled(torch.optim.Optimizer):
    scale_rates = scale_rates


def _groups(groups: list[tuple[list[Tensor], float]]) -> list[dict[str, Any]]:
    return [{"params": weights, "lr": rate, "peak_lr": rate} for weights, rate in groups]


class ScaledAdamW(_Scaled, torch.optim.AdamW):
    def __init__(self, groups: list[tuple[list[Tensor], float]], fused: bool) -> None:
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
        self._excess: Tensor | None = None

    def clip(self, limit: float) -> None:
        """Have the next step scale all gradients down to a norm of at most `limit`."""
        gradients = [_values(parameter).flatten() for group in self.param_groups for parameter in group["params"]]
        norm = torch.stack([gradient @ gradient for gradient in gradients]).sum().sqrt()
        self._excess = (norm / limit).clamp(min=1)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        dense, *tables = self.param_groups
        with torch.no_grad():
            self._update_dense(dense["params"], dense["lr"])
            for group in tables:
                self._update_table(group["params"][0], group["lr"])
        self._excess = None
        return loss

    def _update_dense(self, parameters: list[Tensor], lr: float) -> None:
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter] = {
                    "mean": torch.zeros_like(parameter),
                    "square": torch.zeros_like(parameter),
                    "steps": parameter.new_zeros(()),
                }
        means, squares, steps = ([self.state[p][key] for p in parameters] for key in ("mean", "square", "steps"))
        settings: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0.0, "lr": lr}
        settings |= {"fused": True, "amsgrad": False, "maximize": False, "grad_scale": self._excess}
        adam(parameters, list(map(_values, parameters)), means, squares, [], steps, **settings)

    def _update_table(self, table: Tensor, lr: float) -> None:
        state = self.state[table]
        if not state:
            state["squares"] = table.new_zeros(len(table))
        assert table.grad is not None
        rows, values, excess = table.grad._indices()[0], _values(table), 1.0 if self._excess is None else self._excess
        squares = state["squares"][rows] + (torch.linalg.vector_norm(values, dim=1) / excess).square() / table.shape[1]
        state["squares"].index_copy_(0, rows, squares)
        table.index_add_(0, rows, values.mul_((-lr / excess / (squares.sqrt() + self._damping))[:, None]))


class TableSgd(TableAdam):
    """Plain SGD, for the tables too."""

    def _update_dense(self, parameters: list[Tensor], lr: float) -> None:
        for parameter in parameters:
            parameter.addcmul_(_values(parameter), self._share(parameter), value=-lr)

    def _update_table(self, table: Tensor, lr: float) -> None:
        assert table.grad is not None
        table.index_add_(0, table.grad._indices()[0], _values(table).mul_(self._share(table)), alpha=-lr)

    def _share(self, like: Tensor) -> Tensor:
        return like.new_ones(()) if self._excess is None else 1 / self._excess


def _values(parameter: Tensor) -> Tensor:
    gradient = parameter.grad
    assert gradient is not None
    return gradient._values() if gradient.is_sparse else gradient
