"""A model of your own: a GRU that predicts each word from both of its sides.

With `--config-dir examples/gru model=gru` it trains and is scored. Once this folder is installed with pip, its entry
points make `model=gru` work anywhere, and let a model folder hold its encoder.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningModule
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

import wicexp


class Network(nn.Module):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.embedding, self.output = nn.Embedding(words, width), nn.Linear(2 * width, words)
        self.directions = nn.ModuleList(nn.GRU(width, width) for _ in range(2))

    def forward(self, batch: Any) -> Tensor:
        """Each word's (2 * width) state. `batch.ids` has the text forwards and backwards, as (2, steps, examples)."""
        outputs = [gru(self.embedding(ids))[0] for gru, ids in zip(self.directions, batch.ids, strict=True)]
        return torch.stack(outputs).flatten(0, 2)[batch.places].flatten(1)


class GruModel(LightningModule):
    def __init__(self, corpus: wicexp.Corpus, width: int = 64) -> None:
        super().__init__()
        self.corpus, self.network = corpus, Network(len(corpus.vocabulary), width)

    def training_step(self, item: Any) -> Tensor:
        return nn.functional.cross_entropy(self.network.output(self.network(item.batch)), item.batch.words)

    def validation_step(self, item: Any) -> None:
        if item.batch:
            self.log("valid/loss", self.training_step(item), batch_size=len(item.batch.words), sync_dist=True)

    def encoder(self) -> wicexp.Encoder:
        return GruEncoder(self.network, self.corpus.vocabulary)


class GruEncoder(wicexp.Encoder):
    def __init__(self, network: Network, vocabulary: wicexp.Vocabulary) -> None:
        self.network, self.vocabulary = network, vocabulary

    @torch.no_grad()
    def encode(self, words: Sequence[str]) -> dict[str, Tensor]:
        batch = wicexp.make_batch(self.vocabulary.encode(words), [len(words)])
        return {"predictor": self.network(batch.moved(lambda ids: ids.to(self.network.output.bias.device)))}

    def to_folder(self, folder: Path) -> dict[str, Any]:
        self.vocabulary.save(folder / "vocab.txt")
        save_model(self.network, str(folder / "model.safetensors"))
        return {"width": self.network.embedding.embedding_dim}

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "GruEncoder":
        vocabulary = wicexp.Vocabulary.load(folder / "vocab.txt")
        load_model(network := Network(len(vocabulary), config["width"]), folder / "model.safetensors")
        return cls(network.to(options["device"]), vocabulary)
