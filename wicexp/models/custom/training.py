"""Train a user's own LightningModule on a corpus."""

from dataclasses import dataclass, field

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from typing_extensions import override

from wicexp.components.component import Component
from wicexp.data.corpus.shards import Corpus
from wicexp.errors import WicexpError
from wicexp.models.custom.saving_plan import SavingPlan
from wicexp.models.custom.starting_model import StartingModel
from wicexp.models.encoder import Encoder
from wicexp.models.pretraining.batches import TrainingBatch, ValidationBatch
from wicexp.models.pretraining.training import CorpusTraining, prepare_run_corpus
from wicexp.results.records import Record
from wicexp.training.config import BILM_ONLY_KEYS, OptimizerConfig
from wicexp.training.lightning_internals import hide_hyperparameter_from_loggers, set_logged_batch_size
from wicexp.training.optimizer import build_user_optimizer
from wicexp.training.schedulers import ResumeSchedulers
from wicexp.training.trainable import Trainable, Training, TrainingContext
from wicexp.training.trainer import refuse_other_lightning

_TORCH_OPTIMIZERS = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}
_OPTIMIZER_KEYS = ("optimizer", "optimizer.name", "optimizer.lr", "optimizer.warmup", "optimizer.decay")
_VALIDATION_KEYS = (
    "trainer.val_check_interval",
    "trainer.limit_val_batches",
    "trainer.check_val_every_n_epoch",
    "trainer.num_sanity_val_steps",
)


@dataclass
class CorpusModel(Trainable):
    """A user's LightningModule as a way to train. Its class takes the corpus first, and has a method `encoder()`."""

    name: str
    component: Component = field()  # Required here, though the base class has a default.
    _module_class: type | None = field(default=None, init=False, repr=False, compare=False)
    """The module's class. It is set by `start`, since the component may be a function that returns the module."""

    @override
    def check(self, context: TrainingContext) -> None:
        self.component.check("corpus")
        if isinstance(self.component.target, type):
            _check_module_class(self.component.target, self.component.name)
        elif not self.component.is_factory:
            _check_module_class(type(self.component.target), self.component.name)

    @override
    def unused_keys(self, context: TrainingContext) -> list[str]:
        keys = list(BILM_ONLY_KEYS)
        if self._module_class and _defines(self._module_class, "configure_optimizers"):
            keys += _OPTIMIZER_KEYS
        if self._module_class and not _defines(self._module_class, "validation_step"):
            keys += _VALIDATION_KEYS
        return keys

    @override
    def start(self, context: TrainingContext) -> Training:
        training = _ModuleTraining(self.name, self.component, context)
        self._module_class = training.module_class
        return training


class _ModuleTraining(CorpusTraining):
    """The training of a user's module. A module without `configure_optimizers` is given the run's optimiser."""

    def __init__(self, name: str, component: Component, context: TrainingContext) -> None:
        starting_model = (
            StartingModel(context.model_dir, context.run_folder, context.paths) if context.model_dir else None
        )
        corpus = prepare_run_corpus(context, starting_model.words if starting_model else None)
        super().__init__(name, corpus, context)
        self._seed = context.seed
        self._schedulers = ResumeSchedulers()

        torch.manual_seed(context.seed)
        self._module = _build_module(name, component, corpus)
        self.module_class = type(self._module)
        if starting_model:
            starting_model.copy_weights_to(self._module)
            self.fingerprints["the model"] = starting_model.digest
        self._saving = SavingPlan(name, component, corpus)

        if not _defines(self.module_class, "validation_step"):
            self.batches_in_a_check = 0
        self.uses_run_schedule = not _defines(self.module_class, "configure_optimizers")
        if self.uses_run_schedule:
            _give_optimizer(self._module, context.optimizer)
        elif context.optimizer.component:
            raise WicexpError(f"The model {name} makes its own optimiser, so the setting optimizer cannot apply.")

    @override
    def check(self) -> None:
        self._saving.check_encoder()

    @override
    def module(self) -> LightningModule:
        self._saving.announce()
        return self._module

    @override
    def callbacks(self) -> list[Callback]:
        callbacks: list[Callback] = [_SeedEachBatch(self._seed), _WeighLogsByWords()]
        if not self.uses_run_schedule:
            callbacks.append(self._schedulers)
        return callbacks

    @override
    def result(self, module: LightningModule, metrics: dict[str, float]) -> tuple[Encoder, Record]:
        if self._schedulers.peak_learning_rate is not None:
            metrics = metrics | {"train/learning_rate": self._schedulers.peak_learning_rate}
        return self._saving.encoder_of(module), Record("training", {"model": self.name}, metrics)


class _SeedEachBatch(Callback):
    """Seeds PyTorch, so that dropout and masking are the same in a resumed run, and in each validation."""

    def __init__(self, run_seed: int) -> None:
        self._run_seed = run_seed

    @override
    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: TrainingBatch, batch_idx: int
    ) -> None:
        torch.manual_seed(batch.seed)

    @override
    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        torch.manual_seed(self._run_seed + trainer.global_rank)


class _WeighLogsByWords(Callback):
    """Makes the number of words the default `batch_size` of `self.log`. Lightning would wrongly guess 2."""

    @override
    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: TrainingBatch, batch_idx: int
    ) -> None:
        set_logged_batch_size(trainer, len(batch.batch.words))

    @override
    def on_validation_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: object, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if isinstance(batch, ValidationBatch):  # The module's `on_after_batch_transfer` may have replaced the batch.
            set_logged_batch_size(trainer, len(batch.batch.words))


def _build_module(name: str, component: Component, corpus: Corpus) -> LightningModule:
    """Build and check the user's module, and keep its argument `corpus` out of the logged hyperparameters."""
    module = component.build(corpus)
    _check_module_class(type(module), component.name)
    # A module that was passed as an object in Python may have been built for a different corpus.
    module_corpus = getattr(module, "corpus", None)
    if isinstance(module_corpus, Corpus) and module_corpus.info != corpus.info:
        raise WicexpError(f"The model {name} was made for another corpus than the settings in data give.")
    for argument, value in module.hparams.items():
        if isinstance(value, Corpus):
            hide_hyperparameter_from_loggers(module, argument)
    return module


def _give_optimizer(module: LightningModule, settings: OptimizerConfig) -> None:
    factory = settings.component or _TORCH_OPTIMIZERS[settings.name]

    def configure_optimizers() -> torch.optim.Optimizer:
        return build_user_optimizer(factory, module.parameters(), settings.lr)

    module.configure_optimizers = configure_optimizers  # type: ignore[method-assign]


def _check_module_class(module_class: type, name: str) -> None:
    if not issubclass(module_class, LightningModule):
        refuse_other_lightning(module_class, f"The model {name}")
        raise WicexpError(f"The model {name} is neither a pytorch_lightning.LightningModule nor a wicexp.Trainable.")
    for method in ("training_step", "encoder"):
        if not _defines(module_class, method):
            raise WicexpError(f"The model {name} has no method {method}.")


def _defines(module_class: type, method: str) -> bool:
    """Return whether the class has this method, other than by inheriting it from LightningModule."""
    return getattr(module_class, method, None) not in (None, getattr(LightningModule, method, None))
