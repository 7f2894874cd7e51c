"""Build the similarities that the setting `similarity` names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from wicexp.components import registry
from wicexp.components.component import Component
from wicexp.errors import WicexpError
from wicexp.similarity.fitted import FloatArray, Similarity

SIMILARITIES = ("weighted", "dot", "cosine")
"""The similarities that `similarity=all` tries."""
NEED_LABELS = ("weighted", "best")
"""The similarities that have weights, which only a task with labelled pairs can fit."""


@dataclass(frozen=True)
class FunctionSimilarity(Similarity):
    """A similarity whose scores come from a user's function of two (pairs, width) arrays."""

    function: Callable[[FloatArray, FloatArray], NDArray[np.float64]] | None = field(
        default=None, repr=False, compare=False
    )

    def scores(self, vectors: FloatArray) -> NDArray[np.float64]:
        """Call the function on the first and the second vectors of the pairs, in float64."""
        assert self.function
        first, second = vectors.astype(np.float64).swapaxes(0, 1)
        return self.function(first, second)


def similarities_in(setting: object) -> list[Similarity]:
    """Build the similarities of a name, `py:module.name`, a function, a Similarity, or a list of these."""
    items = setting if isinstance(setting, list | tuple) else [setting]
    similarities = []
    for item in items:
        if item == "all":
            similarities += [_from_name(name) for name in SIMILARITIES]
        elif isinstance(item, str):
            similarities.append(_from_name(item))
        else:
            similarities.append(_from_object(item))
    kinds = {similarity.kind for similarity in similarities}
    has_duplicates = len(kinds) < len(similarities)
    if not similarities or has_duplicates:
        raise WicexpError("similarity needs one name or more, and none twice. Give each function a name of its own.")
    return similarities


def outside_definitions(similarities: list[Similarity]) -> dict[str, object]:
    """Return the function, class or object behind each similarity from outside wicexp, keyed by `kind`."""
    definitions = {}
    for similarity in similarities:
        definition: object = similarity
        if registry.is_registered("similarities", similarity.kind):
            definition = registry.find("similarities", similarity.kind)
        elif isinstance(similarity, FunctionSimilarity):
            definition = similarity.function
        if not registry.is_builtin(definition):
            definitions[similarity.kind] = definition
    return definitions


def _from_name(name: str) -> Similarity:
    """Build the similarity that a registered name or `py:module.name` refers to."""
    if name.startswith(registry.PYTHON):
        return _from_object(registry.import_component(name, f"similarity={name}"), kind=name)
    if not registry.is_registered("similarities", name):
        names = ", ".join([*registry.registered("similarities"), "all", "saved"])
        raise WicexpError(f"similarity={name} is not valid: give one of {names}, or py:my_module.my_function.")
    registered = registry.find("similarities", name)
    if isinstance(registered, type) and name not in NEED_LABELS:
        return _from_object(registered, kind=name)
    return Similarity(kind=name)


def _from_object(value: object, kind: str | None = None) -> Similarity:
    """Wrap a function, build a class, or take an object. `kind` defaults to the value's import path."""
    definition = value.func if isinstance(value, partial) else value
    label = kind or registry.PYTHON + registry.import_path(definition)
    if isinstance(value, type):
        value = Component("similarity", value).build()
    if isinstance(value, Similarity):
        overrides_scores = type(value).scores is not Similarity.scores
        if not value.kind and not overrides_scores:
            raise WicexpError(f"The similarity {label} has no method scores(vectors).")
        if value.kind and not kind:
            return value
        return value.changed(kind=label)
    if not callable(value):
        raise WicexpError(f"The similarity {label} is neither a function of two arrays nor a wicexp.Similarity.")
    # Check that the function can be called with two arrays.
    Component(f"similarity={label}", value).check("first", "second")
    return FunctionSimilarity(kind=label, function=value)
