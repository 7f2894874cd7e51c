"""Tell which models differ only in their seed, and name each such kind by what sets it apart."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from wicexp.results.provenance import Provenance

_SET_BY_THE_MODEL = ("model.", "optimizer.", "data.batch_size", "data.max_vocab")
_OPTIONAL = ("callbacks.", "trainer.", "optimizer.", "model_dir")
_SELF_EVIDENT = ("model.objective", "data.name", "model_dir")


def model_labels(origins: Iterable[Provenance]) -> dict[str, str]:
    """A label for each origin's id. Models share a label only if nothing but the seed tells them apart."""
    kinds: list[Provenance] = []
    kind_of = {}
    for provenance in origins:
        number = next((at for at, kind in enumerate(kinds) if _is_alike(kind, provenance)), len(kinds))
        if number == len(kinds):
            kinds.append(provenance)
        kind_of[provenance.id] = number
    labels, seen = [], Counter[str]()
    for kind in kinds:
        details = [_shown(key, value) for key, value in kind.settings.items() if _varies(key, kind, kinds)]
        needs_name = not details or any(other.name != kind.name for other in kinds)
        label = ", ".join([kind.name] * needs_name + details)
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return {model: labels[number] for model, number in kind_of.items()}


def _is_alike(first: Provenance, second: Provenance) -> bool:
    if not (first.settings and second.settings):
        return first.id == second.id
    return (first.name, first.corpus, first.settings) == (second.name, second.corpus, second.settings)


def _varies(key: str, kind: Provenance, kinds: list[Provenance]) -> bool:
    rivals = [other for other in kinds if other.name == kind.name or not key.startswith(_SET_BY_THE_MODEL)]
    value = kind.settings[key]
    # A model that lacks such a key did without it. One that lacks any other key is of another kind.
    absent = None if key.startswith(_OPTIONAL) else value
    return value is not None and any(other.settings and other.settings.get(key, absent) != value for other in rivals)


def _shown(key: str, value: Any) -> str:
    return str(value) if key in _SELF_EVIDENT else f"{key.split('.', 1)[-1]}={value}"
