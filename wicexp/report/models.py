"""Tell which models differ only in their seed, and label each such model briefly by what sets it apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from wicexp.components.traits import Trait, keys_with
from wicexp.data.corpus.config import DataConfig
from wicexp.results.provenance import Provenance

_SET_BY_THE_MODEL = ("model.", "optimizer.", *keys_with(Trait.SET_BY_MODEL, DataConfig, "data."))
"""The settings that differ as a matter of course between models of different names."""
_OPTIONAL = ("callbacks.", "trainer.", "optimizer.", "model_dir")
"""A model that lacks such a setting did without it. One that lacks any other is of another kind."""
_SELF_EVIDENT = ("model.objective", "data.name", "model_dir")
"""The settings whose values are understood without their keys."""
_SHORT_LABEL = 24
"""A label with more characters keeps only as many settings as tell it from the others."""


def model_labels(provenances: Iterable[Provenance]) -> dict[str, str]:
    """Return a label for each provenance's id. Models share a label only if nothing but the seed tells them apart."""
    models: list[Provenance] = []
    index_of: dict[str, int] = {}
    for provenance in provenances:
        matching = [index for index, model in enumerate(models) if _differ_only_in_seed(model, provenance)]
        if matching:
            index_of[provenance.id] = matching[0]
        else:
            index_of[provenance.id] = len(models)
            models.append(provenance)

    differences = [distinguishing_settings(model, models) for model in models]
    labels = _labels(models, differences)
    if any(len(label) > _SHORT_LABEL for label in labels):
        labels = _shortest_labels(models, differences)

    numbered_labels = []
    times_used: Counter[str] = Counter()
    for label in labels:
        times_used[label] += 1
        numbered_labels.append(label if times_used[label] == 1 else f"{label} ({times_used[label]})")
    return {model_id: numbered_labels[index] for model_id, index in index_of.items()}


def distinguishing_settings(model: Provenance, models: Sequence[Provenance]) -> dict[str, str]:
    """Return the settings in which a model differs from any of `models`, as a label spells them, by their keys."""
    return {key: _spell(key, model, models) for key in model.settings if _varies(key, model, models)}


def _differ_only_in_seed(first: Provenance, second: Provenance) -> bool:
    if not (first.settings and second.settings):
        return first.id == second.id
    return first.name == second.name and first.corpus == second.corpus and first.settings == second.settings


def _varies(key: str, model: Provenance, models: Sequence[Provenance]) -> bool:
    value = model.settings[key]
    if value is None:
        return False
    rivals = [other for other in models if other.settings]
    if key.startswith(_SET_BY_THE_MODEL):
        rivals = [other for other in rivals if other.name == model.name]
    value_if_absent = None if key.startswith(_OPTIONAL) else value
    return any(other.settings.get(key, value_if_absent) != value for other in rivals)


def _labels(models: Sequence[Provenance], differences: Sequence[dict[str, str]]) -> list[str]:
    names_differ = len({model.name for model in models}) > 1
    labels = []
    for model, settings in zip(models, differences, strict=True):
        words = list(settings.values())
        if names_differ or not words:
            words.insert(0, model.name)
        labels.append(", ".join(words))
    return labels


def _shortest_labels(models: Sequence[Provenance], differences: Sequence[dict[str, str]]) -> list[str]:
    """Drop each setting that the labels can be told apart without. The model's own settings are the last to go."""
    distinct_count = len(set(_labels(models, differences)))
    keys = list(dict.fromkeys(key for settings in differences for key in settings))
    kept = list(differences)
    for dropped_key in reversed(keys):
        # Models of one name are shortened together, so that their labels have the same form.
        for name in dict.fromkeys(model.name for model in models):
            shorter = [dict(settings) for settings in kept]
            for model, settings in zip(models, shorter, strict=True):
                if model.name == name:
                    settings.pop(dropped_key, None)
            if len(set(_labels(models, shorter))) == distinct_count:
                kept = shorter
    return _labels(models, kept)


def _spell(key: str, model: Provenance, models: Sequence[Provenance]) -> str:
    value = str(model.settings[key])
    if key == "trainer.max_time":
        value = _short_duration(value)
    if key == "model_dir":
        value = _short_path(value, [str(other.settings[key]) for other in models if other.settings.get(key)])
    return value if key in _SELF_EVIDENT else f"{key.split('.', 1)[-1]}={value}"


def _short_duration(duration: str) -> str:
    """Spell Lightning's DD:HH:MM:SS as in 1h30m."""
    fields = duration.split(":")
    if len(fields) != 4 or not all(field.isdecimal() for field in fields):
        return duration
    return "".join(f"{int(field)}{unit}" for field, unit in zip(fields, "dhms", strict=True) if int(field)) or "0s"


def _short_path(path: str, paths: Sequence[str]) -> str:
    """Return a model's location without the folders that all of `paths` begin with, and without a last `model`."""

    def folders(location: str) -> tuple[str, ...]:
        names = PurePath(location).parts
        return names[:-1] if len(names) > 1 and names[-1] == "model" else names

    all_folders = [folders(other) for other in paths]
    shared = 0
    while all(len(other) > shared + 1 and other[shared] == all_folders[0][shared] for other in all_folders):
        shared += 1
    return "/".join(folders(path)[shared:]) or path
