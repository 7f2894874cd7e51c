"""Turn a section of settings into its dataclass. msgspec checks and converts each value by its field's annotation."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, is_dataclass
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, TypeVar, Union, get_args, get_origin

import msgspec

from wicexp.components.component import Component, unknown_setting
from wicexp.components.traits import setting_fields
from wicexp.errors import WicexpError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Section = TypeVar("Section", bound="DataclassInstance")

_TYPE_NAMES = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text",
    "array": "a list",
    "object": "keys with values",
}
"""How a message words each of msgspec's names for a type."""


def convert_section(
    schema: type[Section], values: object, key: str = "", *, known_keys: Iterable[str] = (), **built: object
) -> Section:
    """Make the dataclass `schema` from the `values` of the section `key`, and refuse unknown, missing or wrong keys.

    `built` has fields that need no conversion. The message for an unknown key may suggest one of `known_keys`.
    """
    prefix = f"{key}." if key else ""
    fields = {field.name: field for field in setting_fields(schema) if field.name not in built}
    if not isinstance(values, Mapping):
        example_key = prefix + next(iter(fields))
        raise WicexpError(f"{key}={values!r:.40} is not valid: give its keys, as in {example_key}=...")
    unknown = sorted(str(name) for name in values if name not in fields)
    if unknown:
        known = [*(prefix + name for name in fields), *known_keys]
        is_named_component = bool(key) and "name" in values
        if is_named_component:  # The unknown key may well exist for another model or task.
            raise unknown_setting(prefix + unknown[0], known, f"{values['name']} does not take it.")
        raise unknown_setting(prefix + unknown[0], known)

    arguments = dict(built)
    for name, field in fields.items():
        if name in values:
            arguments[name] = _convert_value(values[name], field.type, prefix + name)
        elif field.default is MISSING and field.default_factory is MISSING:
            raise WicexpError(f"{prefix}{name} is needed: give {prefix}{name}=...")
    return schema(**arguments)


def _convert_value(value: object, annotation: object, key: str) -> object:
    """Convert the value of the setting `key` to the annotated type, or refuse the value."""
    if annotation in (Any, object):
        return value
    if annotation == Component | None:
        return None if value is None else Component.of(key, value)
    try:
        # strict=False accepts text for a number or a flag, since an environment variable can hold only text.
        return msgspec.convert(_prepare_value(value, annotation, key), annotation, strict=False)
    except msgspec.ValidationError as error:
        raise WicexpError(f"{key}={value!s:.80} is not valid: {_advice(error)}.") from error


def _prepare_value(value: object, annotation: object, key: str) -> object:
    """Do the two things that msgspec does not: take a number or a path as text, and check a nested section's keys.

    Hydra reads trainer.precision=32 and data.path=2020 as numbers.
    """
    is_union = get_origin(annotation) in (Union, UnionType)
    if is_union:
        alternatives = [alternative for alternative in get_args(annotation) if alternative is not NoneType]
        if value is None or len(alternatives) > 1:
            return value
        annotation = alternatives[0]

    if annotation is str and isinstance(value, int | float | os.PathLike):
        return str(value)
    if isinstance(annotation, type) and is_dataclass(annotation) and not isinstance(value, annotation):
        return convert_section(annotation, value, key)
    if get_origin(annotation) is list and isinstance(value, list | tuple):
        (item_type,) = get_args(annotation)
        return [_prepare_value(item, item_type, key) for item in value]
    if get_origin(annotation) is dict and isinstance(value, Mapping):
        _, item_type = get_args(annotation)
        return {name: _prepare_value(item, item_type, f"{key}.{name}") for name, item in value.items()}
    return value


def _advice(error: msgspec.ValidationError) -> str:
    """Reword a message such as "Expected `int | null`, got `str`" as "give a whole number or null"."""
    expected = re.match(r"Expected `([\w |]+)`", str(error))
    if not expected:
        return str(error).replace("`", "")
    types = " or ".join(_TYPE_NAMES.get(name, name) for name in expected[1].split(" | "))
    is_in_an_item = " - at `$" in str(error)
    return f"give {types} for each item" if is_in_an_item else f"give {types}"
