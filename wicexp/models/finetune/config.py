"""The settings of fine-tuning on labelled pairs."""

from dataclasses import dataclass

from wicexp.components.checks import require_one_of


@dataclass(kw_only=True)
class FineTuneConfig:
    """The keys of `model` for fine-tuning. The network and its sizes are those of the encoder in `model_dir`."""

    name: str = "finetune"
    objective: str = "pairs"

    def __post_init__(self) -> None:
        require_one_of("model.objective", self.objective, ["pairs"])
