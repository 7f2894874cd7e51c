"""Rename a study's rows, and choose which to show. Neither changes a score, a model's selection or a p-value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from wicexp.errors import WicexpError
from wicexp.report.distinct import distinct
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
        only: The names to show, old or new. Naming a state hides the other states, and likewise for similarities,
            baselines and models. Naming a model also hides the baselines that are not named. A model's row that was
            selected on dev always stays.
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
        filtered = replace(section, hidden=hidden, new_names=new_names)
        lacks_the_wanted_models = wanted.models and not filtered.models
        if not lacks_the_wanted_models:
            sections.append(filtered)
    study.sections = sections
    study.new_names = new_names
    if wanted.models:
        study.models = {label: seeds for label, seeds in study.models.items() if label in wanted.models}


def _names_in(study: Study) -> _Names:
    """Collect the names of a study's models, baselines, states and similarities, hidden or not."""
    recipes = [system.recipe for section in study.sections for system in section.all_systems]
    models = [*study.models, *(recipe.model for recipe in recipes if recipe.model)]
    return _Names(
        models=distinct(models),
        baselines=distinct(recipe.baseline for recipe in recipes if recipe.baseline),
        states=sorted({state for recipe in recipes for state in _alternatives(recipe.state)}),
        similarities=sorted({similarity for recipe in recipes for similarity in _alternatives(recipe.similarity)}),
    )


def _alternatives(method: str | None) -> list[str]:
    """Return the names in a recipe's state or similarity: two for `hidden/predictor, precision=32`."""
    return method.partition(", ")[0].split("/") if method else []


def _new_names(rename: Mapping[str, str] | Sequence[str], names: _Names) -> dict[str, str]:
    """Return the new name for each old name. An unknown, empty or ambiguous name is refused."""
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
        if old in new_names and new_names[old] != new:
            raise WicexpError(f"Cannot rename {old!r} twice, as {new_names[old]!r} and as {new!r}.")
        new_names[old] = new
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
    """Return the error for a name that the study lacks. Its message lists the names that the study has."""
    kinds = {
        "models": names.models,
        "baselines": names.baselines,
        "states": names.states,
        "similarities": names.similarities,
    }
    lines = [f"  {kind}: {', '.join(map(repr, members))}" for kind, members in kinds.items() if members]
    return WicexpError("\n".join([f"{problem}: these runs have no such name. They have:", *lines]))


def _is_shown(system: System, section: Section, wanted: _Names) -> bool:
    """Return whether a system's row stays, given the names that the user asked for."""
    recipe = system.recipe
    if wanted.models and recipe.model and recipe.model not in wanted.models:
        return False
    if recipe.baseline:
        return recipe.baseline in wanted.baselines or not (wanted.models or wanted.baselines)
    if system in section.selected_of_each_subject:  # Otherwise another row could be mistaken for the selected row.
        return True
    has_state = not wanted.states or any(name in wanted.states for name in _alternatives(recipe.state))
    similarities = _alternatives(recipe.similarity)
    has_similarity = not wanted.similarities or any(name in wanted.similarities for name in similarities)
    return has_state and has_similarity
