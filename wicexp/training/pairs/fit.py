"""Fine-tune the encoder in `model_dir` on labelled pairs."""

from pathlib import Path

from wicexp import store
from wicexp.config import TrainConfig, clues_in
from wicexp.encoders.base import Encoder
from wicexp.errors import WicexpError
from wicexp.results import Record
from wicexp.similarity.combined import states_for
from wicexp.tasks.pairs.benchmark import Benchmark
from wicexp.training.control import Report
from wicexp.training.hardware import Hardware
from wicexp.training.loop import Loop
from wicexp.training.pairs.data import PairDataModule
from wicexp.training.pairs.module import PairTuner
from wicexp.training.schedule import Limits

USUAL_EPOCHS = 3


class FineTune(Loop):
    def __init__(self, config: TrainConfig, benchmark: Benchmark, hardware: Hardware, folder: Path) -> None:
        model = store.find_model(config.model_dir)
        store.refuse_overlap(model, folder)
        self._encoder = store.load_encoder(model, offline=config.offline)
        self._data = data = PairDataModule(benchmark, config, hardware.ranks)
        self.sources = list(data.sources)
        self.digests = {"the corpus": data.digest, "the model": self._encoder.digest}
        tunable = self._encoder.tunable()
        for state in states_for(clues_in(config.state)):
            self._encoder.width(state)
        can_tune = config.state in (*self._encoder.state_widths, *self._encoder.layer_names)
        state = config.state if can_tune else tunable.usual_state
        self._module = PairTuner(tunable, state, len(data.sources), config)
        self._module.start_from(next(data.training_batches(0, 0)))
        if not any(weights.requires_grad for weights in tunable.network.parameters()):
            raise WicexpError(f"state={state} depends on no weights that fine-tuning changes. Give a higher layer.")
        steps = data.order.steps_per_epoch
        super().__init__(config, hardware, folder, steps, Limits.of(config.trainer, steps, False, USUAL_EPOCHS))

    def run(self, report: Report | None) -> tuple[Encoder, Record]:
        self._data.first_step = self._first_step
        metrics = self._train(self._module, self._data, report, "valid/loss", 1.0)
        self._module.eval().zero_grad()
        return self._encoder, Record("finetune", {"pairs": self._data.order.examples_per_epoch}, metrics)
