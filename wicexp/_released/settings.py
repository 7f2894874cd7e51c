"""The release had one flat class for every model's settings, and one for every task's."""

from abc import ABC
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from omegaconf import DictConfig

from wicexp.runs.building import build_config, build_model, build_task
from wicexp.runs.compose import resolved
from wicexp.runs.config import Config
from wicexp.tasks.base import Task
from wicexp.training.base import Trainable


def _changed_values(kind: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    flat = object.__new__(kind)
    flat.__init__(*arguments, **named)
    usual = {key.name: key.default if key.default_factory is MISSING else key.default_factory() for key in fields(kind)}
    return {key: value for key, value in vars(flat).items() if value != usual[key] and value is not None}


@dataclass
class ModelConfig(ABC):
    """Calling it gives the settings of the kind of model that it names."""

    name: str
    objective: str
    width: int = 1
    cells: int = 1
    layers: int = 1
    tied: bool = False
    softmax: str = "sampled"
    negatives: int = 2
    dense: int = 0
    dropout: float = 0.0
    filter_widths: list[int] = field(default_factory=list)
    filters: list[int] = field(default_factory=list)
    characters: int = 32
    character_width: int = 15
    window: int = 5
    random_unknowns: bool = False

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        return build_model(_changed_values(cls, arguments, named))


@dataclass
class TaskConfig(ABC):
    """Calling it gives the task that it names."""

    name: str
    path: str | None
    url: str | None
    test: bool
    language: str = "en"
    folds: int = 5
    widths: list[int] = field(default_factory=lambda: [1, 2, 3])
    filters: int = 100
    dropout: float = 0.3
    lr: float = 0.005
    lr_decay: float = 0.7
    batch_size: int = 50
    epochs: int = 10
    patience: int = 2
    cross_validate: bool = False

    def __new__(cls, *arguments: Any, **named: Any) -> Any:
        return build_task(_changed_values(cls, arguments, named))


ModelConfig.register(Trainable)  # type: ignore[type-abstract]
TaskConfig.register(Task)


def typed(schema: type[Config], values: DictConfig) -> Config:
    return build_config(schema, resolved(values))
