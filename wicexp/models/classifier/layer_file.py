"""The texts' vectors on disk, quantised to int8, so that training the classifier needs no encoder and little memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.io.files import is_sealed, sealed_file

FORMAT = 2
"""The version of the layout, which goes into the digest that names the file."""

_LARGEST_INT8 = 127
_SMALLEST_SCALE = 1e-30


class LayerFile:
    """A file with a row for each text, layer and word, in that order. A row is a float32 scale and int8 numbers.

    Attributes:
        lengths: The number of words in each text.
        size: The number of bytes that all the rows take.
    """

    def __init__(self, path: Path, lengths: Sequence[int], layers: int, width: int) -> None:
        self.path = path
        self.lengths = np.array(lengths, np.int64)
        self.layers = layers
        self.width = width
        self._row_type = np.dtype([("scale", "<f4"), ("values", "i1", (width,))])
        words_before = np.concatenate([[0], np.cumsum(self.lengths)])
        self._offsets = words_before * layers * self._row_type.itemsize
        self.size = int(self._offsets[-1])

    @property
    def is_whole(self) -> bool:
        """Whether the file was written to its end and is undamaged."""
        return is_sealed(self.path)

    def write(self, texts: Iterable[NDArray[np.float32]]) -> None:
        """Quantise and write each text's (layers, words, width) vectors."""
        with sealed_file(self.path) as file:
            for vectors in texts:
                rows = np.empty(vectors.shape[:2], self._row_type)
                rows["scale"] = np.maximum(np.abs(vectors).max(axis=2) / _LARGEST_INT8, _SMALLEST_SCALE)
                rows["values"] = np.rint(vectors / rows["scale"][..., None])
                file.write(rows.tobytes())

    def batch(self, indices: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        """Read these texts. Return the zero-padded (layers, texts, words, width) vectors and the texts' lengths."""
        lengths = self.lengths[indices]
        batch = np.zeros((self.layers, len(indices), lengths.max(), self.width), np.float32)
        # The file is not memory-mapped, since its pages would count as this process's memory.
        with self.path.open("rb") as file:
            for position, index in enumerate(indices.tolist()):
                length = lengths[position]
                file.seek(self._offsets[index])
                rows = np.fromfile(file, self._row_type, self.layers * length).reshape(self.layers, length)
                np.multiply(rows["values"], rows["scale"][..., None], out=batch[:, position, :length])
        return torch.from_numpy(batch), torch.from_numpy(lengths)
