"""The settings of fine-tuning on labelled pairs."""

from dataclasses import dataclass

from wicexp.components.checks import require, require_one_of
from wicexp.data.corpus.config import CORPUS_KEYS
from wicexp.errors import WicexpError
from wicexp.training.trainable import TABLE_KEYS, Trainable, Training, TrainingContext


@dataclass
class FineTuneConfig(Trainable):
    name: str = "finetune"
    objective: str = "pairs"
    dropout: float = 0.0

    is_tuned = True

    def __post_init__(self) -> None:
        require_one_of("model.objective", self.objective, ["pairs"])

    def check(self, context: TrainingContext) -> None:
        require(isinstance(context.model_dir, str), "model_dir", context.model_dir, "the encoder to fine-tune")
        if not context.optimizer.part:
            require_one_of("optimizer.name", context.optimizer.name, ["adam"])
        if context.data.lemmatize or not context.data.lowercase or self.dropout:
            raise WicexpError("Fine-tuning keeps the encoder's own tokens and dropout, so those can't be set.")

    def unused_keys(self, context: TrainingContext) -> list[str]:
        return [*TABLE_KEYS, *CORPUS_KEYS, "trainer.kernel"]

    def start(self, context: TrainingContext) -> Training:
        from wicexp.models.finetune.training import PairTraining

        return PairTraining(self.name, context)
