"""A component that a user names in the settings or passes in Python, and the component's stored form."""

import difflib
import hashlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import Any, TypeGuard

from wicexp.components import registry
from wicexp.errors import WicexpError

HYDRA_TARGET_KEY = "_target_"
"""The key that names a section's class or function, as in Hydra: an import path, or GROUP:NAME if it is registered."""
PARTIAL = "_partial_"
"""The key that asks for a nested component to be passed uncalled, as in Hydra."""

_DIGEST_LENGTH = 12
_MIN_LIKENESS = 0.8
"""How similar a known key must be to an unknown key to be suggested, as difflib's ratio from 0 to 1."""


@dataclass(frozen=True, repr=False)
class Component:
    """A class or a function with its arguments, or else an object that is ready for use.

    Attributes:
        key: The component's key in the settings, such as `callbacks.stop`, for use in messages.
        target: The class, the function or the object.
        arguments: The keyword arguments for a class or a function.
    """

    key: str
    target: Any
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, key: str, value: object) -> "Component":
        """Make a component from a section of settings that has a `_target_`, or from a value passed in Python."""
        if isinstance(value, Component):
            return value
        if isinstance(value, partial):
            target = partial(value.func, *value.args) if value.args else value.func
            return cls(key, target, dict(value.keywords))
        if not isinstance(value, Mapping):
            return cls(key, value)
        if not value.get(HYDRA_TARGET_KEY):
            raise WicexpError(
                f"{key} needs a {HYDRA_TARGET_KEY}: the import path of its class, such as my_module.MyClass."
            )
        arguments = {name: argument for name, argument in value.items() if name not in (HYDRA_TARGET_KEY, PARTIAL)}
        return cls(key, _find_target(key, value[HYDRA_TARGET_KEY]), arguments)

    def __repr__(self) -> str:
        arguments = "".join(f", {name}={value!r}" for name, value in self.arguments.items())
        return f"Component({self.key}: {registry.import_path(self._definition)}{arguments})"

    @property
    def is_factory(self) -> bool:
        """Whether the target is a class or a function that `build` calls, and not an object that is already built."""
        return is_factory(self.target)

    @property
    def name(self) -> str:
        """The name of the class or function, without its module."""
        return registry.short_name(self._definition)

    @property
    def takes_any_keyword(self) -> bool:
        """Whether the target is a class or a function that has `**kwargs`."""
        if not self.is_factory:
            return False
        parameters = inspect.signature(self.target).parameters.values()
        return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)

    def takes(self, argument: str) -> bool:
        """Return whether the target has a parameter of this very name. `**kwargs` does not count."""
        return self.is_factory and argument in inspect.signature(self.target).parameters

    def without_unaccepted(self, *names: str) -> "Component":
        """Return a copy that drops each of the named arguments unless the target has a parameter of that name."""
        unaccepted = [name for name in names if not self.takes(name)]
        return replace(
            self, arguments={name: value for name, value in self.arguments.items() if name not in unaccepted}
        )

    def check(self, *leading: object, **defaults: object) -> None:
        """Refuse arguments that `build` could not call the target with, without running the target."""
        if not self.is_factory:
            return
        signature = inspect.signature(self.target)
        unknown = sorted(self.arguments.keys() - signature.parameters.keys())
        if unknown and not self.takes_any_keyword:
            known = [f"{self.key}.{name}" for name in signature.parameters]
            raise unknown_setting(f"{self.key}.{unknown[0]}", known, f"{self.name} does not take it.")
        try:
            signature.bind(*leading, **(defaults | self.arguments))
        except TypeError as error:
            raise WicexpError(f"{self.key}: {self.name} cannot be called with these settings: {error}.") from error

    def build(self, *leading: object, **defaults: object) -> Any:  # noqa: ANN401
        """Call `target(*leading, **arguments)`, where `defaults` fill in missing arguments.

        A target that is already an object is returned unchanged. An error in the component's code is not caught.
        """
        if not self.is_factory:
            return self.target
        self.check(*leading, **defaults)
        arguments = {name: _build_argument(f"{self.key}.{name}", value) for name, value in self.arguments.items()}
        return self.target(*leading, **(defaults | arguments))

    def settings(self) -> dict[str, Any]:
        """Return the import path and the arguments in JSON's types, as a run stores them.

        For an object that is already built, the arguments are the attributes named like its constructor's parameters.
        """
        arguments = self.arguments
        if not self.is_factory:
            parameters = inspect.signature(type(self.target).__init__).parameters
            attributes = getattr(self.target, "__dict__", {})
            arguments = {name: value for name, value in attributes.items() if name in parameters}
        return {HYDRA_TARGET_KEY: registry.import_path(self._definition), **to_json_types(arguments)}

    @property
    def _definition(self) -> object:
        return self.target.func if isinstance(self.target, partial) else self.target


def is_factory(value: object) -> TypeGuard[Callable[..., Any]]:
    """Return whether the value is a class, a function or a partial."""
    return inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, partial)


def code_digest(component: object) -> str | None:
    """Hash the source of a function, a class, or an object's class. Returns None where there is no source."""
    definition = component if is_factory(component) else type(component)
    try:
        source = inspect.getsource(definition)
    except (OSError, TypeError):
        return None
    return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:_DIGEST_LENGTH]


def to_json_types(value: object) -> Any:  # noqa: ANN401
    """Convert a value to JSON's types. An object that has no such form is replaced by its import path."""
    if isinstance(value, Mapping):
        return {str(key): to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_types(item) for item in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, PathLike):
        return str(value)
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # A single number of NumPy's or PyTorch's.
        return value.item()
    return registry.import_path(value)


def unknown_setting(key: str, known: Iterable[str], otherwise: str = "--cfg job lists them.") -> WicexpError:
    """Return the error for a key that does not exist. It suggests a similar `known` key, or else says `otherwise`."""
    other_keys = [name for name in known if name != key]
    suggestions = sorted(name for name in other_keys if name.endswith(f".{key}"))
    if not suggestions:
        suggestions = difflib.get_close_matches(key, other_keys, n=1, cutoff=_MIN_LIKENESS)
    advice = f"Did you mean {suggestions[0]}?" if suggestions else otherwise
    return WicexpError(f"There is no setting {key}. {advice}")


def _find_target(key: str, target: object) -> Callable[..., Any]:
    label = f"{key}.{HYDRA_TARGET_KEY}={target}"
    definition = registry.find_target(target, label) if isinstance(target, str) else target
    if not callable(definition):
        raise WicexpError(f"{label} is neither a class nor a function.")
    return definition


def _build_argument(key: str, value: object) -> object:
    """Build an argument that is a section with a `_target_`, also inside a list. Return any other value unchanged."""
    if isinstance(value, list):
        return [_build_argument(key, item) for item in value]
    if not (isinstance(value, dict) and HYDRA_TARGET_KEY in value):
        return value
    component = Component.of(key, value)
    if value.get(PARTIAL):
        return partial(component.build)
    return component.build()
