"""Checks of a setting's value. Each message names the key, the value, and what to give instead."""

import math
from collections.abc import Sequence

from wicexp.errors import WicexpError


def require(holds: bool, key: str, value: object, expected: str) -> None:
    if not holds:
        raise WicexpError(f"{key}={value} is not valid: give {expected}.")


def require_one_of(key: str, value: object, choices: Sequence[str]) -> None:
    require(value in choices, key, value, f"one of {', '.join(choices)}")


def require_positive(section: object, prefix: str, *names: str) -> None:
    """Each of these attributes is above zero, or None."""
    for name in names:
        value = getattr(section, name)
        require(value is None or is_positive(value), prefix + name, value, "a number above 0")


def is_positive(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf
