"""The LightningModule that fine-tunes an encoder on labelled pairs."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from wicexp.models.finetune.datamodule import PairBatch
from wicexp.models.finetune.freezing import freeze_running_statistics, freeze_unused_parameters
from wicexp.models.protocols import Tunable
from wicexp.training.config import OptimizerConfig
from wicexp.training.optimizer import ScaledAdamW, build_user_optimizer
from wicexp.training.steps import StepModule

_COSINE_SCALE = 10
_THRESHOLD_LR = 2e-3


class FineTuneLightningModule(StepModule):
    """A Siamese network: one encoder encodes both sentences separately, so their order cannot matter.

    The logit of the same sense is the target words' scaled cosine minus a threshold. Each source of pairs has a
    separate threshold, since data sets differ in sense granularity.
    """

    def __init__(self, tunable: Tunable, state: str, source_count: int, optimizer: OptimizerConfig) -> None:
        super().__init__()
        self._tunable = tunable
        self._state = state
        self._optimizer = optimizer
        self.network = tunable.network
        self.thresholds = nn.Parameter(torch.zeros(source_count))

    def initialise_from(self, batch: PairBatch) -> None:
        """Set the thresholds to the median of these pairs' cosines, and freeze the network's unused parameters."""
        freeze_running_statistics(self.network)  # This forward pass is no training step.
        cosines = self._cosines(batch)
        self.thresholds.data.fill_(cosines.detach().median())
        freeze_unused_parameters(self.network, cosines)
        self.train()

    @override
    def on_train_start(self) -> None:
        # Lightning restores each submodule's mode after a validation, so once is enough.
        freeze_running_statistics(self.network, tuned_layers=[self.network])

    @override
    def training_step(self, batch: PairBatch) -> Tensor:
        torch.manual_seed(batch.seed)
        return self.step_loss(self._summed_loss(batch), len(batch.labels), batch.step_pairs)

    @override
    def validation_step(self, batch: PairBatch) -> None:
        loss = self._summed_loss(batch) if batch.labels else 0.0  # A rank's share may be empty.
        self.valid_loss.update(loss, len(batch.labels))

    @override
    def configure_optimizers(self) -> torch.optim.Optimizer:
        tuned: list[Tensor] = [weights for weights in self.network.parameters() if weights.requires_grad]
        if self._optimizer.component:
            parameter_groups = [{"params": tuned}, {"params": [self.thresholds], "lr": _THRESHOLD_LR}]
            return build_user_optimizer(self._optimizer.component, parameter_groups, self._optimizer.lr)
        # Under fp16 a fused optimiser unscales the gradients itself, too late for clipping.
        can_fuse = self.trainer.precision != "16-mixed"
        return ScaledAdamW([(tuned, self._optimizer.lr), ([self.thresholds], _THRESHOLD_LR)], fused=can_fuse)

    @override
    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        # Lightning's built-in clipping refuses a fused optimiser, even under bf16.
        if gradient_clip_val:
            nn.utils.clip_grad_norm_(self.parameters(), gradient_clip_val)

    def _cosines(self, batch: PairBatch) -> Tensor:
        vectors = self._tunable.vectors(batch.uses, [self._state])[self._state]
        first, second = vectors.float().unflatten(0, (-1, 2)).unbind(1)
        return functional.cosine_similarity(first, second)

    def _summed_loss(self, batch: PairBatch) -> Tensor:
        logits = _COSINE_SCALE * (self._cosines(batch) - self.thresholds[batch.sources])
        return functional.binary_cross_entropy_with_logits(logits, logits.new_tensor(batch.labels), reduction="sum")
