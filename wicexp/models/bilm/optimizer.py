"""The biLM's optimisers, which update only those rows of the embedding matrices that a step has used."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam
from typing_extensions import override

from wicexp.training.optimizer import parameter_groups

LearningRate = float | Tensor
"""A CUDA graph needs a tensor, since it would freeze a Python number."""


class RowGradients(NamedTuple):
    """The gradient of some rows of an embedding matrix. An index may be repeated as padding, with a zero gradient."""

    indices: Tensor
    values: Tensor


class TableAdam(torch.optim.Optimizer):
    """Adam for the dense weights, and row-wise Adagrad for the embedding matrices, whose gradients are sparse.

    Row-wise Adagrad keeps one running sum of squares for each row, so an unused row needs no update.

    Args:
        dense: All weights but the embedding matrices. They are the first parameter group.
        lr: The learning rate of the dense weights.
        tables: Pairs of an embedding matrix and its learning rate. Each matrix gets a parameter group.
        damping: Adagrad's epsilon. Rows whose accumulated gradients are small relative to `damping` move less.
    """

    def __init__(self, dense: list[Tensor], lr: float, tables: list[tuple[Tensor, float]], damping: float) -> None:
        groups = [(dense, lr)] + [([table], table_lr) for table, table_lr in tables]
        super().__init__(parameter_groups(groups), defaults={})
        self._damping = damping
        self._max_norm: float | None = None

    @property
    def dense_weights(self) -> list[Tensor]:
        """The weights that are not embedding matrices."""
        return self.param_groups[0]["params"]

    @property
    def _tables(self) -> list[Tensor]:
        return [group["params"][0] for group in self.param_groups[1:]]

    def clip(self, max_norm: float) -> None:
        """Have the next step scale all gradients down to a joint norm of at most `max_norm`."""
        self._max_norm = max_norm

    @override
    def step(self, closure: Callable[[], float] | None = None) -> float | None:  # type: ignore[override]
        loss = closure() if closure else None
        dense_gradients = [weights.grad for weights in self.dense_weights if weights.grad is not None]
        row_gradients = []
        for table in self._tables:
            assert table.grad is not None
            row_gradients.append(RowGradients(table.grad._indices()[0], table.grad._values()))
        learning_rates = [group["lr"] for group in self.param_groups]
        self.update(dense_gradients, row_gradients, learning_rates, self._max_norm)
        self._max_norm = None
        return loss

    @torch.no_grad()
    def update(
        self,
        dense_gradients: list[Tensor],
        row_gradients: Sequence[RowGradients],
        learning_rates: Sequence[LearningRate],
        max_norm: float | None,
    ) -> None:
        """Update all weights, with one learning rate per parameter group. The gradients are overwritten."""
        clip_divisor = None
        if max_norm:
            gradients = dense_gradients + [rows.values for rows in row_gradients]
            flat_gradients = [gradient.flatten() for gradient in gradients]
            norm = torch.stack([flat @ flat for flat in flat_gradients]).sum().sqrt()
            clip_divisor = (norm / max_norm).clamp(min=1)
        self._update_dense(dense_gradients, learning_rates[0], clip_divisor)
        for table, rows, lr in zip(self._tables, row_gradients, learning_rates[1:], strict=True):
            self._update_table(table, rows, lr, 1.0 if clip_divisor is None else clip_divisor)

    def _update_dense(self, gradients: list[Tensor], lr: LearningRate, clip_divisor: Tensor | None) -> None:
        """Apply one step of PyTorch's fused Adam to the dense weights."""
        for weights in self.dense_weights:
            if not self.state[weights]:
                self.state[weights] = {
                    "mean": torch.zeros_like(weights),
                    "square": torch.zeros_like(weights),
                    "steps": weights.new_zeros(()),
                }
        states = [self.state[weights] for weights in self.dense_weights]
        adam(
            params=self.dense_weights,
            grads=gradients,
            exp_avgs=[state["mean"] for state in states],
            exp_avg_sqs=[state["square"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["steps"] for state in states],
            lr=lr,
            beta1=0.9,
            beta2=0.99,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
            fused=True,
            grad_scale=clip_divisor,  # The fused kernel divides the gradients by this.
        )

    def _update_table(self, table: Tensor, rows: RowGradients, lr: LearningRate, clip_divisor: Tensor | float) -> None:
        """Apply one step of row-wise Adagrad to the rows of `table` that have a gradient."""
        state = self.state[table]
        if not state:
            state["squares"] = table.new_zeros(len(table))
        width = table.shape[1]
        mean_squares = (torch.linalg.vector_norm(rows.values, dim=1) / clip_divisor).square() / width
        state["squares"].index_add_(0, rows.indices, mean_squares)
        squares = state["squares"].index_select(0, rows.indices)
        step_sizes = -lr / clip_divisor / (squares.sqrt() + self._damping)
        table.index_add_(0, rows.indices, rows.values.mul_(step_sizes[:, None]))


class TableSgd(TableAdam):
    """Plain SGD, for the dense weights and the embedding matrices alike."""

    @override
    def _update_dense(self, gradients: list[Tensor], lr: LearningRate, clip_divisor: Tensor | None) -> None:
        step_size = lr if clip_divisor is None else lr / clip_divisor
        for weights, gradient in zip(self.dense_weights, gradients, strict=True):
            weights.sub_(gradient * step_size)

    @override
    def _update_table(self, table: Tensor, rows: RowGradients, lr: LearningRate, clip_divisor: Tensor | float) -> None:
        table.index_add_(0, rows.indices, rows.values.mul_(-lr / clip_divisor))
