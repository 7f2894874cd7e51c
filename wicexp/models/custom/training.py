"""Training on a corpus: what the biLM shares with any LightningModule that a user brings."""

from dataclasses import dataclass, field
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from wicexp.components.component import Component
from wicexp.data.corpus.shards import Corpus
from wicexp.errors import WicexpError
from wicexp.models.custom.encoder import as_encoder
from wicexp.models.encoder import Encoder
from wicexp.models.pretraining.training import CorpusTraining, prepared_corpus
from wicexp.results.records import Record
from wicexp.training.optimizer import outside_optimizer
from wicexp.training.trainable import TABLE_KEYS, Trainable, Training, TrainingContext


@dataclass
class CorpusModel(Trainable):
    """A user's LightningModule. Its class takes the corpus first, and it has a method `encoder()`."""

    name: str
    part: Component = field()

    def check(self, context: TrainingContext) -> None:
        super().check(context)
        self.part.check("corpus")
        if isinstance(self.part.target, type) or not self.part.is_factory:
            _check_module(self.part.target, self.part.name)

    def unused_keys(self, context: TrainingContext) -> list[str]:
        return [*TABLE_KEYS, "trainer.kernel"]

    def start(self, context: TrainingContext) -> Training:
        return _ModuleTraining(self, context)


class _ModuleTraining(CorpusTraining):
    def __init__(self, model: CorpusModel, context: TrainingContext) -> None:
        super().__init__(model.name, prepared_corpus(context), context)
        torch.manual_seed(context.seed)
        self._module = module = model.part.build(self.corpus)
        _check_module(module, model.part.name)
        if isinstance(made_for := getattr(module, "corpus", None), Corpus) and made_for.info != self.corpus.info:
            raise WicexpError(f"The model {self.name} was made for another corpus than the settings in data give.")
        if not _overrides(module, "validation_step"):
            self.batches_in_a_check = 0
        rates = context.optimizer
        if not _overrides(module, "configure_optimizers"):
            factory = rates.part or {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[rates.name]
            module.configure_optimizers = lambda: outside_optimizer(factory, module.parameters(), rates.lr)
        elif rates.part:
            raise WicexpError(f"The model {self.name} makes its own optimiser, so the setting optimizer cannot apply.")

    def module(self) -> LightningModule:
        return self._module

    def callbacks(self) -> list[Callback]:
        return [_SeedDropout()]

    def result(self, module: Any, metrics: dict[str, float]) -> tuple[Encoder, Record]:
        encoder, record = super().result(module.eval(), metrics)
        return as_encoder(encoder), record


class _SeedDropout(Callback):
    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, batch: Any, batch_idx: int) -> None:
        torch.manual_seed(batch.seed)


def _check_module(module: Any, name: str) -> None:
    if not issubclass(module if isinstance(module, type) else type(module), LightningModule):
        raise WicexpError(f"The model {name} is neither a pytorch_lightning.LightningModule nor a wicexp.Trainable.")
    for method in ("training_step", "encoder"):
        if not _overrides(module, method):
            raise WicexpError(f"The model {name} has no method {method}.")


def _overrides(module: Any, method: str) -> bool:
    found = getattr(module if isinstance(module, type) else type(module), method, None)
    return found is not None and found is not getattr(LightningModule, method, None)
