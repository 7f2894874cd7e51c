"""The LightningModule that trains a biLM."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from wicexp.config import ModelConfig, OptimizerConfig
from wicexp.data.corpus.shards import Corpus
from wicexp.data.module import TrainingBatch, ValidationBatch
from wicexp.nn.bilm import Architecture, BiLM
from wicexp.nn.softmax import NegativeSampler
from wicexp.training.metrics import LossSums, perplexity, perplexity_name
from wicexp.training.optimizer import TableAdam, average_over_ranks, clip_gradients
from wicexp.vocab import UNK


def architecture_of(model: ModelConfig, vocabulary_size: int) -> Architecture:
    has_bias = model.softmax != "paper"
    return Architecture(vocabulary_size, model.objective, model.width, model.cells, model.layers, has_bias)


class LanguageModel(LightningModule):
    def __init__(self, model: ModelConfig, optimizer: OptimizerConfig, corpus: Corpus) -> None:
        super().__init__()
        counts = torch.from_numpy(corpus.counts[UNK:])
        self.network = BiLM(architecture_of(model, len(corpus.vocabulary)))
        self.network.softmax.start_from(counts)
        self.sampler = NegativeSampler(counts, model.negatives) if model.softmax == "sampled" else None
        self._rates, self._sources, self._ends_step = optimizer, list(corpus.valid), True
        self.train_loss, self.valid_loss = LossSums(), LossSums(len(self._sources))
        self.valid_metrics: dict[str, float] = {}
        # DDP would hand sparse gradients to NCCL, which rejects them. `on_after_backward` averages these instead.
        sparse = ("network.embedding.", "network.softmax.") if self.sampler else ("network.embedding.",)
        self._ddp_params_and_buffers_to_ignore = [n for n, _ in self.named_parameters() if n.startswith(sparse)]

    def training_step(self, item: TrainingBatch) -> Tensor:
        states, classes = self.network.predictions(*item.batch)
        if self.sampler:
            loss = self.network.softmax.sampled_loss(states, classes, self.sampler(item.draw), self.sampler.log_chance)
        else:
            loss = self.network.softmax.full_loss(states, classes)
        self.train_loss.update(loss.detach(), len(classes))
        self._ends_step = item.ends_step
        # Lightning averages over ranks and accumulated batches. Undo that, so that all words of a step weigh the same.
        shares = self.trainer.world_size * self.trainer.accumulate_grad_batches
        return loss * (shares / (item.step_tokens * (1 if self.network.is_joint else 2)))

    def on_after_backward(self) -> None:
        # This comes before fp16's check for overflow, so all ranks skip the same steps.
        for table in self._tables() if self._ends_step else []:
            if table.grad is not None and table.grad.is_sparse:
                gradient = table.grad.coalesce()
                table.grad = average_over_ranks(gradient) if self.trainer.world_size > 1 else gradient

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        if gradient_clip_val:
            clip_gradients(self.parameters(), gradient_clip_val)

    def configure_optimizers(self) -> TableAdam:
        lstms = [*self.network.forward_lstm.parameters(), *self.network.backward_lstm.parameters()]
        return TableAdam(list(lstms), self._tables(), self._rates.lr, self._rates.table_lr)

    def validation_step(self, item: ValidationBatch) -> None:
        loss, predictions = torch.zeros((), device=self.device), 0
        if item.batch:
            states, classes = self.network.predictions(*item.batch)
            loss, predictions = self.network.softmax.full_loss(states, classes), len(classes)
        self.valid_loss.update(loss, predictions, self._sources.index(item.source))

    def on_validation_epoch_end(self) -> None:
        sums = self.valid_loss.compute().reshape(-1, 2)
        self.valid_loss.reset()
        name = f"valid/{perplexity_name(self.network.architecture.objective)}"
        tokens = int(sums[:, 1].sum()) // (1 if self.network.is_joint else 2)
        self.valid_metrics = {name: perplexity(sums), "valid/tokens": tokens}
        if len(self._sources) > 1:
            for source, own in zip(self._sources, sums, strict=True):
                if own[1]:
                    self.valid_metrics[f"{name}_{source}"] = perplexity(own)

    def _tables(self) -> list[Tensor]:
        return [self.network.embedding.weight, *self.network.softmax.parameters()]
