"""From the setting `similarity` to the similarities that it names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from wicexp.components import registry
from wicexp.components.component import Component
from wicexp.errors import WicexpError
from wicexp.similarity.fitted import Similarity

SIMILARITIES = ("weighted", "dot", "cosine")
"""What similarity=all tries."""
NEED_LABELS = ("weighted", "best")
"""These have weights, which only a task with labelled pairs fits."""


@dataclass(frozen=True)
class FunctionSimilarity(Similarity):
    function: Callable[..., Any] | None = field(default=None, repr=False, compare=False)

    def scores(self, vectors: NDArray[Any]) -> NDArray[Any]:
        assert self.function
        return self.function(*vectors.astype(float).swapaxes(0, 1))


def similarities_in(value: Any) -> list[Similarity]:
    """Take a name, py:module.name, a function, a Similarity, or a list of these."""
    values = value if isinstance(value, list | tuple) else [value]
    values = [name for item in values for name in (SIMILARITIES if item == "all" else [item])]
    found = [_named(item) if isinstance(item, str) else _given(item) for item in values]
    if not found or len({similarity.kind for similarity in found}) < len(found):
        raise WicexpError("similarity needs one name or more, and none twice. Give each function a name of its own.")
    return found


def outside_definitions(similarities: list[Similarity]) -> dict[str, object]:
    """The functions, classes and objects behind those that come from outside wicexp, by their kind."""
    definitions = {}
    for similarity in similarities:
        if registry.is_registered("similarities", similarity.kind):
            definitions[similarity.kind] = registry.find("similarities", similarity.kind)
        else:
            definitions[similarity.kind] = getattr(similarity, "function", similarity)
    return {kind: definition for kind, definition in definitions.items() if not registry.is_ours(definition)}


def _named(name: str) -> Similarity:
    if name.startswith(registry.PYTHON):
        return _given(registry.import_component(name, f"similarity={name}"), name)
    if not registry.is_registered("similarities", name):
        names = ", ".join([*registry.registered("similarities"), "all", "saved"])
        raise WicexpError(f"similarity={name} is not valid: give one of {names}, or py:my_module.my_function.")
    found = registry.find("similarities", name)
    return _given(found, name) if isinstance(found, type) and name not in NEED_LABELS else Similarity(kind=name)


def _given(value: Any, kind: str | None = None) -> Similarity:
    label = kind or registry.PYTHON + registry.import_path(getattr(value, "func", value))
    if isinstance(value, type):
        value = Component("similarity", value).build()
    if isinstance(value, Similarity):
        if not value.kind and type(value).scores is Similarity.scores:
            raise WicexpError(f"The similarity {label} has no method scores(vectors).")
        return value if value.kind and not kind else value.changed(kind=label)
    if not callable(value):
        raise WicexpError(f"The similarity {label} is neither a function of two arrays nor a wicexp.Similarity.")
    Component(f"similarity={label}", value).check("first", "second")
    return FunctionSimilarity(kind=label, function=value)
