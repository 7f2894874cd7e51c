"""A part that a user names or hands over, and what a run records of it."""

import difflib
import hashlib
import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from wicexp.components import registry
from wicexp.errors import WicexpError

TARGET = "_target_"


@dataclass(frozen=True)
class Component:
    """A class or a function with its arguments, or else an object that is ready for use."""

    key: str
    """The setting that it fills, such as callbacks.stop."""
    target: Any
    arguments: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, key: str, value: Any) -> "Component":
        """From a section of settings that has a `_target_`, or from what was handed over in Python."""
        if isinstance(value, partial):
            return cls(key, partial(value.func, *value.args) if value.args else value.func, dict(value.keywords))
        if not isinstance(value, Mapping):
            return value if isinstance(value, Component) else cls(key, value)
        if TARGET not in value:
            raise WicexpError(f"{key} needs a {TARGET}: the import path of its class, such as my_module.MyClass.")
        arguments = {name: argument for name, argument in value.items() if name not in (TARGET, "_partial_")}
        return cls(key, _imported(key, value[TARGET]), arguments)

    @property
    def is_factory(self) -> bool:
        return is_factory(self.target)

    @property
    def name(self) -> str:
        return registry.short_name(self._definition)

    def takes(self, argument: str) -> bool:
        """Whether it has a parameter of this very name."""
        return self.is_factory and argument in inspect.signature(self.target).parameters

    def check(self, *leading: Any, **further: Any) -> None:
        """Refuse arguments that don't fit, before any of the part's code runs."""
        if not self.is_factory:
            return
        signature = inspect.signature(self.target)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values()):
            for name in self.arguments.keys() - signature.parameters.keys():
                known = [f"{self.key}.{parameter}" for parameter in signature.parameters]
                raise unknown_setting(f"{self.key}.{name}", known, f"{self.name} does not take it.")
        try:
            signature.bind(*leading, **(further | self.arguments))
        except TypeError as error:
            raise WicexpError(f"{self.key}: {self.name} cannot be called with these settings: {error}.") from error

    def build(self, *leading: Any, **defaults: Any) -> Any:
        """An error inside the part's own code passes through untouched."""
        if not self.is_factory:
            return self.target
        self.check(*leading, **defaults)
        arguments = {name: _built(f"{self.key}.{name}", value) for name, value in self.arguments.items()}
        return self.target(*leading, **(defaults | arguments))

    def settings(self) -> dict[str, Any]:
        """As plain values. An object gives those of its attributes that its constructor has parameters for."""
        arguments = self.arguments
        if not self.is_factory:
            names = inspect.signature(type(self.target).__init__).parameters
            arguments = {name: value for name, value in getattr(self.target, "__dict__", {}).items() if name in names}
        return {TARGET: registry.import_path(self._definition), **plain(arguments)}

    @property
    def code_digest(self) -> str | None:
        return code_digest(self._definition)

    @property
    def _definition(self) -> Any:
        return self.target.func if isinstance(self.target, partial) else self.target


def is_factory(value: Any) -> bool:
    return inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, partial)


def code_digest(part: Any) -> str | None:
    """A hash of a class's or a function's source, so that a run notices an edit. None where there is no source."""
    with suppress(OSError, TypeError):
        source = inspect.getsource(part if is_factory(part) else type(part))
        return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:12]
    return None


def plain(value: Any) -> Any:
    """The same in JSON's types. An object that has none stands as its import path."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    if hasattr(value, "__fspath__"):
        return str(value)
    return value.item() if getattr(value, "shape", None) == () else registry.import_path(value)


def unknown_setting(key: str, known: Iterable[str], otherwise: str = "--help lists them.") -> WicexpError:
    known = [name for name in known if name != key]
    close = sorted(name for name in known if name.endswith(f".{key}")) or difflib.get_close_matches(key, known, 1, 0.8)
    return WicexpError(f"There is no setting {key}. " + (f"Did you mean {close[0]}?" if close else otherwise))


def _imported(key: str, target: Any) -> Any:
    found = registry.import_component(target, f"{key}.{TARGET}={target}") if isinstance(target, str) else target
    if not callable(found):
        raise WicexpError(f"{key}.{TARGET}={target} is neither a class nor a function.")
    return found


def _built(key: str, value: Any) -> Any:
    """An argument may itself have a `_target_`, and `_partial_: true` to be left uncalled, as in Hydra."""
    if isinstance(value, list):
        return [_built(key, item) for item in value]
    if not (isinstance(value, dict) and TARGET in value):
        return value
    part = Component.of(key, value)
    return partial(part.build) if value.get("_partial_") else part.build()
