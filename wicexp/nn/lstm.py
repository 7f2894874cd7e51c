"""One direction of the language model."""

import warnings

import torch
from torch import Tensor, nn


class LstmStack(nn.Module):
    """LSTM layers of `cells` cells, projected to `width` if that is smaller.

    Each layer's input is added to its output on the way to the next, so the second layer sees the raw embedding too.
    """

    def __init__(self, width: int, cells: int, layers: int) -> None:
        super().__init__()
        projection = width if cells > width else 0
        self.layers = nn.ModuleList(
            nn.LSTM(width, cells, proj_size=projection, batch_first=True) for _ in range(layers)
        )
        for name, parameter in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(parameter)
            else:
                nn.init.normal_(parameter, std=parameter.shape[1] ** -0.5)

    def forward(self, inputs: Tensor) -> list[Tensor]:
        """Give every layer's output. All are (batch, length, width), and padding must come last."""
        device = inputs.device.type
        if torch.is_autocast_enabled(device):
            # PyTorch picks its kernel by the input's type, and oneDNN crashes on a type that the processor lacks.
            inputs = inputs.to(torch.get_autocast_dtype(device))
        outputs: list[Tensor] = []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
            for layer in self.layers:
                inputs = inputs + outputs[-1] if outputs else inputs
                outputs.append(layer(inputs)[0])
        return outputs


def reverse_rows(values: Tensor, lengths: Tensor) -> Tensor:
    """Reverse the first `lengths[i]` steps of row i in (batch, length, width), leaving the padding last."""
    batch, length, width = values.shape
    steps = torch.arange(length, device=values.device)
    mirrored = lengths[:, None] - 1 - steps
    places = torch.where(mirrored >= 0, mirrored, steps) + length * torch.arange(batch, device=values.device)[:, None]
    return values.reshape(-1, width).index_select(0, places.flatten()).view(batch, length, width)
