"""Convert ELMo's weights from HDF5, in TensorFlow's layout, to the names and the layout of `Elmo`."""

from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from wicexp.errors import WicexpError
from wicexp.models.elmo.network import CHARACTER_COUNT, ElmoShape

_GATE_ORDER = [0, 2, 1, 3]
"""TensorFlow's gates are input, candidate, forget and output. PyTorch swaps the candidate and forget gates."""
_FORGET_BIAS = [0.0, 1.0, 0.0, 0.0]
"""TensorFlow adds 1 to the forget gate at run time, so the file's biases lack this term."""


def read_state_dict(path: Path, shape: ElmoShape, options_path: Path) -> dict[str, Tensor]:
    """Read the weights of a network of this shape. `options_path` is used only in error messages."""
    with h5py.File(path, "r") as file:
        return _Converter(file, path, options_path).state_dict(shape)


class _Converter:
    """A converter that reads each array of an open file once, and checks the array's shape and values."""

    def __init__(self, file: h5py.File, path: Path, options_path: Path) -> None:
        self._file = file
        self._path = path
        self._misfit = f"{options_path} does not fit {path.name}"
        names: list[str] = []
        file.visit(names.append)
        self._unread = {name for name in names if isinstance(file[name], h5py.Dataset)}

    def state_dict(self, shape: ElmoShape) -> dict[str, Tensor]:
        """Convert all the weights, and refuse a file with more CNN or RNN arrays than `shape` needs."""
        weights = self._character_cnn(shape)
        for layer in range(shape.layers):
            for direction, side in enumerate(("forwards", "backwards")):
                group = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
                if shape.layers == 1 and f"{group}/B" not in self._unread:  # A lone layer may be stored unstacked.
                    group = f"RNN_{direction}/RNN/LSTMCell"
                weights |= self._lstm(f"layers.{layer}.{side}", group, shape)
        left_over = sorted(name for name in self._unread if name.startswith(("CNN", "RNN")))
        if left_over:
            raise WicexpError(f"{self._misfit}: those options leave no place for its {left_over[0]}.")
        return weights

    def _character_cnn(self, shape: ElmoShape) -> dict[str, Tensor]:
        """Convert the character embeddings, the convolutions, the highway layers and the projection."""
        # A file may have rows for more characters than are ever used.
        stored_count = len(self._file["char_embed"]) if "char_embed" in self._unread else 0
        embeddings = self._read("char_embed", (max(CHARACTER_COUNT, stored_count), shape.character_width))
        weights = {"characters": embeddings[:CHARACTER_COUNT]}
        for number, (kernel_size, count) in enumerate(shape.filters):
            kernel = self._read(f"CNN/W_cnn_{number}", (1, kernel_size, shape.character_width, count))[0]
            weights[f"convolutions.{number}.weight"] = kernel.permute(2, 1, 0).flatten(1).contiguous()
            weights[f"convolutions.{number}.bias"] = self._read(f"CNN/b_cnn_{number}", (count,))
        features = shape.filter_count
        for number in range(shape.highways):
            group = f"CNN_high_{number}"
            weights |= self._linear(f"highways.{number}.gate", group, "carry", features, features)
            weights |= self._linear(f"highways.{number}.transform", group, "transform", features, features)
        if features != shape.width:
            weights |= self._linear("projection", "CNN_proj", "proj", features, shape.width)
        return weights

    def _linear(self, name: str, group: str, suffix: str, inputs: int, outputs: int) -> dict[str, Tensor]:
        return {
            f"{name}.weight": self._read(f"{group}/W_{suffix}", (inputs, outputs)).T.contiguous(),
            f"{name}.bias": self._read(f"{group}/b_{suffix}", (outputs,)),
        }

    def _lstm(self, name: str, group: str, shape: ElmoShape) -> dict[str, Tensor]:
        """Convert the LSTM in the HDF5 `group` to `nn.LSTM` parameters whose keys start with `name`."""
        stacked_weights = self._read(f"{group}/W_0", (2 * shape.width, 4 * shape.cells))
        input_weight, recurrent_weight = stacked_weights.chunk(2)
        weights = {
            f"{name}.weight_ih_l0": _reorder_gates(input_weight.T),
            f"{name}.weight_hh_l0": _reorder_gates(recurrent_weight.T),
            f"{name}.bias_ih_l0": _reorder_gates(self._read(f"{group}/B", (4 * shape.cells,))),
            f"{name}.bias_hh_l0": torch.tensor(_FORGET_BIAS).repeat_interleave(shape.cells),
        }
        if shape.cells > shape.width:
            weights[f"{name}.weight_hr_l0"] = self._read(f"{group}/W_P_0", (shape.cells, shape.width)).T.contiguous()
        return weights

    def _read(self, name: str, expected_shape: tuple[int, ...]) -> Tensor:
        """Read an array as float32, check its shape and values, and mark it as read."""
        if name not in self._unread:
            raise WicexpError(f"{self._misfit}, which has no {name}.")
        stored_shape = self._file[name].shape
        if stored_shape != expected_shape:
            raise WicexpError(
                f"{self._misfit}, whose {name} has the shape {stored_shape} where those options need {expected_shape}."
            )
        self._unread.remove(name)
        values = torch.from_numpy(np.asarray(self._file[name], np.float32))
        if not values.sum().isfinite():
            raise WicexpError(f"{self._path} is damaged: some numbers of its {name} are NaN or infinite.")
        return values


def _reorder_gates(weights: Tensor) -> Tensor:
    """Put the four gates, which lie along the first axis, in PyTorch's order."""
    gates = weights.chunk(4)
    return torch.cat([gates[index] for index in _GATE_ORDER])
