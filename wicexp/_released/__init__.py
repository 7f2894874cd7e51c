"""The import paths and signatures of earlier releases. Importing this installs them, as `wicexp` itself does.

`moved` is the table. The other modules here adapt the few calls whose arguments have changed.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from wicexp._released.moved import MODULES, NAMES

_PREFIX = "wicexp."
_PATHS = {*MODULES, *NAMES}
_PACKAGES = {path.rpartition(".")[0] for path in _PATHS}


def old_attribute(path: str, name: str) -> Any:
    """Give what the module at `path` had under this name in a release. For wicexp itself, `path` is empty."""
    if name in NAMES.get(path, ()):
        module, _, attribute = NAMES[path][name].partition(":")
        return getattr(import_module(_PREFIX + module), attribute or name)
    if (submodule := f"{path}.{name}".lstrip(".")) in _PATHS | _PACKAGES:
        return import_module(_PREFIX + submodule)
    if path in MODULES and name == "__all__":
        names = [*vars(import_module(_PREFIX + MODULES[path])), *NAMES.get(path, ())]
        return [public for public in names if not public.startswith("_")]
    if path in MODULES and not name.startswith("__"):
        return getattr(import_module(_PREFIX + MODULES[path]), name)
    raise AttributeError(f"module {(_PREFIX + path).rstrip('.')!r} has no attribute {name!r}")


class _Finder:
    def find_spec(self, name: str, folders: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        path = name.removeprefix(_PREFIX)
        if path == name or (path not in _PATHS and path not in _PACKAGES):
            return None
        spec = PathFinder.find_spec(name, folders)
        # A folder that is left over from an earlier checkout has no loader, and is no module.
        is_real = spec is not None and spec.loader is not None
        loader: Any = _Loader(path, spec.loader if spec and is_real else None)
        if spec and is_real:
            spec.loader = loader
            return spec
        return ModuleSpec(name, loader, is_package=path in _PACKAGES)


class _Loader:
    """Runs the module's own source if it still has any, and has it look up the names that it has lost."""

    def __init__(self, path: str, source: Any) -> None:
        self._path, self._source = path, source

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_source"), name)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if self._source:
            self._source.exec_module(module)
        elif self._path in MODULES and self._path not in NAMES:
            sys.modules[module.__name__] = import_module(_PREFIX + MODULES[self._path])
        vars(module)["__getattr__"] = partial(old_attribute, self._path)


sys.meta_path.insert(0, _Finder())
