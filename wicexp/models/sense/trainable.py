"""The entry point of sense tuning in the config group `model`, which checks the settings and starts training."""

from collections.abc import Iterator

from typing_extensions import override

from wicexp.components.checks import require, require_one_of
from wicexp.data.corpus.config import PREPARATION_KEYS, SOURCE_KEYS
from wicexp.errors import WicexpError
from wicexp.models.sense.config import SEMCOR, SenseConfig
from wicexp.training.config import BILM_ONLY_KEYS
from wicexp.training.trainable import Trainable, Training, TrainingContext


class TrainableSenseTuning(SenseConfig, Trainable):
    """The object that `_target_: models:senses` builds. If `teacher` is set, the training is a distillation."""

    takes_pairs = True
    takes_teacher = True

    @override
    def check(self, context: TrainingContext) -> None:
        require(isinstance(context.model_dir, str), "model_dir", context.model_dir, "the encoder to tune")
        if not context.optimizer.component:
            require_one_of("optimizer.name", context.optimizer.name, ["adam"])
        if context.data.lemmatize or not context.data.lowercase:
            raise WicexpError("An encoder keeps its own tokens, so data.lowercase and data.lemmatize can't be set.")
        if self.sentences:
            require(context.teacher, "model.sentences", self.sentences, "a teacher with it")
        if self.adapter_rank:
            require(self.layers != 0, "model.adapter_rank", self.adapter_rank, "it with model.layers above 0")
        for key in ("relatives", "gloss_encoder", "stores_tagger"):
            if getattr(self, key):
                require(SEMCOR in self.tagged, f"model.{key}", getattr(self, key), "it with semcor in model.tagged")
        if self.gloss_encoder:
            require(not context.teacher, "model.gloss_encoder", self.gloss_encoder, "it without a teacher")
        if not (self.tagged or self.sentences or context.data.pairs):
            raise WicexpError("There is nothing to learn from. Give model.tagged, data.pairs or model.sentences.")

    @override
    def unused_keys(self, context: TrainingContext) -> Iterator[str]:
        yield from BILM_ONLY_KEYS
        yield from PREPARATION_KEYS
        if not (self.sentences or self.relatives):
            yield from SOURCE_KEYS
        if context.teacher:
            yield "model.width"  # The student takes the teacher's width.
        else:
            yield "model.imitation"
        if self.layers == 0:
            yield from ("model.network_lr", "model.swap_rate", "model.lowercase_rate")

    @override
    def start(self, context: TrainingContext) -> Training:
        from wicexp.models.sense.training import SenseTraining  # Lightning is slow to import.

        return SenseTraining(self, context)
