"""A model of your own: a GRU that predicts each word from both of its sides.

With `--config-dir examples/gru model=gru` it trains, is scored and is saved, and the same flag opens it again. Once
this folder is installed with pip, its entry points make `model=gru` and its model folders work without the flag.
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
    """A GRU for each direction, and a softmax over the vocabulary."""

    def __init__(self, vocabulary_size: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.output = nn.Linear(2 * width, vocabulary_size)
        self.directions = nn.ModuleList([nn.GRU(width, width), nn.GRU(width, width)])

    def forward(self, batch: wicexp.Batch) -> Tensor:
        """Return (words, 2 * width) states, which have read both sides of each word but not the word itself."""
        outputs = []
        for gru, ids in zip(self.directions, batch.ids, strict=True):  # The text forwards, and then backwards.
            output, _ = gru(self.embedding(ids))
            outputs.append(output)
        # `places` gives, for each word and direction, the flat index of the token that was read just before the word.
        output_for_each_id = torch.stack(outputs).flatten(0, 2)
        return output_for_each_id[batch.places].flatten(1)


class GruModel(LightningModule):
    """Trains the network. wicexp supplies the batches, the optimiser and the checkpoints."""

    def __init__(self, corpus: wicexp.Corpus, width: int = 64) -> None:
        super().__init__()
        self.corpus = corpus
        self.network = Network(len(corpus.vocabulary), width)

    def loss(self, batch: wicexp.Batch) -> Tensor:
        """Return the mean cross-entropy of the batch's words."""
        logits = self.network.output(self.network(batch))
        return nn.functional.cross_entropy(logits, batch.words)

    def training_step(self, item: wicexp.TrainingBatch) -> Tensor:
        """Return the loss to minimise."""
        return self.loss(item.batch)

    def validation_step(self, item: wicexp.ValidationBatch) -> None:
        """Log the loss, weighted by the number of words."""
        self.log("valid/loss", self.loss(item.batch), batch_size=len(item.batch.words), sync_dist=True)

    def encoder(self) -> wicexp.Encoder:
        """Return what the tasks score."""
        return GruEncoder(self.network, self.corpus.vocabulary)


class GruEncoder(wicexp.Encoder):
    """The trained network as an encoder. `to_folder` and `from_folder` save and load it."""

    def __init__(self, network: Network, vocabulary: wicexp.Vocabulary) -> None:
        self.network = network
        self.vocabulary = vocabulary

    @torch.no_grad()
    def encode(self, words: Sequence[str]) -> dict[str, Tensor]:
        """Return the (words, 2 * width) vectors of one sentence, as the state `predictor`."""
        device = self.network.output.bias.device
        batch = wicexp.make_batch(self.vocabulary.encode(words), [len(words)])
        return {"predictor": self.network(batch.moved(lambda tensor: tensor.to(device)))}

    def to_folder(self, folder: Path) -> dict[str, Any]:
        """Write the vocabulary and the weights, and return the entries for config.json."""
        self.vocabulary.save(folder / "vocab.txt")
        save_model(self.network, str(folder / "model.safetensors"))
        return {"width": self.network.embedding.embedding_dim}

    @classmethod
    def from_folder(cls, folder: Path, config: dict[str, Any], **options: Any) -> "GruEncoder":  # noqa: ANN401
        """Open what `to_folder` wrote."""
        vocabulary = wicexp.Vocabulary.load(folder / "vocab.txt")
        network = Network(len(vocabulary), config["width"])
        load_model(network, folder / "model.safetensors")
        return cls(network.to(options["device"]), vocabulary)
