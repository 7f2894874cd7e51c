"""The LightningModule that trains a biLM."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn
from torch.optim import Optimizer
from typing_extensions import override

from wicexp.components import registry
from wicexp.components.component import Component
from wicexp.data.corpus.shards import Corpus
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.bilm.encoder import BiLMEncoder
from wicexp.models.bilm.fast.choice import takes_fast_step
from wicexp.models.bilm.fast.step import FastStep
from wicexp.models.bilm.gradient_exchange import GradientExchange
from wicexp.models.bilm.network import Architecture, BiLM, EmbeddingMatrices, perplexity_name
from wicexp.models.bilm.optimizer import TableAdam
from wicexp.models.pretraining.batches import BatchOptions, TrainingBatch, ValidationBatch
from wicexp.nn.batches import AnyBatch
from wicexp.training.lightning_internals import exclude_from_ddp
from wicexp.training.metrics import LossSums, perplexity
from wicexp.training.optimizer import build_user_optimizer
from wicexp.training.steps import StepModule

_DEFAULT_BATCH_SIZE = 64


class LanguageModel(StepModule):
    """A bidirectional LSTM language model over a corpus's vocabulary. Train it with a `CorpusDataModule`.

    The arguments are the keys of `model` and `optimizer`, and their defaults are those of `bilm_joint_small`.
    A step works on a copy of the embedding rows that it needs, so its cost does not grow with the vocabulary.

    Args:
        corpus: A corpus from `wicexp.prepare`. It is not saved in checkpoints, so pass it to `load_from_checkpoint`.
        objective: "joint" predicts each word from both of its sides at once, and "separate" from each side alone.
        width: The width of the word vectors and of each direction's states.
        cells: The number of cells in each LSTM. If this exceeds `width`, the LSTM's output is projected to `width`.
        layers: The number of LSTM layers in each direction.
        tied: Whether the softmax shares the embedding matrix.
        softmax: "sampled", "full", or "paper" for a full softmax without a bias.
        negatives: The number of negative samples in each step of the sampled softmax.
        dense: The width of a tanh layer before the softmax, or 0 for none.
        dropout: The probability of dropout.
        filter_widths: The widths of the character CNN's filters. If empty, word embeddings replace the CNN.
        filters: The number of filters: a single count for all filter widths, or one count per width.
        characters: The maximum number of characters per word for the CNN.
        character_width: The width of a character's vector.
        optimizer: "adam" or "sgd", or a function that makes a PyTorch optimiser from the weights.
        lr: The learning rate of all weights but the embedding matrices.
        embedding_lr: The learning rate of the input embedding matrix.
        softmax_lr: The learning rate of the softmax's matrix and bias.
        damping: The epsilon of the embedding matrices' Adagrad, before it is divided by the examples in a step.
        kernel: "auto" takes the fast step on a GPU, once it has passed a check, and the compiled kernels on a CPU.
            "torch" uses only PyTorch's own modules, and "graph" takes the fast step unchecked on any device.

    Attributes:
        network: The `torch.nn.Module` with all the weights.
        corpus: The corpus that was passed to the constructor.
    """

    exchanges_gradients = True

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
        optimizer: str | Component | Callable[..., Optimizer] = "adam",
        lr: float = 0.004,
        embedding_lr: float = 0.35,
        softmax_lr: float = 0.35,
        damping: float = 0.03,
        kernel: str = "auto",
    ) -> None:
        super().__init__(validation_sums=len(corpus.valid))
        unsaved_arguments = ["corpus"] if isinstance(optimizer, str) else ["corpus", "optimizer"]
        self.save_hyperparameters(ignore=unsaved_arguments, logger=False)
        config = BiLMConfig(
            objective=objective,
            width=width,
            cells=cells,
            layers=layers,
            tied=tied,
            softmax=softmax,
            negatives=negatives,
            dense=dense,
            dropout=dropout,
            filter_widths=list(filter_widths),
            filters=list(filters),
            characters=characters,
            character_width=character_width,
        )
        self.corpus = corpus
        self.network = BiLM(Architecture.of(config, len(corpus.vocabulary)), dropout)
        self.network.native = kernel != "torch"
        self.network.set_unigram_bias(torch.from_numpy(corpus.counts))
        exclude_from_ddp(self, [f"network.{name}" for name in EmbeddingMatrices._fields])

        self._optimizer = optimizer
        self._negatives = negatives if softmax == "sampled" else None
        self._takes_fast_step = False
        self._fast_step: FastStep | None = None
        self._step_tables: EmbeddingMatrices | None = None
        """Copies of the embedding rows that the current step uses. Gradients accumulate here over its batches."""
        self._exchange: GradientExchange | None = None

    def encoder(self) -> BiLMEncoder:
        """Wrap the network in an encoder, for `wicexp.evaluate` or `wicexp.Model`.

        Returns:
            An encoder that shares this module's weights.
        """
        max_length = self.corpus.info["settings"]["max_length"]
        return BiLMEncoder(self.network, self.corpus.vocabulary, self.corpus.tokenizer, max_length)

    def batch_options(self) -> BatchOptions:
        """Tell the data module what this model needs in each batch."""
        spell = None if self.network.cnn is None else self.network.architecture.spell
        return BatchOptions(self._negatives, spell, stays_on_host=self._takes_fast_step)

    @override
    def setup(self, stage: str) -> None:
        if stage == "fit":
            self._takes_fast_step = takes_fast_step(self, LanguageModel)
            # The fast step sums the loss over the ranks together with the gradients.
            self.train_loss = LossSums(is_summed_over_ranks=not self._takes_fast_step)

    @override
    def configure_optimizers(self) -> Optimizer:
        if not isinstance(self._optimizer, str):
            return build_user_optimizer(self._optimizer, list(self.network.parameters()), self.hparams["lr"])
        dense = [weights for name, weights in self.network.named_parameters() if name not in EmbeddingMatrices._fields]
        learning_rates = [
            (self.network.embedding, self.hparams["embedding_lr"]),
            (self.network.softmax, self.hparams["softmax_lr"]),
            (self.network.bias, self.hparams["softmax_lr"]),
        ]
        tables = [(table, lr) for table, lr in learning_rates if table is not None]
        # A rare word's gradient shrinks as a step grows, and the damping must shrink with it.
        damping = self.hparams["damping"] / self._examples_in_a_step()
        optimizer_class = registry.find("optimizers", self._optimizer)
        return optimizer_class(dense, self.hparams["lr"], tables, damping)

    @override
    def configure_gradient_clipping(
        self, optimizer: Optimizer, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        if not gradient_clip_val:
            return
        if isinstance(optimizer, TableAdam):  # PyTorch's own clipping refuses sparse gradients.
            optimizer.clip(gradient_clip_val)
        else:
            nn.utils.clip_grad_norm_(self.parameters(), gradient_clip_val)

    @override
    def on_train_start(self) -> None:
        if not self._takes_fast_step:
            return
        trainer = self.trainer
        optimizer = trainer.optimizers[0]
        assert isinstance(optimizer, TableAdam)
        dtype = torch.bfloat16 if trainer.precision == "bf16-mixed" else torch.float32
        self._fast_step = FastStep(
            self.network, optimizer, max_norm=trainer.gradient_clip_val, dtype=dtype, ranks=trainer.world_size
        )

    @override
    def on_train_batch_start(self, batch: TrainingBatch[AnyBatch], batch_idx: int) -> None:
        if not self.network.training:  # Calling encoder() has put the network in eval mode.
            self.network.train()

    @override
    def training_step(self, item: TrainingBatch[AnyBatch]) -> Tensor:
        if self.network.dropout_rate:
            torch.manual_seed(item.seed)
        predictions_in_step = item.step_tokens * self.network.predictions_per_word
        if self._fast_step:
            share_of_loss = self._fast_step.add_gradients(item)
            if item.ends_step:
                mean_loss = self._fast_step.update()
                self.record_loss(mean_loss * predictions_in_step, predictions_in_step)
            # Callbacks get the loss on the scale of `step_loss`. Nothing else uses it, since `backward` does nothing.
            return share_of_loss * self.batches_in_a_step

        self._item = item
        if self._step_tables is None:
            self._step_tables = self._copy_rows(item.vocabulary)
        if item.ends_step and self.trainer.world_size > 1:
            self._exchange = GradientExchange(self._gradient_buckets(self._step_tables))
        total, predictions = self.network.loss(item.batch, self._step_tables, item.log_probs, item.negatives)
        return self.step_loss(total, predictions, predictions_in_step)

    @override
    def backward(self, loss: Tensor, *arguments: Any, **options: Any) -> None:
        if not self._fast_step:  # The fast step has run its backward pass in `training_step`.
            super().backward(loss, *arguments, **options)

    @override
    def optimizer_step(
        self,
        epoch: int,
        batch_idx: int,
        optimizer: Optimizer | LightningOptimizer,
        optimizer_closure: Callable[[], object] | None = None,
    ) -> None:
        if self._fast_step and optimizer_closure:
            optimizer_closure()  # This calls `training_step`, in which the fast step also updates the weights.
        else:
            super().optimizer_step(epoch, batch_idx, optimizer, optimizer_closure)

    @override
    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: Optimizer) -> None:
        if not self._fast_step:
            optimizer.zero_grad()

    @override
    def on_after_backward(self) -> None:
        """Give the embedding matrices the gradients of the step's copied rows, as sparse tensors.

        This hook runs before fp16's overflow check. All ranks thus check the same gradients, and skip the same steps.
        """
        if self._step_tables is None or not self._item.ends_step:
            return
        if self._exchange:
            self._exchange.finish()
            self._exchange = None
        row_indices = EmbeddingMatrices.indices(self._item.vocabulary)
        for table, rows, indices in zip(self.network.tables, self._step_tables, row_indices, strict=True):
            if table is None or rows is None or rows.grad is None:
                continue
            gradient = torch.sparse_coo_tensor(indices[None], rows.grad, table.shape, check_invariants=False)
            takes_sparse_gradients = isinstance(self._optimizer, str)
            table.grad = gradient if takes_sparse_gradients else gradient.to_dense()
        self._step_tables = None

    @override
    def on_train_end(self) -> None:
        self._fast_step = None

    @override
    def validation_step(self, item: ValidationBatch[AnyBatch]) -> None:
        group = list(self.corpus.valid).index(item.source)
        if item.is_repeat:
            # Add zero loss and zero predictions, because torchmetrics warns on a rank that never calls update().
            self.valid_loss.update(0.0, 0, group)
        else:
            total, predictions = self.network.loss(item.batch)
            self.valid_loss.update(total, predictions, group)

    @override
    def validation_metrics(self, sums: Tensor) -> dict[str, float]:
        name = f"valid/{perplexity_name(self.network.architecture.objective)}"
        predictions = sums[:, 1]  # `sums` has a row of (summed loss, predictions) for each source.
        token_count = int(predictions.sum()) // self.network.predictions_per_word
        metrics = {name: perplexity(sums), "valid/tokens": token_count}
        if len(self.corpus.valid) > 1:
            for index, source in enumerate(self.corpus.valid):
                if predictions[index]:
                    metrics[f"{name}_{source}"] = perplexity(sums[index])
        return metrics

    def _examples_in_a_step(self) -> int:
        # A user's own Trainer may have been given another data module, or none.
        data = getattr(self.trainer, "datamodule", None)
        batch_size = getattr(data, "batch_size", _DEFAULT_BATCH_SIZE)
        return batch_size * self.batches_in_a_step

    def _copy_rows(self, vocabulary: Tensor) -> EmbeddingMatrices:
        """Copy the rows of a step's vocabulary into leaf tensors, whose gradients are small and dense."""
        with torch.no_grad():
            tables = self.network.tables.rows(vocabulary)
        for rows in tables:
            if rows is not None:
                rows.requires_grad_()
        return tables

    def _gradient_buckets(self, step_tables: EmbeddingMatrices) -> list[list[Tensor]]:
        """Group the trained tensors in the order of the backward pass: the softmax, then the layers from the top.

        The embedding rows or the character CNN share a bucket with the lowest layer.
        """
        network = self.network
        output = [rows for rows in (step_tables.softmax, step_tables.bias) if rows is not None]
        if network.dense is not None:
            output += network.dense.parameters()
        layers: list[list[Tensor]] = [list(layer.parameters()) for layer in reversed(network.layers)]
        if step_tables.embedding is not None:
            layers[-1].append(step_tables.embedding)
        if network.cnn is not None:
            layers[-1] += network.cnn.parameters()
        return [output, *layers]
