"""Translate between an object's attributes and the keys of a stored file, so that no file freezes a name in the code.

A table of keys maps each stored key to the attribute that it holds, in the order in which the file has them.
"""

from collections.abc import Mapping
from typing import Any


def to_stored(source: object, keys: Mapping[str, str]) -> dict[str, object]:
    """Return an object's attributes under their stored keys."""
    return {key: getattr(source, attribute) for key, attribute in keys.items()}


def from_stored(stored: Mapping[str, object], keys: Mapping[str, str]) -> dict[str, Any]:
    """Return stored values under their attributes' names. A key that an older file lacks is left out."""
    return {attribute: stored[key] for key, attribute in keys.items() if key in stored}
