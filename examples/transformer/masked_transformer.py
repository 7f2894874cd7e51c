"""A small masked Transformer, which `wicexp train --config-dir examples/transformer model=transformer` trains."""

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

import wicexp

MAX_LENGTH = 128


class Network(nn.Module):
    """Word and position embeddings under a stack of Transformer layers."""

    def __init__(self, vocabulary_size: int, width: int, layers: int, heads: int) -> None:
        super().__init__()
        self.mask_id = vocabulary_size  # The vocabulary has no mask token, so it gets one more row.
        self.words = nn.Embedding(vocabulary_size + 1, width)
        self.positions = nn.Embedding(MAX_LENGTH, width)
        for embedding in (self.words, self.positions):
            nn.init.normal_(embedding.weight, std=0.02)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, batch_first=True) for _ in range(layers)
        )

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Turn (batch, length) ids into (batch, length, width) states. `mask` is False at the padding."""
        states = self.words(ids) + self.positions.weight[: ids.shape[1]]
        states = nn.functional.layer_norm(states, states.shape[-1:])
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=~mask)
        return states


class TransformerEncoder(wicexp.TorchEncoder):
    """The trained network, as wicexp scores and tunes it."""

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Give the last layer's vectors, which become the state `hidden`."""
        return self.network(ids, mask)


class MaskedTransformer(LightningModule):
    """A masked language model, whose output layer is tied to its word embeddings."""

    def __init__(self, corpus: wicexp.Corpus, width: int, layers: int, heads: int, mask_rate: float, lr: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.corpus = corpus
        self.network = Network(len(corpus.vocabulary), width, layers, heads)

    def masked_word_loss(self, batch: wicexp.PaddedBatch) -> Tensor:
        """Mask words at random, and return the mean cross-entropy of predicting them."""
        ids, mask = batch
        is_masked = mask & (torch.rand(ids.shape, device=self.device) < self.hparams["mask_rate"])
        states = self.network(ids.masked_fill(is_masked, self.network.mask_id), mask)
        logits = states[is_masked] @ self.network.words.weight.T
        return nn.functional.cross_entropy(logits, ids[is_masked], reduction="sum") / is_masked.sum().clamp(min=1)

    def training_step(self, item: wicexp.TrainingBatch) -> Tensor:
        """Return the loss of one batch."""
        return self.masked_word_loss(item.batch.padded())

    def validation_step(self, item: wicexp.ValidationBatch) -> None:
        """Log the loss on held-out text."""
        loss = self.masked_word_loss(item.batch.padded())
        self.log("valid/loss", loss, batch_size=len(item.batch.words), sync_dist=True)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """Use AdamW, with one cycle of warm-up and decay over the run."""
        optimizer = torch.optim.AdamW(self.parameters())
        steps = int(self.trainer.estimated_stepping_batches)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, self.hparams["lr"], total_steps=steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def encoder(self) -> wicexp.Encoder:
        """Return what wicexp scores and saves."""
        return TransformerEncoder(self.network, self.corpus.vocabulary, self.corpus.tokenizer, MAX_LENGTH)
