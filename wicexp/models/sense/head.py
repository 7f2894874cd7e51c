"""From an encoder's states of a word to a unit vector that stands for its sense."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


def head_inputs(states: Mapping[str, Tensor], groups: Sequence[Sequence[str]]) -> Tensor:
    """Each state normalised, those of a group averaged, and the groups laid end to end."""
    normal = {name: functional.layer_norm(rows.float(), rows.shape[1:]) for name, rows in states.items()}
    return torch.cat([torch.stack([normal[name] for name in group]).mean(0) for group in groups], 1)


class SenseHead(nn.Module):
    """A linear map, and beside it a perceptron with one hidden layer."""

    mean: Tensor
    spread: Tensor

    def __init__(self, inputs: int, hidden: int, width: int) -> None:
        super().__init__()
        self.shape = {"inputs": inputs, "hidden": hidden, "width": width}
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.linear, self.dropout = nn.Linear(inputs, width), nn.Dropout(0.0)
        self.perceptron = nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, width))

    @torch.no_grad()
    def start_from(self, inputs: Tensor) -> None:
        """A few of a transformer's dimensions are huge, so each is standardised by this sample."""
        spread = inputs.std(0, correction=0)
        self.mean.copy_(inputs.mean(0))
        self.spread.copy_(spread.clamp(min=max(float(spread.median()), 1e-2)))

    def forward(self, inputs: Tensor) -> Tensor:
        standard = self.dropout((inputs - self.mean) / self.spread)
        return functional.normalize(self.linear(standard).float() + self.perceptron(standard), dim=1)
