"""Tell which models differ only in their seed, and label each such model briefly by what sets it apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from wicexp.components.traits import Trait, keys_with
from wicexp.data.corpus.config import DataConfig
from wicexp.report.distinct import distinct
from wicexp.results.provenance import CLASS, CODE, Provenance

_SET_BY_THE_MODEL = ("model.", "optimizer.", *keys_with(Trait.SET_BY_MODEL, DataConfig, "data."))
"""The settings that always differ between models of different names, and so are compared only within one name."""
_OPTIONAL = ("callbacks.", "trainer.", "optimizer.", "model_dir")
"""The settings whose absence is a difference worth a label. Any other is absent only from another kind of model."""
_SELF_EVIDENT = ("model.objective", "data.name", "model_dir")
"""The settings whose values are understood without their keys."""
_SHORT_LABEL = 24
"""A label with more characters keeps only as many settings as tell it from the others."""
_CODE_HASH_LENGTH = 6
"""The number of characters of a code's hash that a label shows."""


def provenance_by_id(provenances: Iterable[Provenance]) -> dict[str, Provenance]:
    """Return one provenance for each training.

    Evaluations by earlier releases lack the hashes of the user's code, so the record with the most settings is kept.
    """
    by_id: dict[str, Provenance] = {}
    for provenance in provenances:
        earlier = by_id.get(provenance.id)
        if earlier is None or len(provenance.settings) >= len(earlier.settings):
            by_id[provenance.id] = provenance
    return by_id


def differs_in_code(model: Provenance, models: Sequence[Provenance]) -> bool:
    """Return whether any of `models` was trained with another version of one of this model's user components."""
    return any(key.endswith(CODE) for key in distinguishing_settings(model, models))


def model_labels(provenances: Iterable[Provenance]) -> dict[str, str]:
    """Return a label for each provenance's id. Models share a label only if nothing but the seed tells them apart."""
    models: list[Provenance] = []
    index_of: dict[str, int] = {}
    for provenance in provenance_by_id(provenances).values():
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
    """Return the settings in which a model differs from any of `models`, by key, in a label's wording."""
    return {key: _spell(key, model, models) for key in model.settings if _varies(key, model, models)}


def _differ_only_in_seed(first: Provenance, second: Provenance) -> bool:
    if not (first.settings and second.settings):
        return first.id == second.id
    return first.name == second.name and first.corpus == second.corpus and first.settings == second.settings


def _varies(key: str, model: Provenance, models: Sequence[Provenance]) -> bool:
    """Return whether a setting tells a model from any of the `models` that it can be compared with."""
    value = model.settings[key]
    if value is None:
        return False
    rivals = [other for other in models if other.settings]
    if key.startswith(_SET_BY_THE_MODEL):
        rivals = [other for other in rivals if other.name == model.name]
    if key.endswith(CODE):  # Different classes always differ in code, and their names already tell them apart.
        class_key = key.removesuffix(CODE) + CLASS
        rivals = [other for other in rivals if other.settings.get(class_key) == model.settings.get(class_key)]
        return any(other.settings.get(key) != value for other in rivals)
    value_if_absent = None if key.startswith(_OPTIONAL) else value
    return any(other.settings.get(key, value_if_absent) != value for other in rivals)


def _labels(models: Sequence[Provenance], differences: Sequence[dict[str, str]]) -> list[str]:
    """Join each model's distinguishing settings. The model's name comes first if the names differ."""
    names_differ = len({model.name for model in models}) > 1
    labels = []
    for model, settings in zip(models, differences, strict=True):
        words = list(settings.values())
        if names_differ or not words:
            words.insert(0, model.name)
        labels.append(", ".join(words))
    return labels


def _shortest_labels(models: Sequence[Provenance], differences: Sequence[dict[str, str]]) -> list[str]:
    """Drop each setting that is not needed to tell the labels apart. The `model.` settings are dropped last."""
    distinct_count = len(set(_labels(models, differences)))
    keys = distinct(key for settings in differences for key in settings)
    kept = list(differences)
    for dropped_key in reversed(keys):
        # Models of one name are shortened together, so that their labels have the same form.
        for name in distinct(model.name for model in models):
            shorter = [dict(settings) for settings in kept]
            for model, settings in zip(models, shorter, strict=True):
                if model.name == name:
                    settings.pop(dropped_key, None)
            if len(set(_labels(models, shorter))) == distinct_count:
                kept = shorter
    return _labels(models, kept)


def _spell(key: str, model: Provenance, models: Sequence[Provenance]) -> str:
    """Return a setting as a label shows it, such as `width=64` or `loss.code=39a5bb`."""
    value = str(model.settings[key])
    if key.endswith(CODE):
        component = key.removesuffix(CODE).removeprefix("model.").removeprefix("callbacks.")
        return f"{component}code={value[:_CODE_HASH_LENGTH]}"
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
    amounts = [f"{int(field)}{unit}" for field, unit in zip(fields, "dhms", strict=True) if int(field)]
    return "".join(amounts) or "0s"


def _short_path(path: str, paths: Sequence[str]) -> str:
    """Return a model's location without the folders that all of `paths` begin with, and without a last `model`."""

    def folders(location: str) -> tuple[str, ...]:
        names = PurePath(location).parts
        return names[:-1] if len(names) > 1 and names[-1] == "model" else names

    all_folders = [folders(other) for other in paths]
    shared_count = 0
    most_shared = min(map(len, all_folders)) - 1  # Every path keeps its last folder.
    while shared_count < most_shared and len({other[shared_count] for other in all_folders}) == 1:
        shared_count += 1
    return "/".join(folders(path)[shared_count:]) or path
