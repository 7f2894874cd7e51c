"""Fine-tune the encoder in `model_dir` on labelled pairs."""

from typing import Any

from wicexp.errors import WicexpError
from wicexp.models import store
from wicexp.models.custom.encoder import fingerprint
from wicexp.models.encoder import Encoder
from wicexp.models.finetune.datamodule import PairDataModule
from wicexp.models.finetune.lightning_module import PairTuner
from wicexp.models.states import states_in
from wicexp.results.records import Record
from wicexp.similarity.combined import states_for
from wicexp.training.trainable import Training, TrainingContext


class PairTraining(Training):
    default_epochs = 3

    def __init__(self, name: str, context: TrainingContext) -> None:
        model = store.find_model(context.model_dir)
        store.refuse_overlap(model, context.run_folder)
        self._encoder = encoder = store.load_encoder(model, offline=context.paths.offline)
        data = PairDataModule(*context.labelled_pairs(), context.data.batch_size, context.data.max_length, context.seed)
        self.name, self.data, self.sources = name, data, list(data.sources)
        self.fingerprints = {"the corpus": data.digest, "the model": encoder.digest or fingerprint(encoder)}
        self._tunable, self._rates = encoder.tunable(), context.optimizer
        for state in states_for(states_in(context.state)):
            encoder.width(state)
        can_tune = context.state in (*encoder.state_widths, *encoder.layer_names)
        self._state = context.state if can_tune else self._tunable.default_state

    def check(self) -> None:
        self._module = PairTuner(self._tunable, self._state, len(self.sources), self._rates.lr, self._rates.part)
        self._module.start_from(next(iter(self.data.training_batches(0, 0))))
        if not any(weights.requires_grad for weights in self._tunable.network.parameters()):
            raise WicexpError(
                f"state={self._state} depends on no weights that fine-tuning changes. Give a higher layer."
            )

    def module(self) -> PairTuner:
        return self._module

    def result(self, module: Any, metrics: dict[str, float]) -> tuple[Encoder, Record]:
        module.eval().zero_grad()
        self._encoder.digest = None  # Its vectors are no longer those in the cache.
        return self._encoder, Record("finetune", {"pairs": self.data.order.examples_per_epoch}, metrics)
