"""What a setting affects, declared on its field, as in `keep: int = field(default=2, metadata=traits(Trait.FREE))`.

A setting without traits affects the weights or the results. Such a setting identifies a run, and is recorded with a
trained model.
"""

from dataclasses import Field, fields
from enum import Enum, auto
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

_METADATA_KEY = "wicexp.traits"


class Trait(Enum):
    """One way in which a setting is treated differently from the others."""

    INTERNAL = auto()
    """The field is not a setting. wicexp fills the field in, users cannot set it, and runs do not store it."""
    FREE = auto()
    """The setting alters neither the weights nor the results, so it may change when a run is resumed."""
    LIMIT = auto()
    """The setting ends a training, and may grow when the run is resumed."""
    KEPT_ON_RESUME = auto()
    """A resumed run keeps the value that it began with, unless the user overrides the value."""
    INCIDENTAL = auto()
    """The setting says where or how a training ran, so the model's provenance leaves it out."""
    STORED_IF_SET = auto()
    """A run stores the setting only if it is not None, so that adding a setting keeps earlier runs comparable."""
    INHERITED = auto()
    """Continued pretraining takes the value from the starting model, unless the user overrides the value."""
    SET_BY_MODEL = auto()
    """Every model's file has this setting, so a report omits it from the labels of models with different names."""
    SHARED_WITH_TASKS = auto()
    """A training's value also holds for a task that trains a classifier afterwards."""
    CORPUS_SOURCE = auto()
    """The setting says which corpus is read."""
    CORPUS_PREPARATION = auto()
    """The setting has an effect only where a corpus is turned into shards."""
    BILM_ONLY = auto()
    """The setting has an effect only on a biLM."""
    NEEDS_AUTOGRAD = auto()
    """The setting has no effect on a model that is not trained by PyTorch, such as word2vec."""


def traits(*declared: Trait) -> dict[str, frozenset[Trait]]:
    """Return the `metadata` of a dataclass field whose setting has these traits."""
    return {_METADATA_KEY: frozenset(declared)}


def keys_with(trait: Trait, section: "type[DataclassInstance]", prefix: str = "") -> tuple[str, ...]:
    """Return the names of the fields of `section` that have the trait, each after a `prefix` such as "trainer."."""
    return tuple(prefix + field.name for field in fields(section) if has_trait(field, trait))


def setting_fields(section: "type[DataclassInstance] | DataclassInstance") -> list[Field[object]]:
    """Return the fields of a dataclass that are settings: the constructor's fields, except internal fields."""
    return [field for field in fields(section) if field.init and not has_trait(field, Trait.INTERNAL)]


def has_trait(field: Field[object], trait: Trait) -> bool:
    """Return whether a dataclass field was declared with the trait."""
    return trait in field.metadata.get(_METADATA_KEY, ())
