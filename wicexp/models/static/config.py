"""The settings of word2vec."""

from dataclasses import dataclass, replace

from wicexp.components.checks import require, require_one_of, require_positive
from wicexp.errors import WicexpError
from wicexp.models.states import FURTHER_STATES, STATES, states_in
from wicexp.similarity.combined import FIT
from wicexp.training.config import TrainerConfig
from wicexp.training.trainable import TABLE_KEYS, Trainable, Training, TrainingContext

NOT_APPLICABLE = (
    "word2vec has its own optimiser, no dropout and no perplexity, so those settings don't apply. "
    "For the one to set beside experiment=elmo_ptb, give just: model=word2vec data=ptb"
)


@dataclass
class Word2VecConfig(Trainable):
    name: str = "word2vec"
    objective: str = "skipgram"
    width: int = 1
    negatives: int = 2
    window: int = 5
    random_unknowns: bool = False
    dropout: float = 0.0

    is_word2vec = True

    def __post_init__(self) -> None:
        require_one_of("model.objective", self.objective, ["skipgram", "cbow"])
        require_positive(self, "model.", "width", "negatives", "window")

    def check(self, context: TrainingContext) -> None:
        if context.model_dir:
            raise WicexpError("word2vec cannot go on from a model folder, which lacks the vectors of the contexts.")
        if context.optimizer.name != "adam" or context.optimizer.part or self.dropout:
            raise WicexpError(NOT_APPLICABLE)
        if set(states_in(context.state)) & set(FURTHER_STATES):
            raise WicexpError(f"state={context.state} needs a biLM. For word2vec, give predictor or hidden.")
        is_there = set(states_in(context.state)) <= {*STATES, "layer0", FIT}
        require(is_there, "state", context.state, "predictor, hidden, all, or a layer up to layer0")

    def unused_keys(self, context: TrainingContext) -> list[str]:
        of_gradients = ["precision", "accumulate_grad_batches", "gradient_clip_val", "kernel", "detect_anomaly"]
        others = ["strategy", "val_check_interval", "limit_val_batches"] + ["accelerator"] * (
            context.trainer.accelerator != "cpu"
        )
        return [*TABLE_KEYS, *(f"trainer.{key}" for key in of_gradients + others)]

    def trainer_config(self, trainer: TrainerConfig) -> TrainerConfig:
        """gensim trains on the processor's cores, in fp32, and has no gradients to accumulate or clip."""
        if trainer.devices not in (1, -1, "auto", [0]) or trainer.num_nodes > 1:
            raise WicexpError("word2vec trains in one process, on all its cores. Leave out trainer.devices.")
        hardware = {"accelerator": "cpu", "strategy": "auto", "precision": "32"}
        return replace(trainer, **hardware, devices=1, accumulate_grad_batches=1, gradient_clip_val=None)  # type: ignore[arg-type]

    def start(self, context: TrainingContext) -> Training:
        from wicexp.models.static.training import Word2VecTraining

        return Word2VecTraining(self, context)
