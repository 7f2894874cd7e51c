"""Texts' vectors on disk, in 8 bits a number, so that a classifier's epochs need no encoder and little memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wicexp.io.files import is_sealed, sealed_file

FORMAT = 2
"""Part of the file's name. For each text and layer, a row a word: a float32 scale, then the numbers as int8."""


class LayerFile:
    def __init__(self, path: Path, lengths: Sequence[int], layers: int, width: int) -> None:
        self.path, self.lengths, self.layers, self.width = path, np.array(lengths, np.int64), layers, width
        self._row = np.dtype([("scale", "<f4"), ("values", "i1", (width,))])
        self._starts = np.concatenate([[0], np.cumsum(self.lengths)]) * layers * self._row.itemsize
        self.size = int(self._starts[-1])

    @property
    def is_whole(self) -> bool:
        return is_sealed(self.path)

    def write(self, texts: Iterable[NDArray[np.float32]]) -> None:
        with sealed_file(self.path) as file:
            for layers in texts:
                rows = np.empty(layers.shape[:2], self._row)
                rows["scale"] = np.maximum(np.abs(layers).max(2) / 127, 1e-30)
                rows["values"] = np.rint(layers / rows["scale"][..., None])
                file.write(rows.tobytes())

    def batch(self, texts: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        """(layers, texts, words, width), padded with zeros, and the lengths."""
        lengths = self.lengths[texts]
        batch = np.zeros((self.layers, len(texts), lengths.max(), self.width), np.float32)
        # Not memory-mapped: the pages would count as this process's memory.
        with self.path.open("rb") as file:
            for at, text in enumerate(texts.tolist()):
                file.seek(self._starts[text])
                rows = np.fromfile(file, self._row, self.layers * lengths[at]).reshape(self.layers, lengths[at])
                np.multiply(rows["values"], rows["scale"][..., None], out=batch[:, at, : lengths[at]])
        return torch.from_numpy(batch), torch.from_numpy(lengths)
