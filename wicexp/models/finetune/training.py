"""Fine-tune the encoder in `model_dir` on labelled pairs."""

from pytorch_lightning import LightningModule
from typing_extensions import override

from wicexp.errors import WicexpError
from wicexp.models import store
from wicexp.models.custom.encoder import digest_of
from wicexp.models.encoder import Encoder
from wicexp.models.finetune.datamodule import FineTuneDataModule
from wicexp.models.finetune.lightning_module import FineTuneLightningModule
from wicexp.models.protocols import start_tuning
from wicexp.models.states import states_in
from wicexp.results.records import Record
from wicexp.similarity.combined import states_for
from wicexp.training.trainable import Training, TrainingContext


class PairTraining(Training):
    """Fine-tuning on the task's training pairs and on `data.pairs`. The loaded encoder is updated in place."""

    default_epochs = 3
    data: FineTuneDataModule

    def __init__(self, name: str, context: TrainingContext) -> None:
        self.name = name
        folder = store.fetch_model(context.model_dir, context.paths)
        store.refuse_overlap(folder, context.run_folder)
        encoder = store.load_encoder(folder, offline=context.paths.offline)
        self._encoder = encoder

        train, dev = context.labelled_pairs()
        self.sources = list(train)
        self.data = FineTuneDataModule(train, dev, context.data.batch_size, context.data.max_length, context.seed)
        # Take the digest first, since `start_tuning` clears the encoder's digest.
        self.fingerprints = {"the corpus": self.data.digest, "the model": digest_of(encoder)}
        tunable = start_tuning(encoder)
        store.warn_if_unsaveable(encoder)

        for state in states_for(states_in(context.state)):
            encoder.width(state)  # An unknown state raises an error now, and not after training.
        can_tune_state = context.state in (*encoder.state_widths, *encoder.layer_names)
        self._state = context.state if can_tune_state else tunable.default_state
        self._module = FineTuneLightningModule(tunable, self._state, len(self.sources), context.optimizer)

    @override
    def check(self) -> None:
        first_batch = next(self.data.training_batches(step=0, rank=0))
        self._module.initialise_from(first_batch)
        if not any(weights.requires_grad for weights in self._module.network.parameters()):
            raise WicexpError(
                f"state={self._state} depends on no weights that fine-tuning changes. Give a higher layer."
            )

    @override
    def module(self) -> FineTuneLightningModule:
        return self._module

    @override
    def result(self, module: LightningModule, metrics: dict[str, float]) -> tuple[Encoder, Record]:
        module.eval()
        module.zero_grad()
        self._encoder.digest = None  # The cached vectors of the untuned encoder must not be reused.
        return self._encoder, Record("finetune", {"pairs": self.data.order.examples_per_epoch}, metrics)
