"""The LightningModule of sense tuning, which trains a head and optionally the encoder's network."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from wicexp.models.finetune.freezing import freeze_running_statistics
from wicexp.models.protocols import Tunable
from wicexp.models.sense.config import SenseConfig
from wicexp.models.sense.datamodule import ExampleBatch, PairInBatch
from wicexp.models.sense.head import SenseHead, StateGroups, head_inputs, states_of
from wicexp.models.sense.loss import COSINE_SCALE, CustomLoss, SenseBatch, sense_loss
from wicexp.models.sense.sense_vocabulary import SUPERSENSES
from wicexp.training.config import OptimizerConfig
from wicexp.training.optimizer import ScaledAdamW, build_user_optimizer
from wicexp.training.steps import StepModule

_EMBEDDINGS_KEY = "table"
"""The key of the sense embeddings in a checkpoint."""
_EMBEDDING_STD = 0.01
_EMBEDDING_LR = 0.01
_GLOSS_EMBEDDING_LR = 3e-4
"""Embeddings that start from glosses learn slowly, so that they keep what the glosses say."""
_LSTM_LR = 1e-3
_TRANSFORMER_LR = 5e-5
_ADAPTER_LR = 1e-3
_INITIAL_THRESHOLD = 0.6
_ACCURACY_GROUP = 1
"""The group of `valid_loss` that sums correct triples. Group 0 sums the loss."""


def anchor_cosines(vectors: Tensor) -> Tensor:
    """Turn (3 * triples, width) unit vectors into (triples, 2) cosines: with the same sense, and with another."""
    triples = vectors.unflatten(0, (-1, 3))
    anchors = triples[:, :1]
    positives_and_negatives = triples[:, 1:]
    return (anchors * positives_and_negatives).sum(dim=2)


class SenseLightningModule(StepModule):
    """A module that minimises three losses: on tagged words, on labelled pairs, and on a teacher's vectors.

    A sense's embedding is the sum of three rows, for the synset, its hypernym and its supersense. This keeps related
    senses close to each other.
    """

    def __init__(
        self,
        head: SenseHead,
        groups: StateGroups,
        tunable: Tunable | None,
        *,
        embedding_count: int,
        source_count: int,
        config: SenseConfig,
        optimizer: OptimizerConfig,
    ) -> None:
        """Without a `tunable` the network is frozen, and the batches hold precomputed inputs for the head."""
        super().__init__(validation_sums=2)
        self._groups = groups
        self._tunable = tunable
        self._config = config
        self._optimizer = optimizer
        self.head = head
        self.head.dropout.p = config.dropout
        self.network = tunable.network if tunable else nn.Identity()
        width = head.shape["width"]
        self.register_parameter(_EMBEDDINGS_KEY, nn.Parameter(torch.randn(embedding_count, width) * _EMBEDDING_STD))
        # Each source of pairs has its own threshold, since data sets differ in sense granularity.
        self.thresholds = nn.Parameter(torch.full((source_count,), _INITIAL_THRESHOLD))
        self.tagged_loss: Callable[[SenseBatch], Tensor] = CustomLoss(config.loss, width) if config.loss else sense_loss

    @property
    def sense_embeddings(self) -> nn.Parameter:
        """The (rows, width) embedding matrix. `SenseVocabulary` assigns the rows."""
        return self.get_parameter(_EMBEDDINGS_KEY)

    def inputs(self, batch: ExampleBatch) -> Tensor:
        """Return the head's (uses, width) inputs: computed by a tuned network, or precomputed for a frozen network."""
        if self._tunable:
            return head_inputs(self._tunable.vectors(batch.uses, states_of(self._groups)), self._groups)
        assert batch.inputs is not None
        return self._tensor(batch.inputs).float()

    @override
    def on_train_start(self) -> None:
        # Lightning restores each submodule's mode after a validation, so once is enough.
        freeze_running_statistics(self.network, self._tuned_layers())

    @override
    def training_step(self, batch: ExampleBatch) -> Tensor:
        torch.manual_seed(batch.seed)
        vectors = self.head(self.inputs(batch))
        loss = self.tagged_loss(self._tagged_words(vectors, batch)).sum()
        loss = loss + self._pair_loss(vectors, batch.pairs)
        if batch.targets is not None:
            targets = functional.normalize(self._tensor(batch.targets).float(), dim=1)
            cosine_distances = 1 - (vectors * targets).sum(1)
            loss = loss + self._config.imitation * cosine_distances.sum()
        return self.step_loss(loss, len(batch.uses), batch.step_uses)

    def triple_cosines(self, batch: ExampleBatch) -> Tensor:
        """Return the `anchor_cosines` of a batch of triples."""
        return anchor_cosines(self.head(self.inputs(batch)))

    @override
    def validation_step(self, batch: ExampleBatch | None) -> None:
        cosines = self.triple_cosines(batch) if batch else self.sense_embeddings.new_zeros(0, 2)
        same, other = cosines.unbind(1)
        self.valid_loss.update(functional.softplus(COSINE_SCALE * (other - same)).sum(), len(same))
        self.valid_loss.update((same > other).sum(), len(same), _ACCURACY_GROUP)

    @override
    def validation_metrics(self, sums: Tensor) -> dict[str, float]:
        totals, counts = sums.unbind(1)
        loss, accuracy = (totals / counts).tolist()
        return {"valid/loss": loss, "valid/triple_accuracy": accuracy}

    @override
    def configure_optimizers(self) -> torch.optim.Optimizer:
        head_weights: list[Tensor] = [*self.head.parameters(), self.thresholds, *self._loss_parameters()]
        groups: list[tuple[list[Tensor], float]] = [
            (head_weights, self._optimizer.lr),
            ([self.sense_embeddings], _GLOSS_EMBEDDING_LR if self._config.gloss_encoder else _EMBEDDING_LR),
        ]
        tuned: list[Tensor] = [weights for weights in self.network.parameters() if weights.requires_grad]
        if tuned:
            groups.append((tuned, self._network_lr()))
        if self._optimizer.component:
            parameter_groups = [{"params": weights, "lr": lr} for weights, lr in groups]
            return build_user_optimizer(self._optimizer.component, parameter_groups, self._optimizer.lr)
        # Under fp16 a fused optimiser unscales the gradients itself, too late for clipping.
        return ScaledAdamW(groups, fused=self.trainer.precision != "16-mixed")

    @override
    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        # The sense embeddings need no clipping, since they are normalised to unit length before use.
        if gradient_clip_val:
            clipped = [*self.head.parameters(), *self.network.parameters(), *self._loss_parameters()]
            nn.utils.clip_grad_norm_(clipped, gradient_clip_val)

    def _tuned_layers(self) -> Sequence[nn.Module]:
        """Return the upper layers if `model.layers` is a count, and otherwise the whole network."""
        if self._tunable and isinstance(self._config.layers, int):
            return self._tunable.layers[-self._config.layers :]
        return [self.network]

    def _loss_parameters(self) -> list[nn.Parameter]:
        return list(self.tagged_loss.parameters()) if isinstance(self.tagged_loss, nn.Module) else []

    def _network_lr(self) -> float:
        if self._config.network_lr:
            return self._config.network_lr
        if self._config.adapter_rank:
            return _ADAPTER_LR
        has_lstms = any(isinstance(module, nn.LSTM) for module in self.network.modules())
        return _LSTM_LR if has_lstms else _TRANSFORMER_LR

    def _tagged_words(self, vectors: Tensor, batch: ExampleBatch) -> SenseBatch:
        """Pick the tagged words from the batch's (uses, width) vectors, and look up their candidates' embeddings."""
        tagged_vectors = vectors[batch.tagged_rows]
        contrast = batch.contrast
        embedding_rows = self._tensor(contrast.embedding_rows)
        labels = self._tensor(contrast.labels)
        # Look up candidates and supersenses together, since each lookup allocates a gradient for the whole matrix.
        supersense_rows = torch.arange(SUPERSENSES + 1).to(embedding_rows)
        all_rows = torch.cat([embedding_rows.flatten(), supersense_rows])
        embedded = functional.embedding(all_rows, self.sense_embeddings)
        candidates = embedded[: embedding_rows.numel()].unflatten(0, embedding_rows.shape).sum(1)
        supersense_vectors = embedded[embedding_rows.numel() :]
        supersenses, _, synsets = embedding_rows[labels].unbind(1)
        return SenseBatch(
            vectors=tagged_vectors,
            labels=labels,
            sense_ids=synsets,
            weights=self._tensor(contrast.weights),
            uses=[batch.uses[row] for row in batch.tagged_rows.tolist()],
            candidates=functional.normalize(candidates, dim=1),
            candidate_keys=contrast.keys,
            lemma_mask=self._tensor(contrast.lemma_mask),
            supersenses=supersenses,
            supersense_vectors=functional.normalize(supersense_vectors, dim=1),
            supersense_weight=self._config.classes,
        )

    def _pair_loss(self, vectors: Tensor, pairs: list[PairInBatch]) -> Tensor:
        """Return the summed binary cross-entropy of the pairs, doubled because a pair counts as two uses."""
        # The view gives an empty list of pairs three columns too.
        columns = torch.tensor(pairs, dtype=torch.long, device=vectors.device).view(-1, 3)
        first_rows, sources, labels = columns.unbind(1)
        cosines = (vectors[first_rows] * vectors[first_rows + 1]).sum(1)
        logits = COSINE_SCALE * (cosines - self.thresholds[sources])
        return 2 * functional.binary_cross_entropy_with_logits(logits, labels.float(), reduction="sum")

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.thresholds.device)
