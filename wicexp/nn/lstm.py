"""The LSTM layers of both directions."""

import warnings

import torch
from torch import Tensor, nn

from wicexp.nn.native.functions import lstm_layer
from wicexp.nn.native.library import library_for
from wicexp.nn.stacked_lstm import stacked_layer


class TwoLstms(nn.Module):
    """One layer of a biLM, with an LSTM for each direction. If `cells` exceeds `width`, the outputs are projected."""

    def __init__(self, width: int, cells: int) -> None:
        super().__init__()
        projection_width = width if cells > width else 0
        self.forwards = nn.LSTM(width, cells, proj_size=projection_width)
        self.backwards = nn.LSTM(width, cells, proj_size=projection_width)
        for name, parameter in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(parameter)
            else:
                bound = (3 / parameter.shape[1]) ** 0.5  # This gives a variance of 1 / inputs.
                nn.init.uniform_(parameter, -bound, bound)

    def stacked(self, inputs: Tensor) -> Tensor:
        """Compute what `forward` does, in a form that a CUDA graph can capture."""
        return stacked_layer((self.forwards, self.backwards), inputs)

    def forward(
        self,
        inputs: Tensor,
        lengths: Tensor,
        *,
        native: bool,
        words: tuple[Tensor, Tensor] | None = None,
    ) -> Tensor:
        """Run both directions, and return outputs of the inputs' shape.

        Args:
            inputs: (2, steps, batch, width), where the second direction has the words in reverse.
            lengths: The steps of each row before its padding. The rows are sorted from the longest down.
            native: Whether to use the compiled CPU kernels where they apply.
            words: (embedding matrix, ids), if `inputs` equals matrix[ids]. The kernels then project each word once.
        """
        library = library_for(inputs, self.forwards.input_size, self.forwards.hidden_size) if native else None
        if library is None:
            return self._forward_in_pytorch(inputs)
        directions = (self.forwards, self.backwards)
        if words is None:
            return lstm_layer(library, directions, inputs, lengths)
        embeddings, ids = words
        return lstm_layer(library, directions, embeddings, lengths, ids=ids)

    def _forward_in_pytorch(self, inputs: Tensor) -> Tensor:
        """Run both directions with `nn.LSTM`, and return fp32 outputs."""
        device = inputs.device.type
        is_cuda_autocast = device == "cuda" and torch.is_autocast_enabled(device)
        if is_cuda_autocast and torch.get_autocast_dtype(device) != torch.half:
            # Even under bf16, autocast runs cuDNN's LSTM in fp16. Without loss scaling, the gradients would underflow.
            with torch.autocast(device, enabled=False):
                return self._forward_in_pytorch(inputs.float())
        if torch.is_autocast_enabled(device):
            # PyTorch picks its kernel by the input's type, and oneDNN crashes on a type that the processor lacks.
            inputs = inputs.to(torch.get_autocast_dtype(device))
        forward_inputs, backward_inputs = inputs
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "LSTM with projections is not supported with oneDNN")
            forward_outputs, _ = self.forwards(forward_inputs)
            backward_outputs, _ = self.backwards(backward_inputs)
        return torch.stack([forward_outputs, backward_outputs]).float()
