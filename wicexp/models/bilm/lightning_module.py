"""The LightningModule that trains a biLM."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from wicexp.components import registry
from wicexp.components.component import Component
from wicexp.data.corpus.shards import Corpus
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.cuda_graph import GraphedStep
from wicexp.models.bilm.encoder import BiLMEncoder
from wicexp.models.bilm.gradient_exchange import Exchange
from wicexp.models.bilm.network import Architecture, BiLM, WordTables, perplexity_name
from wicexp.models.pretraining.batches import BatchOptions, TrainingBatch, ValidationBatch
from wicexp.training.metrics import perplexity
from wicexp.training.optimizer import TableAdam, outside_optimizer
from wicexp.training.steps import StepModule

log = logging.getLogger(__name__)


class LanguageModel(StepModule):
    """A biLM over a corpus's vocabulary. Its arguments are the keys of `model` and `optimizer`.

    Their defaults are those of `bilm_joint_small`.
    A step works on a copy of the table rows that it needs, so its cost doesn't grow with the vocabulary.
    """

    exchanges_gradients = True
    has_fixed_shapes = False
    """Whether its batches must come as `FixedBatch`es, for a `GraphedStep`."""

    def __init__(
        self,
        corpus: Corpus,
        *,
        objective: str = "joint",
        width: int = 192,
        cells: int = 192,
        layers: int = 2,
        tied: bool = True,
        softmax: str = "sampled",
        negatives: int = 1536,
        dense: int = 0,
        dropout: float = 0.0,
        filter_widths: Sequence[int] = (),
        filters: Sequence[int] = (),
        characters: int = 32,
        character_width: int = 15,
        optimizer: str | Component | Callable[..., torch.optim.Optimizer] = "adam",
        lr: float = 0.004,
        embedding_lr: float = 0.35,
        softmax_lr: float = 0.35,
        damping: float = 0.03,
        kernel: str = "auto",
    ) -> None:
        super().__init__(len(corpus.valid))
        self.save_hyperparameters(
            ignore=["corpus"] if isinstance(optimizer, str) else ["corpus", "optimizer"], logger=False
        )
        layout: Any = objective, width, cells, layers, tied, softmax, negatives, dense, dropout
        spelling: Any = list(filter_widths), list(filters), characters, character_width
        shape = BiLMConfig("bilm", *layout, *spelling)
        self.network = BiLM(Architecture.of(shape, len(corpus.vocabulary)), dropout)
        self.network.native = kernel != "torch"
        self.network.start_from(torch.from_numpy(corpus.counts))
        self.corpus, self._optimizer = corpus, optimizer
        self.negatives = negatives if softmax == "sampled" else None
        self.spell = self.network.architecture.spell if filter_widths else None
        self._rows: WordTables | None = None
        self._exchange: Exchange | None = None
        self._graphed: GraphedStep | None = None
        self._ddp_params_and_buffers_to_ignore = [f"network.{name}" for name in WordTables._fields]

    def encoder(self) -> BiLMEncoder:
        """The network as it stands, for `wicexp.evaluate` or `wicexp.Model`. It shares the module's weights."""
        corpus = self.corpus
        return BiLMEncoder(self.network, corpus.vocabulary, corpus.tokenizer, corpus.info["settings"]["max_length"])

    def batch_options(self) -> BatchOptions:
        return BatchOptions(self.negatives, self.spell, self.has_fixed_shapes)

    def setup(self, stage: str) -> None:
        if stage != "fit" or self.hparams["kernel"] != "graph":
            return
        trainer = self.trainer
        obstacles = {
            "several devices": trainer.world_size > 1,
            "accumulated batches": trainer.accumulate_grad_batches > 1,
            "fp16": trainer.precision == "16-mixed",
            "dropout": self.network.dropout.p,
            "a character CNN": self.spell,
            "a full softmax": not self.negatives,
            "this optimiser": self._optimizer != "adam",
        }
        if obstacle := next((name for name, is_there in obstacles.items() if is_there), None):
            log.warning(f"trainer.kernel=graph cannot be used with {obstacle}, so the usual step runs instead.")
        self.has_fixed_shapes = not obstacle

    def on_train_start(self) -> None:
        if self.has_fixed_shapes:
            dtype = torch.bfloat16 if self.trainer.precision == "bf16-mixed" else torch.float32
            optimizer: Any = self.trainer.optimizers[0]
            self._graphed = GraphedStep(self.network, optimizer, self.trainer.gradient_clip_val, dtype)

    def on_train_end(self) -> None:
        self._graphed = None

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        if not self.network.training:  # An encoder that was taken from it has turned dropout off.
            self.network.train()

    def training_step(self, item: TrainingBatch) -> Tensor | None:
        self._item, predictions = item, item.step_tokens * (1 if self.network.is_joint else 2)
        if self._graphed and item.fixed:  # It updates the weights itself, and leaves Lightning nothing to do.
            self.step_loss(self._graphed(item.fixed, item.negatives) * predictions, predictions, predictions)
            return None
        if self.network.dropout.p:
            torch.manual_seed(item.seed)
        if self._rows is None:
            with torch.no_grad():
                self._rows = self.network.tables.rows(item.vocabulary)
            for rows in self._rows:
                if rows is not None:
                    rows.requires_grad_()
        if item.ends_step and self.trainer.world_size > 1:
            self._exchange = Exchange(self.buckets(self._rows))
        return self.step_loss(*self.network.loss(item.batch, self._rows, item.log_probs, item.negatives), predictions)

    def buckets(self, rows: WordTables) -> list[list[Tensor]]:
        """All that has a gradient, from the softmax down to the words."""
        network = self.network
        top = [rows.softmax, rows.bias, *(network.dense.parameters() if network.dense else ())]
        layers: list[Any] = [list(layer.parameters()) for layer in reversed(network.layers)]
        layers[-1] += [rows.embedding, *(network.cnn.parameters() if network.cnn else ())]
        return [[leaf for leaf in bucket if leaf is not None] for bucket in (top, *layers)]

    def on_after_backward(self) -> None:
        # This comes before fp16's check for overflow, so all ranks skip the same steps.
        if not self._item.ends_step or self._rows is None:
            return
        if self._exchange:
            self._exchange.finish()
            self._exchange = None
        indices = WordTables.indices(self._item.vocabulary)
        for table, rows, used in zip(self.network.tables, self._rows, indices, strict=True):
            if table is not None and rows is not None and rows.grad is not None:
                gradient = torch.sparse_coo_tensor(used[None], rows.grad, table.shape, check_invariants=False)
                table.grad = gradient if isinstance(self._optimizer, str) else gradient.to_dense()
        self._rows = None

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        if gradient_clip_val and isinstance(optimizer, TableAdam):
            optimizer.clip(gradient_clip_val)
        elif gradient_clip_val:
            nn.utils.clip_grad_norm_(self.parameters(), gradient_clip_val)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings, network = self.hparams, self.network
        if not isinstance(self._optimizer, str):
            return outside_optimizer(self._optimizer, list(network.parameters()), settings["lr"])
        rates = settings["embedding_lr"], settings["softmax_lr"], settings["softmax_lr"]
        tables = [(table, rate) for table, rate in zip(network.tables, rates, strict=True) if table is not None]
        dense = [weights for name, weights in network.named_parameters() if name not in WordTables._fields]
        # A rare word's gradient shrinks as a step grows, and the damping must shrink with it.
        batch_size = getattr(self.trainer.datamodule, "batch_size", 64)  # type: ignore[attr-defined]
        examples = batch_size * self.trainer.world_size * self.trainer.accumulate_grad_batches
        return registry.find("optimizers", self._optimizer)(
            dense, settings["lr"], tables, settings["damping"] / examples
        )

    def validation_step(self, item: ValidationBatch) -> None:
        loss, predictions = self.network.loss(item.batch) if not item.is_repeat else (0.0, 0)
        self.valid_loss.update(loss, predictions, list(self.corpus.valid).index(item.source))

    def validation_metrics(self, sums: Tensor) -> dict[str, float]:
        name = f"valid/{perplexity_name(self.network.architecture.objective)}"
        tokens = int(sums[:, 1].sum()) // (1 if self.network.is_joint else 2)
        metrics = {name: perplexity(sums), "valid/tokens": tokens}
        if len(sums) > 1:
            for source, source_sums in zip(self.corpus.valid, sums, strict=True):
                if source_sums[1]:
                    metrics[f"{name}_{source}"] = perplexity(source_sums)
        return metrics
