"""The LightningModule that teaches a head, and perhaps the network beneath it, to tell senses apart."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wicexp.models.encoder import Tunable
from wicexp.models.sense.config import SenseConfig
from wicexp.models.sense.datamodule import SenseBatch
from wicexp.models.sense.head import SenseHead, head_inputs
from wicexp.models.sense.sense_vocabulary import CLASSES, ContrastiveBatch
from wicexp.training.config import OptimizerConfig
from wicexp.training.optimizer import ScaledAdamW, outside_optimizer
from wicexp.training.steps import StepModule

_SLOPE = 12
"""The log-odds for each unit of cosine."""
_TABLE_RATE = 0.01


class SenseTuner(StepModule):
    """Each tagged word is drawn to its meaning's vector, and away from its lemma's other meanings and the batch's.

    Related meanings share parts of their vectors, so they stay nearer to each other than unrelated ones.
    """

    def __init__(
        self,
        head: SenseHead,
        reads: Sequence[Sequence[str]],
        tunable: Tunable | None,
        sizes: tuple[int, int],
        model: SenseConfig,
        optimizer: OptimizerConfig,
    ) -> None:
        """`sizes` counts the table's rows and the sources. Without a `tunable`, batches bring the head's inputs."""
        super().__init__(2)
        self.head, self.network = head, tunable.network if tunable else nn.Identity()
        self._reads, self._tunable, self._model, self._optimizer = reads, tunable, model, optimizer
        self.table = nn.Parameter(torch.randn(sizes[0], head.shape["width"]) * 0.01)
        self.thresholds = nn.Parameter(torch.full((sizes[1],), 0.6))
        head.dropout.p = model.dropout

    def inputs(self, batch: SenseBatch) -> Tensor:
        if not self._tunable:
            return self._tensor(batch.inputs).float()
        states = self._tunable.vectors(batch.uses, [state for group in self._reads for state in group])
        return head_inputs(states, self._reads)

    def training_step(self, batch: SenseBatch) -> Tensor:
        torch.manual_seed(batch.seed)
        vectors = self.head(self.inputs(batch))
        loss = self._sense_loss(vectors[batch.tagged], batch.contrast) + self._pair_loss(vectors, batch.pairs)
        if batch.targets is not None:
            targets = functional.normalize(self._tensor(batch.targets).float(), dim=1)
            loss = loss + self._model.imitation * (1 - (vectors * targets).sum(1)).sum()
        return self.step_loss(loss, len(batch.uses), batch.step_uses)

    def cosines(self, batch: SenseBatch) -> Tensor:
        """For each triple, its first use's to the other two."""
        vectors = self.head(self.inputs(batch)).unflatten(0, (-1, 3))
        return (vectors[:, :1] * vectors[:, 1:]).sum(2)

    def validation_step(self, batch: SenseBatch | None) -> None:
        same, other = (self.cosines(batch) if batch else self.table.new_zeros(0, 2)).unbind(1)
        self.valid_loss.update(functional.softplus(_SLOPE * (other - same)).sum(), len(same))
        self.valid_loss.update((same > other).sum(), len(same), 1)

    def validation_metrics(self, sums: Tensor) -> dict[str, float]:
        loss, share = (sums[:, 0] / sums[:, 1]).tolist()
        return {"valid/loss": loss, "valid/triple_accuracy": share}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups: Any = [([*self.head.parameters(), self.thresholds], self._optimizer.lr), ([self.table], _TABLE_RATE)]
        if tuned := [weights for weights in self.network.parameters() if weights.requires_grad]:
            has_lstms = any(isinstance(module, nn.LSTM) for module in self.network.modules())
            groups.append((tuned, self._model.network_lr or (1e-3 if has_lstms else 5e-5)))
        if part := self._optimizer.part:
            return outside_optimizer(part, [{"params": some, "lr": rate} for some, rate in groups], self._optimizer.lr)
        return ScaledAdamW(groups, fused=self.trainer.precision != "16-mixed")

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        if gradient_clip_val:  # The table's rows are used at unit length, which bounds their effect already.
            nn.utils.clip_grad_norm_([*self.head.parameters(), *self.network.parameters()], gradient_clip_val)

    def _sense_loss(self, vectors: Tensor, contrast: ContrastiveBatch) -> Tensor:
        parts, right, is_own, weights = map(self._tensor, contrast)
        rows = functional.embedding(torch.cat([parts.flatten(), torch.arange(CLASSES + 1).to(parts)]), self.table)
        meanings, classes = rows[: parts.numel()].unflatten(0, parts.shape).sum(1), rows[parts.numel() :]

        def logits(others: Tensor) -> Tensor:
            return (_SLOPE * vectors @ functional.normalize(others, dim=1).T).float()

        of_meanings, own_class = logits(meanings), parts[right, 0]
        losses = functional.cross_entropy(of_meanings, right, reduction="none")
        losses = losses + functional.cross_entropy(of_meanings.masked_fill(~is_own, -1e4), right, reduction="none")
        of_classes = functional.cross_entropy(logits(classes), own_class, reduction="none", ignore_index=CLASSES)
        return (weights * (losses + self._model.classes * of_classes)).sum()

    def _pair_loss(self, vectors: Tensor, pairs: list[tuple[int, int, bool]]) -> Tensor:
        """Each source has its own threshold, since some divide senses more finely than others."""
        rows, sources, labels = torch.tensor(pairs, dtype=torch.long, device=vectors.device).view(-1, 3).unbind(1)
        log_odds = _SLOPE * ((vectors[rows] * vectors[rows + 1]).sum(1) - self.thresholds[sources])
        return 2 * functional.binary_cross_entropy_with_logits(log_odds, labels.float(), reduction="sum")

    def _tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.table.device)
