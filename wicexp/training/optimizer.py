"""Adam for the LSTMs, and for the word tables an update that touches only the rows that a step used."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, distributed
from torch.optim.adam import adam


class TableAdam(torch.optim.Optimizer):
    """Tables take row-wise Adagrad: one running sum of squares a row, and nothing to update for a row left unused."""

    def __init__(self, dense: list[Tensor], tables: list[Tensor], lr: float, table_lr: float) -> None:
        groups = [
            {"params": dense, "lr": lr, "peak_lr": lr, "tables": False},
            {"params": tables, "lr": table_lr, "peak_lr": table_lr, "tables": True},
        ]
        super().__init__(groups, {})

    def scale_rates(self, factor: float) -> None:
        for group in self.param_groups:
            group["lr"] = factor * group["peak_lr"]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                if group["tables"]:
                    for table in group["params"]:
                        self._update_table(table, group["lr"])
                else:
                    self._update_dense(group["params"], group["lr"])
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
        gradients = list(_gradients(parameters))
        settings: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0.0, "lr": lr}
        adam(parameters, gradients, means, squares, [], steps, fused=True, amsgrad=False, maximize=False, **settings)

    def _update_table(self, table: Tensor, lr: float) -> None:
        state = self.state[table]
        if not state:
            state["squares"] = table.new_zeros(len(table))
        (gradient,) = _gradients([table])
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            rows, values = gradient.indices()[0], gradient.values()
        else:
            rows, values = torch.arange(len(table), device=table.device), gradient
        squares = state["squares"][rows] + torch.linalg.vector_norm(values, dim=1).square() / table.shape[1]
        state["squares"][rows] = squares
        table.index_add_(0, rows, values * (-lr / (squares.sqrt() + 1e-5))[:, None])


def _gradients(parameters: Iterable[Tensor]) -> Iterable[Tensor]:
    return (parameter.grad for parameter in parameters if parameter.grad is not None)


def clip_gradients(parameters: Iterable[Tensor], limit: float) -> None:
    """Clip by the norm over all gradients. Sparse ones must be coalesced."""
    values = [gradient.values() if gradient.is_sparse else gradient for gradient in _gradients(parameters)]
    scale = (limit / (torch.nn.utils.get_total_norm(values) + 1e-6)).clamp(max=1)
    for value in values:
        value.mul_(scale)


def average_over_ranks(gradient: Tensor) -> Tensor:
    """Average a table's coalesced sparse gradient through dense collectives alone, since NCCL has no sparse ones."""
    own = gradient.indices()[0]
    used = torch.zeros(len(gradient), dtype=torch.uint8, device=gradient.device).index_fill_(0, own, 1)
    distributed.all_reduce(used, distributed.ReduceOp.MAX)
    rows = used.nonzero()[:, 0]
    values = gradient.values().new_zeros(len(rows), gradient.shape[1])
    values.index_copy_(0, torch.searchsorted(rows, own), gradient.values())
    distributed.all_reduce(values)
    values /= distributed.get_world_size()
    return torch.sparse_coo_tensor(rows[None], values, gradient.shape, is_coalesced=True, check_invariants=False)
