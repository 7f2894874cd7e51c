"""The entry point of word2vec in the config group `model`, which checks the settings and starts training."""

from collections.abc import Iterator
from dataclasses import replace

from typing_extensions import override

from wicexp.components.checks import require
from wicexp.components.traits import Trait, keys_with
from wicexp.errors import WicexpError
from wicexp.models.states import FURTHER_STATES, STATES, states_in
from wicexp.models.static.config import Word2VecConfig
from wicexp.similarity.combined import FIT
from wicexp.training.config import BILM_ONLY_KEYS, TrainerConfig
from wicexp.training.trainable import Trainable, Training, TrainingContext

NOT_APPLICABLE = (
    "word2vec has its own optimiser, no dropout and no perplexity, so those settings don't apply. "
    "For the one to set beside experiment=elmo_ptb, give just: model=word2vec data=ptb"
)


class TrainableWord2Vec(Word2VecConfig, Trainable):
    """The object that `_target_: models:word2vec` builds."""

    @override
    def check(self, context: TrainingContext) -> None:
        if context.model_dir:
            raise WicexpError("word2vec cannot continue from a model folder, which lacks the vectors of the contexts.")
        if context.optimizer.name != "adam" or context.optimizer.component:
            raise WicexpError(NOT_APPLICABLE)
        states = set(states_in(context.state))
        if states.intersection(FURTHER_STATES):
            raise WicexpError(f"state={context.state} needs a biLM. For word2vec, give predictor or hidden.")
        available = {*STATES, "layer0", FIT}
        require(states <= available, "state", context.state, "predictor, hidden, all, or a layer up to layer0")

    @override
    def unused_keys(self, context: TrainingContext) -> Iterator[str]:
        yield from BILM_ONLY_KEYS
        yield from keys_with(Trait.NEEDS_AUTOGRAD, TrainerConfig, "trainer.")
        if context.trainer.accelerator != "cpu":
            yield "trainer.accelerator"

    @override
    def trainer_config(self, trainer: TrainerConfig) -> TrainerConfig:
        """Fit the trainer to gensim, which uses the CPU's cores and fp32, and has no gradients to accumulate."""
        allows_one_device = trainer.devices in (1, -1, "auto", [0])
        if not allows_one_device or trainer.num_nodes > 1:
            raise WicexpError("word2vec trains in one process, on all its cores. Leave out trainer.devices.")
        return replace(
            trainer,
            accelerator="cpu",
            strategy="auto",
            precision="32",
            devices=1,
            accumulate_grad_batches=1,
            gradient_clip_val=None,
        )

    @override
    def start(self, context: TrainingContext) -> Training:
        from wicexp.models.static.training import Word2VecTraining  # Lightning is slow to import.

        return Word2VecTraining(self, context)
