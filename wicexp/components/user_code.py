"""Digests of the user's own code and arguments, so that a run is not reused after either has changed."""

import ast
import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path, PurePath
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

_PLAIN_TYPES = (bool, int, float, complex, str, bytes, PurePath, np.generic, type(None))
_DIGEST_LENGTH = 12
_MAX_DEPTH = 12
"""Values that are nested deeper than this are not hashed."""
_MAX_SETTING_ITEMS = 1000
"""A longer list or dictionary is more likely a cache or a log than a setting."""


def definition_digest(component: object, *, with_attributes: bool = False) -> str:
    """Hash what decides the behaviour of a class, a function or an object.

    The hash covers the component's source file, the user's modules which that file imports, the values in a closure or
    a partial, and the constants, functions and classes that the component's code names. `with_attributes` adds an
    object's arguments and other plain attributes. The file of the main script is not hashed whole, so that the user
    can raise a limit such as `max_steps` in the script and resume the run.
    """
    subject = component if with_attributes or _is_code(component) else type(component)
    return _digest(subject, _settings_of)


def arguments_digest(component: object) -> str:
    """Hash an object's code and arguments, but no other attributes, so that filling a cache keeps the hash."""
    return _digest(component, _arguments_of)


def _digest(component: object, attributes: Callable[[object], dict[str, Any]]) -> str:
    describer = _Describer(component, attributes)
    digest = hashlib.sha256(ascii(describer.describe(component)).encode())
    for content in sorted(path.read_bytes() for path in describer.files):
        digest.update(content)
    return digest.hexdigest()[:_DIGEST_LENGTH]


def source_files(component: object) -> list[Path]:
    """Return the file that defines a component, and the files of the user's modules which that file imports."""
    return sorted(_imported_files(_module_of(component)))


def is_library(module: ModuleType | None) -> bool:
    """Return whether the module is wicexp's, Python's own, or an installed package's."""
    if module is None or _package_of(module) in ("wicexp", *sys.stdlib_module_names):
        return True
    file = getattr(module, "__file__", None)
    if file is None:
        return module.__name__ != "__main__"
    path = Path(file)
    is_installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return is_installed or path.is_relative_to(sysconfig.get_path("stdlib"))


class _Describer:
    """Turns values into nested lists that are equal in any process, and collects their source files in `files`.

    Stored runs hold hashes of these lists, so their form must not change.
    """

    def __init__(self, component: object, attributes: Callable[[object], dict[str, Any]]) -> None:
        self._attributes = attributes
        self.files: set[Path] = set()
        self._described: set[int] = set()
        # A component from an installed package is still the user's code, unlike the libraries that it uses.
        self._own_package = _package_of(_module_of(component))

    def describe(self, value: object, depth: int = 0) -> object:
        """Return a value as nested lists of strings, and add the source files of any user code in it to `files`."""
        if isinstance(value, _PLAIN_TYPES):
            return repr(value)
        if depth > _MAX_DEPTH:
            return None
        describe_item = partial(self.describe, depth=depth + 1)
        if isinstance(value, Mapping):
            return sorted((ascii(describe_item(key)), ascii(describe_item(item))) for key, item in value.items())
        if isinstance(value, list | tuple):
            return list(map(describe_item, value))
        if isinstance(value, set | frozenset):
            return sorted(ascii(describe_item(item)) for item in value)
        if isinstance(value, partial):
            return describe_item([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return describe_item([value.__func__, value.__self__])
        if isinstance(value, ModuleType):
            self._add_files(value)
            return value.__name__
        if _is_array(value):
            return _array_digest(value)
        if _is_code(value):
            return self._describe_code(value, depth)
        return [describe_item(type(value)), describe_item(self._attributes(value))]

    def _describe_code(self, code: object, depth: int) -> object:
        """Describe a user's class or function in full the first time it occurs, and any other code by its name."""
        name = getattr(code, "__qualname__", "")
        module = _module_of(code)
        if id(code) in self._described or not self._is_user_module(module):
            return name
        self._described.add(id(code))
        self._add_files(module)
        if inspect.isclass(code):
            return [name, self.describe([code.__bases__, _members_of(code)], depth)]
        if not isinstance(code, FunctionType):
            return name
        closure_values = [_cell_value(cell) for cell in code.__closure__ or ()]
        values = [code.__defaults__, code.__kwdefaults__, closure_values, _globals_of(code)]
        return [name, _source(code), self.describe(values, depth)]

    def _is_user_module(self, module: ModuleType | None) -> bool:
        is_in_own_package = self._own_package != "wicexp" and _package_of(module) == self._own_package
        return is_in_own_package or not is_library(module)

    def _add_files(self, module: ModuleType | None) -> None:
        if module and module.__name__ != "__main__" and self._is_user_module(module):
            self.files |= _imported_files(module)


def _is_code(value: object) -> bool:
    return inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, partial)


def _is_array(value: object) -> TypeGuard["np.ndarray | Tensor"]:
    torch = sys.modules.get("torch")  # If PyTorch has not been imported, there are no tensors.
    return isinstance(value, np.ndarray) or (torch is not None and isinstance(value, torch.Tensor))


def _is_fixed(value: object) -> bool:
    """Return whether the value is code, an array, or a value that cannot change."""
    if isinstance(value, tuple | frozenset):
        return all(map(_is_fixed, value))
    return isinstance(value, (*_PLAIN_TYPES, ModuleType)) or _is_code(value) or _is_array(value)


def _is_setting(value: object) -> bool:
    """Return whether the value is fixed, or a short list, set or dictionary of fixed values."""
    if isinstance(value, list | set | dict):
        items = value.values() if isinstance(value, dict) else value
        return len(value) <= _MAX_SETTING_ITEMS and all(map(_is_fixed, items))
    return _is_fixed(value)


def _may_be_cache(value: object) -> bool:
    """Return whether the value is a dictionary that is empty, or holds nothing but arrays."""
    return isinstance(value, dict) and all(map(_is_array, value.values()))


def _members_of(kind: type) -> dict[str, Any]:
    """Return a class's methods, and its constants apart from Python's own, such as the docstring."""
    members = {name: _unwrap(member) for name, member in vars(kind).items()}
    methods = {name: member for name, member in members.items() if isinstance(member, FunctionType)}
    constants = {name: member for name, member in members.items() if _is_fixed(member) and not name.startswith("__")}
    return constants | methods


def _globals_of(function: FunctionType) -> dict[str, Any]:
    """Return the global constants that a function names, including dictionaries if it is in the main script."""
    is_in_script = function.__module__ == "__main__"
    values = {}
    for name in _names_in(function.__code__):
        if name.startswith("__") or name not in function.__globals__:
            continue
        value = function.__globals__[name]
        is_script_setting = is_in_script and isinstance(value, dict) and _is_setting(value)
        if _is_fixed(value) or is_script_setting:
            values[name] = value
    return values


def _arguments_of(instance: object) -> dict[str, Any]:
    """Return the attributes that are named like the constructor's parameters."""
    parameters: Mapping[str, Any] = {}
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(type(instance).__init__).parameters
    attributes = _attributes_of(instance)
    return {name: value for name, value in attributes.items() if name.lstrip("_") in parameters}


def _settings_of(instance: object) -> dict[str, Any]:
    """Return an object's arguments, and other attributes that may hold an argument under another name."""
    settings = {}
    for name, value in _attributes_of(instance).items():
        is_cached = isinstance(getattr(type(instance), name, None), cached_property)
        if _is_setting(value) and not _may_be_cache(value) and not is_cached:
            settings[name] = value
    return settings | _arguments_of(instance)


def _attributes_of(instance: object) -> dict[str, Any]:
    slots = [name for name in getattr(type(instance), "__slots__", ()) if hasattr(instance, name)]
    return {name: getattr(instance, name) for name in slots} | getattr(instance, "__dict__", {})


def _unwrap(member: object) -> object:
    """Return the function behind a property, a cached property, a static method or a class method."""
    if isinstance(member, partial):
        return member
    for attribute in ("fget", "func", "__func__"):
        function = getattr(member, attribute, None)
        if isinstance(function, FunctionType):
            return function
    return member


def _names_in(code: CodeType) -> list[str]:
    """Return the global and attribute names that some code or its inner functions use."""
    names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names.update(_names_in(constant))
    return sorted(names)


def _cell_value(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has not been assigned yet.
        return None


def _source(function: FunctionType) -> str:
    """Return a function's source, or its bytecode where there is no source, as at an interactive prompt."""
    code = function.__code__
    try:
        return inspect.getsource(code)
    except OSError:
        constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        return ascii([code.co_code, code.co_names, constants])


def _array_digest(array: "np.ndarray | Tensor") -> str:
    values = array if isinstance(array, np.ndarray) else array.detach().cpu().double().numpy()
    content = ascii(values.tolist()).encode() if values.dtype == object else values.tobytes()
    return hashlib.sha256(content).hexdigest()


def _module_of(component: object) -> ModuleType | None:
    while isinstance(component, partial):
        component = component.func
    definition = component if _is_code(component) else type(component)
    return sys.modules.get(getattr(definition, "__module__", None) or "")


def _package_of(module: ModuleType | None) -> str:
    return module.__name__.partition(".")[0] if module else "wicexp"


def _imported_files(module: ModuleType | None) -> set[Path]:
    """Return the module's file, and the files in its folder or package that it imports, directly or indirectly."""
    file = Path(getattr(module, "__file__", None) or "")
    if module is None or file.suffix != ".py" or not file.is_file():
        return set()
    file = file.resolve()
    package_depth = module.__name__.count(".")
    if file.name == "__init__.py":
        package_depth += 1
    root = file.parents[package_depth]  # The folder that absolute imports start from.
    boundary = root / _package_of(module) if is_library(module) else root
    files = {file}
    waiting = [file]
    while waiting:
        for imported in _imports_in(waiting.pop(), root):
            is_own = imported.is_relative_to(boundary) and not imported.is_relative_to(root / "wicexp")
            if is_own and imported not in files:
                files.add(imported)
                waiting.append(imported)
    return files


def _imports_in(file: Path, root: Path) -> Iterator[Path]:
    """Yield the files under `root` that the import statements in `file` may refer to."""
    try:
        statements = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):  # The file has been edited since it was imported.
        return
    for statement in statements:
        if isinstance(statement, ast.Import):
            modules = [root.joinpath(*alias.name.split(".")) for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            # `level` is the number of leading dots of a relative import.
            start = file.parents[statement.level - 1] if statement.level else root
            package = start.joinpath(*(statement.module or "").split("."))
            modules = [package, *(package / alias.name for alias in statement.names)]
        else:
            continue
        for module in modules:
            candidates = [module.parent / f"{module.name}.py", module / "__init__.py"]
            yield from filter(Path.is_file, candidates)
