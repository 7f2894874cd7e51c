"""The biLM as a value of the group `model`: it checks the run's other settings, and starts the training."""

import re
from collections.abc import Iterator

from typing_extensions import override

from wicexp.components.checks import require
from wicexp.errors import WicexpError
from wicexp.models.bilm.config import BiLMConfig
from wicexp.models.states import FURTHER_STATES, STATES, states_in
from wicexp.similarity.combined import FIT
from wicexp.training.config import EMBEDDING_KEYS
from wicexp.training.trainable import Trainable, Training, TrainingContext


class TrainableBiLM(BiLMConfig, Trainable):
    """The biLM's settings together with its training. `_target_: models:bilm` builds this class."""

    @override
    def check(self, context: TrainingContext) -> None:
        self.require_memory()
        for state in states_in(context.state):
            self._check_state(state, context.state)
        # The embedding keys have no default, since a good value depends on the model's size and on the optimiser.
        supplied = {f"optimizer.{name}" for name in context.optimizer.embedding_settings()}
        unused = set(self.unused_keys(context))
        for key in EMBEDDING_KEYS:
            if key not in supplied and key not in unused:
                raise WicexpError(f"{key} is needed: give {key}=..., as conf/model/bilm_joint_small.yaml does.")

    @override
    def unused_keys(self, context: TrainingContext) -> Iterator[str]:
        if self.filter_widths:
            yield "optimizer.embedding_lr"
        else:
            yield from ("model.characters", "model.character_width", "model.filters")
        if self.softmax != "sampled":
            yield "model.negatives"
        if self.softmax == "paper" and self.tied:
            yield "optimizer.softmax_lr"
        if context.optimizer.component:
            yield from EMBEDDING_KEYS
        elif context.optimizer.name == "sgd":
            yield "optimizer.damping"

    @override
    def start(self, context: TrainingContext) -> Training:
        from wicexp.models.bilm.training import BiLMTraining  # This imports Lightning, which is slow.

        return BiLMTraining(self, context)

    def _check_state(self, state: str, setting: str) -> None:
        """Refuse a state that the trained model will lack. `setting` is the whole value of the key `state`."""
        layer = re.fullmatch(r"layer(\d+)", state)
        if layer:
            require(int(layer[1]) <= self.layers, "state", setting, f"a layer up to layer{self.layers}")
        else:
            names = (*STATES, *FURTHER_STATES)
            expected = f"one of {', '.join(names)}, all, or a layer such as layer2"
            require(state in names or state == FIT, "state", setting, expected)
