"""The LightningModule that trains a biLM."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor, distributed

from wicexp.config import TrainConfig
from wicexp.corpus.shards import Corpus
from wicexp.nn.bilm import Architecture, BiLM, WordTables, perplexity_name
from wicexp.training.bilm.data import TrainingBatch, ValidationBatch
from wicexp.training.metrics import LossSums, perplexity
from wicexp.training.optimizer import TableAdam, TableSgd


class LanguageModel(LightningModule):
    """A step works on a copy of the table rows that it needs, so its cost doesn't grow with the vocabulary."""

    def __init__(self, config: TrainConfig, corpus: Corpus) -> None:
        super().__init__()
        self.network = BiLM(Architecture.of(config.model, len(corpus.vocabulary)), config.model.dropout)
        self.network.native = config.trainer.kernel == "auto"
        self.network.start_from(torch.from_numpy(corpus.counts))
        self._config, self._sources = config, list(corpus.valid)
        self.train_loss, self.valid_loss = LossSums(), LossSums(len(self._sources))
        self.valid_metrics: dict[str, float] = {}
        self._rows: WordTables | None = None
        # `on_after_backward` averages the gradients of the tables' rows itself.
        self._ddp_params_and_buffers_to_ignore = [f"network.{name}" for name in WordTables._fields]

    def training_step(self, item: TrainingBatch) -> Tensor:
        self._item = item
        if self._config.model.dropout:
            torch.manual_seed(item.seed)
        if self._rows is None:
            with torch.no_grad():
                self._rows = self.network.tables.rows(item.vocabulary)
            for rows in self._rows:
                if rows is not None:
                    rows.requires_grad_()
        loss, predictions = self.network.loss(item.batch, self._rows, item.log_chances, item.negatives)
        self.train_loss.update(loss.detach(), predictions)
        # Lightning averages over ranks and accumulated batches. Undo that, so that all words of a step weigh the same.
        shares = self.trainer.world_size * self.trainer.accumulate_grad_batches
        return loss * (shares / (item.step_tokens * (1 if self.network.is_joint else 2)))

    def on_after_backward(self) -> None:
        # This comes before fp16's check for overflow, so all ranks skip the same steps.
        if not self._item.ends_step or self._rows is None:
            return
        for table, rows, own in zip(
            self.network.tables, self._rows, WordTables.indices(self._item.vocabulary), strict=True
        ):
            if table is not None and rows is not None and rows.grad is not None:
                if self.trainer.world_size > 1:
                    distributed.all_reduce(rows.grad.div_(self.trainer.world_size))
                table.grad = torch.sparse_coo_tensor(own[None], rows.grad, table.shape, check_invariants=False)
        self._rows = None

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        if gradient_clip_val:
            optimizer.clip(gradient_clip_val)

    def configure_optimizers(self) -> TableAdam:
        rates, network = self._config.optimizer, self.network
        own = zip(network.tables, (rates.embedding_lr, rates.softmax_lr, rates.softmax_lr), strict=True)
        tables = [(table, rate) for table, rate in own if table is not None]
        dense: list[Tensor] = [
            weights for name, weights in network.named_parameters() if name not in WordTables._fields
        ]
        if rates.name == "sgd":
            return TableSgd(dense, rates.lr, tables, 0)
        # A rare word's gradient shrinks as a step grows, and the damping must shrink with it.
        examples = self._config.data.batch_size * self.trainer.world_size * self.trainer.accumulate_grad_batches
        return TableAdam(dense, rates.lr, tables, rates.damping / examples)

    def validation_step(self, item: ValidationBatch) -> None:
        loss, predictions = self.network.loss(item.batch) if item.batch else (0.0, 0)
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
