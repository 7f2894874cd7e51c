"""The settings of the text classifier, which are set under `task`."""

from dataclasses import dataclass, field

from wicexp.components.checks import require, require_positive


@dataclass
class ClassifierConfig:
    """The convolutional classifier's sizes and training settings. docs/reference.md explains each key."""

    widths: list[int] = field(default_factory=lambda: [1, 2, 3])
    filters: int = 100
    dropout: float = 0.3
    lr: float = 0.005
    lr_decay: float = 0.7
    batch_size: int = 50
    epochs: int = 10
    patience: int = 2

    def __post_init__(self) -> None:
        require_positive(self, "task.", "filters", "lr", "lr_decay", "batch_size", "epochs", "patience")
        require(self.widths and min(self.widths) > 0, "task.widths", self.widths, "a list such as [3,4,5]")
        require(0 <= self.dropout < 1, "task.dropout", self.dropout, "a share from 0 to below 1")
