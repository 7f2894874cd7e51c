"""The head that maps an encoder's states of a word to a unit vector for its sense."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from wicexp.models.encoder import Encoder

StateGroups = Sequence[Sequence[str]]
"""The names of a head's input states. The states within a group are averaged, and the groups are concatenated."""

_SMALLEST_STD = 1e-2


def states_of(groups: StateGroups) -> list[str]:
    """Return the states of all the groups, in order."""
    return [state for group in groups for state in group]


def head_input_width(encoder: Encoder, groups: StateGroups) -> int:
    """Return the width of the `head_inputs` that these states of the encoder give."""
    return sum(encoder.width(group[0]) for group in groups)


def head_inputs(states: Mapping[str, Tensor], groups: StateGroups) -> Tensor:
    """Layer-normalise each state's (words, width) vectors, average within each group, and concatenate the groups."""
    normalised = {name: functional.layer_norm(rows.float(), rows.shape[1:]) for name, rows in states.items()}
    group_means = []
    for group in groups:
        stacked = torch.stack([normalised[name] for name in group])
        group_means.append(stacked.mean(dim=0))
    return torch.cat(group_means, dim=1)


class SenseHead(nn.Module):
    """The sum of a linear map and a perceptron with one hidden layer, scaled to unit length."""

    mean: Tensor
    spread: Tensor
    """The standard deviation of each input. The name `spread` is a stored key of head.safetensors."""

    def __init__(self, inputs: int, hidden: int, width: int) -> None:
        super().__init__()
        self.shape = {"inputs": inputs, "hidden": hidden, "width": width}
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.linear = nn.Linear(inputs, width)
        self.dropout = nn.Dropout(p=0.0)  # Training sets p to `model.dropout`.
        self.perceptron = nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, width))

    @torch.no_grad()
    def fit_standardisation(self, sample: Tensor) -> None:
        """Take each input's mean and standard deviation from a (words, inputs) sample.

        A few of a transformer's dimensions are huge, and would dominate without standardisation. Each standard
        deviation is clamped to at least the median, so that nearly constant inputs are not amplified.
        """
        std = sample.std(0, correction=0)
        self.mean.copy_(sample.mean(0))
        min_std = max(float(std.median()), _SMALLEST_STD)
        self.spread.copy_(std.clamp(min=min_std))

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (words, inputs) to (words, width) unit vectors."""
        standardised = self.dropout((inputs - self.mean) / self.spread)
        return functional.normalize(self.linear(standardised).float() + self.perceptron(standardised), dim=1)
