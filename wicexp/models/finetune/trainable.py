"""The entry point of fine-tuning in the config group `model`, which checks the settings and starts training."""

from typing_extensions import override

from wicexp.components.checks import require, require_one_of
from wicexp.data.corpus.config import PREPARATION_KEYS, SOURCE_KEYS
from wicexp.errors import WicexpError
from wicexp.models.finetune.config import FineTuneConfig
from wicexp.training.config import BILM_ONLY_KEYS
from wicexp.training.trainable import Trainable, Training, TrainingContext


class TrainableFineTuning(FineTuneConfig, Trainable):
    """The object that `_target_: models:finetune` builds."""

    is_tuned = True

    @override
    def check(self, context: TrainingContext) -> None:
        require(isinstance(context.model_dir, str), "model_dir", context.model_dir, "the encoder to fine-tune")
        if not context.optimizer.component:
            require_one_of("optimizer.name", context.optimizer.name, ["adam"])
        if context.data.lemmatize or not context.data.lowercase:
            raise WicexpError(
                "Fine-tuning keeps the encoder's own tokens, so data.lowercase and data.lemmatize can't be set."
            )

    @override
    def unused_keys(self, context: TrainingContext) -> list[str]:
        return [*BILM_ONLY_KEYS, *SOURCE_KEYS, *PREPARATION_KEYS]

    @override
    def start(self, context: TrainingContext) -> Training:
        from wicexp.models.finetune.training import PairTraining  # Lightning is slow to import.

        return PairTraining(self.name, context)
