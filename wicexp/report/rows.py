"""Rename a study's rows, and choose which to show. Neither changes a figure, a model's selection or a p-value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from wicexp.errors import WicexpError
from wicexp.report.section import Section
from wicexp.report.study import Study
from wicexp.report.systems import System


@dataclass(frozen=True)
class _Names:
    """The names that a study's tables show, by their kinds."""

    models: list[str]
    baselines: list[str]
    states: list[str]
    similarities: list[str]

    def all(self) -> list[str]:
        return [*self.models, *self.baselines, *self.states, *self.similarities]

    def among(self, wanted: Collection[str]) -> "_Names":
        return _Names(
            models=[name for name in self.models if name in wanted],
            baselines=[name for name in self.baselines if name in wanted],
            states=[name for name in self.states if name in wanted],
            similarities=[name for name in self.similarities if name in wanted],
        )


def choose_rows(study: Study, *, rename: Mapping[str, str] | Sequence[str] = (), only: Sequence[str] = ()) -> None:
    """Rename and hide rows of a study, in place. Call it after any other system's predictions have been added.

    Args:
        study: The study to change.
        rename: New names for models, baselines, states or similarities, as a mapping or as strings `OLD=NEW`.
        only: The names to show, old or new. A kind of which none is named is shown in full, except that naming a
            model hides the baselines that are not named. A model's row that was selected on dev always stays.
    """
    names = _names_in(study)
    new_names = _new_names(rename, names)
    old_names = {new: old for old, new in new_names.items()}
    wanted_names = []
    if isinstance(only, str):
        only = [only]
    for name in only:
        old_name = old_names.get(name, name)
        if old_name not in names.all():
            raise _unknown_name(f"Cannot show only {name!r}", names)
        wanted_names.append(old_name)
    wanted = names.among(wanted_names)

    sections = []
    for section in study.sections:
        hidden = frozenset(system for system in section.all_systems if not _is_shown(system, section, wanted))
        chosen = replace(section, hidden=hidden, new_names=new_names)
        if chosen.models or not wanted.models:
            sections.append(chosen)
    study.sections = sections
    study.new_names = new_names
    if wanted.models:
        study.models = {label: seeds for label, seeds in study.models.items() if label in wanted.models}


def _names_in(study: Study) -> _Names:
    recipes = [system.recipe for section in study.sections for system in section.all_systems]
    models = [*study.models, *(recipe.model for recipe in recipes if recipe.model)]
    return _Names(
        models=list(dict.fromkeys(models)),
        baselines=list(dict.fromkeys(recipe.baseline for recipe in recipes if recipe.baseline)),
        states=sorted({state for recipe in recipes for state in _alternatives(recipe.state)}),
        similarities=sorted({similarity for recipe in recipes for similarity in _alternatives(recipe.similarity)}),
    )


def _alternatives(method: str | None) -> list[str]:
    """Return the names in a recipe's state or similarity: two for `hidden/predictor, precision=32`."""
    return method.partition(", ")[0].split("/") if method else []


def _new_names(rename: Mapping[str, str] | Sequence[str], names: _Names) -> dict[str, str]:
    """Return the new name for each old one, and refuse any that is unknown, empty or ambiguous."""
    if isinstance(rename, Mapping):
        renamings = list(rename.items())
    else:
        texts = [rename] if isinstance(rename, str) else rename
        renamings = [_split_renaming(text, names) for text in texts]
    new_names: dict[str, str] = {}
    for old, new in renamings:
        if old not in names.all():
            raise _unknown_name(f"Cannot rename {old!r}", names)
        if not isinstance(new, str) or not new.strip():
            raise WicexpError(f"Cannot rename {old!r}: its new name must be some text.")
        if new_names.setdefault(old, new) != new:
            raise WicexpError(f"Cannot rename {old!r} twice, as {new_names[old]!r} and as {new!r}.")
    for old, new in new_names.items():
        namesakes = [other for other in names.all() if other != old and new_names.get(other, other) == new]
        if namesakes:
            raise WicexpError(f"Cannot rename {old!r} to {new!r}: it could not be told from {namesakes[0]!r}.")
    return new_names


def _split_renaming(text: str, names: _Names) -> tuple[str, str]:
    """Divide OLD=NEW. Either may hold an equals sign, as `width=64` does, so OLD is the longest name that fits."""
    if "=" not in text or text in names.all():
        raise WicexpError(f"Cannot rename {text!r}: write the old name and the new one as OLD=NEW.")
    fitting = [name for name in names.all() if text.startswith(f"{name}=")]
    old = max(fitting, key=len, default=text.rpartition("=")[0])
    return old, text.removeprefix(f"{old}=")


def _unknown_name(problem: str, names: _Names) -> WicexpError:
    kinds = {
        "models": names.models,
        "baselines": names.baselines,
        "states": names.states,
        "similarities": names.similarities,
    }
    lines = [f"  {kind}: {', '.join(map(repr, members))}" for kind, members in kinds.items() if members]
    return WicexpError("\n".join([f"{problem}: these runs have no such name. They have:", *lines]))


def _is_shown(system: System, section: Section, wanted: _Names) -> bool:
    recipe = system.recipe
    if wanted.models and recipe.model and recipe.model not in wanted.models:
        return False
    if recipe.baseline:
        return recipe.baseline in wanted.baselines or not (wanted.models or wanted.baselines)
    if system in section.selected_of_each_subject:  # Or another row could pass for the one that dev selected.
        return True
    has_state = not wanted.states or any(name in wanted.states for name in _alternatives(recipe.state))
    similarities = _alternatives(recipe.similarity)
    has_similarity = not wanted.similarities or any(name in wanted.similarities for name in similarities)
    return has_state and has_similarity
