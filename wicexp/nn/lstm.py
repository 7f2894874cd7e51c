"""The LSTM layers of both directions."""

import warnings

import torch
from torch import Tensor, nn

from wicexp.nn.native.functions import lstm_layer
from wicexp.nn.native.library import library_for
from wicexp.nn.stacked_lstm import stacked_layer


class TwoLstms(nn.Module):
    """One layer: an LSTM for each direction, of `cells` cells projected to `width` if that is smaller."""

    def __init__(self, width: int, cells: int) -> None:
        super().__init__()
        self.forwards, self.backwards = (nn.LSTM(width, cells, proj_size=width * (cells > width)) for _ in range(2))
        for name, parameter in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(parameter)
            else:
                nn.init.uniform_(parameter, -(bound := (3 / parameter.shape[1]) ** 0.5), bound)

    def stacked(self, inputs: Tensor) -> Tensor:
        """The same as `forward`, in a form that a CUDA graph can hold."""
        return stacked_layer((self.forwards, self.backwards), inputs)

    def forward(
        self, inputs: Tensor, lengths: Tensor, native: bool, words: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        """From and to (2, steps, batch, width), each direction in its own reading order, rows by falling length.

        `words` are the table and the ids that the inputs were looked up by, which save the kernels work.
        """
        if native and (library := library_for(inputs, self.forwards.input_size, self.forwards.hidden_size)):
            vectors, ids = words or (inputs, None)
            return lstm_layer(library, (self.forwards, self.backwards), vectors, lengths, ids=ids)
        device = inputs.device.type
        if device == "cuda" and torch.is_autocast_enabled(device) and torch.get_autocast_dtype(device) != torch.half:
            # Autocast would run cuDNN's LSTM in fp16, whose gradients underflow where the loss is not scaled.
            with torch.autocast(device, enabled=False):
                return self.forward(inputs.float(), lengths, False)
        if torch.is_autocast_enabled(device):
            # PyTorch picks its kernel by the input's type, and oneDNN crashes on a type that the processor lacks.
            inputs = inputs.to(torch.get_autocast_dtype(device))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
            ahead, behind = inputs
            return torch.stack([self.forwards(ahead)[0], self.backwards(behind)[0]]).float()
